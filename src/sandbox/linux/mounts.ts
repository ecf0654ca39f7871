// Translates a confinement into bwrap's arguments.

import { readFileSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";
import { isInside, physicalPath } from "../../base/paths.ts";
import { tryStat } from "../../base/try-stat.ts";
import { type Confinement, outermostFirst, type PathAccess } from "../confinement.ts";

/** The folders that the sandbox replaces: they hold the sockets of Docker, D-Bus, the SSH agent and tmux. */
const replacedFolders = () => ({ tmp: physicalPath("/", "/tmp"), run: physicalPath("/", "/run") });

/**
 * What must be mounted again in the replaced folders. In /tmp that is the whole entry at its top, so that a write beside
 * the project fails, and does not vanish into the private folder.
 */
export function entriesToKeep({ cwd, visible }: Confinement): string[] {
  const { tmp, run } = replacedFolders();
  const entries = [cwd, ...visible].flatMap((path) => {
    if ((path !== run && isInside(run, path)) || (path === cwd && cwd === tmp)) return path;
    const [name] = isInside(tmp, path) ? relative(tmp, path).split(sep) : [];
    return name ? join(tmp, name) : [];
  });
  return [...new Set(entries)].filter((path) => tryStat(path));
}

/** Such an entry is not mounted. That would show its target a second time, with nothing in it hidden. */
export const isLinkInTmp = (path: string): boolean =>
  dirname(path) === physicalPath("/", "/tmp") && physicalPath("/", path) !== path;

/** `own.empty` is an empty file, which takes the place of hidden ones. */
export function mountArguments(confinement: Confinement, own: { temp: string; empty: string }): string[] {
  const { tmp, run } = replacedFolders();
  const kept = entriesToKeep(confinement).filter((path) => !isLinkInTmp(path));
  const liesIn = (path: string) => (folder: string) => `${path}/`.startsWith(`${folder}/`);
  const writable = confinement.paths.flatMap(({ path, access }) => (access === "write" ? path : []));
  const mounted = [...kept, ...writable];
  const isInSight = (path: string) => ![tmp, run].some(liesIn(path)) || mounted.some(liesIn(path));
  // A socket in the project is a part of it. Other writable folders, such as /tmp under a rule, may hold tmux's.
  const project = confinement.cwd !== tmp && writable.includes(confinement.cwd) ? [confinement.cwd] : [];
  const isOwn = (path: string) => writable.includes(path) || project.some(liesIn(path));
  const ordered = outermostFirst(confinement.paths);
  const isHidden = (path: string) => ordered.findLast((entry) => liesIn(path)(entry.path))?.access === "hide";
  const sockets = listeningSockets().filter((path) => isInSight(path) && !isOwn(path) && !isHidden(path));
  const entries = outermostFirst([
    ...kept.map((path) => ({ path, access: "read" }) as const),
    ...confinement.paths.filter(({ path }) => isInSight(path)),
    ...sockets.map((path) => ({ path, access: "hide" }) as const),
  ]);

  const hiddenFolders: string[] = [];
  function mount(entry: PathAccess): string[] {
    const { path } = entry;
    const stats = tryStat(path);
    if (!stats) return [];
    if (entry.access === "replace") return [entry.isWritable ? "--bind" : "--ro-bind", entry.by, path];
    if (entry.access !== "hide") return [entry.access === "write" ? "--bind-try" : "--ro-bind-try", path, path];
    if (!stats.isDirectory()) return ["--ro-bind", own.empty, path];
    hiddenFolders.push(path);
    return ["--tmpfs", path];
  }
  return [
    // Root would otherwise keep the right to mount everything writable again, and could change the kernel's settings.
    ...["--unshare-user", "--cap-drop", "ALL", "--ro-bind", "/", "/", "--dev", "/dev"],
    ...["--bind", "/proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys", "--bind", own.temp, tmp, "--tmpfs", run],
    ...entries.flatMap(mount),
    // A mode of 0555 would be quicker, but a command could change it, and then write a key that vanishes.
    ...hiddenFolders.flatMap((path) => ["--remount-ro", path]),
    ...["--chdir", confinement.cwd, "--"],
  ];
}

/** A read-only mount does not stop a command from connecting to a Unix socket, so each must be covered. */
function listeningSockets(): string[] {
  const paths = readFileSync("/proc/net/unix", "utf8").match(/(?<= \d+ )\/.*/g) ?? [];
  return [...new Set(paths)].filter((path) => tryStat(path)?.isSocket()).map((path) => physicalPath("/", path));
}
