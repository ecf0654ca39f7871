// Finds the tasks of one call that may change the same files at the same time.
import type { FileScope } from "../../store/agent-spec.ts";
import { compilePattern, type Pattern, patternsOverlap } from "./pattern.ts";
import { isExcludedFrom } from "./scope.ts";

/** The result is only advice, so the search ends here however many tasks there are. */
const MAX_STEPS = 300_000;
const MAX_PER_TASK = 3;
/** `a.ts` could be a folder, but taking it for one would make it overlap with every glob that starts with `**`. */
const HAS_EXTENSION = /[^/]\.\w+$/;

interface ScopedTask {
  id: string;
  scope: FileScope | undefined;
  /** The ids of the tasks that end before this one starts. */
  after: readonly string[];
}

interface Overlap {
  /** The earlier task in the call. */
  other: string;
  glob: string;
  otherGlob: string;
}

interface Entry {
  id: string;
  scope: FileScope;
  glob: string;
  pattern: Pattern;
}

export class OverlapFinder {
  readonly #tasks: ReadonlyMap<string, ScopedTask>;
  readonly #predecessors = new Map<string, Set<string>>();
  /** Globs by the folder that they start with, and by each folder above that one. Only these pairs are compared. */
  readonly #at = new Map<string, Entry[]>();
  readonly #below = new Map<string, Entry[]>();
  #steps = 0;

  constructor(tasks: readonly ScopedTask[]) {
    this.#tasks = new Map(tasks.map((task) => [task.id, task]));
  }

  /** Yields each task that overlaps with earlier ones, with a few of those. */
  *find(): Generator<[id: string, overlaps: Overlap[]]> {
    for (const { id, scope } of this.#tasks.values()) {
      if (!scope || this.#steps > MAX_STEPS) continue;
      const entries = scope.included.map((glob) => {
        return { id, scope, glob, pattern: compilePattern(glob, { mayBeFolder: !HAS_EXTENSION.test(glob) }) };
      });
      const overlaps = this.#overlapsOf(entries);
      if (overlaps.length > 0) yield [id, overlaps];
      for (const entry of entries) this.#add(entry);
    }
  }

  #overlapsOf(entries: readonly Entry[]): Overlap[] {
    const found = new Map<string, Overlap>();
    for (const entry of entries)
      for (const other of this.#candidatesFor(entry)) {
        if (found.size === MAX_PER_TASK || ++this.#steps > MAX_STEPS) return [...found.values()];
        if (!found.has(other.id) && this.#clash(entry, other))
          found.set(other.id, { other: other.id, glob: entry.glob, otherGlob: other.glob });
      }
    return [...found.values()];
  }

  #clash(a: Entry, b: Entry): boolean {
    if (this.#predecessorsOf(a.id).has(b.id) || this.#predecessorsOf(b.id).has(a.id)) return false;
    return (
      patternsOverlap(a.pattern, b.pattern) && !isExcludedFrom(a.scope, b.glob) && !isExcludedFrom(b.scope, a.glob)
    );
  }

  *#candidatesFor({ pattern }: Entry): Generator<Entry> {
    for (const folder of foldersAbove(pattern)) yield* this.#at.get(folder) ?? [];
    for (const index of [this.#at, this.#below]) yield* index.get(pattern.prefix.join("/")) ?? [];
  }

  #add(entry: Entry): void {
    const addTo = (index: Map<string, Entry[]>, folder: string) => {
      if (!index.get(folder)?.push(entry)) index.set(folder, [entry]);
    };
    addTo(this.#at, entry.pattern.prefix.join("/"));
    for (const folder of foldersAbove(entry.pattern)) addTo(this.#below, folder);
  }

  #predecessorsOf(id: string): Set<string> {
    const known = this.#predecessors.get(id);
    if (known) return known;
    const all = new Set(this.#tasks.get(id)?.after);
    for (const earlier of all) for (const next of this.#tasks.get(earlier)?.after ?? []) all.add(next);
    this.#steps += all.size;
    this.#predecessors.set(id, all);
    return all;
  }
}

const foldersAbove = ({ prefix }: Pattern): string[] => prefix.map((_, length) => prefix.slice(0, length).join("/"));
