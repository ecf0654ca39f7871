import { listOf } from "../../base/text.ts";
import { type Assessment, assess, assessTwice } from "../check/assess.ts";
import type { CheckRuns } from "../check/check-runs.ts";
import { fromRaw, type RawPath } from "../git/raw-path.ts";
import type { Snapshot } from "../git/snapshot.ts";
import { changesBetween, type TreeChange } from "../git/trees.ts";
import type { WorkspaceServices } from "../services.ts";
import { isLog } from "../worktree/log-files.ts";
import { fingerprintIncludedFiles } from "../worktree/provision.ts";
import type { SourceTree } from "../worktree/source-tree.ts";
import { describeForeignLanding, withFilesLock } from "./landing.ts";
import type { MergeRequest } from "./merge-request.ts";
import { takeCleanHunks } from "./partial.ts";
import { type MergePlan, mergeInStore, planMerge } from "./plan.ts";
import { describeTargetObstacle } from "./target-obstacles.ts";

const MAX_NAMED = 5;

/** One request's work, merged on top of the steps before it. */
export interface Step {
  request: MergeRequest;
  plan: MergePlan;
  /** The git tree after this step, and the changes that lead to it. They differ from the plan's in a partial merge. */
  tree: string;
  changes: readonly TreeChange[];
  rejects: RawPath[];
}

/** Several worktrees' work, merged one on top of another inside git's object store, to be checked and landed as one. */
export class Batch {
  readonly steps: Step[] = [];
  /** Set once a check has vouched for the batch: the fingerprint of the ignored files that it was given. */
  #checkedWith: string | undefined;

  private constructor(
    private readonly services: WorkspaceServices,
    readonly target: SourceTree,
    readonly snapshot: Snapshot,
  ) {}

  /**
   * Combines as many of the requests as fit together, and settles those that cannot land whatever the others do. One that
   * conflicts after others have joined is left for a later batch, since those others may yet fail the check.
   */
  static async combine(
    services: WorkspaceServices,
    target: SourceTree,
    requests: readonly MergeRequest[],
    signal: AbortSignal,
  ) {
    const batch = new Batch(services, target, await inspect(services, target, requests));
    await batch.#addAll(requests, signal);
    return batch;
  }

  /** Adds later requests, unless the target's files now look different. Returns whether it has tried them. */
  async extend(requests: readonly MergeRequest[], signal: AbortSignal): Promise<boolean> {
    const { tree } = await inspect(this.services, this.target, requests, this.requests);
    if (tree === this.snapshot.tree) await this.#addAll(requests, signal);
    return tree === this.snapshot.tree;
  }

