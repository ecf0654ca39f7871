// The test plays the worker, to try what a worker does only when something goes wrong.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { totalTokens } from "../../../src/base/usage.ts";
import { begins, createRemoteWorld, remote, replies, spends } from "../../support/remote-world.js";
import { delegate, GO, occurrences, task as taskOf } from "../../support/script.js";

const STOPPED = { outcome: { state: "stopped", answer: "", note: "It was stopped." } };

/** Lets the time for which a stopped agent waits for a silent worker pass at once. */
async function skipGrace(stop) {
  vi.useFakeTimers({ toFake: ["setTimeout"] });
  try {
    await stop();
    vi.advanceTimersByTime(3000);
  } finally {
    vi.useRealTimers();
  }
}

async function start({ tasks = [remote("a")], later = [], settings, ...options } = {}) {
  const w = await createRemoteWorld({ isManual: true, settings, script: { main: [delegate(...tasks), ...later] } });
  const session = await w.open(options);
  const ended = session.run(GO);
  const task = await w.nextTask();
  return { ...session.parts, w, session, ended, task, id: task.input.agent };
}

test("an update or a message that comes twice is taken once", async () => {
  const { w, task, ended } = await start();
  const updates = [...begins(task.input), spends(100), { kind: "event", event: { type: "message", text: "Once." } }];
  for (const _ of [1, 2]) {
    await task.report(...updates);
    await task.call("send", { key: "1", to: "parent", text: "Hello there." });
  }
  await task.finish("Done.", { updates: updates.map((update, at) => ({ ...update, number: at + 1 })) });
  expect(totalTokens((await ended).agents[0].usage)).toBe(100);
  expect(w.events.filter(({ text }) => text === "Once.")).toHaveLength(1);
  expect(occurrences(w.model.of("main").at(-1).heard, "Hello there.")).toBe(1);
});

test("a lost attempt stays in view and is charged, and the winner gets its mail and is continued", async () => {
  const { w, task, ended, id, tree, store, budget } = await start({ budget: { tokens: 600_000 } });
  const before = budget.spent.tokens;
  await task.report(...begins(task.input), spends(100), replies("Lost words."));
  expect(store.inbox.hasPending(id)).toBe(false);
  const second = task.attempt(2);
  const { mail } = await second.call("listen", { after: 0, isPaused: false, mode: "auto" });
  expect(mail).toEqual(task.input.mail);
  expect(budget.spent.tokens - before).toBe(task.input.allowance.tokens);
  await expect(task.report(spends(1))).rejects.toThrow("replaced");
  await second.report(...begins(task.input), replies("Winning words."));
  tree.post(id, { kind: "message", text: "More.", title: "" });
  await second.finish("Done.");
  const next = await w.nextTask();
  expect(JSON.stringify(next.input.conversation)).toMatch(/^(?!.*Lost words).*Winning words/);
  expect(JSON.stringify(store.conversations.messagesAfter(id, 0))).toMatch(/Lost words.*Winning words/);
  await next.report({ kind: "message", message: { role: "user", text: "More.", mail: [next.input.mail[0].id] } });
  await next.finish("Done again.");
  await ended;
});

test("a worker cannot speak for another agent, offer a rule or claim a merge", async () => {
  const requests = [];
  const approve = async (request) => requests.push(request) && "save";
  const { w, task, ended, id, tree, store } = await start({ approve });
  store.inbox.post(tree.main.id, null, { kind: "notice", text: "For main." });
  const mail = [...store.inbox.pending(tree.main.id), ...task.input.mail];
  const forged = [{ type: "merge" }, { type: "notice", agent: tree.main.id, text: "Forged.", url: "http://x.test" }];
  await task.report(...begins({ mail }), ...forged.map((event) => ({ kind: "event", event })));
  expect(store.inbox.hasPending(tree.main.id, "notice")).toBe(true);
  expect(w.events.filter(({ type }) => type === "merge" || type === "notice")).toEqual([
    { type: "notice", agent: id, text: "Forged." },
  ]);
  const request = {
    id: "1",
    tool: "bash",
    input: {},
    reason: "it asks",
    agent: { id: tree.main.id },
    prefixes: ["rm"],
  };
  expect(await task.call("approve", { key: "1", request })).toBe("deny");
  expect(requests).toMatchObject([{ agent: { id }, reason: "on the worker east, it asks" }]);
  expect(requests[0].prefixes).toBeUndefined();
  await expect(task.report(spends(-5))).rejects.toThrow("cannot use");
  await task.cancelled;
  expect((await ended).agents[0]).toMatchObject({ state: "failed", note: expect.stringContaining("cannot use") });
});

