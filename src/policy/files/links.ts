// Follows links and walks folders for the checks that look at many paths at once.

import type { Dirent } from "node:fs";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { entriesOf } from "../../base/glob.ts";
import { physicalPath } from "../../base/paths.ts";
import { tryLstat } from "../../base/try-stat.ts";
import { fileKindAt } from "../shell/expansion.ts";
import type { FileLocation } from "./file-location.ts";

/** How deep in a folder to look for links. Dotfile managers link a whole folder, or the files near its top. */
const MAX_LINK_DEPTH = 2;
const MAX_LISTED = 1000;
const MAX_PATH_LENGTH = 4096;

/**
 * Resolves links as `physicalPath` does, but caches folders, so that a file costs one system call. Discard the resolver
 * once the disk may have changed.
 */
export class LinkResolver {
  readonly #folders = new Map<string, string>();
  readonly #missing = new Set<string>();

  locationOf(from: string, path: string): FileLocation {
    const named = resolve(from, path);
    if (path.length > MAX_PATH_LENGTH) return { named, physical: named };
    return { named, physical: this.#follow(isAbsolute(path) ? path : `${from}/${path}`) };
  }

  #follow(path: string): string {
    const folder = dirname(path);
    if (folder === path) return path;
    const real = this.#folders.get(folder) ?? this.#follow(folder);
    this.#folders.set(folder, real);
    const name = basename(path);
    const entry = name === "." || name === ".." || real === "/" ? join(real, name) : `${real}/${name}`;
    const stats = this.#missing.has(real) && name !== ".." ? undefined : tryLstat(entry);
    if (!stats) this.#missing.add(entry);
    return stats?.isSymbolicLink() ? physicalPath(entry, ".") : entry;
  }

  /** The location of `path`, and of each link near the top of that folder. `path` must be absolute and normalised. */
  withLinksInside(path: string, skips: (path: string) => boolean = () => false): FileLocation[] {
    const physical = this.#follow(path);
    const locations = [{ named: path, physical }];
    let folders = !this.#missing.has(physical) && fileKindAt(path) === "folder" ? [path] : [];
    let listed = 0;
    for (let depth = 0; depth < MAX_LINK_DEPTH; depth++) {
      const next: string[] = [];
      for (const folder of folders) {
        for (const entry of listed < MAX_LISTED ? entriesOf(folder) : []) {
          listed++;
          const inner = `${folder}/${entry.name}`;
          if (entry.isDirectory() && !skips(inner)) next.push(inner);
          if (entry.isSymbolicLink() && !skips(inner)) locations.push(this.locationOf("/", inner));
        }
      }
      folders = next;
    }
    return locations;
  }
}

/** Whether a command that reads a folder recursively leaves out the entry with this name. */
export type SkipFilter = (name: string, isFolder: boolean) => boolean;

/** Everything below a folder, breadth first. Links are listed but not followed. */
export function* walk(top: string, skips?: SkipFilter): Generator<{ path: string; entry: Dirent }> {
  const queue = [top];
  for (const folder of queue) {
    for (const entry of entriesOf(folder)) {
      if (skips?.(entry.name, entry.isDirectory())) continue;
      const path = `${folder === "/" ? "" : folder}/${entry.name}`;
      if (entry.isDirectory()) queue.push(path);
      yield { path, entry };
    }
  }
}

/** Gives the same string for all spellings that a case-insensitive file system takes for the same path. */
export const foldCase = (path: string): string =>
  (/^[ -~]*$/.test(path) ? path : path.normalize().toUpperCase()).toLowerCase();

/** Whether `path` is `folder` or lies in it, ignoring letter case. Both must be absolute and normalised. */
export const containsPath = (folder: string, path: string): boolean =>
  folder === "/" || `${foldCase(path)}/`.startsWith(`${foldCase(folder)}/`);

/**
 * Whether `location` must not be protected: variables such as KUBECONFIG are often set to /dev/null, and a location
 * that contains `folder` (the home folder or the project) would cover all of the user's work.
 */
export const isTooWide = (location: string, folder: string): boolean =>
  location.startsWith("/dev/null") || containsPath(location, folder);
