import { expect, onTestFinished, test } from "vitest";
import { deferred } from "../../src/base/async.ts";
import { startTemporal } from "../support/temporal.js";
import { openSession, startWorker } from "./fleet.js";

async function ownServer(options) {
  const server = await startTemporal(options);
  onTestFinished(() => server.stop());
  return { server, remote: { address: server.address, namespace: "default", taskQueue: "covey" } };
}

/** Starts a task with one open call. Its result is the attempt's number and the answer. */
async function taskThatAsks(remote, timing) {
  const [asked, answer] = [deferred(), deferred()];
  startWorker(remote, async ({ attempt, call }) => [attempt, await call("may I?")]);
  const task = (await openSession(remote, { timing })).start({ onCall: () => answer.promise.finally(asked.resolve()) });
  await asked.promise;
  return { ...task, answer: answer.resolve };
}

test("a task and its open call survive a restart of the server, for which a new worker waits", async () => {
  const { server, remote } = await ownServer({ onDisk: true });
  const task = await taskThatAsks(remote, { heartbeatMs: 50_000 });
  await server.kill();
  task.answer("yes");
  const late = startWorker(remote, async () => "late");
  await Promise.all([task.notices.has(/cannot be reached.*waits for it/), late.log.has(/Waiting for it/)]);
  await server.restart();
  expect(await task.result).toEqual([1, "yes"]);
  await late.ready;
});

test("a task that a restarted server has lost starts again, as a later attempt", async () => {
  const { server, remote } = await ownServer();
  const task = await taskThatAsks(remote);
  await server.kill();
  task.answer("yes");
  await server.restart();
  expect(await task.result).toEqual([2, "yes"]);
});

test("a server without standalone activities is refused", async () => {
  const { remote } = await ownServer({ config: { "activity.enableStandalone": false } });
  await expect(openSession(remote)).rejects.toThrow("has no standalone activities");
});
