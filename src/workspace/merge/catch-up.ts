import { unfinishedOperationIn } from "../git/operations.ts";
import type { WorkspaceServices } from "../services.ts";
import type { Worktree } from "../worktree/worktree.ts";
import { withFilesLock } from "./landing.ts";
import { rebaseOnto } from "./rebase.ts";

/**
 * Brings the target's current files into a worktree, under its unmerged work. Returns a line for each conflict, or
 * `null` if an unfinished git operation prevents it.
 */
export async function catchUp(services: WorkspaceServices, worktree: Worktree): Promise<string[] | null> {
  const target = worktree.target();
  if (worktree.folder.unfinishedOperation || unfinishedOperationIn(target.checkout.gitDir)) return null;
  const work = await worktree.work();
  const newer = await withFilesLock(services, target.checkout, () => target.snapshot(work.paths));
  return rebaseOnto(services, worktree, work, newer);
}
