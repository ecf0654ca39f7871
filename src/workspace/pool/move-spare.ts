// Brings a clean spare to another commit.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { isAttributesFile } from "../git/check-out-files.ts";
import { joinNul } from "../git/raw-path.ts";
import { changesBetween, SUBMODULE, type TreeChange } from "../git/trees.ts";
import type { WorktreeFolder } from "./folder.ts";

/** Git matches each path against each file, so beyond this many a whole checkout is faster. */
const MAX_PATHS = 50;

export interface Spare {
  folder: WorktreeFolder;
  /** The commit that it has checked out. */
  commit: string;
  isSealed: boolean;
}

export async function moveSpare({ folder, commit, isSealed }: Spare, start: string): Promise<void> {
  const { git, record } = folder;
  const changes = commit === start ? [] : await changesBetween(git, commit, start);
  if (changes.some(({ path }) => isAttributesFile(path))) {
    // A checkout leaves the files that keep their content, although their line ends or filters may be others now.
    await folder.checkOut(start);
    rmSync(join(record.gitDir, "index"));
  } else if (isSealed && canCheckOutByPath(changes)) {
    const flags = ["--quiet", "--no-overlay", "--pathspec-from-file=-", "--pathspec-file-nul"];
    const input = joinNul(changes.map(({ path }) => path));
    await Promise.all([
      input && git.run(["checkout", ...flags, start], { input, config: ["core.preloadIndex=false"] }),
      git.run(["update-ref", "--no-deref", "HEAD", start]),
    ]);
    return;
  }
  await folder.checkOut(start);
}

/**
 * A checkout of paths does not remove files before it adds others, which matters when a folder replaces a file or a name
 * changes its case.
 */
function canCheckOutByPath(changes: readonly TreeChange[]): boolean {
  const addsAndRemoves = changes.some(({ before }) => !before) && changes.some(({ after }) => !after);
  const hasSubmodule = changes.some(({ before, after }) => before?.mode === SUBMODULE || after?.mode === SUBMODULE);
  return changes.length <= MAX_PATHS && !addsAndRemoves && !hasSubmodule;
}
