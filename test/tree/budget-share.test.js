import { describe, expect, test, vi } from "vitest";
import { PrefixBounds } from "../../src/agent/prefix-bounds.ts";
import { deferred } from "../../src/base/async.ts";
import { totalTokens } from "../../src/base/usage.ts";
import { Providers } from "../../src/model/providers/providers.ts";
import { Budget } from "../../src/tree/budget/budget.ts";
import { SessionBudgets } from "../../src/tree/budget/session-budgets.ts";
import { roomForText } from "../../src/tree/budget/text-room.ts";
import { after, bash, call, delegate, GO, hang, say, task } from "../support/script.js";
import { CHINESE, countingRoutes, pngOf, spend } from "../support/spending.js";
import { createWorld } from "../support/world.js";

const tokens = (amount) => ({ budget: { tokens: amount } });
const LARGE = "Some words that fill one line of a large file, and some more.\n".repeat(400);
const NOTHING = { tokens: 0, costUsd: 0 };
const provider = { countsTokens: true };
const quarterOf = (json) => Math.ceil(json.length / 4);

test.each([
  ["a workflow's many short steps", { ...tokens(20_000), children: 12, group: "workflow", work: "once" }],
  ["steps billed a token for each byte", { ...tokens(22_000), children: 3, group: "workflow", billing: "worst" }],
  ["large tool results", { ...tokens(100_000), work: "large" }],
  ["large results and about five calls", { ...tokens(25_000), work: "large" }],
  ["large results and three calls", { ...tokens(13_000), work: "large" }],
  ["large results and a few cents", { budget: { costUsd: 0.03 }, work: "large", billing: "quarter" }],
  ["large results in Chinese", { ...tokens(32_000), work: "chinese" }],
  ["children whose first calls do not fit by their bytes", { ...tokens(15_000), children: 3 }],
  ["images, which the provider counts", { ...tokens(40_000), work: "image", counts: true }],
  ["images, which the provider cannot count", { ...tokens(60_000), work: "image" }],
  ["images whose data the provider counts", { ...tokens(100_000), work: "image", billing: "quarter" }],
  ["children's large results", { ...tokens(45_000), children: 8, work: "large", billing: "quarter" }],
  ["large results and a token for each byte", { ...tokens(100_000), work: "large", billing: "worst" }],
  ["children and a budget of few calls", { ...tokens(20_000), children: 3 }],
  ["one call that writes all it may", { ...tokens(20_000), billing: "worst" }],
  ["one agent and about six calls", tokens(21_000)],
  ["cents, with caching", { budget: { costUsd: 0.06 }, children: 8, cached: true }],
  ["large results and cents, with caching", { budget: { costUsd: 0.1 }, work: "large", cached: true }],
  ["a compaction that does not fit", { budget: { costUsd: 0.6 }, work: "large", cached: true, billing: "worst" }],
  ["compaction", { ...tokens(80_000), work: "large", limits: { contextWindow: 24_000, maxOutputTokens: 4096 } }],
  ["streams that break", { ...tokens(60_000), children: 2, api: "openai-chat", fault: ["cut", 7] }],
  ["a stop with a call in flight", { ...tokens(150_000), halt: ["stop", 3] }],
])("at least 80 % of a budget is usable with %s", async (_, shape) => {
  const { isSpent, share } = await spend(shape);
  expect(isSpent).toBe(true);
  expect(share).toBeGreaterThanOrEqual(0.8);
  expect(share).toBeLessThanOrEqual(1);
});

test("a call that is too large does not stop an agent that is in a tool call, and whose next call fits", async () => {
  const w = await createWorld({
    script: {
      main: [delegate(task("large"), task("small"))],
      large: [after(() => w.model.asked("small"), bash(`: ${"x".repeat(45_000)}`))],
      small: [bash("until [ -e asked ]; do sleep 0.01; done")],
    },
    provider,
    routes: { "/v1/messages/count_tokens": () => w.write("asked", "") },
  });
  const { status, agents } = await w.run(GO, tokens(50_000));
  expect([status, ...agents.map(({ state }) => state)]).toEqual(["budget", "stopped", "done"]);
});

test("an agent in a tool call is not waited for if its last model call would no longer fit", async () => {
  const budget = { isLimited: true, reserve: async () => ({ settle() {} }) };
  const budgets = new SessionBudgets(budget, () => ({ enclosingGroups: () => [], workingAgents: () => ["busy"] }));
  const planned = { agent: "busy", inputTokens: () => 3000, maxOutputTokens: 4096, costOf: () => null };
  (await budgets.reserve(planned, new AbortController().signal)).settle({ usage: null, unknown: "everything" });
  const isExpectedWith = (left) =>
    budgets.expectsCallIn(Object.assign(budget, { remaining: { tokens: left, costUsd: 1 } }));
  expect([4000, 3000].map(isExpectedWith)).toEqual([true, false]);
});

