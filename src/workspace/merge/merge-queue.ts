import { listOf } from "../../base/text.ts";
import { committingMerge } from "../branch/commits.ts";
import { findCheck } from "../check/find-check.ts";
import { runCheck } from "../check/run-check.ts";
import { testsChangedBy } from "../check/test-files.ts";
import { fromRaw, parentFolders, type RawPath } from "../git/raw-path.ts";
import type { Snapshot } from "../git/snapshot.ts";
import { changesBetween, createCommit, type TreeChange } from "../git/trees.ts";
import type { PooledServices } from "../pool/pool.ts";
import { withoutHiddenParts } from "../pool/unseen.ts";
import { isLog } from "../worktree/log-files.ts";
import { fingerprintIncludedFiles } from "../worktree/provision.ts";
import { rememberWork } from "../worktree/saving.ts";
import type { SourceTree } from "../worktree/source-tree.ts";
import type { Work } from "../worktree/work.ts";
import type { Worktree } from "../worktree/worktree.ts";
import { passOnDependencies } from "./dependencies.ts";
import { describeForeignLanding, Landing, withFilesLock, withStagingFolder } from "./landing.ts";
import type { Transition } from "./landing-files.ts";
import { checkpointOfMerge } from "./merge-checkpoint.ts";
import type { LandedFiles } from "./merged-files.ts";
import { takeCleanHunks } from "./partial.ts";
import { type MergePlan, planMerge } from "./plan.ts";
import { Staging } from "./staging.ts";
import { describeTargetObstacle } from "./target-obstacles.ts";

const MAX_TRIES = 5;
const MAX_NAMED = 5;

/**
 * `whole` lands everything or nothing, `partial` lands what does not conflict, and `trial` does everything except land.
 */
export type MergeMode = "whole" | "partial" | "trial";

export type MergeAttempt =
  | { kind: "landed"; rejects: string[]; snapshot: Snapshot; landed: LandedFiles }
  | { kind: "held"; reason: string }
  | { kind: "clean" | "conflict"; plan: MergePlan; snapshot: Snapshot }
  | { kind: "check failed"; plan: MergePlan; snapshot: Snapshot; failure: string };

interface QueuedMergeOptions {
  signal: AbortSignal;
  tell(text: string): void;
  /** The user asked for this merge, so it may land on a different branch than its task began on. */
  isRequested?: boolean;
}

/** Merges one worktree's work into its target. Attempts on the same target happen one at a time, across processes. */
export class QueuedMerge {
  readonly target: SourceTree;
  /**
   * The paths that the merge touches, and their parent folders. The target's files there count even if git does not
   * track them.
   */
  readonly #touched: Set<RawPath>;
  /** The trees that passed the check, each with the fingerprint of the ignored files that the check was given. */
  readonly #checkedTrees = new Map<string, string>();
  /** The files that forced a retry, because they were saved during an attempt. */
  readonly #savedMeanwhile = new Set<string>();

  constructor(
    private readonly services: PooledServices,
    private readonly worktree: Worktree,
    private readonly work: Work,
    private readonly options: QueuedMergeOptions,
  ) {
    this.target = worktree.target();
    this.#touched = new Set(work.paths.flatMap((path) => [...parentFolders(path), path]));
  }

