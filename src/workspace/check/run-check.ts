import { mkdirSync } from "node:fs";
import { join } from "node:path";
import type { Environment } from "../../process/processes.ts";
import { createCommit } from "../git/trees.ts";
import { installsToCheck } from "../merge/dependencies.ts";
import { pythonFolderOf } from "../pool/dependencies/share-places.ts";
import type { PooledServices } from "../pool/pool.ts";
import type { ExecInWorktree } from "../user-command.ts";
import { provision } from "../worktree/provision.ts";
import type { SourceTree } from "../worktree/source-tree.ts";
import type { Worktree } from "../worktree/worktree.ts";
import type { Check } from "./find-check.ts";
import { type CheckRun, runStep, type TimeAllowed } from "./run-step.ts";

/** The files that a check runs on. */
export interface Candidate {
  /** The working tree that they would land in, and its HEAD. */
  source: SourceTree;
  head: string;
  tree: string;
  /** The worktrees whose work is in `tree`. The check gets the packages that their agents installed. */
  worktrees: readonly Worktree[];
}

/** Runs the check in a scratch worktree, which is provisioned like any other. */
export async function runCheck(
  services: PooledServices,
  { command, isFound, steps = [command] }: Check,
  { source, worktrees, tree, head }: Candidate,
  { signal, time, onStarted }: { signal: AbortSignal; time: TimeAllowed | undefined; onStarted?(): void },
): Promise<CheckRun> {
  const { pool } = services;
  const exec: ExecInWorktree = (script, options) => services.exec(script, options).finally(onStarted);
  const pendingCommit = createCommit(source.git, tree, [head], "A merge to be checked");
  const folder = await pool.take(source.location, pendingCommit, source.checkout);
  const start = await pendingCommit;
  try {
    const installs = (await Promise.all(worktrees.map((worktree) => installsToCheck(services, worktree, tree)))).flat();
    const committed = source.worktree?.origin?.head ?? head;
    const { ready, setupFailure } = await provision(services, folder, { source, start, committed, installs, signal });
    const copyFailure = await ready;
    const place = {
      setting: "merge.check",
      folder: folder.record,
      checkout: source.location.checkout.root,
      cwd: folder.root,
      env: { ...folder.env, ...(isFound && foundCheckEnv(command, folder.root)) },
      foundCheck: isFound ? command : undefined,
      signal,
    } as const;
    const runs: CheckRun[] = [];
    for (const step of steps) {
      const run = await runStep(exec, { command: step, script: folder.remapVirtualEnvPaths(step), time }, place);
      // Otherwise the names from another step would seem to be all that fails.
      if (run.kind === "failed" && steps.length > 1 && run.failingTests.length === 0) run.failingTests.push(step);
      runs.push(run);
      if (run.kind === "skipped" && run.cause !== "cannot run") break;
    }
    const skippedSteps = steps.filter((_, at) => (runs[at]?.kind ?? "skipped") === "skipped");
    const run = { ...combine(runs), skippedSteps };
    if (run.kind === "passed" || !run.description) return run;
    const causes = [setupFailure && `Before it, the setup ${setupFailure}`, copyFailure];
    return { ...run, description: [run.description, ...causes].filter(Boolean).join("\n") };
  } finally {
    pool.giveBack(folder, start, folder.endProcesses());
  }
}

/** A step that fails outweighs one that was skipped, and the check passes only if every step does. */
function combine(runs: readonly CheckRun[]): CheckRun {
  const failed = runs.filter((run) => run.kind === "failed");
  if (failed.length === 0) return runs.findLast((run) => run.kind === "skipped") ?? { kind: "passed" };
  return {
    kind: "failed",
    description: runs.flatMap((run) => (run.kind === "passed" ? [] : (run.description ?? []))).join("\n"),
    failingTests: failed.flatMap((run) => run.failingTests),
    failureLines: new Map(
      runs.flatMap((run, step) =>
        run.kind === "failed" ? [...run.failureLines].map(([key, line]) => [`${step} ${key}`, line] as const) : [],
      ),
    ),
    exitCode: runs.length === 1 ? failed[0]?.exitCode : undefined,
    hasResult: failed.every((run) => run.hasResult),
    hasObstacle: failed.some((run) => run.hasObstacle),
  };
}

function foundCheckEnv(command: string, root: string): Environment {
  // With CI set, test runners neither watch for changes nor write new snapshots.
  if (!command.includes("cargo test")) return { CI: "true" };
  // The pool cleans the worktree, but keeps this folder beside it, so a later check builds only what has changed.
  const target = join(pythonFolderOf(root), "cargo-target");
  mkdirSync(target, { recursive: true });
  return { CI: "true", CARGO_TARGET_DIR: target };
}
