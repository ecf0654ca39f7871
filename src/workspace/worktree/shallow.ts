import { lstatSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { appendWhole } from "../../base/whole-files.ts";
import type { HeldWorktree } from "./held-worktree.ts";

/**
 * Adds a worktree's shallow commits to the user's repository. A worktree that fetched with `--depth` lists the commits
 * whose parents are missing in its own `shallow` file. The user's repository must list them before any of its refs
 * reaches one, or git considers it corrupt.
 */
export async function shareShallowCommits({ folder, objects }: HeldWorktree): Promise<void> {
  const { gitDir, repository } = folder.record;
  const shallowFile = join(gitDir, "shallow");
  if (!lstatSync(shallowFile, { throwIfNoEntry: false })?.isFile()) return;
  for (const commit of readFileSync(shallowFile, "latin1").split("\n").filter(Boolean)) {
    const { code } = await objects.exec(["rev-list", "--quiet", commit], { acceptsExitCode: () => true });
    if (code !== 0) appendWhole(join(repository, "shallow"), `${commit}\n`);
  }
}
