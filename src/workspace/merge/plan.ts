import { filesAt, hasFileAt, statsAt } from "../disk.ts";
import type { Conflict } from "../git/conflicts.ts";
import type { Git } from "../git/git.ts";
import { fromRaw, parentFolders, type RawPath } from "../git/raw-path.ts";
import { mergeTrees, type TreeMerge } from "../git/three-way.ts";
import { changesBetween, SUBMODULE, type TreeChange } from "../git/trees.ts";

/** The part of a plan that depends on no file in the working tree. */
export interface MergeInStore extends TreeMerge {
  base: string;
  /** The tree of the working tree's snapshot, and the changes from it to the result. */
  ours: string;
  changes: TreeChange[];
}

/** The result that a merge into a working tree would have. Nothing has been written yet. */
export interface MergePlan extends MergeInStore {
  /** The subset of `conflicts` that Covey found and git's merge did not. */
  blocked: Conflict[];
}

export async function mergeInStore(git: Git, base: string, ours: string, theirs: string): Promise<MergeInStore> {
  const merge = await mergeTrees(git, base, ours, theirs);
  return { ...merge, base, ours, changes: await changesBetween(git, ours, merge.tree) };
}

/**
 * `git` is bound to the target working tree. `merge.ours` must include every file there, even untracked, at the paths that
 * the work changes.
 */
export function planMerge(git: Git, merge: MergeInStore): MergePlan {
  const { changes } = merge;
  const removed = new Set(changes.flatMap(({ path, after }) => (after ? [] : path)));
  const inConflict = new Set(merge.conflicts.map(({ path }) => path));

  /**
   * Whether a change cannot be applied although git merged it: it changes a submodule's commit, or a file outside the
   * snapshot is in the way.
   */
  function isBlocked({ path, before, after }: TreeChange): boolean {
    if (before?.mode === SUBMODULE || after?.mode === SUBMODULE) return true;
    if (before) return false;
    const above = parentFolders(path).filter((folder) => hasFileAt(git.root, folder));
    const inTheWay = statsAt(git.root, path) ? filesAt(git.root, path) : above;
    return inTheWay.some((file) => !removed.has(file));
  }
  const blocked = changes
    .filter((change) => !inConflict.has(change.path) && isBlocked(change))
    .map(({ path, before, after }): Conflict => ({ path, ours: before ?? undefined, theirs: after ?? undefined }));
  return { ...merge, blocked, conflicts: [...merge.conflicts, ...blocked] };
}

/** Returns a conflict's path without the `~<label>` suffix that git adds when it moves a file aside. */
export const originalPathOf = ({ path }: Conflict, { labels }: TreeMerge): RawPath =>
  labels.reduce((name, label) => name.replace(`~${label}`, ""), path);

export const conflictingFiles = (plan: MergePlan): string[] => [
  ...new Set(plan.conflicts.map((conflict) => fromRaw(originalPathOf(conflict, plan)))),
];
