// Knows where a folder holds protected names, at any depth, without a walk for each command.

import { basename, dirname, join } from "node:path";
import { tryLstat } from "../../../base/try-stat.ts";
import { mayHoldAutoRunFiles, type Runner, runnerByName } from "../../../policy/files/auto-run.ts";
import { isProtectedName } from "../../../policy/files/protected-folders.ts";
import { isBuildOutput } from "../../../workspace/worktree/build-output.ts";
import { isWithin, listFolder } from "./files.ts";

/** Each watched folder costs every command two `lstat` calls. Deeper names come from git and from the checkpoints. */
const MAX_FOLDERS = 250;
const MAX_NAMES_PER_REFRESH = 10_000;
/** A folder that changed this recently could change again and keep its ctime. */
const SETTLING_MS = 20;

/** Installed packages often ship an editor's settings or a `.git`, and no program runs those. */
const PACKAGE_FOLDERS =
  /^(vendor|Pods|deps|_deps|site-packages|bower_components|\.(yarn|pnpm-store|terraform|bundle))$/;
const SOURCES_TOO = /^(build|dist|coverage)$/;

export class NameIndex {
  /** The outermost paths that have a protected name, and bare repositories. Some may no longer exist. */
  readonly paths = new Set<string>();
  /** Whether the first refresh reached every folder. */
  isComplete = true;
  readonly #folders = new Map<string, { stamp: string; subfolders: Set<string> }>();

  constructor(
    /** The project's root. */
    readonly root: string,
    /** The folder in it that is watched. */
    readonly top: string,
    /** Covey's user directory, which is protected as a whole. */
    private readonly excluded: string,
  ) {}

  /** The program that runs the file at `path`, going by its name. */
  runnerOf(path: string): Runner | undefined {
    return runnerByName(basename(this.root) + path.slice(this.root.length));
  }

  /** Takes in a path that another source has found. Returns the protected path that it is or lies in, if that is new. */
  add(path: string): string | undefined {
    if (path === this.top || !isWithin(this.top, path) || !this.#isProtected(path)) return undefined;
    let outermost = path;
    for (let above = dirname(path); above !== this.top; above = dirname(above))
      if (this.#isProtected(above)) outermost = above;
    if (this.paths.has(outermost)) return undefined;
    this.paths.add(outermost);
    return outermost;
  }

  /** Lists the watched folders that have changed, and the folders that are new in them, shallowest first. */
  refresh(): void {
    const isFirst = this.#folders.size === 0;
    const queue = new Set(isFirst ? [this.top] : []);
    for (const [folder, { stamp }] of this.#folders) if (stampOf(folder) !== stamp) queue.add(folder);
    let [folders, names] = [0, 0];
    for (const folder of queue) {
      const isNew = !this.#folders.has(folder);
      if (isNew && (++folders > MAX_FOLDERS || names > MAX_NAMES_PER_REFRESH)) this.isComplete &&= !isFirst;
      else names += this.#list(folder, queue);
    }
    for (const path of this.paths) if (!tryLstat(path)) this.paths.delete(path);
  }

  /** Adds the folder's new subfolders to `queue`, and returns how many names it holds. */
  #list(folder: string, queue: Set<string>): number {
    const [stats, known] = [tryLstat(folder), this.#folders.get(folder)];
    if (!stats?.isDirectory()) return Number(!this.#folders.delete(folder));
    const stamp = Date.now() - stats.ctimeMs < SETTLING_MS ? `${stats.ino}:` : `${stats.ino}:${stats.ctimeMs}`;
    const entries = listFolder(folder, stats);
    const isBare = folder !== this.top && isBareRepository(entries.map(({ name }) => name));
    if (isBare) this.paths.add(folder);
    const subfolders = new Set<string>();
    for (const entry of isBare ? [] : entries) {
      const path = join(folder, entry.name);
      if (path === this.excluded) continue;
      if (this.#isProtected(path) || (entry.isSymbolicLink() && mayHoldAutoRunFiles(path))) this.paths.add(path);
      else if (entry.isDirectory() && !holdsPackages(entry.name)) subfolders.add(path);
    }
    const seen = known?.stamp.startsWith(`${stats.ino}:`) ? known.subfolders : undefined;
    for (const path of subfolders) if (!seen?.has(path)) queue.add(path);
    if (known || this.#folders.size < MAX_FOLDERS) this.#folders.set(folder, { stamp, subfolders });
    return entries.length;
  }

  #isProtected(path: string): boolean {
    return isProtectedName(basename(path)) || this.runnerOf(path) !== undefined;
  }
}

function stampOf(folder: string): string | undefined {
  const stats = tryLstat(folder);
  return stats && `${stats.ino}:${stats.ctimeMs}`;
}

const holdsPackages = (name: string) => PACKAGE_FOLDERS.test(name) || (isBuildOutput(name) && !SOURCES_TOO.test(name));

const isBareRepository = (names: readonly string[]) =>
  names.includes("HEAD") && (names.includes("commondir") || (names.includes("objects") && names.includes("refs")));
