import { mkdtempSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { deferred, untilAborted } from "../../base/async.ts";
import { messageOf } from "../../base/errors.ts";
import { table } from "../../base/text.ts";
import { InProcessLauncher } from "../../client/in-process/in-process-launcher.ts";
import type { OpenOptions } from "../../client/session-launcher.ts";
import { describeProofBriefly } from "../../contract/describe-proof.ts";
import type { SessionEvent } from "../../contract/events.ts";
import type { RunResult } from "../../contract/sessions.ts";
import { delegation } from "../../extensions/delegation/index.ts";
import { hasTerminal, printLine } from "../../print/output.ts";
import { Progress } from "../../print/progress.ts";
import type { Environment } from "../../process/processes.ts";
import { Runtime } from "../../runtime/runtime.ts";
import { Git } from "../../workspace/git/git.ts";
import { gitVersion } from "../../workspace/git/repository.ts";
import { EXIT_CODES } from "../exit-codes.ts";
import { StopSignalHandler } from "../stop-signals.ts";
import type { Fleet } from "./fleet.ts";
import { buildProject } from "./project.ts";
import { CHECK, type Pause, PROMPT, RENAME, scriptedModel } from "./script.ts";

/** Slow enough for a person to follow. */
const PACE_MS = 1000;
const QUIT_DELAY_MS = 2500;

const SETTINGS = {
  model: "demo/script",
  // This provider is never called: the scripted model replaces it.
  providers: { demo: { api: "openai-chat", baseUrl: "http://demo.invalid/v1" } },
  permissions: { mode: "auto" },
  subagents: { background: false },
  merge: { check: CHECK },
};

const INTRODUCTION = `Only the model's replies are scripted in this demo. The tools, the git
worktrees, the check and the merges are real.

The project is a small shop, with an uncommitted edit in cart.js and an
untracked note. Before a change may reach it, "${CHECK}" must pass on
the merged result.`;

/**
 * Runs `covey demo` and returns the exit code. It uses a temporary user directory, and none of the user's keys or
 * settings.
 */
export async function demo({ remote = false } = {}): Promise<number> {
  await gitVersion(tmpdir(), process.env).catch((error) => {
    throw new Error(`The demo needs worktrees, but ${messageOf(error)}.`);
  });
  const fleet = remote ? await import("./fleet.ts") : null;
  await fleet?.checkNeeds();
  const root = realpathSync(mkdtempSync(join(tmpdir(), "covey-demo-")));
  const env = { PATH: [dirname(process.execPath), process.env.PATH].join(delimiter), HOME: root };
  const git = Git.discoverFrom(join(root, "shop"), env);
  await buildProject(git);
  printLine(`${INTRODUCTION} It is in ${git.root}\n\n> ${PROMPT}\n`);

  const result = await runScript(git.root, env, fleet && ((pause) => fleet.startFleet(git, env, pause)));
  if (!result || result.status === "interrupted") return EXIT_CODES.interrupted;
  const { error, agents } = result;
  if (error) throw new Error(error);
  const rows = agents.map(({ title, worktree, proof, filesChanged }) => [
    title,
    worktree?.outcome ?? "",
    proof ? describeProofBriefly(proof) : "",
    filesChanged.join(", "),
  ]);
  printLine(`\n${table([["Coder", "Worktree", "Proof", "Files"], ...rows])}`);
  if (agents.some(({ worktree, proof }) => worktree?.outcome !== "merged" || proof?.check !== "passed"))
    throw new Error('The demo did not go as scripted. "covey doctor" may show why.');
  printLine(`
The export passed its tests alone, but not together with the rename. The check
caught that and sent it back, and it was merged once its coder had mended it.
So the checkout was never broken. Each proof is Covey's own record, not a
coder's word. Nothing was staged or committed:

$ git status --short
${await git.run(["status", "--short"])}
Look around, and delete ${root} when you are done.
To try it on your own code, run: covey`);
  return EXIT_CODES.done;
}

async function runScript(
  cwd: string,
  env: Environment,
  startFleet: ((pause: Pause) => Promise<Fleet>) | null,
): Promise<RunResult | undefined> {
  const isWatched = hasTerminal();
  const renamed = deferred();
  const log: string[] = [];
  const progress = new Progress(isWatched ? (line) => log.push(line) : printLine);
  const onEvent = (event: SessionEvent) => {
    progress.show(event);
    if (event.type === "agent" && event.title === RENAME && ["done", "failed", "stopped"].includes(event.state))
      renamed.resolve();
  };
  async function pause(waitsForRename: boolean, signal: AbortSignal): Promise<void> {
    if (waitsForRename) await untilAborted(renamed.promise, signal);
    if (isWatched) await sleep(PACE_MS, undefined, { signal });
  }

  const fleet = await startFleet?.(pause);
  const runtime = await Runtime.open({
    env,
    extensions: { builtIn: { delegation } },
    models: (ref) => scriptedModel(ref, pause, fleet ? "remote" : "worktree"),
  });
  try {
    const launcher = new InProcessLauncher(runtime, { onEvent });
    return await (isWatched ? runInTerminal : runInPrintMode)(launcher, {
      cwd,
      settings: JSON.stringify({ ...SETTINGS, remote: fleet?.remote }),
    });
  } finally {
    for (const line of log) printLine(line);
    await runtime.close().finally(() => fleet?.stop());
  }
}

async function runInPrintMode(launcher: InProcessLauncher, options: OpenOptions): Promise<RunResult> {
  const stopSignals = new StopSignalHandler();
  const client = await launcher.open(options, "unattended");
  await client.opened();
  stopSignals.guard({ close: () => client.close(), killProcesses: () => launcher.killProcesses() });
  return client.run(PROMPT).finally(() => client.close());
}

/** Quits the terminal UI after the one prompt, since the scripted model has no reply to any other. */
async function runInTerminal(launcher: InProcessLauncher, session: OpenOptions): Promise<RunResult | undefined> {
  const { appOnTerminal } = await import("../app-on-terminal.ts");
  process.once("exit", () => launcher.killProcesses());
  let result: RunResult | undefined;
  const onPromptDone = (outcome: RunResult | undefined) => {
    result = outcome;
    setTimeout(() => app.detach(), QUIT_DELAY_MS);
  };
  const { app, ended } = await appOnTerminal({
    launcher,
    canDetach: false,
    session,
    prompt: PROMPT,
    greeting: INTRODUCTION,
    onPromptDone,
  });
  await ended;
  return result;
}
