// Three-way merges of trees and of texts, inside git's object store.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { type MergedTree, parseConflicts } from "./conflicts.ts";
import { ALLOW_EXIT_1, type Git } from "./git.ts";
import { mergeInScratchRepository } from "./old-git-merge.ts";
import { fromRaw, splitNul } from "./raw-path.ts";
import { createCommit } from "./trees.ts";

export interface TreeMerge extends MergedTree {
  /** Each side's commit on top of the base. Conflict markers name the sides by them. */
  labels: [ours: string, theirs: string];
}

/** Git's defaults, whatever the user has set. `merge.renormalize` would run the user's filters. */
const MERGE_CONFIG = [
  "merge.conflictStyle=merge",
  "merge.default=text",
  "merge.renames=true",
  "merge.renameLimit=7000",
  "merge.renormalize=false",
  "diff.algorithm=histogram",
];

/** Merges two trees three-way. Each is committed on top of `base`, so that no other history affects the merge. */
export async function mergeTrees(git: Git, base: string, ours: string, theirs: string): Promise<TreeMerge> {
  const [drivers, ...labels] = await Promise.all([
    git.run(["config", "-z", "--name-only", "--get-regexp", "^merge\\..*\\.driver$"], ALLOW_EXIT_1),
    createCommit(git, ours, [base], "Ours"),
    createCommit(git, theirs, [base], "Theirs"),
  ]);
  // Every configured merge driver is replaced by a line merge: a driver such as "ours" may drop one side's work and
  // report success.
  const lineMergeDriver = `git merge-file -L ${labels[0]} -L ${base} -L ${labels[1]} %A %O %B || exit 1`;
  const config = [...MERGE_CONFIG, ...splitNul(drivers).map((driver) => `${fromRaw(driver)}=${lineMergeDriver}`)];
  const args = ["merge-tree", "--write-tree", "-z", "--no-messages", ...labels];
  // Git before 2.38 rejects this command. Any other cause of failure also stops the fallback, which reports it.
  const { code, output } = await git.exec(args, { acceptsExitCode: () => true, config });
  const [tree, ...stages] = splitNul(output);
  if (tree && code <= 1) return { tree, conflicts: parseConflicts(stages), labels };
  return { ...(await mergeInScratchRepository(git, { base, ours: labels[0], theirs: labels[1] }, config)), labels };
}

/** Merges raw texts line by line. Returns `null` if a text is binary, or if they conflict and no flag picks a side. */
export async function mergeTexts(
  git: Git,
  texts: readonly [ours: string, base: string, theirs: string],
  ...flags: string[]
): Promise<string | null> {
  if (texts.some((text) => text.includes("\0"))) return null;
  return git.withScratchIndex(async (_, { folder }) => {
    const files = texts.map((text, index) => {
      writeFileSync(join(folder, String(index)), text, "latin1");
      return join(folder, String(index));
    });
    // The exit code counts the conflicts, up to 127.
    const acceptsExitCode = (code: number) => code < 128;
    const { code, output } = await git.exec(["merge-file", "--stdout", ...flags, ...files], {
      acceptsExitCode,
    });
    return code === 0 ? output : null;
  });
}
