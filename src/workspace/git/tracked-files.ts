// The entries of an index. Every isolated start waits for them, so an ordinary one is parsed only on request.
import type { RawPath } from "./raw-path.ts";
import { SUBMODULE, type TreeEntry } from "./trees.ts";

interface IndexEntry extends TreeEntry {
  /** "H" normally, "M" in a conflict, "S" outside a sparse checkout, and lower case if it is assumed unchanged. */
  tag: string;
}

const USUAL_SUBMODULE = `H ${SUBMODULE}`;

/** Reads the output of `git ls-files -z -v --stage`. A file in a conflict has a line for each side, and the last one counts. */
export class TrackedFiles {
  /** The submodules, and the entries whose tag is not "H". */
  readonly unusual: [RawPath, IndexEntry][];
  /** Where each tracked file's line starts. Git sorts them by bytes, which for raw paths is the order of `<`. */
  readonly #starts: number[] = [];

  constructor(private readonly text: string) {
    const unusual = new Map<RawPath, IndexEntry>();
    for (let start = 0; start < text.length; start = text.indexOf("\0", start) + 1 || text.length) {
      this.#starts.push(start);
      if (text[start] !== "H" || text.startsWith(USUAL_SUBMODULE, start))
        unusual.set(this.#pathAt(start), this.#entryAt(start));
    }
    this.unusual = [...unusual];
  }

  paths(): RawPath[] {
    return this.#starts.map((start) => this.#pathAt(start)).filter((path, at, all) => path !== all[at - 1]);
  }

  /** The entries of those of the paths that are tracked. */
  entriesAt(paths: readonly RawPath[]): Map<RawPath, IndexEntry> {
    const entries = new Map<RawPath, IndexEntry>();
    for (const path of paths) {
      const start = this.#starts[this.#countUpTo(path) - 1];
      if (start !== undefined && this.#pathAt(start) === path) entries.set(path, this.#entryAt(start));
    }
    return entries;
  }

  hasAnyBelow(folder: RawPath): boolean {
    const start = this.#starts[this.#countUpTo(`${folder}/`)];
    return start !== undefined && this.#pathAt(start).startsWith(`${folder}/`);
  }

  /** The number of lines whose path is `path` or sorts before it. */
  #countUpTo(path: RawPath): number {
    let [low, high] = [0, this.#starts.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#pathAt(this.#starts[middle] ?? 0) <= path) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  #entryAt(start: number): IndexEntry {
    const [tag = "", mode = "", oid = ""] = this.#restOfLine(start).split(" ", 3);
    return { tag, mode, oid };
  }

  #pathAt(start: number): RawPath {
    return this.#restOfLine(this.text.indexOf("\t", start) + 1);
  }

  #restOfLine(from: number): string {
    return this.text.slice(from, this.text.indexOf("\0", from));
  }
}
