// Naming an external agent, and what it may spend. A stand-in takes the place of the driver that speaks the protocol.
import { expect, test } from "vitest";
import { deferred } from "../../src/base/async.ts";
import { describeUsage, sumUsage } from "../../src/base/usage.ts";
import { shortCost, shortTokens } from "../../src/tui/text.ts";
import { createRepositoryWorld } from "../support/repository.js";
import { call, delegate, GO, say, task } from "../support/script.js";
import { createWorld } from "../support/world.js";

const command = process.execPath;
const TOKENS = { input: 100, output: 20, cacheRead: 0, cacheWrite: 0 };
const UNMETERED = { externalAgents: { other: { command, unmetered: true } } };
const CAPPED = { name: "other", stopsAtCost: true, isUnmetered: false };
const outside = (rest) => task("a", { model: "acp/other", ...rest });
const roleFile = (model, name = "helper") => ({
  [`.covey/agents/${name}.md`]: `---\nname: ${name}\ndescription: Helps.\nmodel: ${model}\n---\nHelp.`,
});

/** `work` gets the turn's `TurnSpend`. `external` is what the stand-in claims to be. */
async function world(steps, { work, external, settings, create = createRepositoryWorld, ...options } = {}) {
  const turns = [];
  const all = { externalAgents: { other: { command } }, subagents: { background: false }, ...settings };
  const driverFor = ({ record }, store, spending) =>
    record.spec.driver.kind !== "acp"
      ? undefined
      : {
          async turn({ signal }) {
            store.inbox.markDelivered(store.inbox.pending(record.id));
            const claimed = external ?? { name: "other", isUnmetered: all.externalAgents.other.unmetered };
            const spend = await spending.begin(record, claimed, signal);
            turns.push({ ...record.spec, maxCostUsd: spend.maxCostUsd });
            let isAnswered = false;
            try {
              spend.start();
              await work?.(spend, signal);
              isAnswered = true;
              return { state: "done", answer: "Worked.", note: null };
            } finally {
              spend.end(isAnswered);
            }
          },
        };
  const script = { main: steps, ...options.script };
  const w = await create({ files: { a: "" }, ...options, script, driverFor, settings: all });
  const warnings = () => w.events.flatMap(({ type, text }) => (type === "warning" ? text : []));
  return { ...w, turns, warnings, heard: () => w.model.of("main").at(-1).news };
}

const untilAborted = (signal) =>
  new Promise((_, reject) => {
    signal.throwIfAborted();
    signal.addEventListener("abort", () => reject(signal.reason));
  });

test.each([
  ["a task, in any letter case", { model: "ACP/Other" }, {}],
  ["an alias", { model: "Out" }, { settings: { modelAliases: { out: "acp/other" } } }],
  ["a role's file", { role: "helper" }, { files: roleFile("acp/other") }],
  ["a role's second choice", { role: "helper" }, { files: roleFile("[acp/absent, acp/other, mock/m]") }],
  ["the settings of a role", { role: "explorer" }, { settings: { agents: { explorer: { model: "acp/other" } } } }],
])("%s can name an external agent, which gets a worktree", async (_, fields, options) => {
  const w = await world([delegate(task("a", fields))], options);
  await w.run(GO, { trust: true });
  expect(w.turns).toMatchObject([{ isolation: "worktree", driver: { kind: "acp", model: "acp/other" } }]);
});

test("each attempt can be an external agent", async () => {
  const w = await world([delegate(outside({ attempts: 2 }))]);
  await w.run();
  expect(w.turns.map(({ attempt, driver }) => [attempt, driver.model]).sort()).toEqual([
    [1, "acp/other"],
    [2, "acp/other"],
  ]);
});

test("a workflow's step can be an external agent, but not under the workflow's budget", async () => {
  const script = `export const meta = { name: "w", description: "Works.", phases: ["Work"] };
    return await agent("Work.", { model: "acp/other" });`;
  for (const [budget, turns, heard] of [
    [{}, 1, "Worked."],
    [{ costUsd: 5 }, 0, "externalAgents.other.unmetered"],
  ]) {
    const settings = { extensions: { workflow: { enabled: "always", budget } } };
    const w = await world([call("workflow", { action: "start", script })], { settings });
    await w.run();
    expect([w.turns.length, w.heard()]).toEqual([turns, expect.stringContaining(heard)]);
  }
});

