// Decides how each protected path is guarded during one command, and notes its state before the command.

import { dirname, join, resolve } from "node:path";
import { entriesOf } from "../../../base/glob.ts";
import { tryLstat } from "../../../base/try-stat.ts";
import type { PathAccess } from "../../../sandbox/confinement.ts";
import { type FileState, filesAt, isWithin, readState } from "./files.ts";
import type { KnownVersions } from "./known-versions.ts";
import type { NameIndex } from "./name-index.ts";
import { isException, type Place, type ProtectedPath } from "./protected-paths.ts";

/** Each mount slows every command. Paths beyond this many are copied, and put back if the command changes them. */
const MAX_MOUNTS = 32;
/** A folder with more files than this is mounted in any case. */
const MAX_COPIED_FILES = 200;

const GIT_WRITES_FILES =
  /\bgit\b[^;&|\n]*\s(switch|checkout|merge|rebase|stash|pull|reset|restore|cherry-pick|revert|bisect|sparse-checkout)(?![\w-])/;

export interface GuardedPath extends ProtectedPath {
  /** Missing if the path did not exist. */
  inodes?: { own: number; parent: number };
  /** The files in it, if it is not mounted. */
  copies?: FileState[];
}

/** What a command's writes are compared with. It is plain data, so that it can be stored. */
export interface Baseline {
  place: Place;
  paths: GuardedPath[];
  /** The files that git may remove, as at a switch of branch. */
  filesOfGit: string[];
}

/** What lasts from one command to the next in a place. */
export interface PlaceMemory {
  names: NameIndex;
  versions: KnownVersions;
  /** The git folders that commands have made. They are not mounted, so that commands can set them up and delete them. */
  newGitFolders: Set<string>;
}

export async function takeBaseline(
  { command, cwd }: { command: string; cwd: string },
  place: Place,
  paths: readonly ProtectedPath[],
  { names, versions, newGitFolders }: PlaceMemory,
): Promise<{ baseline: Baseline; mounts: PathAccess[] }> {
  const inTree = paths.filter(({ kind, path }) => /named|linked|git/.test(kind) && !/\/\.git(\/|$)/.test(path));
  const filesOfGit = await versions.filesOfGit(
    GIT_WRITES_FILES.test(command) ? inTree.flatMap(({ path }) => (isWithin(place.root, path) ? path : [])) : [],
    { untracked: /\bstash\b/.test(command) },
  );
  const words = (command.match(/[^\s"'`;&|<>()=]*\.[^\s"'`;&|<>()=]*/g) ?? []).map((word) => resolve(cwd, word));
  const newTrees = [...newGitFolders].flatMap((path) =>
    path.endsWith("/.git") && dirname(path) !== place.root ? dirname(path) : [],
  );
  const mustStayWritable = (entry: ProtectedPath) =>
    newGitFolders.has(entry.gitDir ?? entry.path) ||
    (!entry.gitDir && newTrees.some((folder) => isWithin(folder, entry.path))) ||
    filesOfGit.some((file) => isWithin(entry.path, file)) ||
    (entry.kind === "named" && words.some((word) => isWithin(entry.path, word) && isException(entry, names, word)));

  const mounts = otherWorktreesOf(place, newGitFolders);
  const isReadOnly = (path: string) => mounts.findLast((mount) => isWithin(mount.path, path))?.access === "read";
  const guard = (entry: ProtectedPath): GuardedPath[] => {
    const { path } = entry;
    const stats = tryLstat(path);
    if (!stats) return [entry];
    const inodes = { own: stats.ino, parent: tryLstat(dirname(path))?.ino ?? 0 };
    if (isReadOnly(path)) return [{ ...entry, inodes }];
    const isCopied = stats.isSymbolicLink() || mounts.length >= MAX_MOUNTS || mustStayWritable(entry);
    const files = isCopied ? filesAt(path, (inner) => isException(entry, names, inner)) : undefined;
    const copies = files && files.length <= MAX_COPIED_FILES ? files.map((file) => readState(...file)) : undefined;
    if (copies?.every(({ content }) => content !== undefined)) return [{ ...entry, inodes, copies }];
    for (const folder of foldersAbove(path, place))
      if (!mounts.some((mount) => mount.path === folder)) mounts.push({ path: folder, access: "write" });
    mounts.push({ path, access: "read" });
    for (const inner of entry.kind === "named" && stats.isDirectory() ? entriesOf(path) : []) {
      const free = join(path, inner.name);
      if (!inner.isSymbolicLink() && isException(entry, names, free)) mounts.push({ path: free, access: "write" });
    }
    return [{ ...entry, inodes }];
  };
  const guarded = paths.flatMap(guard);
  for (const { path, content = "" } of guarded.flatMap(({ copies }) => copies ?? [])) versions.remember(path, content);
  return { baseline: { place, paths: guarded, filesOfGit }, mounts };
}

/**
 * The folders between a git folder and `path`, which a mount keeps from being renamed. That is not done in the working
 * tree, since `git mv` and hard links fail across mounts.
 */
function foldersAbove(path: string, place: Place): string[] {
  const parent = dirname(path);
  const isInner = !place.gitFolders.includes(parent) && place.gitFolders.some((folder) => isWithin(folder, parent));
  return isInner ? [...foldersAbove(parent, place), parent] : [];
}

/** One mount covers the git folders of all other worktrees, unless a command has added one of them. */
function otherWorktreesOf({ gitFolders }: Place, newGitFolders: ReadonlySet<string>): PathAccess[] {
  const [own, common = own] = gitFolders;
  if (!own || !common) return [];
  const folder = join(common, "worktrees");
  const all = entriesOf(folder).map(({ name }) => join(folder, name));
  const isOwn = (path: string) => path === own || newGitFolders.has(path);
  if (all.every(isOwn)) return [];
  return [{ path: folder, access: "read" }, ...all.filter(isOwn).map((path) => ({ path, access: "write" }) as const)];
}
