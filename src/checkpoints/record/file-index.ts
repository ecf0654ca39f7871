// Finds what changed in a folder since the last scan, by comparing each file's ctime and inode with those in memory.

import type { Stats } from "node:fs";
import { setImmediate as yieldToEvents } from "node:timers/promises";
import { tryLstat } from "../../base/try-stat.ts";
import { isEnvFile } from "../../secrets/env-file.ts";
import type { FileChange, FileVersion } from "../../store/checkpoints.ts";
import { type DiskFile, diskFileFrom, namesIn } from "../../workspace/disk.ts";
import { parentFolders, type RawPath, toRaw } from "../../workspace/git/raw-path.ts";
import { isSameVersion, unreadVersion } from "../../workspace/versions/file-version.ts";
import { isBuildOutput, mayHoldSources } from "../../workspace/worktree/build-output.ts";
import type { ProjectGit, TrackedFile } from "../project-git.ts";
import type { FileCopies } from "./file-copies.ts";
import { MAX_IGNORED_FILES, mayBeHandWritten } from "./ignored-files.ts";
import type { StampReader } from "./stamp-reader.ts";
import { isOutOfReach, toDiskPath } from "./stamps.ts";

/** Past this many new untracked files in one scan, no more untracked folders are entered. */
export const MAX_UNTRACKED = 25_000;
/** When this many files change at once, as in a switch of branch, git probably has them, so its index is read again. */
const MANY_FILES = 100;
/** How long a scan may keep the terminal and other agents waiting. */
const MAX_BLOCKING_MS = 8;
const ROOT = "";

/** `changedAt` is the ctime, or 0 if the entry must be read again at the next scan. */
export type IndexEntry =
  | { kind: "file"; changedAt: number; inode: number; version: FileVersion; isHeld: boolean; isIgnored?: true }
  | { kind: "folder"; changedAt: number; inode: number; permissions: number; isEmpty?: boolean }
  /** Ignored, generated or beyond the limit. It is remembered so that it never seems newly created. */
  | { kind: "skipped" };

export interface ObservedChange extends FileChange {
  isIgnored?: true;
  /** The file's mtime, or for a deleted file its folder's. */
  modifiedAt: number;
  /** The file's ctime, which unlike its mtime no program can set. */
  changedAt?: number;
  /** For a new file, when it was created. */
  createdAt?: number;
  /** For a new file that was only moved here, as a backup is, the deletion or replacement at its old path. */
  movedBy?: ObservedChange;
}

export interface ScanResult {
  changes: ObservedChange[];
  /** As in a checkpoint. */
  removedFolders: Record<RawPath, number>;
  addedFolders: RawPath[];
  filledFolders: Record<RawPath, number>;
  /** Skipped files and folders that have gone, and new folders that were too large to enter. */
  removedSkipped: RawPath[];
  overLimit: RawPath[];
  /** The entries that the scan set or, with `null`, deleted. */
  updates: Map<RawPath, IndexEntry | null>;
}

const parentOf = (path: RawPath) => path.slice(0, Math.max(0, path.lastIndexOf("/")));

export class FileIndex {
  /** A folder comes before what it holds. */
  readonly #entries = new Map<RawPath, IndexEntry>();
  /** In the order of the entries. */
  #absolutePaths: RawPath[] | undefined;
  readonly #rawRoot: RawPath;
  #tracked: { files: Map<RawPath, TrackedFile>; folders: Set<RawPath> } | undefined;
  /** The ignored files that were taken in, other than env files. */
  readonly #ignored = new Set<RawPath>();
  #yieldedAt = 0;

  constructor(
    private readonly git: ProjectGit,
    private readonly copies: FileCopies,
    private readonly stamps: StampReader,
    /** Covey's user directory, if it lies inside the root. */
    private readonly excluded: RawPath | null,
    /** Is told of new names before they are read, and may remove their files. */
    private readonly onNewNames?: (paths: readonly RawPath[]) => Promise<void>,
  ) {
    this.#rawRoot = toRaw(git.root);
  }

