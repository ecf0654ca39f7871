// A session with remote children and a real git remote, but no server: its tasks go straight to a worker in this process.
import { EventEmitter, once } from "node:events";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { deferred, untilAborted } from "../../src/base/async.ts";
import { BUILT_IN } from "../../src/extensions/built-in.ts";
import { TaskAborted } from "../../src/remote/transport.ts";
import { Runtime } from "../../src/runtime/runtime.ts";
import { runTurn } from "../../src/worker/run-turn.ts";
import { WarmClone } from "../../src/worker/warm-clone.ts";
import { createRepositoryWorld } from "./repository.js";
import { task } from "./script.js";

export const remote = (name, rest) => task(name, { isolation: "remote", ...rest });

/** Adds a bare repository to the world's settings, and returns its path. */
export function addGitRemote(w, settings, connection) {
  const gitRemote = join(w.userHome, "hub.git");
  w.sh(`git clone -q --bare . ${gitRemote}`);
  w.configure({ subagents: { background: false }, ...settings, remote: { ...connection, gitRemote } });
  return gitRemote;
}

/** Gives a worker a user directory with the world's model, and returns its environment. */
export function workerEnv(w, name, settings) {
  const home = join(w.userHome, name);
  const { model, providers, languageServers, remote: connection } = JSON.parse(w.read(join(w.home, "settings.json")));
  const own = { model, providers, languageServers, remote: connection, permissions: { mode: "auto" }, ...settings };
  w.write(join(home, "settings.json"), own);
  return { ...w.env, COVEY_HOME: home, WHERE: name };
}

/** With `isManual`, no worker runs the tasks, and the test plays their attempts through `nextTask`. */
export async function createRemoteWorld({ isManual = false, workerSettings, ...options } = {}) {
  const tasks = new Map();
  const bell = new EventEmitter();
  const dispatcher = {
    run(given, handlers) {
      const entry = tasks.get(given.id) ?? start(given);
      entry.handlers = handlers;
      bell.emit("task");
      return untilAborted(entry.result.promise, handlers.signal);
    },
    cancel: async (id) => tasks.get(id)?.cancel.abort(new TaskAborted("cancelled")),
    close: async () => {},
  };
  const w = await createRepositoryWorld({ ...options, dispatcher });
  const gitRemote = addGitRemote(w, options.settings);
  const env = workerEnv(w, "east", workerSettings);
  const runtime = await Runtime.open({ env, clock: w.clock, extensions: { builtIn: BUILT_IN } });
  let clone;
  const cloned = () => (clone ??= WarmClone.open(gitRemote, runtime));
  const running = [];
  onTestFinished(() => Promise.allSettled(running).then(() => runtime.close()));

  function start(given) {
    const entry = { ...given, result: deferred(), cancel: new AbortController() };
    tasks.set(given.id, entry);
    const { signal } = entry.cancel;
    const call = (sent, wanted) => callFrom(entry, 1, sent, wanted);
    const attempt = { ...given, attempt: 1, signal, call };
    const work = async () => runTurn(attempt, { runtime, clone: await cloned(), flags: {} });
    if (!isManual) running.push(work().then(entry.result.resolve, entry.result.reject));
    return entry;
  }

  const callFrom = async (entry, attempt, sent, signal = new AbortController().signal) =>
    entry.handlers.onCall(JSON.parse(JSON.stringify(sent)), { attempt, worker: "east", signal });

  let taken = 0;
  async function nextTask() {
    const at = taken++;
    while (tasks.size <= at) await once(bell, "task");
    const entry = [...tasks.values()][at];
    const { signal } = new AbortController();
    const checkout = await (await cloned()).checkOut(entry.ticket.parcel, signal);
    onTestFinished(() => checkout.release());
    const attempt = (number) => {
      /** Sends the files back, and returns the function that ends the task. */
      async function prepare(answer, more) {
        const output = { outcome: { state: "done", answer, note: null }, isSuspended: false, updates: [], ...more };
        const parcel = await checkout.sendBack(output, number, signal);
        return () => entry.result.resolve({ attempt: number, parcel });
      }
      const call = (name, params, wanted) => callFrom(entry, number, { name, params }, wanted);
      const report = (...updates) => call("updates", { updates: numbered(updates) });
      return { call, report, prepare, finish: async (answer, more) => (await prepare(answer, more))() };
    };
    const cancelled = entry.cancel.signal.aborted ? Promise.resolve() : once(entry.cancel.signal, "abort");
    return { input: checkout.note, root: checkout.root, attempt, ...attempt(1), cancelled };
  }

  const refs = () => w.sh(`git -C ${gitRemote} for-each-ref refs/covey`);
  return { ...w, tasks, nextTask, refs };
}

const numbered = (updates) => updates.map((update, at) => ({ number: at + 1, ...update }));

/** The updates with which a first turn begins. */
export const begins = ({ mail }) => [
  { kind: "conversation", prefix: { system: "", tools: [] } },
  { kind: "message", message: { role: "user", text: "The task.", mail: mail.map(({ id }) => id) } },
];

export const replies = (text) => ({
  kind: "message",
  message: { role: "assistant", model: "mock/m", parts: [{ type: "text", text }], contextTokens: 1 },
});

export const spends = (input) => ({
  kind: "model call",
  model: "mock/m",
  usage: { input, output: 0, cacheRead: 0, cacheWrite: 0, costUsd: input / 1e6 },
  span: { startedAt: 1, endedAt: 2 },
});
