import type { Git } from "../git/git.ts";
import type { WorkspaceServices } from "../services.ts";
import type { SourceTree } from "../worktree/source-tree.ts";
import { ProjectFiles } from "./project-files.ts";
import type { Machine } from "./python-command.ts";
import { testCommandsFor } from "./test-commands.ts";

export interface Check {
  /** A shell command, run at the worktree's root. */
  command: string;
  /** True if Covey found the command in the project, and false if the user set it. */
  isFound: boolean;
  /** The parts of `command`, if the project has several kinds of tests. Each runs even if an earlier one fails. */
  steps?: readonly string[];
  /** The work itself brings the project's first tests, so they cannot have been failing already. */
  isNew?: boolean;
}

/**
 * Chooses the check for a merge into `target`, whose files go from the git tree `before` to `after`. Returns `null` if
 * there is none.
 */
export async function findCheck(
  { settings, env }: WorkspaceServices,
  { git, location, root }: SourceTree,
  { before, after }: { before: string; after: string },
): Promise<Check | null> {
  const { check } = settings.merge;
  if (check !== undefined) return check ? { command: check, isFound: false } : null;
  const findIn = (tree: string) => projectCheck(git, tree, location.subfolder, { root, env });
  // `before` decides, so that no work can remove its own check.
  const present = await findIn(before);
  if (present || after === before) return present;
  const added = await findIn(after);
  return added && { ...added, isNew: true };
}

/** The check that the files of a git tree give a session in `subfolder`. */
export async function projectCheck(git: Git, tree: string, subfolder: string, machine: Machine): Promise<Check | null> {
  const steps = await testCommandsFor(await ProjectFiles.of(git, tree), subfolder, machine);
  if (steps.length <= 1) return steps[0] ? { command: steps[0], isFound: true } : null;
  const command = steps.map((step) => (step.startsWith("cd ") ? `(${step})` : step)).join(" && ");
  return { command, isFound: true, steps };
}