  /** Whether scans see changes to this file, or to files in this folder. */
  covers(path: RawPath): boolean {
    return (this.#entries.get(path)?.kind ?? "skipped") !== "skipped";
  }

  /** The skipped files and folders at any depth in these folders. */
  skippedIn(paths: readonly RawPath[]): RawPath[] {
    const folders = new Set(paths.filter((path) => this.#entries.get(path)?.kind === "folder"));
    if (folders.size === 0) return [];
    const isInside = (path: RawPath) => parentFolders(path).some((folder) => folders.has(folder));
    return [...this.#entries].flatMap(([path, { kind }]) => (kind === "skipped" && isInside(path) ? path : []));
  }

  apply(updates: Iterable<readonly [RawPath, IndexEntry | null]>): void {
    for (const [path, entry] of updates) {
      if (entry?.kind !== this.#entries.get(path)?.kind) {
        this.#entries.delete(path);
        this.#absolutePaths = undefined;
      }
      if (entry) this.#entries.set(path, entry);
    }
  }

  uncopiedFiles(): RawPath[] {
    return [...this.#entries].flatMap(([path, entry]) => (entry.kind === "file" && !entry.isHeld ? path : []));
  }

  /** Has the next scan try again to copy those of the uncopied files for which `isWanted` is true. */
  retryCopies(isWanted: (path: RawPath, size: number) => boolean): void {
    for (const [path, entry] of this.#entries)
      if (entry.kind === "file" && !entry.isHeld && isWanted(path, entry.version.size)) entry.changedAt = 0;
  }

  /**
   * The first scan reports no changes. `isNamed` says which large files are worth reading. New ignored files are taken in
   * only if `isQuiet` says that no command can have made them, since nothing is lost with a command's own output.
   */
  async scan(isNamed: (path: RawPath) => boolean, isQuiet: () => boolean): Promise<ScanResult> {
    const isFirst = this.#entries.size === 0;
    const result: ScanResult = {
      changes: [],
      removedFolders: {},
      addedFolders: [],
      filledFolders: {},
      removedSkipped: [],
      overLimit: [],
      updates: new Map(),
    };
    const { found, folders } = await this.#compareEntries(result);
    if (!this.#tracked) await this.#readTracked();
    const rootStats = isFirst && this.#statsOf(ROOT);
    if (rootStats) folders.set(ROOT, rootStats);
    await this.#findNew(folders, found, result, isQuiet);
    if (!isFirst && found.size > MANY_FILES) await this.#readTracked();
    await this.#readFiles(found, result, { isNamed, reportsChanges: !isFirst });
    this.apply(result.updates);
    return result;
  }

  /** Returns the files and the folders that may have changed, and notes in `result` those that are gone. */
  async #compareEntries(result: ScanResult) {
    const [found, folders] = [new Map<RawPath, Stats>(), new Map<RawPath, Stats>()];
    const goneFolders = new Set<RawPath>();
    this.#absolutePaths ??= Array.from(this.#entries.keys(), (path) => `${this.#rawRoot}/${path}`);
    const stamps = await this.stamps.read(this.#absolutePaths);
    let at = 0;
    for (const [path, entry] of this.#entries) {
      const changedAt = stamps[at++];
      const inode = stamps[at++];
      // A link may have taken a folder's place, and must not be followed.
      const isInGoneFolder = goneFolders.size > 0 && goneFolders.has(parentOf(path));
      const isUnchanged = entry.kind === "skipped" || (changedAt === entry.changedAt && inode === entry.inode);
      if (inode && isUnchanged && !isInGoneFolder) continue;
      if (this.#isTimeToShare) await this.#shareTime();
      const stats = isInGoneFolder ? undefined : this.#statsOf(path);
      if (!stats && !isInGoneFolder && isOutOfReach(`${this.#rawRoot}/${path}`)) continue;
      if (entry.kind === "file" && (stats?.isFile() || stats?.isSymbolicLink())) {
        found.set(path, stats);
      } else if (entry.kind === "folder" && stats?.isDirectory()) {
        folders.set(path, stats);
      } else if (entry.kind !== "skipped" || !stats) {
        result.updates.set(path, null);
        if (entry.kind === "folder") goneFolders.add(path);
        this.#noteGone(path, entry, folders, result);
      }
    }
    return { found, folders };
  }

  #noteGone(path: RawPath, entry: IndexEntry, changedFolders: Map<RawPath, Stats>, result: ScanResult): void {
    if (entry.kind === "skipped") result.removedSkipped.push(path);
    if (entry.kind === "folder") result.removedFolders[path] = entry.permissions;
    if (entry.kind !== "file") return;
    const folder = [ROOT, ...parentFolders(path)].findLast((above) => changedFolders.has(above)) ?? ROOT;
    result.changes.push({
      path,
      before: entry.version,
      after: null,
      isIgnored: entry.isIgnored,
      modifiedAt: changedFolders.get(folder)?.mtimeMs ?? 0,
    });
  }

  /** Lists the folders, and the new folders in them, one level at a time, with one call of git for each level. */
  async #findNew(
    changedFolders: Map<RawPath, Stats>,
    found: Map<RawPath, Stats>,
    result: ScanResult,
    isQuiet: () => boolean,
  ): Promise<void> {
    const { updates } = result;
    const isKnown = (path: RawPath) => this.#entries.has(path) && updates.get(path) !== null;
    let untrackedLeft = MAX_UNTRACKED;
    for (let folders = changedFolders; folders.size > 0; ) {
      const fresh: RawPath[] = [];
      for (const [folder, stats] of folders) {
        const listed = this.#pathsIn(folder);
        const paths = listed.filter((path) => !isKnown(path));
        const untracked = paths.filter((path) => !this.#isTracked(path)).length;
        if (untracked > untrackedLeft && !this.#isTracked(folder) && !isKnown(folder)) {
          updates.set(folder, { kind: "skipped" });
          result.overLimit.push(folder);
          continue;
        }
        untrackedLeft -= untracked;
        const old = this.#entries.get(folder);
        if (old?.kind !== "folder" && this.#entries.size > 0) result.addedFolders.push(folder);
        if (old?.kind === "folder" && old.isEmpty && folder !== ROOT) result.filledFolders[folder] = old.permissions;
        updates.set(folder, {
          kind: "folder",
          changedAt: settledTime(stats),
          inode: stats.ino,
          permissions: stats.mode & 0o7777,
          isEmpty: listed.length === 0 || undefined,
        });
        for (const path of paths) fresh.push(path);
        await this.#shareTime();
      }
      await this.onNewNames?.(fresh);
      folders = await this.#sortNew(fresh, found, updates, isQuiet);
    }
  }

  /** Adds the new files to `found`, notes what is skipped in `updates`, and returns the new folders. */
  async #sortNew(
    paths: readonly RawPath[],
    found: Map<RawPath, Stats>,
    updates: ScanResult["updates"],
    isQuiet: () => boolean,
  ) {
    const isGenerated = (path: RawPath) => isBuildOutput(path) && !mayHoldSources(path);
    const isExcluded = (path: RawPath) => /(^|\/)\.git$/.test(path) || path === this.excluded || isGenerated(path);
    const untracked = new Set(paths.filter((path) => !this.#isTracked(path)));
    const ignored = await this.git.ignoredAmong([...untracked].filter((path) => !isExcluded(path)));
    const folders = new Map<RawPath, Stats>();
    for (const [at, path] of paths.entries()) {
      if (at % 500 === 0) await this.#shareTime();
      // An env file is ignored because it is private, and is often the only copy of what it holds.
      const isIgnored = ignored.has(path) && !(isEnvFile(path) && this.#statsOf(path)?.isFile());
      if (!isIgnored) this.#ignored.delete(path);
      const isSkipped = untracked.has(path) && (isIgnored ? !this.#takesIgnored(path, isQuiet()) : isExcluded(path));
      const stats = isSkipped ? undefined : this.#statsOf(path);
      // Cargo and other tools put this file in their output, whose name alone may be a source folder's.
      const isCache = stats?.isDirectory() && untracked.has(path) && this.#statsOf(`${path}/CACHEDIR.TAG`);
      if (isSkipped || isCache) updates.set(path, { kind: "skipped" });
      else if (stats?.isDirectory()) folders.set(path, stats);
      else if (stats?.isFile() || stats?.isSymbolicLink()) found.set(path, stats);
    }
    return folders;
  }

  #takesIgnored(path: RawPath, isQuiet: boolean): boolean {
    const hasPlace = this.#ignored.has(path) || (isQuiet && this.#ignored.size < MAX_IGNORED_FILES);
    const isTaken = hasPlace && mayBeHandWritten(path, this.#statsOf(path), (source) => this.#isTracked(source));
    if (isTaken) this.#ignored.add(path);
    return isTaken;
  }

  async #readFiles(
    found: Map<RawPath, Stats>,
    { changes, updates }: ScanResult,
    { isNamed, reportsChanges }: { isNamed(path: RawPath): boolean; reportsChanges: boolean },
  ): Promise<void> {
    const fileAt = (path: RawPath) => {
      const entry = this.#entries.get(path);
      return entry?.kind === "file" ? entry : undefined;
    };
    this.copies.beginScan();
    for (const [path, stats] of found) {
      const [old, file] = [fileAt(path), diskFileFrom(this.git.root, path, stats)];
      const { version, isHeld } = this.#capture(file, stats, isNamed(path));
      const isIgnored = old?.isIgnored || this.#ignored.has(path) || undefined;
      updates.set(path, { kind: "file", changedAt: settledTime(stats), inode: stats.ino, version, isHeld, isIgnored });
      const before = old?.version ?? null;
      const times = {
        modifiedAt: stats.mtimeMs,
        changedAt: stats.ctimeMs,
        createdAt: old ? undefined : stats.birthtimeMs,
      };
      if (reportsChanges && !isSameVersion(before, version) && !isSameVersion(before, unreadVersion(file)))
        changes.push({ path, before, after: version, isIgnored, ...times });
      if (this.#isTimeToShare) await this.#shareTime();
    }
    const byOldInode = new Map(changes.map((change) => [fileAt(change.path)?.inode, change]));
    for (const change of changes) if (!change.before) change.movedBy = byOldInode.get(found.get(change.path)?.ino ?? 0);
  }

  #capture(file: DiskFile, stats: Stats, isNamed: boolean) {
    const { oid, stats: inGit } = this.#tracked?.files.get(file.path) ?? {};
    // Git stores the lower 32 bits of an inode. Ids of SHA-256 repositories are not comparable with Covey's.
    const isAsInGit =
      inGit?.changedAt === stats.ctimeMs && inGit.size === stats.size && inGit.inode === stats.ino % 2 ** 32;
    if (!isAsInGit || oid?.length !== 40) return this.copies.capture(file, { oid, isNamed });
    return { version: { id: oid, size: file.size, permissions: file.permissions, isLink: file.isLink }, isHeld: true };
  }

  async #readTracked(): Promise<void> {
    const files = await this.git.trackedFiles();
    await this.stamps.prepareFor(files.size);
    const parents = new Set(Array.from(files.keys(), parentOf));
    this.#tracked = {
      files,
      folders: new Set([ROOT, ...[...parents].flatMap((parent) => parentFolders(`${parent}/.`))]),
    };
  }

  #isTracked(path: RawPath): boolean {
    return Boolean(this.#tracked?.files.has(path) || this.#tracked?.folders.has(path));
  }

  #pathsIn(folder: RawPath): RawPath[] {
    try {
      return namesIn(this.git.root, folder).map((name) => (folder === ROOT ? name : `${folder}/${name}`));
    } catch {
      return [];
    }
  }

  #statsOf(path: RawPath): Stats | undefined {
    return tryLstat(toDiskPath(`${this.#rawRoot}/${path}`));
  }

  get #isTimeToShare(): boolean {
    return performance.now() - this.#yieldedAt > MAX_BLOCKING_MS;
  }

  async #shareTime(): Promise<void> {
    if (!this.#isTimeToShare) return;
    await yieldToEvents();
    this.#yieldedAt = performance.now();
  }
}

/**
 * The ctime, or 0 if it is so recent that another change could still get the same one. Some file systems count whole
 * seconds.
 */
const settledTime = ({ ctimeMs }: Stats): number =>
  Date.now() - ctimeMs < (ctimeMs % 1000 === 0 ? 2000 : 20) ? 0 : ctimeMs;
