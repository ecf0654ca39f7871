// What a child is told when others' merges change files that it has read.
import { join } from "node:path";
import { listOf, oneLine } from "../base/text.ts";
import { escapeMailTags } from "./mail.ts";

const MAX_FILES = 10;
const MAX_AUTHORS = 5;

/** One merge's change to one file. */
interface MergedFile {
  /** Relative to the child's working directory. */
  path: string;
  /** The title of the merged task. */
  by: string;
  isDeleted: boolean;
  /** The root of the working tree that has the change, unless that is the child's own. */
  mergedInto: string | undefined;
}

/** Each file's changes are given oldest first. `subfolder` is the child's working directory, relative to its root. */
export function describeMerges(files: readonly MergedFile[], subfolder: string): string {
  const paragraphs = [...new Set(files.map(({ mergedInto }) => mergedInto))].map((root) => {
    const merged = files.filter(({ mergedInto }) => mergedInto === root);
    const authors = new Set(merged.map(({ by }) => JSON.stringify(by)));
    const names = new Map(
      merged.map(({ path, isDeleted }) => [path, oneLine(path, 200) + (isDeleted ? " (deleted)" : "")]),
    );
    const advice = root
      ? `Your worktree still has the old versions, and your work will be merged with the new ones. If it depends on them, read them in ${join(root, subfolder)}, and make it fit.`
      : "Read them again before you rely on them.";
    return `[The merged work of ${listOf([...authors], MAX_AUTHORS)} has changed files that you have read: ${listOf([...names.values()], MAX_FILES)}. ${advice}]`;
  });
  return escapeMailTags(paragraphs.join("\n"));
}
