import { describe, expect, onTestFinished, test, vi } from "vitest";
import { GroupMembers } from "../../src/drivers/group/members.ts";
import { History } from "../../src/extensions/crew/history.ts";
import { Board } from "../../src/extensions/swarm/board.ts";
import { TaskList } from "../../src/extensions/teams/task-list.ts";
import { viewOf } from "../../src/extensions/workflow/view.ts";
import { Secrets } from "../../src/secrets/secrets.ts";
import { Database } from "../../src/store/database.ts";
import { Inbox } from "../../src/store/inbox.ts";
import { Store } from "../../src/store/store.ts";
import { Lifecycle } from "../../src/tree/lifecycle.ts";
import { addTask, CREATE, hire, onTask, openCrew } from "../support/crew.js";
import { rowsReadBy } from "../support/row-count.js";
import { GO, hang, message, say } from "../support/script.js";
import { createWorkflowWorld } from "../support/workflow.js";

async function openRecords() {
  const store = await Store.inMemory(new Secrets());
  onTestFinished(() => store.close());
  return store.recordsOf("test");
}

function spyOn(type, method) {
  const spy = vi.spyOn(type.prototype, method);
  onTestFinished(() => spy.mockRestore());
  return spy;
}

describe("a team's task list", () => {
  const listIn = (records) => new TaskList(records, "team", String);
  const add = (list, ...blockers) =>
    list.save(list.draft({ subject: "Part", description: "", blockedBy: blockers.map(String) }));
  const complete = (list, id) => list.save({ ...list.claim(String(id), "ann"), state: "completed" });

  test.each([
    ["independent", () => []],
    ["in a chain", (n) => (n > 1 ? [n - 1] : [])],
    ["all after the first", (n) => (n > 1 ? [1] : [])],
  ])("reads no more for each task when it is long: %s", async (_, blockersOf) => {
    async function rowsForEach(size) {
      const list = listIn(await openRecords());
      const rows = await rowsReadBy(() => {
        for (let n = 1; n <= size; n++) add(list, ...blockersOf(n));
        for (let n = 1; n <= size; n++) {
          expect([list.nextReady().id, list.heldBy("ann")]).toEqual([String(n), []]);
          complete(list, n);
        }
      });
      return rows / size;
    }
    expect(await rowsForEach(100)).toBeLessThan(1.2 * (await rowsForEach(10)));
  });

  test.each([
    [1, 2, 3],
    [3, 2, 1],
    [2, 3, 1],
  ])("readies a task only after its last blocker, in the order %i, %i, %i", async (...order) => {
    const list = listIn(await openRecords());
    const [, , , last] = [add(list), add(list), add(list), add(list, 1, 2, 3)];
    expect(order.map((id) => complete(list, id) && list.isReady(last))).toEqual([false, false, true]);
  });

  test("hands out the tasks that an earlier Covey stored", async () => {
    const records = await openRecords();
    const states = ["completed", "claimed", "pending", "pending"];
    for (const [at, state] of states.entries()) {
      const [id, blockedBy] = [String(at + 1), at === 2 ? ["1", "2"] : []];
      records.set(`team/task/${id}`, { id, subject: "Part", description: "", blockedBy, state, owner: "ann" });
    }
    const list = listIn(records);
    const [held] = list.heldBy("ann");
    expect([held.id, list.nextReady().id]).toEqual(["2", "4"]);
    list.save({ ...held, state: "completed" });
    expect([list.nextReady().id, add(list).id]).toEqual(["3", "5"]);
  });

  test("is not read as a whole while a team works through it", async () => {
    const all = spyOn(TaskList, "all");
    const ann = ({ news }) => {
      const [, id] = /Task (\d+) is yours/.exec(news) ?? [];
      return id ? onTask("complete", id) : say("Done.");
    };
    const tasks = { calls: [1, 2, 3].flatMap((n) => addTask(`Part ${n}`).calls) };
    const { session, resultsOf } = await openCrew({ main: [CREATE, hire("ann"), tasks], ann });
    await session.run(GO);
    expect(resultsOf("ann")).toContain("Completed task 3.");
    expect(all).toHaveBeenCalledTimes(1);
  });
});

test("a letter within a team does not count the members' unread mail", async () => {
  const countUnread = spyOn(Inbox, "countUnread");
  const { session, heardBy } = await openCrew({ main: [CREATE, hire("ann", "bob")], ann: [message("all", "Hello.")] });
  await session.run(GO);
  expect(heardBy("bob")).toContain("Hello.");
  expect(countUnread).not.toHaveBeenCalled();
});

test("a team does not list its members at each change of one", async () => {
  const list = spyOn(GroupMembers, "list");
  const names = Array.from({ length: 12 }, (_, n) => `member-${n}`);
  const { session, heardBy } = await openCrew({ main: [CREATE, hire(...names)] });
  await session.run(GO);
  expect(heardBy("main")).toContain("ANSWER(member-11)");
  // Each new member's name is checked against the list.
  expect(list.mock.calls.length).toBeLessThan(2 * names.length);
});

