import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { applyVerdict } from "../../src/environment/agent-worktrees.ts";
import { CommandExecutor } from "../../src/environment/exec.ts";
import { asProcessGroupLeader, Processes } from "../../src/process/processes.ts";
import { Secrets } from "../../src/secrets/secrets.ts";
import { DEFAULT_SETTINGS } from "../../src/settings/schema.ts";
import { Store } from "../../src/store/store.ts";
import { Workspace } from "../../src/workspace/workspace.ts";
import { scratch } from "./folders.js";
import { asRepository } from "./repository.js";

const DAY_MS = 86_400_000;
const newId = () => randomBytes(4).toString("hex");

/** Worktrees and merges on a real repository, with no agents: the test makes the changes. */
export async function createWorkspace({
  files,
  worktree,
  merge: mergeSettings,
  foundCheckLimitMs,
  authority = { isTrusted: false, mode: "auto" },
} = {}) {
  const place = asRepository(scratch(files));
  const { home, userHome, cwd, sh } = place;
  const env = { PATH: process.env.PATH, HOME: userHome };
  const secrets = new Secrets();
  const store = await Store.open(join(home, "covey.db"), secrets);
  const processes = new Processes(newId(), env);
  const settings = {
    worktree: { ...DEFAULT_SETTINGS.worktree, ...worktree },
    merge: { ...DEFAULT_SETTINGS.merge, ...mergeSettings },
  };
  const warnings = [];
  const opened = [];
  let daysPassed = 0;
  const workspace = new Workspace({
    ...{ home, userHome, env, store, secrets, settings, newId, foundCheckLimitMs },
    projectRoot: cwd,
    isTrusted: () => authority.isTrusted,
    mode: () => authority.mode,
    clock: { now: () => Date.now() + daysPassed * DAY_MS },
    processes,
    exec(command, options) {
      const confine = async () => ({ argv: ["bash", "-c", asProcessGroupLeader(command)] });
      return new CommandExecutor({ processes, secrets }).exec(command, {
        ...options,
        origin: { kind: "settings", confine },
      });
    },
    warn: (text) => warnings.push(text),
  });
  onTestFinished(async () => {
    await Promise.all(opened.map(({ ready }) => ready));
    await workspace.close();
    for (const one of opened) one.release();
    store.close();
  });

  /** As an agent's command would run. */
  const run = (made, command) => sh(command, made.cwd, { ...env, ...made.folder.env });

  /** Makes a worktree, and runs the command in it. */
  async function open(command = "", opening = {}) {
    const purpose = { title: "A task", session: "session", agent: null, isByHand: false };
    const made = await workspace.open({
      cwd,
      parent: null,
      signal: new AbortController().signal,
      ...purpose,
      ...opening,
    });
    opened.push(made);
    await made.ready;
    if (command) run(made, command);
    return made;
  }

  /** Resolves with the verdict, which has been carried out unless the work is sent back. */
  async function merge(
    made,
    { review = async () => null, tell = () => {}, signal = new AbortController().signal, mayFailAlready = false } = {},
  ) {
    const verdict = await workspace.merge(made, { signal, concerns: [], review, tell });
    // Otherwise a test that needs its check to pass would also succeed if the check failed on both sides.
    if (!mayFailAlready && made.record.proof?.check === "already failing") throw new Error("The check failed.");
    if (verdict.kind !== "send back") await applyVerdict(made, verdict);
    await workspace.close();
    return verdict;
  }

  async function keep(command) {
    const made = await open(command);
    await made.keep("Its agent failed.");
    return made;
  }

  function passDays(days) {
    daysPassed += days;
  }

  /** Making a worktree is what starts the sweep. */
  async function sweepAfter(days) {
    passDays(days);
    await merge(await open());
    return warnings.splice(0);
  }

  const kept = () => workspace.keptWorktreesIn(cwd);
  const listed = async () => (await kept()).list();
  return {
    ...place,
    workspace,
    store,
    secrets,
    warnings,
    env,
    run,
    open,
    merge,
    keep,
    passDays,
    sweepAfter,
    kept,
    listed,
  };
}

/** A reviewer who gives that answer, and remembers what it was asked. */
export function reviewer(answer) {
  const asked = [];
  return {
    asked,
    async review(request) {
      asked.push(request);
      return answer;
    },
  };
}
