// Rebases a worktree and its work onto its target's newer files, so that an agent whose work is sent back can see the
// conflict or the failure.
import { hasFileAt } from "../disk.ts";
import type { Conflict } from "../git/conflicts.ts";
import { ALLOW_EXIT_1, type Git } from "../git/git.ts";
import { fromRaw, type RawPath, splitNul } from "../git/raw-path.ts";
import type { Snapshot } from "../git/snapshot.ts";
import { mergeTrees, type TreeMerge } from "../git/three-way.ts";
import { changesBetween, createCommit, editTree, isFile, type TreeEntry } from "../git/trees.ts";
import { restoreUnseen } from "../pool/unseen.ts";
import type { WorkspaceServices } from "../services.ts";
import { saveWork } from "../worktree/saving.ts";
import type { Work } from "../worktree/work.ts";
import { refOf } from "../worktree/work-ref.ts";
import type { Worktree } from "../worktree/worktree.ts";

/** `newer` is the target's snapshot. Returns one line that describes each conflict now in the worktree. */
export async function rebaseOnto(
  services: WorkspaceServices,
  worktree: Worktree,
  work: Work,
  newer: Snapshot,
  blocked: readonly Conflict[] = [],
): Promise<string[]> {
  const { git } = worktree.folder;
  const before = worktree.record;
  await saveWork(services, worktree, work);
  const { start, origin, copiedAt } = await worktree.target().startFrom(newer);
  const base = await reapplySetup(git, before, start, newer.tree);
  const merge = await mergeTrees(git, work.base, `${base}^{tree}`, work.tree);
  const { entries, sideFiles, lines } = await presentConflicts(git, merge, [...merge.conflicts, ...blocked], work.tree);
  const tree = await editTree(git, merge.tree, entries);

  const { labels = [], sideFiles: earlier = [] } = before.unresolved ?? {};
  const unresolved = { labels: [...labels, ...merge.labels], sideFiles: [...earlier, ...sideFiles] };
  worktree.update({
    move: { tree, origin, start, copiedAt, base, unresolved: lines.length > 0 ? unresolved : before.unresolved },
  });
  await worktree.finishRebase(work);
  await reapplyUnseen(worktree, work, tree);
  await worktree.renewRefs();
  return lines;
}

/** Restores the permissions and filtered content of the files that the rebase rewrote. */
async function reapplyUnseen(worktree: Worktree, work: Work, tree: string): Promise<void> {
  const { folder, id } = worktree;
  const unseen = Object.entries(work.unseenChanges);
  if (unseen.length === 0) return;
  const rewritten = new Set((await changesBetween(folder.git, work.tree, tree)).map(({ path }) => path));
  const conflicting = await restoreUnseen(
    folder,
    work.tree,
    Object.fromEntries(unseen.filter(([path]) => rewritten.has(path))),
  );
  for (const path of conflicting)
    worktree.note(`The part of its ${fromRaw(path)} that a git filter hides is now only in ${refOf(id)}.`);
}

/**
 * Reapplies the setup's changes to the new start commit and returns the new base, so that they stay in the files but
 * out of the merge.
 */
async function reapplySetup(
  git: Git,
  before: { start: string; prepared: string },
  start: string,
  ours: string,
): Promise<string> {
  if (before.start === before.prepared) return start;
  const { tree, conflicts } = await mergeTrees(git, before.start, ours, `${before.prepared}^{tree}`);
  return conflicts.length > 0 ? start : createCommit(git, tree, [start], "After the worktree's setup");
}

/**
 * Decides how each conflict appears in the worktree. Where markers cannot show it, the agent's version goes beside the
 * other as `.yours`, so that neither wins by default.
 */
async function presentConflicts(git: Git, merge: TreeMerge, conflicts: readonly Conflict[], theirsTree: string) {
  const fromTheirs = new Map(
    (await changesBetween(git, theirsTree, merge.tree)).map((change) => [change.path, change.after]),
  );
  const entries: [RawPath, TreeEntry | null][] = [];
  const sideFiles: RawPath[] = [];
  const lines = conflicts.map(({ path, ours, theirs }) => {
    const name = fromRaw(path);
    const merged = fromTheirs.get(path);
    if (merge.labels.some((label) => path.includes(`~${label}`))) {
      sideFiles.push(path);
      return `${name}: this file's name is a folder's on the other side. Move or delete it`;
    }
    if (isFile(ours) && isFile(theirs) && merged && merged.oid !== ours.oid && merged.oid !== theirs.oid)
      return `${name}: has conflict markers, with your side second`;
    entries.push([path, ours ?? null]);
    if (!theirs) return `${name}: you deleted or moved it, but it has changed since and is back`;
    entries.push([`${path}.yours`, theirs]);
    sideFiles.push(`${path}.yours`);
    return `${name}: your version is now ${name}.yours. Put what should stay in its place, and delete that file`;
  });
  return { entries, sideFiles, lines };
}

/** Lists the files that still have a conflict which the agent was asked to resolve. */
export async function stillInConflict(worktree: Worktree, { tree, paths }: Work): Promise<string[]> {
  const { unresolved } = worktree.record;
  if (!unresolved) return [];
  const markers = unresolved.labels.flatMap((label) => ["-e", `<<<<<<< ${label}`, "-e", `>>>>>>> ${label}`]);
  const found = await worktree.objects.run(["grep", "-z", "-l", "-F", "--no-color", ...markers, tree], ALLOW_EXIT_1);
  const marked = splitNul(found).map((line) => line.slice(tree.length + 1));
  const { folder } = worktree;
  const beside = unresolved.sideFiles.filter(
    (file) => paths.includes(file) && (!folder.exists || hasFileAt(folder.root, file)),
  );
  return [...new Set([...marked, ...beside])].map(fromRaw);
}
