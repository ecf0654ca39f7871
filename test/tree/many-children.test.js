import { setImmediate } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { Database } from "../../src/store/database.ts";
import { infoOf, infoOfNew } from "../../src/tree/agent-info.ts";
import { StartPacer } from "../../src/tree/start-pacer.ts";
import { listAgents } from "../../src/tree/stored-agents.ts";
import { call, delegate, GO, hang, occurrences, say, task } from "../support/script.js";
import { soon } from "../support/servers.js";
import { createWorld } from "../support/world.js";

const namesOf = (amount) => Array.from({ length: amount }, (_, at) => `c${at}`);
const tasksOf = (names) => names.map((name) => task(name, { name }));

function spyOn(method) {
  const spy = vi.spyOn(Database.prototype, method);
  onTestFinished(() => spy.mockRestore());
  spy.mockClear();
  return spy;
}

async function runWith(script) {
  const w = await createWorld({ script, files: { a: "a\n" }, settings: { subagents: { background: false } } });
  const { agents } = await w.run();
  expect(agents.filter(({ state }) => state !== "done")).toEqual([]);
  return w;
}

test.each([
  ["a blocking call", (names) => [delegate(...tasksOf(names))]],
  [
    "agent_result with every name",
    (names) => [call("agent", { tasks: tasksOf(names), background: true }), call("agent_result", { ids: names })],
  ],
])("%s reads no more rows for each child when there are more children", async (_, repliesFor) => {
  async function rowsForEach(amount) {
    const all = spyOn("all");
    const w = await runWith({ main: repliesFor(namesOf(amount)) });
    expect(occurrences(JSON.stringify(w.model.of("main").at(-1).body), "<report id")).toBe(amount);
    return all.mock.results.reduce((rows, { value }) => rows + value.length, 0) / amount;
  }
  const few = await rowsForEach(8);
  expect(await rowsForEach(40)).toBeLessThan(1.3 * few);
});

test("a child that reads a file and answers takes nine transactions, and writes nothing outside them", async () => {
  async function count(names) {
    const run = spyOn("run");
    const children = Object.fromEntries(names.map((name) => [name, [call("read", { path: "a" }), say("Read.")]]));
    await runWith({ main: [delegate(...tasksOf(names))], ...children });
    const statements = run.mock.calls.map(([sql]) => sql).join("\n");
    return { commits: occurrences(statements, "COMMIT"), outside: statements.replace(/BEGIN.*?COMMIT\n?/gs, "") };
  }
  const [one, three] = [await count(namesOf(1)), await count(namesOf(3))];
  expect((three.commits - one.commits) / 2).toBeLessThanOrEqual(9);
  expect(three.outside).toBe(one.outside);
});

test("children start a few in each pass of the event loop, in order", async () => {
  const [pacer, started] = [new StartPacer(4), []];
  const starts = namesOf(10).map((name) => Promise.resolve(pacer.untilDue()).then(() => started.push(name)));
  await starts[0];
  expect(started).toEqual(namesOf(4));
  await setImmediate();
  expect(started).toEqual(namesOf(8));
  await Promise.all(starts);
  expect(started).toEqual(namesOf(10));
});

test("a model is given a list of at most 200 agents, and told how many more there are", () => {
  const lines = listAgents(namesOf(10_000).map((id) => ({ id, spec: { title: id }, state: "queued" }))).split("\n");
  expect(lines).toHaveLength(201);
  expect(lines.at(-1)).toContain("9800 more");
});

test("what is looked up for each child is found by an index, however much mail and how many checkpoints there are", async () => {
  const [get, all] = [spyOn("get"), spyOn("all")];
  const w = await createWorld({
    script: { main: [delegate(task("a"))] },
    settings: { subagents: { background: false } },
  });
  await (await w.open()).run(GO);
  const [database, queries] = [all.mock.contexts[0], [...get.mock.calls, ...all.mock.calls]];
  const planOf = (part) => {
    const [sql, ...values] = queries.find(([text]) => text.includes(part));
    return JSON.stringify(database.all(`EXPLAIN QUERY PLAN ${sql}`, ...values));
  };
  expect(planOf("held = 0 AND kind = +?")).toMatch(/unread_mail.*kind=/);
  expect(planOf("min(held)")).toMatch(/unread_mail.*sender=/);
  expect(planOf("kind = 'report' AND sender IN")).toMatch(/unread_mail.*sender=/);
  expect(planOf("body ->> 'agent' IN")).toMatch(/checkpoints_by_agent.*<expr>=/);
});

test("with hundreds of children a report waits longer for others, but a prompt does not", async () => {
  const [names, sleeps] = [namesOf(400), []];
  const clock = { now: Date.now, random: () => 0, sleep: () => new Promise((resolve) => sleeps.push(resolve)) };
  const w = await createWorld({
    clock,
    settings: { subagents: { maxAgents: 400, maxConcurrent: 1 } },
    script: { main: [delegate(...tasksOf(names)), say("Started."), say("Heard.")], c0: [first], c1: [hang] },
  });
  async function first() {
    await w.seen({ type: "agent", parent: null, state: "idle" });
    return say("First.");
  }
  const session = await w.open();
  void session.run(GO);
  await soon(() => sleeps).toHaveLength(1);
  sleeps[0]();
  await soon(() => sleeps).toHaveLength(2);
  expect(w.model.of("main")).toHaveLength(2);
  void session.run("And now?");
  await soon(() => session.reader.unreadBy(session.reader.main.id)).toHaveLength(1);
  sleeps[1]();
  await w.seen({ type: "message", text: "Heard." });
  expect(sleeps).toHaveLength(2);
});

test("the owner of the process is told how many agents are live as each starts", async () => {
  const onAgentStart = vi.fn();
  const w = await createWorld({ onAgentStart, script: { main: [delegate(task("a"), task("b"))] } });
  await w.run(GO);
  expect(onAgentStart.mock.calls).toEqual([[1], [2], [3]]);
});

test("what is told of a new agent without a query is what the store would give", async () => {
  const w = await createWorld({
    script: { main: [delegate(task("a"))] },
    settings: { subagents: { background: false } },
  });
  const session = await w.open();
  const { agents } = await session.run(GO);
  const { store } = session.reader.context;
  const unstarted = { ...store.agents.get(agents[0].id), id: "new", state: "queued", outcome: null };
  expect(infoOfNew(unstarted)).toEqual(infoOf(store, unstarted));
});