test("a pause and a change of mode reach the worker", async () => {
  const { task, ended, id, tree, session } = await start();
  await task.report(...begins(task.input));
  const listen = (isPaused) => task.call("listen", { after: task.input.mail[0].id, isPaused, mode: "auto" });
  const paused = listen(false);
  tree.updateAgent(id, { isPaused: true });
  expect(await paused).toMatchObject({ isPaused: true });
  const narrowed = listen(true);
  await session.command("/permissions ask");
  expect(await narrowed).toMatchObject({ mode: "ask" });
  await task.finish("Done.");
  await ended;
});

test("remote children take no local slot", async () => {
  const settings = { subagents: { background: false, maxConcurrent: 1 } };
  const { w, task, ended } = await start({ settings, tasks: [remote("a"), remote("b")] });
  for (const { report, finish, input } of [task, await w.nextTask()]) {
    await report(...begins(input));
    await finish("Done.");
  }
  expect((await ended).agents.map(({ state }) => state)).toEqual(["done", "done"]);
});

test("a stop cancels the task, and keeps work that is slow to come back", async () => {
  const { task, ended, id, tree } = await start();
  writeFileSync(join(task.root, "half"), "");
  await skipGrace(async () => {
    void tree.stop(id, "Enough.");
    await task.cancelled;
    await task.call("stopping", {});
  });
  await task.finish("", STOPPED);
  expect((await ended).agents[0]).toMatchObject({ state: "stopped", note: "Enough.", worktree: { outcome: "kept" } });
});

test("work that a silent worker returns after its agent has ended is there when that is resumed", async () => {
  const later = [delegate(taskOf("a", { resume: "a" }))];
  const { w, task, ended, id, tree } = await start({ tasks: [remote("a", { name: "a" })], later });
  await task.report(...begins(task.input));
  await skipGrace(() => void tree.stop(id, "Enough."));
  expect((await w.model.asked("main", 2)).news).toContain("Resume it within a week");
  writeFileSync(join(task.root, "late"), "");
  await task.finish("", STOPPED);
  const next = await w.nextTask();
  await next.report(...begins(next.input));
  await next.finish("Done.");
  await ended;
  expect(w.files()).toEqual({ late: "" });
});

test("leaving Covey cancels the task, and does not wait for a silent worker", async () => {
  const { task, ended, session } = await start();
  let closed;
  await skipGrace(() => {
    closed = session.close();
    return task.cancelled;
  });
  await Promise.all([closed, ended]);
});

test("a budget that is set later takes the task back, and sends it on with an allowance", async () => {
  const { w, task, ended, session } = await start();
  expect(task.input.allowance).toEqual({ tokens: null, costUsd: null });
  await task.report(...begins(task.input), replies("So far."));
  await session.command("/budget usd 5");
  await task.cancelled;
  await task.finish("", STOPPED);
  const next = await w.nextTask();
  expect(next.input).toMatchObject({ mail: [], allowance: { tokens: null, costUsd: expect.any(Number) } });
  expect(next.input.conversation.messages).toHaveLength(2);
  await next.finish("Done.");
  expect((await ended).agents[0].state).toBe("done");
});

test("an interrupted agent's task is joined, with its allowance, also if it finished meanwhile", async () => {
  const { w, task, ended, tree, session } = await start({ budget: { tokens: 600_000 } });
  await task.report(...begins(task.input), spends(100));
  await skipGrace(() => tree.suspend("An outage.", "paused"));
  await ended;
  await session.close();
  writeFileSync(join(task.root, "late"), "");
  await task.finish("Done.");
  const later = await w.open({ resume: true });
  const { agents } = await later.run("", { recover: true });
  expect([agents[0].state, w.files(), w.tasks.size]).toEqual(["done", { late: "" }, 1]);
  const { budget, store } = later.parts;
  expect(budget.spent.tokens).toBe(totalTokens(store.ledger.usageOfSession(later.id)));
});

test("an allowance that is given back twice is freed once", async () => {
  const { task, ended, budget, store, session } = await start({ budget: { tokens: 600_000 } });
  const held = () =>
    Object.values(store.reservations.chargedTo(session.id, session.id)).reduce((sum, { tokens }) => sum + tokens, 0);
  const before = held();
  const params = {
    key: "1",
    least: { tokens: budget.limits.tokens, costUsd: null },
    unused: { tokens: 7, costUsd: 0 },
  };
  // Another task's hold keeps the budget from being exhausted.
  const other = budget.holds.add();
  other.setState("working");
  for (const _ of [1, 2]) await expect(task.call("allowance", params, AbortSignal.timeout(0))).rejects.toThrow();
  expect(held()).toBe(before - 7);
  await task.report(...begins(task.input));
  await task.finish("Done.");
  await ended;
});
