// Runs turns as a worker does, with the test in the place of the session, the transport and the git remote.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { deferred } from "../../src/base/async.ts";
import { BUILT_IN } from "../../src/extensions/built-in.ts";
import { TaskAborted } from "../../src/remote/transport.ts";
import { Runtime } from "../../src/runtime/runtime.ts";
import { runTurn } from "../../src/worker/run-turn.ts";
import { asRepository, filesIn } from "./repository.js";
import { createWorld } from "./world.js";

const TOOLS = ["read", "write", "glob", "bash", "agent", "ask", "send_message"];

export const prompt = (name) => ({ id: 1, sender: "parent00", letter: { kind: "prompt", text: `<<${name}>> Do it.` } });
export const letter = (id, text) => ({ id, sender: "parent00", letter: { kind: "message", title: "main", text } });

function turnInput({ spec, authority, ...rest }) {
  return {
    agent: "child000",
    spec: {
      ...{ title: "a", name: null, role: "general-purpose", cwd: "", isolation: "worktree" },
      authority: { mode: "auto", readOnly: false, tools: TOOLS, sourced: { wanted: null, unwanted: [] }, ...authority },
      driver: { kind: "model", model: "mock/m", roleInstructions: "", maxTurns: 200 },
      ...spec,
    },
    limits: { mode: "auto", rules: [], disabledTools: [] },
    asksBeforeCalls: false,
    conversation: null,
    mail: [prompt("a")],
    allowance: { tokens: null, costUsd: null },
    ...rest,
  };
}

export async function createWorker({ flags = {}, ...options } = {}) {
  const world = await createWorld(options);
  const runtime = await Runtime.open({ env: world.env, clock: world.clock, extensions: { builtIn: BUILT_IN } });
  onTestFinished(() => runtime.close());
  let count = 0;

  /** `answers` are the session's, by the name of the call. */
  function start(input = {}, { attempt = 1, files = {}, ...answers } = {}) {
    const root = join(world.home, "checkouts", String(++count));
    mkdirSync(root, { recursive: true });
    for (const [path, content] of Object.entries({ "README.md": "Hello.\n", ...files }))
      world.write(join(root, path), content);
    asRepository({ ...world, cwd: root });
    const [made, pushed, stopping] = [[], [], new AbortController()];
    const sendBack = async (note) => pushed.push({ ...note, files: filesIn(root) });
    const clone = {
      checkOut: async () => ({ root, readable: [root], note: turnInput(input), sendBack, release: async () => {} }),
    };

    let listening = deferred();
    function listen() {
      const news = deferred();
      listening.resolve(news);
      return news.promise;
    }
    /** Resolves once the worker has taken the news in, and listens again. */
    async function tell(news) {
      const open = await listening.promise;
      listening = deferred();
      open.resolve({ mail: [], isPaused: false, mode: "auto", ...news });
      return listening.promise.then(() => true);
    }

    const session = { listen, updates: () => null, approve: () => "deny", allowance: () => null, ...answers };
    async function call({ name, params }) {
      made.push({ name, params });
      return session[name](params);
    }
    const calls = (wanted) => made.flatMap(({ name, params }) => (name === wanted ? params : []));
    const task = { id: `task-${count}`, repository: "hub", ticket: {}, attempt, signal: stopping.signal, call };
    const ended = runTurn(task, { runtime, clone, flags }).then((result) => {
      const all = [...calls("updates"), ...pushed].flatMap(({ updates }) => updates);
      return { ...result, ...pushed[0], updates: [...new Map(all.map((update) => [update.number, update])).values()] };
    });
    const abort = (why) => stopping.abort(new TaskAborted(why));
    onTestFinished(() => {
      abort("leaving");
      return ended.catch(() => {});
    });
    return { root, ended, calls, pushed, tell, abort };
  }
  return { ...world, runtime, start };
}
