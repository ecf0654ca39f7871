// Takes planted files out of git's index, from which the next commit would get them. Commits are only named and never
// made again: nothing tells a command's commit from one that the user or another agent made meanwhile, or has pushed.

import { dirname, join, relative } from "node:path";
import { physicalPath, projectRoot } from "../../../base/paths.ts";
import { tryLstat } from "../../../base/try-stat.ts";
import type { Checkout } from "../../../store/folders.ts";
import type { Git } from "../../../workspace/git/git.ts";
import { findOperation } from "../../../workspace/git/operations.ts";
import { type RawPath, toRaw } from "../../../workspace/git/raw-path.ts";
import { setEntries, type TreeEntry } from "../../../workspace/git/trees.ts";
import { gitFoldersOf } from "../git-folders.ts";
import { type FileState, isWithin } from "./files.ts";
import { blobIdsOf } from "./known-versions.ts";
import type { Place } from "./protected-paths.ts";

/** Groups the files by repository, as a scaffolder makes one of its own. Only those that the command could write count. */
export function byRepository(
  planted: readonly FileState[],
  place: Place,
): { checkout: Checkout; files: FileState[] }[] {
  const rootOf = ({ path }: FileState) => projectRoot(dirname(path));
  const isWritable = (folder: string) =>
    [place.top, ...place.gitFolders].some((top) => isWithin(top, physicalPath("/", folder)));
  return [...new Set(planted.map(rootOf))].flatMap((root) => {
    const [gitDir] = gitFoldersOf(root);
    // Covey writes the index outside the sandbox, so it must not follow a link that the command has put there.
    if (!gitDir || !isWritable(gitDir) || !tryLstat(join(gitDir, "index"))?.isFile()) return [];
    return { checkout: { root, gitDir }, files: planted.filter((file) => rootOf(file) === root) };
  });
}

/** Returns the paths of the files that HEAD holds as they were planted, and that commit. */
export async function unstagePlanted(
  git: Git,
  gitDir: string,
  files: readonly FileState[],
): Promise<{ head: string; committed: string[] }> {
  const paths = files.map(({ path }) => relative(git.root, path));
  const head = await git.runTrimmed(["rev-parse", "--revs-only", "HEAD"]);
  const inIndex = entriesIn(await git.run(["ls-files", "-z", "--stage", "--", ...paths]));
  const inHead = entriesIn(head && (await git.run(["ls-tree", "-z", head, "--", ...paths])));
  const nameOf = ({ path }: FileState) => toRaw(relative(git.root, path));
  const heldBy = (entries: Map<RawPath, TreeEntry>) =>
    files.filter((file) => blobIdsOf(file).includes(entries.get(nameOf(file))?.oid ?? ""));

  const staged = heldBy(inIndex).map(nameOf);
  const [someEntry] = inIndex.values();
  // The index of an unfinished merge is its result, so the merge would drop the other side's change.
  if (someEntry && !(await findOperation(git, gitDir)))
    await setEntries(
      git,
      staged.flatMap((name) =>
        inIndex.get(name)?.oid === inHead.get(name)?.oid ? [] : [[name, inHead.get(name) ?? null]],
      ),
      someEntry.oid,
    );
  return { head, committed: heldBy(inHead).map(({ path }) => path) };
}

/** Parses `ls-tree` or `ls-files --stage`, without the entries that are in conflict. */
function entriesIn(listing: string): Map<RawPath, TreeEntry> {
  const lines = [...listing.matchAll(/(?<=^|\0)(\d+) (?:blob )?(\w+)(?: 0)?\t([^\0]*)/g)];
  return new Map(lines.map(([, mode = "", oid = "", path = ""]) => [path, { mode, oid }]));
}
