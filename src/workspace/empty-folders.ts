// Git and checkpoints know files, so a folder that holds none needs its own care.
import { mkdirSync, opendirSync, rmdirSync } from "node:fs";
import type { FileChange } from "../store/checkpoints.ts";
import { statsAt } from "./disk.ts";
import { onDisk, parentFolders, type RawPath } from "./git/raw-path.ts";

/** The empty folders that the new files are about to fill, with their permissions. */
export function emptyFoldersAbove(root: string, files: readonly FileChange[]): Record<RawPath, number> | undefined {
  const folders = new Set(files.flatMap(({ path, before }) => (before ? [] : parentFolders(path))));
  const empty = [...folders].flatMap((folder) => {
    const stats = statsAt(root, folder);
    return stats?.isDirectory() && isEmpty(root, folder) ? [[folder, stats.mode & 0o7777] as const] : [];
  });
  return empty.length > 0 ? Object.fromEntries(empty) : undefined;
}

/** Makes the folders that are missing, and removes those that are empty. One that cannot be is left as it is. */
export function settleFolders(root: string, wanted: Record<RawPath, number>, unwanted: readonly RawPath[]): void {
  for (const folder of unwanted.toSorted().reverse())
    if (statsAt(root, folder)?.isDirectory()) attempt(() => rmdirSync(onDisk(root, folder)));
  for (const folder of Object.keys(wanted))
    for (const path of [...parentFolders(folder), folder]) {
      if (!statsAt(root, path)) attempt(() => mkdirSync(onDisk(root, path), (wanted[path] ?? 0o777) | 0o700));
      // A file or a link has taken its place.
      if (!statsAt(root, path)?.isDirectory()) break;
    }
}

function isEmpty(root: string, folder: RawPath): boolean {
  const listing = attempt(() => opendirSync(onDisk(root, folder)));
  try {
    return listing?.readSync() === null;
  } finally {
    listing?.closeSync();
  }
}

function attempt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}