test("near the end of a budget a file is read in smaller pages, so that the next call fits", async () => {
  const w = await createWorld({
    script: { main: [call("read", { path: "large.txt" })] },
    files: { "large.txt": LARGE },
  });
  expect((await w.run(GO, tokens(20_000))).status).toBe("done");
  expect(w.model.requests[1].results[0]).toMatch(/offset/);
});

test.each([
  ["a file", [call("read", { path: "chinese.txt" })], /Continue with offset/],
  ["a command's output", [bash("head -n 100 chinese.txt")], /the whole is in/],
  ["a search's matches", [call("grep", { pattern: "文字", path: "chinese.txt" })], /the whole is in/],
])("near the end of a budget %s is cut by its bytes, so that the next call fits", async (_, main, note) => {
  const w = await createWorld({ script: { main }, files: { "chinese.txt": CHINESE } });
  const session = await w.open();
  main[0] = after(() => session.command("/budget tokens 11000"), main[0]);
  expect((await session.run(GO)).status).toBe("done");
  expect(w.model.requests[1].results[0]).toMatch(note);
});

test("near the end of a budget reports arrive a few at a time", async () => {
  const names = ["a", "b", "c", "d"];
  const long = [say("Some words. ".repeat(700))];
  const w = await createWorld({
    script: {
      main: [
        delegate(...names.map((name) => task(name))),
        after(() => w.seen({ type: "agent", state: "done" }, 4), say("Wait.")),
      ],
      ...Object.fromEntries(names.map((name) => [name, long])),
    },
  });
  await w.run(GO, tokens(45_000));
  expect(w.model.of("main")[2].news).toMatch(/<report.*more will follow/s);
});

test.each([
  ["English", "Some words. ".repeat(1300)],
  ["Chinese", CHINESE.slice(0, 8000)],
])("near the end of a budget a long report in %s arrives in pages, so that the parent's call fits", async (_, text) => {
  const script = { main: [delegate(task("child"))], child: [say(text)] };
  const w = await createWorld({ script, settings: { subagents: { background: true } } });
  expect((await w.run(GO, tokens(25_000))).status).toBe("done");
  expect(w.model.of("main").at(-1).heard).toContain("Read on with agent_result");
});

test("the bill of a retry lowers what the attempt without a bill is charged", async () => {
  const w = await createWorld({ api: "openai-chat", script: { main: [{ breaks: "reset" }] } });
  await w.run(GO, tokens(100_000));
  const left = (await w.run("/budget", { resume: true })).text.match(/which ([\d,]+)/)[1].replace(",", "");
  expect(Number(left)).toBe(100_000 - totalTokens(w.model.billed) - w.model.billed.input - w.model.requests[0].cap);
});

test("a small bill for the parent does not lower what its children's first calls reserve", async () => {
  const names = ["a", "b", "c", "d", "e", "f"];
  const usage = { input: 10 };
  const main = [
    { ...delegate(...names.map((name) => task(name))), usage },
    { ...say("Done."), usage },
  ];
  const child = ({ bytes }) => ({ ...say("Done."), usage: { input: Math.ceil(bytes / 3), output: 1000 } });
  const script = { main, ...Object.fromEntries(names.map((name) => [name, child])) };
  const w = await createWorld({ script });
  const session = await w.open();
  main[0] = after(() => session.command("/budget tokens 8000"), main[0]);
  await session.run(GO);
  expect(totalTokens(w.model.billed)).toBeLessThanOrEqual(8000);
});

describe("the bound on a new prefix by the bill for another", () => {
  const tool = (name) => ({ name, description: "Does a thing. ".repeat(50), parameters: {} });
  const [shared, own] = ["Shared words. ".repeat(100), "Its own words. ".repeat(100)];
  const boundOn = (prefix, bill = 800) => {
    const bounds = new PrefixBounds();
    bounds.noteBill({ prefix: { system: shared, tools: [tool("a")] }, cacheKey: "parent" }, bill, () => 0);
    return bounds.maxTokensOf({ prefix: { system: shared, tools: [tool("a")], ...prefix }, cacheKey: "child" }, true);
  };

  test.each([
    ["nothing", {}, 0],
    ["a paragraph", { system: `${shared}\n\n${own}` }, own.length],
    ["a second copy of a paragraph", { system: `${shared}\n\n${shared}` }, shared.length],
    ["a tool", { tools: [tool("a"), tool("b")] }, JSON.stringify(tool("b")).length],
  ])("is that whole bill and a token for each new byte, if it adds %s", (_, prefix, newBytes) => {
    expect(boundOn(prefix) - 800 - newBytes).toSatisfy((spare) => spare >= 0 && spare < 150);
  });

  test("does not go by a bill that is too small to have counted its prefix", () => {
    expect(boundOn({}, 200)).toBeGreaterThan(shared.length + JSON.stringify(tool("a")).length);
  });
});