test("a Markdown command can name an external agent only for a forked child", async () => {
  const files = {
    ".covey/commands/forked.md": "---\nmodel: acp/other\ncontext: fork\n---\nWork.",
    ".covey/commands/plain.md": "---\nmodel: acp/other\n---\nWork.",
  };
  const w = await world([], { files, settings: { subagents: { background: true } } });
  const session = await w.open({ trust: true });
  await expect(session.command("/plain")).rejects.toThrow('needs "context: fork"');
  await session.command("/forked");
  await w.seen({ type: "agent", title: "/forked", state: "done" });
  expect(w.turns).toHaveLength(1);
});

test.each([
  ["an unknown name", { model: "acp/absent" }, {}, "absent"],
  ["a role's unknown name", { model: undefined, role: "helper" }, { files: roleFile("acp/absent") }, "absent"],
  ["a fork", { context: "fork" }, {}, "cannot take your conversation"],
  ["a judge", { attempts: 2 }, { settings: { agents: { judge: { model: "acp/other" } } } }, "agents.judge.model"],
  ["a verifier", { verify: true }, { settings: { agents: { verifier: { model: "acp/other" } } } }, "A verifier cannot"],
  ["work where no worktree can be made", {}, { create: createWorld }, "needs a worktree"],
  ["a cost budget", {}, { settings: { budget: { costUsd: 5 } } }, "externalAgents.other.unmetered"],
  ["a token budget", {}, { settings: { budget: { tokens: 900_000 } } }, "externalAgents.other.unmetered"],
])("%s is refused before any task starts", async (_, fields, options, reason) => {
  const w = await world([delegate(task("b"), outside(fields))], options);
  const { agents } = await w.run(GO, { trust: true });
  expect([agents, w.heard()]).toEqual([[], expect.stringContaining(reason)]);
});

test("a swarm refuses an external agent as a member", async () => {
  const roster = ["a", "b"].map((name) => ({ name, brief: "Work.", model: "acp/other" }));
  const settings = { extensions: { swarm: { enabled: "always" } }, subagents: { background: true } };
  const w = await world([call("swarm", { action: "start", goal: "Work.", members: roster })], { settings });
  await w.run();
  expect(JSON.stringify(w.model.of("main").map(({ news }) => news))).toContain("cannot be a member");
});

test("an external agent's work is verified by its parent's model", async () => {
  const work = () => w.sh("echo new > a", w.sh("git worktree list --porcelain | sed -n 's/^worktree //p' | tail -1"));
  const w = await world([delegate(outside({ verify: true }))], { work, script: { a: [say("Verdict: pass")] } });
  const { agents } = await w.run();
  expect(agents.map(({ role, model }) => [role, model])).toContainEqual(["verifier", "mock/m"]);
});

test("a resumed agent keeps its kind", async () => {
  const steps = [
    delegate(outside({ name: "a" }), task("b", { name: "b" })),
    delegate(task("a", { resume: "a", model: "inherit" })),
    delegate(task("b", { resume: "b", model: "acp/other" })),
    delegate(task("a", { resume: "a" })),
  ];
  const w = await world(steps);
  await w.run();
  const [, , toModel, toExternal] = w.model.of("main").map(({ news }) => news);
  expect(toModel).toContain("on acp/other cannot be resumed on mock/m");
  expect(toExternal).toContain("on mock/m cannot be resumed on acp/other");
  expect(w.turns).toHaveLength(2);
});

test("the main agent cannot be an external agent", async () => {
  const w = await world([], { create: createWorld });
  await expect(w.open({ model: "ACP/other" })).rejects.toThrow("can only be a child");
  await expect((await w.open()).command("/model acp/other")).rejects.toThrow("can only be a child");
});

test("a provider named acp keeps working", async () => {
  const w = await world([delegate(task("a", { model: "acp/m" }), task("b"))], { create: createWorld });
  w.configure({ providers: { acp: w.mock }, model: "acp/m" });
  const { agents } = await w.run();
  expect([agents.map(({ state }) => state), w.turns]).toEqual([["done", "done"], []]);
});

test("the main agent, /roles and covey models are told which external agents there are", async () => {
  const w = await world([], { create: createWorld });
  const session = await w.open();
  await session.run(GO);
  expect(JSON.stringify(w.model.of("main")[0])).toContain("acp/other");
  expect(JSON.stringify(await session.command("/roles"))).toContain("acp/other");
  expect((await w.cli("models", "acp")).stdout).toMatch(/acp\/other +price unknown +external agent/);
});

