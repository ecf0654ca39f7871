import { setMaxListeners } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { RemoteFiles } from "../../src/environment/remote-files.ts";
import { Runtime } from "../../src/runtime/runtime.ts";
import { WarmClone } from "../../src/worker/warm-clone.ts";
import { filesIn } from "./repository.js";
import { createWorkspace } from "./workspace.js";

export const signal = new AbortController().signal;
setMaxListeners(0, signal);

/** A repository with a bare remote and a worker, but no agents and no server: the test makes the changes. */
export async function createParcels({ before = "", workerSettings, workerEnv, ...options } = {}) {
  const place = await createWorkspace(options);
  const { sh, cwd, workspace, env } = place;
  const [hub, home] = ["hub.git", "worker"].map((name) => join(dirname(place.home), name));
  sh(`${before}\ngit clone -q --bare . ${hub}; git remote add origin ${hub}`);
  const filesFor = (gitRemote, session = "session") => new RemoteFiles({ workspace, session, cwd, gitRemote });
  const files = filesFor("origin");

  mkdirSync(home);
  if (workerSettings) writeFileSync(join(home, "settings.json"), JSON.stringify(workerSettings));
  const runtime = await Runtime.open({ env: { ...env, ...workerEnv }, home, extensions: { builtIn: {} } });
  const checkouts = [];
  onTestFinished(async () => {
    for (const checkout of checkouts) await checkout.release();
    await runtime.close();
  });
  let clone;
  async function checkOut(sent) {
    clone ??= await WarmClone.open(hub, runtime);
    checkouts.push(await clone.checkOut(sent, signal));
    return checkouts.at(-1);
  }

  let turns = 0;
  const open = (opening) => place.open("", { isFilesOnly: true, ...opening });
  const send = (worktree, note = {}, agent = "a") => files.send(worktree, { agent, turn: ++turns }, note, signal);

  /** One turn, in which the command runs on the worker. `seen` are the files that it started with. */
  async function turn(command, given) {
    const worktree = given ?? (await open());
    const sent = await send(worktree);
    const checkout = await checkOut(sent);
    const seen = filesIn(checkout.root);
    const output = sh(command, checkout.root);
    const result = await checkout.sendBack({}, 1, signal);
    await checkout.release();
    await files.receive(worktree, sent, result, signal);
    return { worktree, sent, result, seen, output, root: checkout.root };
  }

  const refs = () => sh("git for-each-ref --format='%(refname)' refs/covey", hub).split("\n").filter(Boolean);
  const hubHolds = (text) => sh(`git cat-file --batch-all-objects --batch | grep -ac '${text}' || true`, hub) !== "0";
  return {
    ...place,
    local: place.files,
    openLocal: place.open,
    hub,
    runtime,
    files,
    filesFor,
    open,
    send,
    checkOut,
    turn,
    refs,
    hubHolds,
  };
}