test("children go by their bytes while those fit, and then by a sibling's bill, whatever their parent's was", async () => {
  const names = ["a", "b", "c", "d", "e", "f"];
  const child = ({ bytes }) => ({ ...say("Done."), usage: { input: bytes } });
  const script = { main: [delegate(...names.map((name) => task(name)))] };
  const w = await createWorld({ script: { ...script, ...Object.fromEntries(names.map((name) => [name, child])) } });
  await w.run(GO, tokens(30_000));
  expect(totalTokens(w.model.billed)).toBeLessThanOrEqual(30_000);
});

test("the plan for a budget's last calls stays short if cached calls cost almost nothing", () => {
  let prices = 0;
  const costOf = ({ input, cacheWrite, output }) => {
    prices++;
    return (input + cacheWrite + output) / 1e6;
  };
  const lastBill = { input: 0, cacheRead: 400_000, cacheWrite: 0, output: 20 };
  const next = { costOf, lastBill, inputTokens: () => 400_100, billedPart: () => 0.2 };
  const remaining = { tokens: Number.POSITIVE_INFINITY, costUsd: 2.4 };
  const budget = { limits: { tokens: null, costUsd: 2.5 }, remaining, parallelism: 1 };
  expect(roomForText(next, budget, 4_000_000)).toBeGreaterThan(100_000);
  expect(prices).toBeLessThan(100_000);
});

test("a long conversation gets its results whole while most of a cost budget is left", async () => {
  const main = [{ ...call("read", { path: "large.txt" }), usage: { input: 10, cacheRead: 130_000 } }];
  const w = await createWorld({ script: { main }, files: { "large.txt": LARGE } });
  await w.run(GO, { budget: { costUsd: 0.5 } });
  expect(w.model.requests[1].results[0]).not.toContain("Continue with offset");
});

test("a gateway's own long prompt is reserved for a child's first call too", async () => {
  const names = ["a", "b", "c"];
  const reply = { ...say("Done."), usage: { input: 20_000 } };
  const script = { main: [{ ...delegate(...names.map((name) => task(name))), usage: reply.usage }, reply] };
  const w = await createWorld({ script: { ...script, a: reply, b: reply, c: reply } });
  expect((await w.run(GO, tokens(75_000))).status).toBe("budget");
  expect(totalTokens(w.model.billed)).toBeLessThanOrEqual(75_000);
});

test("after a provider has written more than the output cap, calls reserve that too", async () => {
  const usage = { prompt_tokens: 3000, completion_tokens: 9000 };
  const delta = { tool_calls: [{ function: { name: "todo", arguments: '{"items":[]}' } }] };
  const main = { raw: `data: ${JSON.stringify({ choices: [{ delta, finish_reason: "stop" }], usage })}\n\n` };
  const w = await createWorld({ api: "openai-chat", script: { main } });
  expect((await w.run(GO, tokens(47_000))).status).toBe("budget");
  expect(w.model.requests).toHaveLength(3);
});

describe("without a budget", () => {
  const unlimited = () => {
    const reservations = { chargedTo: () => ({ billed: NOTHING, unbilled: NOTHING }), add: vi.fn() };
    const store = { reservations, transaction: (work) => work(), sharedTransaction: () => deferred().promise };
    const budget = new Budget({ tokens: null, costUsd: null }, { store, clock: Date });
    return [budget, new SessionBudgets(budget, () => ({ enclosingGroups: () => [] })), reservations];
  };
  const { signal } = new AbortController();

  test("a call is neither measured nor priced", async () => {
    const [, budgets] = unlimited();
    const planned = { inputTokens: vi.fn(), costOf: vi.fn(), maxOutputTokens: 4096 };
    (await budgets.reserve(planned, signal)).settle({ usage: null, unknown: "everything" });
    expect(budgets.roomForText(planned, 1000)).toBe(Number.POSITIVE_INFINITY);
    expect([planned.inputTokens.mock.calls, planned.costOf.mock.calls]).toEqual([[], []]);
  });

  test("a call in flight is stored as reserved once a budget is set, so that a crash cannot hide it", async () => {
    const [budget, budgets, { add }] = unlimited();
    await budgets.reserve({ inputTokens: () => 3000, costOf: () => null, maxOutputTokens: 4096 }, signal);
    budget.setLimits({ tokens: 7000, costUsd: null });
    expect(budget.isOvercommitted).toBe(true);
    expect(add.mock.calls.map((values) => values[2].tokens)).toEqual([7096]);
  });

  test("a bill that waits for its commit counts against a budget that is set meanwhile", async () => {
    const [budget, budgets] = unlimited();
    const permit = await budgets.reserve({ inputTokens: () => 3000, costOf: () => null, maxOutputTokens: 99 }, signal);
    permit.settle({
      usage: { input: 3000, output: 50, cacheRead: 0, cacheWrite: 0, costUsd: null },
      unknown: "nothing",
    });
    budget.setLimits({ tokens: 7000, costUsd: null });
    expect(budget.remaining.tokens).toBe(3950);
  });

  test.each([
    ["its stream breaks", () => ({ breaks: "reset" })],
    ["it is stopped", hang],
  ])("a call in flight counts at its worst case once a budget is set, if %s", async (_, end) => {
    const main = [];
    const w = await createWorld({ script: { main }, limits: { maxOutputTokens: 32_000 } });
    const session = await w.open();
    const isSet = deferred();
    main.push(after(() => session.command("/budget tokens 50000").then(isSet.resolve), end()));
    const run = session.run(GO);
    await isSet.promise;
    await (end === hang ? session.close() : run);
    await Promise.all([run, session.close()]);
    const left = (await w.run("/budget", { resume: true })).text.match(/which ([\d,]+)/)[1].replace(",", "");
    expect(Number(left)).toBeLessThan(50_000 - 32_000);
  });
});

