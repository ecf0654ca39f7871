// Tests the tests of a merge: the earlier tests against the new code, and the new tests against the earlier code.
import type { Proof } from "../../contract/proof.ts";
import type { CheckRuns } from "../check/check-runs.ts";
import type { CheckRun, FailedRun } from "../check/run-step.ts";
import { isTestFile } from "../check/test-files.ts";
import { fromRaw } from "../git/raw-path.ts";
import { editTree, type TreeChange } from "../git/trees.ts";
import type { Worktree } from "../worktree/worktree.ts";
import type { MergePlan } from "./plan.ts";

export interface TestEvidence extends Pick<Proof, "oldTests" | "newTestsFailedBefore"> {
  /** How the earlier tests failed against the new code, with their output. */
  oldTestsFailure?: string;
}

/** A trial merge that has no conflict, and that the check let through. */
interface Trial {
  plan: MergePlan;
  snapshot: { head: string };
}

export async function gatherTestEvidence(
  checks: CheckRuns,
  worktree: Worktree,
  { plan, snapshot }: Trial,
  signal: AbortSignal,
): Promise<TestEvidence> {
  const { ours, tree, changes } = plan;
  const candidate = { source: worktree.target(), head: snapshot.head, tree, worktrees: [worktree] };
  const job = worktree.record.proof?.check !== "none" && (await checks.prepare(candidate, ours, signal));
  if (!job) return { oldTests: null, newTestsFailedBefore: null };
  const tests = changes.filter(({ path }) => isTestFile(fromRaw(path)));
  // The check has then run the earlier tests, and found no new failure.
  if (tests.length === 0) return { oldTests: "passed", newTestsFailedBefore: null };

  const runOn = (mixed: string) => checks.resultOf({ ...job, candidate: { ...candidate, tree: mixed } });
  const withTests = (code: string, side: "before" | "after") =>
    editTree(
      candidate.source.git,
      code,
      tests.map((test) => [test.path, test[side]] as const),
    );
  const context = { merged: await checks.resultOf(job), tests, runOnBase: () => checks.resultOnBase(job) };
  const oldRun = await runOn(await withTests(tree, "before"));
  const oldTests = await outcomeOfOldTests(oldRun, context);
  const newRun = tests.some(({ after }) => after) && (await runOn(await withTests(ours, "after")));
  return {
    oldTests,
    oldTestsFailure: oldRun.kind === "failed" && oldTests !== "passed" ? oldRun.description : undefined,
    newTestsFailedBefore: newRun ? await haveNewTestsFailed(newRun, context) : null,
  };
}

interface Context {
  /** The result of the trial's own check. If it is a failure, that was there before the work. */
  merged: CheckRun;
  tests: readonly TreeChange[];
  /** Runs the check without any of the work. */
  runOnBase(): Promise<CheckRun>;
}

const areAllNew = (tests: readonly TreeChange[]): boolean => tests.every(({ before }) => !before);

function failsBeyond({ failingTests }: FailedRun, known: readonly string[]): boolean {
  const names = new Set(known);
  return failingTests.some((name) => !names.has(name));
}

/**
 * A test that was failing already is excused only if the check still shows it failing. Otherwise emptying a failing
 * test would pass for mending the code.
 */
async function outcomeOfOldTests(run: CheckRun, { merged, tests, runOnBase }: Context): Promise<Proof["oldTests"]> {
  if (run.kind === "passed") return "passed";
  if (run.kind === "skipped" || !run.hasResult) return null;
  if (merged.kind === "failed") {
    if (run.failingTests.length === 0) return null;
    return failsBeyond(run, merged.failingTests) ? "failed" : "passed";
  }
  // Some runners fail if there is no test at all, as before a project's first one.
  const mayHaveNoTests = areAllNew(tests) && run.failingTests.length === 0;
  return mayHaveNoTests && (await runOnBase()).kind === "failed" ? null : "failed";
}

/** The run includes the earlier tests, so its failure may be theirs. */
async function haveNewTestsFailed(run: CheckRun, { merged, tests, runOnBase }: Context): Promise<boolean | null> {
  if (run.kind === "passed") return false;
  if (run.kind === "skipped" || !run.hasResult) return null;
  const base = await runOnBase();
  if (base.kind !== "failed" || failsBeyond(run, base.failingTests)) return true;
  // A test that fails with the new code too does not show the change.
  const isAsWithNewCode = merged.kind === "failed" && !failsBeyond(run, merged.failingTests);
  if (run.failingTests.length > 0 && (areAllNew(tests) || isAsWithNewCode)) return false;
  return merged.kind === "passed" ? true : null;
}
