import { createCommit } from "../git/trees.ts";
import { installsToCheck } from "../merge/dependencies.ts";
import type { PooledServices } from "../pool/pool.ts";
import { describeFailure, runUserCommand } from "../user-command.ts";
import { provision } from "../worktree/provision.ts";
import type { SourceTree } from "../worktree/source-tree.ts";
import type { Worktree } from "../worktree/worktree.ts";
import type { Check } from "./find-check.ts";

/** The files that a check runs on. */
export interface Candidate {
  /** The working tree that they would land in, and its HEAD. */
  source: SourceTree;
  head: string;
  tree: string;
  /** The worktrees whose work is in `tree`. The check gets the packages that their agents installed. */
  worktrees: readonly Worktree[];
}

export interface FailedRun {
  kind: "failed";
  /** The command, how it ended and its output, as in "`npm test` failed (exit code 1): …". */
  description: string;
  /** The tests that the output names as failing. A name is the same in every worktree. */
  failingTests: string[];
  /** False if the command did not get as far as a result: it was refused, not found, killed or out of time. */
  hasResult: boolean;
}

/** Only a check that Covey found is skipped. `reason` completes "It was not checked, as …". */
export type CheckRun = { kind: "passed" } | FailedRun | { kind: "skipped"; reason: string };

/** Runs the check in a scratch worktree, which is provisioned like any other. */
export async function runCheck(
  services: PooledServices,
  { command }: Check,
  { source, worktrees, tree, head }: Candidate,
  signal: AbortSignal,
): Promise<CheckRun> {
  const { pool, exec } = services;
  const pendingCommit = createCommit(source.git, tree, [head], "A merge to be checked");
  const folder = await pool.take(source.location, pendingCommit, source.checkout);
  const start = await pendingCommit;
  try {
    const installs = (await Promise.all(worktrees.map((worktree) => installsToCheck(services, worktree, tree)))).flat();
    const committed = source.worktree?.origin?.head ?? head;
    const { ready, setupFailure } = await provision(services, folder, { source, start, committed, installs, signal });
    const copyFailure = await ready;
    const failure = await runUserCommand(exec, folder.remapVirtualEnvPaths(command), {
      setting: "merge.check",
      folder: folder.record,
      checkout: source.location.checkout.root,
      cwd: folder.root,
      env: folder.env,
      signal,
    });
    if (!failure) return { kind: "passed" };
    const causes = [setupFailure && `Before it, the setup ${setupFailure}`, copyFailure];
    const description = [describeFailure(command, failure), ...causes].filter(Boolean).join("\n");
    return { kind: "failed", description, failingTests: [], hasResult: /^exit code (?!12[67]$)/.test(failure.how) };
  } finally {
    pool.giveBack(folder, start, folder.endProcesses());
  }
}