test("after a provider has charged more than its listed price, calls are reserved at its rate", async () => {
  let charged = 0;
  function dear({ bytes }) {
    const usage = { prompt_tokens: Math.ceil(bytes / 4), completion_tokens: 10, cost: (bytes / 4 + 50) * 1e-5 };
    charged += usage.cost;
    const delta = { tool_calls: [{ function: { name: "todo", arguments: '{"items":[]}' } }] };
    return { raw: `data: ${JSON.stringify({ choices: [{ delta, finish_reason: "stop" }], usage })}\n\n` };
  }
  const w = await createWorld({ api: "openai-chat", script: { main: dear } });
  expect((await w.run(GO, { budget: { costUsd: 0.12 } })).status).toBe("budget");
  expect(charged).toBeLessThanOrEqual(0.12);
});

describe("the provider's counting route", () => {
  test.each([
    ["anthropic", ["messages", "model", "system", "tools"]],
    ["openai-responses", ["input", "model", "tools"]],
    ["gemini", ["generateContentRequest"]],
  ])("lets a call start whose bytes do not fit (%s)", async (api, fields) => {
    const bodies = [];
    const w = await createWorld({
      api,
      provider,
      routes: countingRoutes((json) => bodies.push(json) && quarterOf(json)),
    });
    expect((await w.run(GO, tokens(6000))).status).toBe("done");
    expect(bodies.map((json) => Object.keys(JSON.parse(json)).sort())).toEqual([fields]);
  });

  test("is not asked while the bytes fit", async () => {
    let asked = 0;
    const w = await createWorld({ provider, routes: countingRoutes(() => ++asked) });
    await w.run(GO, tokens(100_000));
    expect(asked).toBe(0);
  });

  test("is not tried at a gateway, which might take the request for a model call", async () => {
    let asked = 0;
    const w = await createWorld({ routes: countingRoutes(() => ++asked) });
    expect([(await w.run(GO, tokens(6000))).status, asked]).toEqual(["budget", 0]);
  });

  test("is known to exist at the address of the API's maker, whatever the provider's name", () => {
    const env = { ANTHROPIC_API_KEY: "dummy", OPENAI_API_KEY: "dummy", OPENAI_BASE_URL: "http://127.0.0.1:1/v1" };
    const providers = new Providers({ work: { api: "anthropic", baseUrl: "https://api.anthropic.com/v1/" } }, env);
    const counts = ["anthropic", "work", "openai"].map((name) => providers.get(name).countsTokens);
    expect(counts).toEqual([true, true, false]);
  });

  test.each([
    ["404", undefined],
    ["something else than a count", { input_tokens: "many" }],
  ])("is asked only once if it answers with %s", async (_, answer) => {
    let asked = 0;
    const w = await createWorld({ provider, routes: { "/v1/messages/count_tokens": () => ++asked && answer } });
    const session = await w.open(tokens(6000));
    for (const _ of [1, 2, 3]) expect((await session.run(GO)).status).toBe("budget");
    expect([asked, w.model.requests.length]).toEqual([1, 0]);
  });

  test("is not believed if it counts less than an earlier bill", async () => {
    const w = await createWorld({
      script: { main: [call("read", { path: "picture.png" })] },
      files: { "picture.png": pngOf(4000, 3000, 100) },
      provider,
      routes: countingRoutes(() => 100),
    });
    await w.run(GO, tokens(30_000));
    expect(w.model.requests[1].results[0]).toContain("Left out");
  });
});
