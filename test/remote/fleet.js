// Both ends of the transport in this process, with a function in the place of an agent's turn.
import { EventEmitter, once } from "node:events";
import { onTestFinished } from "vitest";
import { checkServer, openDispatcher } from "../../src/remote/dispatcher.ts";
import { installRuntime, serveTasks } from "../../src/remote/serve-tasks.ts";
import { Server } from "../../src/remote/server.ts";
import { loadWorkerPackage } from "../../src/remote/worker-package.ts";

export const REPOSITORY = "https://git.example.invalid/team/app.git";

const temporal = await loadWorkerPackage();
installRuntime(temporal, () => {});

/** Collects lines. `has` resolves with the first that matches. */
function lines() {
  const all = [];
  const bell = new EventEmitter();
  async function has(pattern) {
    while (!all.some((line) => pattern.test(line))) await once(bell, "line");
    return all.find((line) => pattern.test(line));
  }
  return { all, has, add: (line) => bell.emit("line", all.push(line)) };
}

export const aborted = (signal) =>
  signal.aborted ? Promise.resolve(signal.reason) : once(signal, "abort").then(() => signal.reason);

export function startWorker(settings, run, { slots = 4, urls = [REPOSITORY], env = {} } = {}) {
  const server = new Server(settings, env);
  const [drain, leave, log] = [new AbortController(), new AbortController(), lines()];
  const repositories = urls.map((url) => ({ url, run }));
  const signals = { drain: drain.signal, leave: leave.signal };
  const ended = serveTasks({ server, temporal, repositories, slots, log: log.add, redact: String, ...signals }).finally(
    () => server.close(),
  );
  onTestFinished(() => Promise.allSettled([leave.abort(), ended]));
  return {
    log,
    ended,
    ready: Promise.race([log.has(/^Ready/), ended]),
    drain: () => drain.abort(),
    leave: () => leave.abort(),
  };
}

let tasks = 0;

export async function openSession(settings, { env = {}, timing } = {}) {
  await checkServer(settings, env);
  const dispatcher = openDispatcher(settings, { session: "s", env, timing: { firstWorkerMs: 60_000, ...timing } });
  onTestFinished(() => dispatcher.close());
  function start({ id = `task-${++tasks}`, repository = REPOSITORY, ticket = null, onCall = async () => null } = {}) {
    const notices = lines();
    const handlers = { onCall, onNotice: notices.add, signal: new AbortController().signal };
    const result = dispatcher.run({ id, repository, ticket }, handlers);
    result.catch(() => {});
    return { id, result, notices, cancel: () => dispatcher.cancel(id) };
  }
  return { start, close: () => dispatcher.close() };
}
