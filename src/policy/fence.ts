// What keeps an isolated agent in its worktree.
import { join, relative, sep } from "node:path";
import { isInside } from "../base/paths.ts";
import { resemblesRule } from "./command-rules.ts";
import type { Invocation } from "./invocation.ts";
import { type Actor, deny, type Fence, type Verdict } from "./verdict.ts";

/** `path` is physical. */
export function crossesFence({ cwd, fence, ownFolders }: Actor, path: string): Verdict {
  if (!fence || ownFolders.some((folder) => isInside(folder, path))) return null;
  const shelf = fence.shelves.find((folder) => isInside(folder, path));
  if (!shelf && !isInside(fence.checkout, path)) return null;
  const parts = relative(shelf ?? fence.checkout, path).split(sep);
  // The first part names the other worktree, unless the model has left that part out of the path.
  const inner = shelf && parts.length > 1 ? parts.slice(1) : parts;
  const reason = `${path} is in ${shelf ? "another worktree" : "your parent's checkout"}, and you work in your own`;
  const own = join(fence.root, ...inner);
  return deny(reason, `Write to ${own} instead, by the relative path "${relative(cwd, own) || "."}"`);
}

export function usesSharedStash({ fence }: Actor, command: Invocation): Verdict {
  const is = (rule: string) => resemblesRule(command, rule) === "yes";
  if (!fence || !is("git stash") || is("git stash list") || is("git stash show")) return null;
  return deny(
    "all worktrees share one stash with the user, so git stash is not allowed in yours",
    "To set changes aside, commit them here (git add -A && git commit -m wip) and undo that with git reset HEAD~",
  );
}

/** The path in the user's checkout that a path in the worktree stands for. */
export const inCheckout = (fence: Fence | undefined, path: string): string =>
  fence && isInside(fence.root, path) ? join(fence.checkout, relative(fence.root, path)) : path;