  async #addAll(requests: readonly MergeRequest[], signal: AbortSignal): Promise<void> {
    for (const request of requests) {
      signal.throwIfAborted();
      if (!request.isSettled) await this.#add(request).catch((error) => request.reject(error));
    }
  }

  get requests(): MergeRequest[] {
    return this.steps.map(({ request }) => request);
  }

  get tree(): string {
    return this.steps.at(-1)?.tree ?? this.snapshot.tree;
  }

  async #add(request: MergeRequest): Promise<void> {
    const { snapshot, tree: ours } = this;
    const { git } = this.target;
    const { work, mergedAhead } = request;
    const merge = mergedAhead?.ours === ours ? mergedAhead : await mergeInStore(git, work.base, ours, work.tree);
    const plan = planMerge(git, merge);
    const isWhole = plan.conflicts.length === 0;
    if (!isWhole && request.mode !== "partial") {
      if (this.steps.length === 0) request.resolve({ kind: "conflict", plan, snapshot });
      return;
    }
    const { tree, rejects } = isWhole ? { tree: plan.tree, rejects: [] } : await takeCleanHunks(git, plan);
    const changes = isWhole ? plan.changes : await changesBetween(git, ours, tree);
    const deletedOutside = this.outsideSparseCheckout(changes.filter(({ after }) => !after));
    if (deletedOutside) return request.resolve({ kind: "held", reason: describeSparseDeletion(deletedOutside) });
    for (const { path } of changes) request.touched.add(path);
    this.steps.push({ request, plan, tree, changes, rejects });
  }

  /** Names the changed files that a sparse checkout leaves out, or returns "". */
  outsideSparseCheckout(changes: readonly TreeChange[]): string {
    const outside = changes.filter(({ path }) => this.snapshot.notCheckedOut.has(path));
    return listOf(
      outside.map(({ path }) => fromRaw(path)),
      MAX_NAMED,
    );
  }

  /** Runs the check on the combined result. Returns `null` if there is no check, or nothing to check. */
  async check(runs: CheckRuns, signal: AbortSignal, onStarted?: () => void): Promise<Assessment | null> {
    const { target, snapshot, tree, requests } = this;
    const candidate = {
      source: target,
      head: snapshot.head,
      tree,
      worktrees: requests.map(({ worktree }) => worktree),
    };
    const job = tree !== snapshot.tree && (await runs.prepare(candidate, snapshot.tree, signal));
    if (!job) return null;
    const onRun = () => {
      for (const { options, isSuspect } of requests)
        if (!isSuspect) options.tell(`checking the merged result: ${job.check.command}`);
    };
    // A batch that fails is split, so only a single change is ever blamed.
    const assessment = await (requests.length === 1 ? assessTwice : assess)(runs, { ...job, onRun, onStarted });
    if (assessment.evidence.check !== "none") this.#checkedWith = job.includedFiles;
    return assessment;
  }

  /**
   * Whether the target has changed since the snapshot: the staged copies must be the files that were merged, and a check
   * is valid only for the files that it saw. Call it inside `withFilesLock`.
   */
  async isOutOfDate(): Promise<boolean> {
    const { services, target, requests } = this;
    const touched = new Set(touchedBy(requests));
    const now = await target.snapshotForMerge([...touched]);
    const since = now.tree === this.snapshot.tree ? [] : await changesBetween(target.git, this.snapshot.tree, now.tree);
    const isChecked = this.#checkedWith !== undefined;
    const isUntrackedLog = (path: RawPath) => now.untracked.has(path) && isLog(target.root, path);
    const saved = since.filter(({ path }) => touched.has(path) || (isChecked && !isUntrackedLog(path)));
    for (const request of requests) for (const { path } of saved) request.savedMeanwhile.add(fromRaw(path));
    if (saved.length > 0) return true;
    for (const request of requests) if (await obstacleFor(request, target, now)) return true;
    return isChecked && this.#checkedWith !== (await fingerprintIncludedFiles(services, target));
  }
}

/** Takes a snapshot of the target, and settles those of the requests whose work may not land there now. */
function inspect(
  services: WorkspaceServices,
  target: SourceTree,
  requests: readonly MergeRequest[],
  earlier: readonly MergeRequest[] = [],
): Promise<Snapshot> {
  return withFilesLock(services, target.checkout, async () => {
    const snapshot = await target.snapshotForMerge(touchedBy([...earlier, ...requests]));
    for (const request of requests) {
      const reason = await obstacleFor(request, target, snapshot);
      if (reason) request.resolve({ kind: "held", reason });
    }
    return snapshot;
  });
}

const touchedBy = (requests: readonly MergeRequest[]): RawPath[] => requests.flatMap(({ touched }) => [...touched]);

/** Returns why the request's work may not land in the target now, if there is a reason. */
async function obstacleFor({ worktree, touched, options }: MergeRequest, target: SourceTree, now: Snapshot) {
  const origin = options.isRequested ? undefined : worktree.record.origin;
  return describeForeignLanding(target.checkout) ?? describeTargetObstacle(target, now, touched, origin);
}

/**
 * Only the index could record the deletion of a file outside a sparse checkout, and Covey never changes the user's
 * index.
 */
const describeSparseDeletion = (files: string): string =>
  `It deletes or moves files outside the sparse checkout: ${files}. Check them out with "git sparse-checkout add", and merge again.`;
