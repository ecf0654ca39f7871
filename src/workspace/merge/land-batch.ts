// Writes a batch into its target as one landing, so that no crash can leave a part of it, which no check has seen.
import type { LandedMerge } from "../../store/landings.ts";
import { committingMerges } from "../branch/commits.ts";
import { fromRaw } from "../git/raw-path.ts";
import { createCommit } from "../git/trees.ts";
import { withoutHiddenParts } from "../pool/unseen.ts";
import type { WorkspaceServices } from "../services.ts";
import { rememberWork } from "../worktree/saving.ts";
import type { Batch, Step } from "./batch.ts";
import { passOnDependencies } from "./dependencies.ts";
import { Landing, withFilesLock, withStagingFolder } from "./landing.ts";
import type { Transition } from "./landing-files.ts";
import { checkpointOfMerge } from "./merge-checkpoint.ts";
import { StagedMerges } from "./staged-merges.ts";

const STAGED_AT_ONCE = 4;

interface PreparedStep extends Step {
  transition: Transition;
  /** The worktree's `base` after the landing. `null` if only a part of its work lands. */
  base: string | null;
}

/**
 * Lands the batch and settles its requests. Returns false, and changes nothing, if the target has changed meanwhile or if
 * one request's files cannot be staged. That request is then rejected.
 */
export async function landBatch(services: WorkspaceServices, batch: Batch, signal: AbortSignal): Promise<boolean> {
  const { target, snapshot } = batch;
  const steps = await prepare(batch);
  const merges = steps.map(({ request, transition: { from, to }, base }) => ({
    worktree: request.worktree.id,
    from,
    to,
    base,
  }));
  const land = () =>
    withStagingFolder(services, target.root, (staging) => stageAndApply(services, batch, steps, { staging, signal }));
  if (
    !(await withFilesLock(services, target.checkout, () => committingMerges(services, target.checkout, merges, land)))
  )
    return false;

  for (const { request, transition, tree, changes, rejects } of steps) {
    await passOnDependencies(services, request.worktree, { target, tree, changes });
    const outside = batch.outsideSparseCheckout(changes);
    if (outside)
      request.worktree.note(`It changed files outside the sparse checkout, which are now on the disk: ${outside}.`);
    const landed = { ...transition, paths: Object.keys(transition.work.unseenChanges) };
    request.resolve({ kind: "landed", rejects: rejects.map(fromRaw), snapshot, landed });
  }
  return true;
}

async function prepare({ target: { git }, steps }: Batch): Promise<PreparedStep[]> {
  // No ref holds a plan's commit of the work, so the user may have pruned it while the check ran.
  const input = steps.map(({ plan }) => `${plan.labels[1]}\n`).join("");
  const found = await git.run(["cat-file", "--batch-check"], { input });
  const prepared: PreparedStep[] = [];
  for (const step of steps) {
    const { request, plan, tree, changes } = step;
    const { worktree, work } = request;
    const isWhole = plan.conflicts.length === 0;
    let base = isWhole ? plan.labels[1] : null;
    if (base && found.includes(`${base} missing`))
      base = await createCommit(git, work.tree, [plan.base], "Merged by Covey");
    // Content that a filter hides cannot be split into hunks, so a partial merge leaves it in the worktree, which is kept.
    const unseenChanges = isWhole ? work.unseenChanges : withoutHiddenParts(work.unseenChanges);
    rememberWork(worktree, work);
    const transition = { from: plan.ours, to: tree, changes, work: { ...work, unseenChanges } };
    prepared.push({ ...step, base, transition });
  }
  return prepared;
}

async function stageAndApply(
  services: WorkspaceServices,
  batch: Batch,
  steps: readonly PreparedStep[],
  { staging, signal }: { staging: string; signal: AbortSignal },
): Promise<boolean> {
  const { git, root, key: target, checkout } = batch.target;
  const staged = new StagedMerges(git, staging);
  const merges: LandedMerge[] = [];
  const begun: (PreparedStep & { finish: ReturnType<StagedMerges["begin"]> })[] = [];
  for (const step of steps) {
    await Promise.allSettled([begun.at(-STAGED_AT_ONCE)?.finish]);
    const finish = staged.begin(step.request.worktree, step.transition);
    // A failure is handled below, in the order of the merges.
    finish.catch(() => {});
    begun.push({ ...step, finish });
  }
  // After a failure the staging folder is removed, so nothing may still be writing to it.
  await Promise.allSettled(begun.map(({ finish }) => finish));
  for (const { request, base, finish } of begun) {
    const { worktree, work } = request;
    try {
      const files = await (await finish)();
      const checkpoint = checkpointOfMerge(services, worktree.record, { target, root, ...files });
      merges.push({ worktree: worktree.id, base, unseen: work.unseen, checkpoint });
    } catch (error) {
      // A file that was saved meanwhile may have caused the failure.
      if (!(await batch.isOutOfDate())) request.reject(error);
      return false;
    }
  }
  const paths = staged.combine();
  if (await batch.isOutOfDate()) return false;
  signal.throwIfAborted();
  return new Landing(services, { root, target, staging, paths, merges: merges as [LandedMerge] }, checkout).apply();
}