test("what an agent does not report shows as unknown, beside the known part", async () => {
  const w = await world([delegate(outside())]);
  const session = await w.open();
  const { usage, agents } = await session.run(GO);
  expect(w.heard()).toContain("tokens unknown, cost unknown");
  expect(agents[0].usage).toMatchObject({ costUsd: null, hasUnknownTokens: true });
  expect([shortTokens(agents[0].usage), shortCost(agents[0].usage)]).toEqual(["?", "$?"]);
  expect(describeUsage(usage)).toMatch(/^at least \S+ tokens, cost unknown \(at least \$0\.\d+\)$/);
  expect(shortCost(usage)).toMatch(/^\$0\.\d+\+\?$/);
  expect(sumUsage([agents[0].usage, { ...TOKENS, costUsd: 1 }])).toMatchObject({ costUsd: null, knownCostUsd: 1 });
  expect(JSON.stringify(await session.command("/cost"))).toMatch(/acp\/other( +\?){4} +unknown.*unknown \(at least/);
});

test("an unmetered agent runs under a budget, its reports count, and the user is told once", async () => {
  const reports = [{ tokens: TOKENS }, { costUsd: 1 }, { costUsd: Number.NaN }];
  const w = await world([delegate(outside(), outside(), outside())], {
    settings: { ...UNMETERED, budget: { costUsd: 5 } },
    work: (spend) => spend.report(reports.pop()),
  });
  const session = await w.open();
  expect((await session.run(GO)).agents.map(({ state }) => state)).toEqual(["done", "done", "done"]);
  expect(w.warnings()).toEqual([expect.stringContaining("does not bind acp/other")]);
  expect(JSON.stringify(await session.command("/budget"))).toMatch(/\$(3\.99|4\.00) left/);
});

test("a budget that is set during its turn stops an agent that it cannot bind", async () => {
  const started = deferred();
  const w = await world([delegate(outside())], {
    work: (_, signal) => Promise.all([started.resolve(), untilAborted(signal)]),
  });
  const session = await w.open();
  const running = session.run(GO);
  await started.promise;
  await session.command("/budget usd 5");
  expect((await running).agents).toMatchObject([
    { state: "stopped", note: expect.stringContaining("other.unmetered") },
  ]);
});

/** The settings get it past the spawner, and the stand-in then claims to stop at a cost. */
const capped = (work, budget = { costUsd: 4 }, tasks = [outside()]) =>
  world([delegate(...tasks)], { settings: { ...UNMETERED, budget }, external: CAPPED, work });

test("an agent that stops at a cost gets a cap below its share, and is charged what it reports", async () => {
  const w = await capped((spend) => spend.report({ costUsd: 0.5, tokens: TOKENS }));
  const session = await w.open();
  expect((await session.run(GO)).agents[0].usage).toEqual({ ...TOKENS, costUsd: 0.5 });
  expect(w.turns[0].maxCostUsd).toBe(1.49);
  expect(JSON.stringify(await session.command("/budget"))).toMatch(/\$3\.(49|50) left/);
});

test("the share of an agent that dies counts as spent, also in a later run", async () => {
  const w = await capped((spend) => {
    spend.report({ costUsd: 0.5 });
    throw new Error("It died.");
  });
  expect((await w.run()).agents[0].usage).toMatchObject({ costUsd: null, knownCostUsd: 0.5 });
  expect(JSON.stringify(await (await w.open({ resume: true })).command("/budget"))).toMatch(/\$2\.00 left/);
});

test("agents that do not all fit wait for a share", async () => {
  const w = await capped((spend) => spend.report({ costUsd: 0.01 }), { costUsd: 0.5 }, [outside(), outside()]);
  expect((await w.run()).agents.map(({ state }) => state)).toEqual(["done", "done"]);
});

test.each([
  [{ costUsd: 0.3 }, "Too little of the budget"],
  [{ costUsd: 4, tokens: 900_000 }, "cannot bound the tokens"],
])("an agent that stops at a cost is not started under %o", async (budget, reason) => {
  const w = await capped(undefined, budget);
  await w.run();
  expect([w.turns, w.heard()]).toEqual([[], expect.stringContaining(reason)]);
});

test("an agent that passes the budget is stopped, and the user is told", async () => {
  const w = await capped((spend, signal) => {
    spend.report({ costUsd: 6 });
    return untilAborted(signal);
  });
  expect((await w.run()).agents[0].state).toBe("stopped");
  expect(w.warnings()).toContainEqual("acp/other has passed the budget: $6.00 of $4.00 spent.");
});
