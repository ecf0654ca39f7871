// Lists a working tree's files. Every isolated start waits for this, so an ordinary entry is parsed only on request.
import type { Git } from "./git.ts";
import { type RawPath, splitNul } from "./raw-path.ts";
import { SUBMODULE, type TreeEntry } from "./trees.ts";

interface IndexEntry extends TreeEntry {
  /** "H" normally, "M" in a conflict, "S" outside a sparse checkout, and lower case if it is assumed unchanged. */
  tag: string;
}

export interface FileListing {
  tracked: RawPath[];
  /** The submodules, and the entries whose tag is not "H". */
  unusual: [RawPath, IndexEntry][];
  /** The entries of those of the paths that are tracked. */
  entriesAt(paths: readonly RawPath[]): Map<RawPath, IndexEntry>;
  /** Those that are not ignored. A nested repository ends with a slash. */
  untracked: RawPath[];
}

const USUAL_SUBMODULE = `H ${SUBMODULE}`;

export async function listFiles(git: Git): Promise<FileListing> {
  const [tracked, lines, untracked]: [RawPath[], string[], RawPath[]] = [[], [], []];
  const unusual = new Map<RawPath, IndexEntry>();
  for (const line of splitNul(await git.run(["ls-files", "-z", "-v", "--stage", "--others", "--exclude-standard"]))) {
    if (line[0] === "?") {
      untracked.push(line.slice(2));
      continue;
    }
    const path = line.slice(line.indexOf("\t") + 1);
    if (line[0] !== "H" || line.startsWith(USUAL_SUBMODULE)) {
      // A file in a conflict has a line for each side, and the last one counts.
      if (unusual.has(path)) for (const list of [tracked, lines]) list.pop();
      unusual.set(path, entryIn(line));
    }
    tracked.push(path);
    lines.push(line);
  }
  function entriesAt(paths: readonly RawPath[]): Map<RawPath, IndexEntry> {
    const entries = new Map<RawPath, IndexEntry>();
    for (const path of paths) {
      const line = lines[indexInSorted(tracked, path)];
      if (line) entries.set(path, entryIn(line));
    }
    return entries;
  }
  return { tracked, unusual: [...unusual], entriesAt, untracked };
}

function entryIn(line: string): IndexEntry {
  const [tag = "", mode = "", oid = ""] = line.split(" ", 3);
  return { tag, mode, oid };
}

/** Returns -1 if the path is not there. Git sorts by bytes, which for raw paths is the order of `<`. */
function indexInSorted(paths: readonly RawPath[], path: RawPath): number {
  let [low, high] = [0, paths.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((paths[middle] ?? "") < path) low = middle + 1;
    else high = middle;
  }
  return paths[low] === path ? low : -1;
}
