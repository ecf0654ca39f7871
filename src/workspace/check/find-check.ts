import type { WorkspaceServices } from "../services.ts";
import type { SourceTree } from "../worktree/source-tree.ts";

export interface Check {
  /** A shell command, run at the worktree's root. */
  command: string;
  /** True if Covey found the command in the project, and false if the user set it. */
  isFound: boolean;
}

/**
 * Chooses the check for a merge into `target`, whose files go from the git tree `before` to `after`. Returns `null` if
 * there is none.
 */
export async function findCheck(
  { settings }: WorkspaceServices,
  _target: SourceTree,
  _trees: { before: string; after: string },
): Promise<Check | null> {
  return settings.merge.check ? { command: settings.merge.check, isFound: false } : null;
}
