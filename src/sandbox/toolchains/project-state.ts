// Covey's folder for what the tools of one project keep between commands: build caches, logs and installed helpers.
// Only sandboxed commands use it, so nothing that they put there is ever run outside.
import { hash } from "node:crypto";
import { existsSync, lstatSync, mkdirSync, symlinkSync, utimesSync } from "node:fs";
import { dirname, join } from "node:path";
import { entriesOf } from "../../base/glob.ts";
import { physicalPath } from "../../base/paths.ts";
import type { Processes } from "../../process/processes.ts";

const MAX_UNUSED_MS = 30 * 24 * 60 * 60 * 1000;

export const projectStateOf = (home: string, projectRoot: string): string =>
  join(physicalPath(home, "toolchains"), hash("sha256", projectRoot).slice(0, 16));

/** Returns the project's folder, and starts to delete those of projects that have long been unused. */
export function openProjectState(home: string, projectRoot: string, processes: Processes): string {
  const folder = projectStateOf(home, projectRoot);
  const parent = dirname(folder);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const now = new Date();
  utimesSync(folder, now, now);
  const isUnused = (path: string) =>
    +now - (lstatSync(path, { throwIfNoEntry: false })?.mtimeMs ?? +now) > MAX_UNUSED_MS;
  const unused = entriesOf(parent)
    .map(({ name }) => join(parent, name))
    .filter(isUnused);
  // Go makes the folders of its modules read-only.
  const remove = 'exec >/dev/null 2>&1; chmod -R u+w "$@"; rm -rf "$@"';
  if (unused.length > 0) processes.start("/bin/sh", ["-c", remove, "sh", ...unused], "/").ended.catch(() => {});
  return folder;
}

/** Makes a folder where commands can write. Returns false if one has put a link in the way, which Covey must not follow. */
export function makeFolder(path: string): boolean {
  try {
    if (physicalPath("/", path) !== path) return false;
    mkdirSync(path, { recursive: true });
    return true;
  } catch {
    return false;
  }
}

/** Links `target` at `path`, unless something is there. With `depth`, it links what lies that many levels down instead. */
export function linkInto(path: string, target: string, depth = 0): void {
  if (depth > 0) {
    for (const entry of entriesOf(target))
      if (entry.isDirectory()) linkInto(join(path, entry.name), join(target, entry.name), depth - 1);
    return;
  }
  if (existsSync(path) || !existsSync(target) || !makeFolder(dirname(path))) return;
  try {
    symlinkSync(target, path);
  } catch {
    // A dangling link is in the way, or another Covey was quicker. The tool can do without.
  }
}
