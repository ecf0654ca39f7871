// What is left of a worktree's work when its folder has been deleted by hand.
import { basename } from "node:path";
import type { WorktreeRecord } from "../store/worktrees.ts";
import type { Folder } from "./folder.ts";
import { type Git, NO_IS_AN_ANSWER } from "./git.ts";
import { changesBetween } from "./trees.ts";
import type { Work } from "./work.ts";

interface Deleted {
  objects: Git;
  folder: Folder;
  record: WorktreeRecord;
  update(changes: Partial<WorktreeRecord>): void;
}

export const describeDeletion = (root: string): string => `The worktree ${root} was deleted.`;

/** Its newest commit, or else what was last saved; `null` if that holds nothing to merge. The worktree's base is set to match. */
export async function salvage(worktree: Deleted): Promise<Work | null> {
  const left = (await unsavedCommit(worktree)) ?? worktree.record.saved;
  if (!left) return null;
  const { tree, head, base } = left;
  const pathsSince = async (from: string) =>
    (await changesBetween(worktree.objects, from, tree)).map(({ path }) => path);
  const isMerged = (await pathsSince(worktree.record.base)).length === 0;
  if (isMerged) return null;
  // Counted from a later base, it would seem to undo all that came in between.
  worktree.update({ base });
  const paths = await pathsSince(base);
  return paths.length > 0 ? { tree, head, headTree: "", leftOut: [], paths } : null;
}

/** `rm` leaves the worktree's HEAD, which is in the repository. */
async function unsavedCommit({ objects, folder, record }: Deleted) {
  const resolve = (name: string) => objects.word(["rev-parse", "--quiet", "--verify", name], NO_IS_AN_ANSWER);
  const head = await resolve(`worktrees/${basename(folder.record.gitDir)}/HEAD`);
  if (!head || [record.start, record.move?.start, record.saved?.head].includes(head)) return null;
  return { head, tree: await resolve(`${head}^{tree}`), base: record.start };
}
