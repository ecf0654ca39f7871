// Lists the paths in an agent's own folders that its commands may not write.

import { readlinkSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { entriesOf } from "../../../base/glob.ts";
import { tryLstat } from "../../../base/try-stat.ts";
import { mayHoldAutoRunFiles } from "../../../policy/files/auto-run.ts";
import type { UserFolders } from "../../../policy/files/credentials.ts";
import { gitSettingsOf } from "../../../policy/files/git-hooks.ts";
import { isTooWide, LinkResolver } from "../../../policy/files/links.ts";
import { isProtectedName } from "../../../policy/files/protected-folders.ts";
import { RUN_BY_COMMANDS } from "../../../policy/files/write-guard.ts";
import { isWithin } from "./files.ts";
import type { NameIndex } from "./name-index.ts";

/** One working tree that a command may write to. All paths have their links resolved. */
export interface Place {
  root: string;
  /** The folder in `root` that is writable. */
  top: string;
  /** Its own git folder first, and then the one that it shares, if that is writable. */
  gitFolders: string[];
  /** A merge will review its files, so only those that the agent's own commands trigger are protected. */
  isReviewed: boolean;
}

export interface ProtectedPath {
  path: string;
  /** A clause that says why. */
  why: string;
  /** `named` is protected for its name, and may hold exceptions. A `pointer` is a `.git` or `commondir` file. */
  kind: "named" | "linked" | "settings" | "pointer" | "git";
  /** The git folder that it is a part of. */
  gitDir?: string;
}

const GIT_SETTINGS = "git takes its hooks and settings from there";
const GIT_ENTRIES: [string, ProtectedPath["kind"]][] = [
  ["config", "settings"],
  ["config.worktree", "settings"],
  ["commondir", "pointer"],
  ["hooks", "git"],
  ["info/attributes", "git"],
];
const MAX_LINKS = 40;
const MAX_MODULE_DEPTH = 8;

/** Whether the path, which lies in a protected folder, is free to write. */
export const isException = ({ kind }: ProtectedPath, names: NameIndex, path: string): boolean =>
  kind === "named"
    ? !names.runnerOf(path) && !path.slice(names.root.length).split("/").some(isProtectedName)
    : kind === "git" && path.endsWith(".sample");

/** The paths that are protected for their names. Those in git folders may not exist. Nothing is followed. */
export function namedPaths(place: Place, names: NameIndex): ProtectedPath[] {
  const found = [...names.paths].flatMap((path): ProtectedPath[] => {
    const name = basename(path);
    const isFolder = tryLstat(path)?.isDirectory();
    if (name.toLowerCase() === ".git")
      return isFolder ? inGitFolder(path) : [{ path, why: GIT_SETTINGS, kind: "pointer" }];
    if (isProtectedName(name))
      return place.isReviewed ? [] : [{ path, why: "Covey takes its settings from there", kind: "named" }];
    const runner = names.runnerOf(path);
    if (!runner && isFolder) return mayHoldAutoRunFiles(path) ? [] : inGitFolder(path);
    if (place.isReviewed && runner && !RUN_BY_COMMANDS.includes(runner)) return [];
    return [{ path, why: `${runner ?? "another program"} may run what it holds`, kind: "named" }];
  });
  return [...place.gitFolders.flatMap((folder) => inGitFolder(folder)), ...found];
}

/** Also those of its submodules and its worktrees. */
function inGitFolder(gitDir: string, depth = 0): ProtectedPath[] {
  const inner = (folder: string, level: number): ProtectedPath[] =>
    (level < MAX_MODULE_DEPTH ? entriesOf(folder) : []).flatMap((entry) => {
      const path = join(folder, entry.name);
      if (!entry.isDirectory()) return [];
      // A submodule's name may have slashes.
      return tryLstat(join(path, "HEAD")) ? inGitFolder(path, level + 1) : inner(path, level + 1);
    });
  return [
    ...GIT_ENTRIES.map(([name, kind]) => ({ path: join(gitDir, name), why: GIT_SETTINGS, kind, gitDir })),
    ...["modules", "worktrees"].flatMap((name) => inner(join(gitDir, name), depth)),
  ];
}

/** The named paths, what they link to, and the paths that git's settings name. The most important come first. */
export function protectedPaths(place: Place, names: NameIndex, folders: UserFolders): ProtectedPath[] {
  const named = namedPaths(place, names);
  const repositories = [...names.paths].flatMap((path) => (basename(path) === ".git" ? dirname(path) : []));
  const fromSettings = [...new Set([place.root, ...repositories])].flatMap((root) => {
    const { files, hookFolders } = gitSettingsOf(root, folders.userHome, folders.env);
    return [...files, ...hookFolders].map((path) => ({ path, why: GIT_SETTINGS, kind: "git" }) as const);
  });
  const coveysState = place.gitFolders.flatMap((folder) => {
    const path = join(folder, "covey");
    return tryLstat(path) ? ({ path, why: "Covey keeps its own state there", kind: "git" } as const) : [];
  });
  const depthOf = ({ path, gitDir }: ProtectedPath) =>
    gitDir && place.gitFolders.includes(gitDir) ? 0 : path.split("/").length;
  const all = new Map<string, ProtectedPath>();
  const links = new LinkResolver();
  function add(entry: ProtectedPath, linksLeft: number): void {
    const link = firstLinkIn(entry.path, links);
    const path = link ?? entry.path;
    const isWritable = [place.top, ...place.gitFolders].some((folder) => isWithin(folder, path));
    if (isWritable && !all.has(path) && !isTooWide(path, place.top)) all.set(path, { ...entry, path });
    if (linksLeft === 0) return;
    const addLinked = (target: string) => add({ ...entry, path: target, kind: "linked" }, linksLeft - 1);
    if (link) addLinked(join(resolve(dirname(link), readlinkSync(link)), entry.path.slice(link.length)));
    else if (isWritable && linksLeft === MAX_LINKS)
      for (const inner of links.withLinksInside(path, (at) => isException(entry, names, at)).slice(1))
        addLinked(inner.named);
  }
  for (const entry of [...coveysState, ...named, ...fromSettings]) add(entry, MAX_LINKS);
  return [...all.values()].sort((a, b) => depthOf(a) - depthOf(b));
}

/** The first part of the path that is a link, if any. Such a link can be replaced, since no mount can cover it. */
export function firstLinkIn(path: string, links: LinkResolver): string | undefined {
  if (links.locationOf("/", path).physical === path && !tryLstat(path)?.isSymbolicLink()) return undefined;
  let reached = "";
  for (const part of path.split("/").slice(1)) {
    reached += `/${part}`;
    if (tryLstat(reached)?.isSymbolicLink()) return reached;
  }
  return undefined;
}
