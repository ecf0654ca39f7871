// Finds the protected files that a command has made, changed or removed although no mount stopped it.

import type { Stats } from "node:fs";
import { basename, dirname } from "node:path";
import { projectRoot } from "../../../base/paths.ts";
import { tryLstat } from "../../../base/try-stat.ts";
import { LinkResolver } from "../../../policy/files/links.ts";
import { pointerTarget } from "../git-folders.ts";
import type { Baseline, GuardedPath, PlaceMemory } from "./baseline.ts";
import { type FileState, filesAt, isWithin, readState } from "./files.ts";
import { withoutNewPrograms } from "./git-settings.ts";
import { firstLinkIn, isException, namedPaths, type Place, type ProtectedPath } from "./protected-paths.ts";

export interface PlantedFile {
  path: string;
  /** The protected path that it is or lies in. */
  within: GuardedPath;
  /** Missing if the command removed the file. */
  found?: FileState;
  /** What belongs in its place, if anything. */
  replacement?: Pick<FileState, "content" | "mode" | "isLink">;
}

export interface Suspicion {
  /** Whether this check is to judge the file. */
  isDue(path: string, stats: Stats): boolean;
  /** Whether the command may have put this file here. */
  mayHaveMade(path: string, stats: Stats): boolean;
  /** Whether Covey itself wrote the file, or a call that the user approved. */
  isApproved(file: FileState, within: ProtectedPath): boolean;
  mayHaveRemoved(path: string): boolean;
}

export async function findPlanted(
  baseline: Baseline,
  memory: PlaceMemory,
  suspicion: Suspicion,
): Promise<PlantedFile[]> {
  const { place } = baseline;
  const { names, versions } = memory;
  const changed: (PlantedFile & { found: FileState })[] = [];
  const removed: PlantedFile[] = [];
  const copies = baseline.paths.flatMap((entry) => entry.copies ?? []);
  const [copyAt, copyByInode] = [byKey(copies, "path"), byKey(copies, "inode")];

  const named = namedPaths(place, names);
  for (const within of candidatesOf(baseline, named)) {
    const files = filesAt(within.path, (path) => isException(within, names, path));
    for (const [path, stats] of files) {
      const [old, moved] = [copyAt.get(path), copyByInode.get(stats.ino)];
      if (moved?.changedAt === stats.ctimeMs && basename(moved.path) === basename(path)) continue;
      if (!suspicion.isDue(path, stats)) continue;
      const found = readState(path, stats);
      if (!suspicion.mayHaveMade(path, stats) || suspicion.isApproved(found, within)) {
        versions.remember(path, found.content ?? "");
        continue;
      }
      if (!within.inodes && /settings|pointer/.test(within.kind) && isInNewGitFolder(within, baseline))
        memory.newGitFolders.add(within.gitDir ?? path);
      if (old && old.content === found.content && old.mode === found.mode) continue;
      const replacement = old ?? originalOf(within, path);
      const safe = harmlessPartOf(found, within, { place, named }, old);
      if (safe === undefined) changed.push({ path, within, found, replacement });
      else if (safe !== found.content) changed.push({ path, within, found, replacement: { ...found, content: safe } });
    }
    const isKept = !memory.newGitFolders.has(within.gitDir ?? within.path);
    // A protected file may go with the folder that holds it, as when a package is moved.
    for (const old of isKept && tryLstat(dirname(within.path))?.isDirectory() ? (within.copies ?? []) : [])
      if (!tryLstat(old.path) && suspicion.mayHaveRemoved(old.path))
        removed.push({ path: old.path, within, replacement: old });
  }

  const inTree = changed.flatMap(({ found, within }) => (within.gitDir || within.kind === "pointer" ? [] : found));
  const known = await versions.among(inTree, (path) => projectRoot(dirname(path)));
  const removedOfGit = removed.flatMap(({ path }) => (baseline.filesOfGit.includes(path) ? path : []));
  const stillTracked = await versions.filesOfGit(removedOfGit);
  return [
    ...changed.filter(({ found }) => !known.has(found)),
    ...removed.filter(({ path }) => !removedOfGit.includes(path) || stillTracked.includes(path)),
  ].filter(({ path }) => [place.top, ...place.gitFolders].some((folder) => isWithin(folder, path)));
}

const byKey = <Key extends "path" | "inode">(files: readonly FileState[], key: Key) =>
  new Map(files.map((file) => [file[key], file]));

type Candidate = GuardedPath & { movedTo?: string };

/**
 * The protected paths that the command could write. Links and settings are not followed anew, or a planted link could
 * have any of the user's files moved.
 */
function candidatesOf({ paths }: Baseline, named: readonly ProtectedPath[]): Candidate[] {
  const before = new Set(paths.flatMap(({ path, inodes }) => (inodes ? path : [])));
  const mounted = paths.filter(({ inodes, copies }) => inodes && !copies);
  const mountedByInode = new Map(mounted.map((entry) => [entry.inodes?.own, entry]));
  const movedTo = new Map<GuardedPath, string>();
  const added = named.filter(({ path }) => {
    const original = !before.has(path) && mountedByInode.get(tryLstat(path)?.ino ?? -1);
    if (original) movedTo.set(original, path);
    return !original && !before.has(path);
  });
  const links = new LinkResolver();
  const candidates = new Map<string, Candidate>();
  const all: GuardedPath[] = [...paths, ...added];
  for (const entry of all) {
    const link = firstLinkIn(entry.path, links) ?? entry.path;
    // A mount cannot be replaced from inside, so whatever is in the same folder now is the user's.
    const isMounted = entry.inodes && !entry.copies && entry.inodes.parent === tryLstat(dirname(entry.path))?.ino;

    if (link !== entry.path && !before.has(link)) candidates.set(link, { path: link, why: entry.why, kind: "linked" });
    else if (link === entry.path && !isMounted) candidates.set(link, { ...entry, movedTo: movedTo.get(entry) });
  }
  return [...candidates.values()];
}

/** The file that was at `path` before the command renamed a folder above it. */
function originalOf({ path: top, movedTo }: Candidate, path: string): FileState | undefined {
  const original = movedTo && movedTo + path.slice(top.length);
  const stats = original && tryLstat(original);
  return original && stats && !stats.isDirectory() ? readState(original, stats) : undefined;
}

const isInNewGitFolder = ({ gitDir }: ProtectedPath, { paths }: Baseline): boolean =>
  gitDir === undefined || !paths.some((entry) => entry.gitDir === gitDir);

/** For the files that `git init`, `git clone` and `git worktree add` make: the part of the text that may stay. */
function harmlessPartOf(
  file: FileState,
  within: GuardedPath,
  { place, named }: { place: Place; named: readonly ProtectedPath[] },
  old?: FileState,
): string | undefined {
  const { path, content, isLink } = file;
  if (content === undefined || isLink || path !== within.path) return undefined;
  if (within.kind === "settings") {
    // A submodule's git folder names its working tree.
    const workTree = /^\tworktree = [./\w-]+$/m.exec(content)?.[0] ?? "";
    const isOwn = isWithin(place.top, pointerTarget(dirname(path), workTree.replace("worktree =", "")));
    return withoutNewPrograms(content, `${old?.content ?? ""}\n[core]\n${isOwn ? workTree : ""}`);
  }
  if (within.kind !== "pointer" || within.inodes || place.gitFolders.includes(dirname(path))) return undefined;
  const target = pointerTarget(dirname(path), content);
  const isChecked = named.some(({ gitDir }) => gitDir === target);
  return isChecked && dirname(path) !== place.root ? content : undefined;
}
