// Keeps a list of the paths below a folder that rules with wildcards match, without searching it for each command.

import { join } from "node:path";
import { setImmediate as yieldToEvents } from "node:timers/promises";
import { Mutex } from "../../base/async.ts";
import { entriesOf } from "../../base/glob.ts";
import { tryStat } from "../../base/try-stat.ts";
import type { RuleScope } from "../../policy/rules/path-rules.ts";
import { isBuildOutput, mayHoldSources } from "../../workspace/worktree/build-output.ts";

const MAX_FOLDERS = 20_000;
/** Before each command, this many of the topmost folders are checked for changes, and as many of the others in turn. */
const FOLDERS_CHECKED = 200;
const FOLDERS_BETWEEN_PAUSES = 100;
/** A folder that changed this recently can change again without getting a new timestamp. */
const SETTLING_MS = 20;
const SYSTEM_FOLDER = /^\/(proc|sys|dev|run)$/;

interface Folder {
  path: string;
  level: number;
  /** The scopes that can match in it, and do not already cover it whole. */
  scopes: readonly RuleScope[];
  changedAt?: number;
  matches: string[];
}

export class RuleMatches {
  readonly #folders: Folder[];
  readonly #known = new Set<string>();
  readonly #withMatches = new Set<Folder>();
  readonly #mutex = new Mutex();
  #listed = 0;
  #nextInTurn = 0;

  /** All the scopes have this `base`. */
  constructor(base: string, scopes: readonly RuleScope[]) {
    this.#folders = [{ path: base, level: 0, scopes, matches: [] }];
  }

  /** The outermost paths that each rule matches. Some may have been deleted since. */
  current(): Promise<string[]> {
    return this.#mutex.run(new AbortController().signal, async () => {
      const start = FOLDERS_CHECKED + this.#nextInTurn;
      const inTurn = this.#folders.slice(start, start + FOLDERS_CHECKED);
      this.#nextInTurn = inTurn.length < FOLDERS_CHECKED ? 0 : start;
      for (const folder of [...this.#folders.slice(0, FOLDERS_CHECKED), ...inTurn]) this.#update(folder);
      for (const folder of this.#newFolders()) {
        this.#update(folder);
        if (this.#listed % FOLDERS_BETWEEN_PAUSES === 0) await yieldToEvents();
      }
      return [...this.#withMatches].flatMap(({ matches }) => matches);
    });
  }

  *#newFolders(): Generator<Folder> {
    while (this.#listed < this.#folders.length) yield this.#folders[this.#listed++] as Folder;
  }

  #update(folder: Folder): void {
    const changedAt = changeTimeOf(folder.path);
    if (changedAt === folder.changedAt) return;
    folder.changedAt = Date.now() - changedAt < SETTLING_MS ? undefined : changedAt;
    folder.matches = [];
    const level = folder.level + 1;
    for (const entry of entriesOf(folder.path)) {
      const path = join(folder.path, entry.name);
      const matching = folder.scopes.filter(({ matches }) => matches(path));
      if (matching.length > 0) folder.matches.push(path);
      if (!entry.isDirectory() || this.#known.has(path) || this.#folders.length >= MAX_FOLDERS) continue;
      const scopes = folder.scopes.filter((scope) => scope.depth > level && !matching.includes(scope));
      if (scopes.length === 0 || isSkipped(path)) continue;
      this.#known.add(path);
      this.#folders.push({ path, level, scopes, matches: [] });
    }
    if (folder.matches.length > 0) this.#withMatches.add(folder);
  }
}

const isSkipped = (path: string): boolean =>
  path.endsWith("/.git") || SYSTEM_FOLDER.test(path) || (isBuildOutput(path) && !mayHoldSources(path));

const changeTimeOf = (folder: string): number => tryStat(folder)?.ctimeMs ?? 0;