test("a team does not list its members for each task that it hands out", async () => {
  const list = spyOn(GroupMembers, "list");
  const work = ({ news }) => {
    const [, id] = /Task (\d+) is yours/.exec(news) ?? [];
    return id ? onTask("complete", id) : say("Done.");
  };
  const tasks = { calls: Array.from({ length: 10 }, (_, n) => addTask(`Part ${n}`).calls[0]) };
  const { session, resultsOf } = await openCrew({ main: [CREATE, tasks, hire("ann", "bob")], ann: work, bob: work });
  await session.run(GO);
  expect([...resultsOf("ann"), ...resultsOf("bob")]).toContain("Completed task 10.");
  expect(list.mock.calls.length).toBeLessThan(10);
});

describe("a swarm's board", () => {
  test("takes an entry without reading the others", async () => {
    const board = new Board(await openRecords(), "swarm");
    for (let n = 0; n < 50; n++) board.write(`key-${n}`, "Found.", false);
    expect(await rowsReadBy(() => board.write("key-0", "More.", true))).toBeLessThan(5);
  });

  test("counts what an earlier Covey stored against its limit, until that is replaced", async () => {
    const records = await openRecords();
    const [board, value] = [new Board(records, "swarm"), "x".repeat(150_000)];
    records.set("swarm/board/old", { key: "old", value });
    board.write("small", "Found.", false);
    expect(() => board.write("new", value, false)).toThrow("200,000");
    board.write("old", "", false);
    expect(board.write("new", value, false)).toBe(true);
  });
});

test("a view of a history reads only the entries that are new", async () => {
  const history = new History(await openRecords(), "swarm");
  for (let n = 0; n < 50; n++) history.add("ann", "wrote");
  history.all();
  history.add("bob", "wrote");
  expect(await rowsReadBy(() => expect(history.all().at(-1).who).toBe("bob"))).toBe(2);
});

test.each([
  ["no budget", {}],
  ["a budget of its own", { limits: { budget: { tokens: 10_000_000 } } }],
  ["the session's budget", { settings: { budget: { tokens: 10_000_000 } } }],
])("under %s, a workflow's step neither adds up nor counts the earlier steps", async (_, options) => {
  const [get, counts] = [spyOn(Database, "get"), spyOn(Inbox, "tasksSinceUserWrote")];
  const w = await createWorkflowWorld('for (let n = 0; n < 8; n++) await step("s" + n);', options);
  const session = await w.open();
  await session.command("/workflow job");
  await session.untilQuiet();
  const run = session.reader.agents().find(({ role }) => role === "workflow");
  expect(w.askedSoFar()).toContain("s7");
  expect(
    get.mock.calls.filter(([sql, id]) => sql.includes("model_calls") && sql.includes("below") && id === run.id).length,
  ).toBeLessThan(6);
  expect(counts).toHaveBeenCalledTimes(1);
});

test("hundreds of parallel steps are set up in order, and the first ones start meanwhile", async () => {
  const body = 'await parallel(Array.from({ length: 200 }, (_, n) => () => step("s" + n)));';
  const w = await createWorkflowWorld(body, { limits: { maxAgents: 200, maxConcurrent: 1 }, script: { s0: [hang] } });
  const [session, changes] = [await w.open(), spyOn(Lifecycle, "update")];
  const starts = spyOn(Lifecycle, "start");
  await session.command("/workflow job");
  await w.seen({ type: "agent", title: "s199" });
  const titles = starts.mock.calls.map(([{ record }]) => record.spec.title);
  expect(titles.slice(1)).toEqual(Array.from({ length: 200 }, (_, n) => `s${n}`));
  const first = changes.mock.calls.findIndex(([{ record }]) => record.spec.title === "s0");
  expect(changes.mock.invocationCallOrder[first]).toBeLessThan(starts.mock.invocationCallOrder.at(-1));
});

test("a workflow's steps stop at the session's limit on agents", async () => {
  const settings = { subagents: { maxAgents: 3 } };
  const w = await createWorkflowWorld('for (let n = 0; n < 8; n++) await step("s" + n);', { settings });
  const session = await w.open();
  await session.command("/workflow job");
  await session.untilQuiet();
  expect(w.askedSoFar().filter(Boolean)).toEqual(["s0", "s1", "s2"]);
});

test("a workflow's view looks up only the steps at work in each frame", () => {
  const members = ["done", "working", "queued"].map((state) => ({ id: state, state }));
  const host = { inspect: vi.fn(), membersOf: () => ({ list: () => members }) };
  const journal = {
    run: { meta: { phases: [] }, log: [] },
    steps: members.map(({ id }) => ({ agent: id, label: id, phase: "", error: null })),
  };
  const view = viewOf({ host, journalOf: () => journal, isRunning: () => true }, "run");
  for (const _ of [1, 2]) view.render({ statusBadge: String });
  expect(host.inspect.mock.calls.flat()).toEqual(["done", "working", "run", "working", "run"]);
});