  /**
   * Holds the merge lock from the snapshot through the check to the landing, so that no other merge can invalidate the
   * check.
   */
  attempt(mode: MergeMode): Promise<MergeAttempt> {
    const retryUntilUnchanged = async (): Promise<MergeAttempt> => {
      for (let tries = 0; tries < MAX_TRIES; tries++) {
        const attempt = await this.#try(mode);
        if (attempt) return attempt;
      }
      const files = listOf([...this.#savedMeanwhile], MAX_NAMED) || "ignored ones";
      return {
        kind: "held",
        reason: `Files were saved again during each of ${MAX_TRIES} attempts to merge: ${files}.`,
      };
    };
    return this.services.locks
      .inGitDir(this.target.checkout.gitDir)
      .withLock("merges", retryUntilUnchanged, this.options.signal);
  }

  /** Returns `null` if the target changed during the attempt, which must then be repeated. */
  async #try(mode: MergeMode): Promise<MergeAttempt | null> {
    const { services, target, work, worktree } = this;
    const { git, checkout } = target;
    worktree.addToProof({ testsChanged: await testsChangedBy(worktree.objects, work) });
    const { snapshot, obstacle } = await withFilesLock(services, checkout, () => this.#inspect());
    if (obstacle) return { kind: "held", reason: obstacle };
    const { tree: ours, head } = snapshot;
    const plan = await planMerge(git, work.base, ours, work.tree);
    const isWhole = plan.conflicts.length === 0;
    if (!isWhole && mode !== "partial") return { kind: "conflict", plan, snapshot };

    const { tree, rejects } = isWhole ? { tree: plan.tree, rejects: [] } : await takeCleanHunks(git, plan);
    const changes = isWhole ? plan.changes : await changesBetween(git, ours, tree);
    const outside = changes.filter(({ path }) => snapshot.notCheckedOut.has(path));
    if (outside.some(({ after }) => !after)) return { kind: "held", reason: describeSparseDeletion(outside) };
    const failure = changes.length > 0 && (await this.#check(ours, tree, head));
    if (failure) return { kind: "check failed", plan, snapshot, failure };
    if (mode === "trial") return { kind: "clean", plan, snapshot };

    const base = isWhole ? await createCommit(git, work.tree, [plan.base], "Merged by Covey") : null;
    // Content that a filter hides cannot be split into hunks, so a partial merge leaves it in the worktree, which is
    // kept.
    const unseenChanges = isWhole ? work.unseenChanges : withoutHiddenParts(work.unseenChanges);
    const transition = { from: ours, to: tree, changes, work: { ...work, unseenChanges } };
    rememberWork(worktree, work);
    const merge = { worktree: worktree.id, from: ours, to: tree, base };
    const land = () => committingMerge(services, checkout, merge, () => this.#land(transition, base));
    if (!(await withFilesLock(services, checkout, land))) return null;
    await passOnDependencies(services, worktree, { target, tree, changes });
    if (outside.length > 0)
      worktree.note(`It changed files outside the sparse checkout, which are now on the disk: ${namesOf(outside)}.`);
    const landed = { ...transition, paths: Object.keys(unseenChanges) };
    return { kind: "landed", rejects: rejects.map(fromRaw), snapshot, landed };
  }

  async #check(before: string, tree: string, head: string): Promise<string | null> {
    const { services, target, worktree } = this;
    const check = await findCheck(services, target, { before, after: tree });
    if (!check) return null;
    const included = await fingerprintIncludedFiles(services, target);
    if (this.#checkedTrees.get(tree) === included) return null;
    this.options.tell(`checking the merged result: ${check.command}`);
    const run = await runCheck(
      services,
      check,
      { source: target, worktrees: [worktree], tree, head },
      this.options.signal,
    );
    const whySkipped = run.kind === "skipped" ? run.reason : undefined;
    worktree.addToProof({ check: run.kind === "skipped" ? "none" : run.kind, command: check.command, whySkipped });
    if (run.kind === "passed") this.#checkedTrees.set(tree, included);
    return run.kind === "failed" ? run.description : null;
  }

  async #land(transition: Transition, base: string | null): Promise<boolean> {
    const { services, target, worktree, work } = this;
    const { git, root, checkout } = target;
    for (const { path } of transition.changes) this.#touched.add(path);
    return withStagingFolder(services, root, async (staging) => {
      const [staged] = await Promise.allSettled([new Staging(git, worktree, staging).fill(transition)]);
      // Test this before reporting a staging failure, which a file saved meanwhile may have caused.
      if (await this.#hasChangedSince(transition)) return false;
      if (staged.status === "rejected") throw staged.reason;
      this.options.signal.throwIfAborted();
      const { id, session } = worktree.record;
      const record = {
        root,
        target: target.key,
        worktree: id,
        session,
        base,
        unseen: work.unseen,
        staging,
        paths: staged.value,
      };
      const checkpoint = checkpointOfMerge(services, worktree.record, record);
      return new Landing(services, { ...record, checkpoint }, checkout).apply();
    });
  }

  /**
   * Whether the attempt is out of date: the staged copies must be the files that were merged, and a check is valid only
   * for the files that it saw.
   */
  async #hasChangedSince({ from, to }: Transition): Promise<boolean> {
    const { snapshot, obstacle } = await this.#inspect();
    const since = snapshot.tree === from ? [] : await changesBetween(this.target.git, from, snapshot.tree);
    const checkedWith = this.#checkedTrees.get(to);
    const isUntrackedLog = (path: RawPath) => snapshot.untracked.has(path) && isLog(this.target.root, path);
    const saved = since.filter(
      ({ path }) => this.#touched.has(path) || (checkedWith !== undefined && !isUntrackedLog(path)),
    );
    for (const { path } of saved) this.#savedMeanwhile.add(fromRaw(path));
    if (obstacle !== null || saved.length > 0) return true;
    return checkedWith !== undefined && checkedWith !== (await fingerprintIncludedFiles(this.services, this.target));
  }

  /** Takes a snapshot of the target, and finds any reason why nothing may land there now. */
  async #inspect(): Promise<{ snapshot: Snapshot; obstacle: string | null }> {
    const { target, worktree, options } = this;
    const snapshot = await target.snapshotForMerge([...this.#touched]);
    const origin = options.isRequested ? undefined : worktree.record.origin;
    const obstacle =
      describeForeignLanding(target.checkout) ??
      (await describeTargetObstacle(target, snapshot, this.#touched, origin));
    return { snapshot, obstacle };
  }
}

const namesOf = (changes: readonly TreeChange[]): string =>
  listOf(
    changes.map(({ path }) => fromRaw(path)),
    MAX_NAMED,
  );

/**
 * Only the index could record the deletion of a file outside a sparse checkout, and Covey never changes the user's
 * index.
 */
const describeSparseDeletion = (outside: readonly TreeChange[]): string =>
  `It deletes or moves files outside the sparse checkout: ${namesOf(outside.filter(({ after }) => !after))}. Check them out with "git sparse-checkout add", and merge again.`;
