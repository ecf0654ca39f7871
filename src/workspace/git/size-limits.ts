// Decides which untracked files are too large to copy into every worktree or to store in a ref.

import { accessSync, constants, lstatSync } from "node:fs";
import { groupBy } from "../../base/group-by.ts";
import { onDisk, parentFolders, type RawPath } from "./raw-path.ts";

const MAX_FILE_BYTES = 10_000_000;
const MAX_FOLDER_BYTES = 100_000_000;
const MAX_FOLDER_FILES = 2000;

/**
 * Splits files into those within the limits and those beyond. The limits apply to each file, and to each untracked
 * folder as a whole; the untracked files directly in a tracked folder count as one such set. Over a limit, the
 * subfolders with the most files are dropped first.
 */
export function withinSizeLimits(
  root: string,
  files: readonly RawPath[],
  isTracked: (folder: RawPath) => boolean = () => false,
) {
  const small: RawPath[] = [];
  /** Files, and folders with a trailing slash. */
  const tooLarge: RawPath[] = [];
  for (const [folder, members] of byFolder(files, isTracked)) {
    const subfolderOf = (path: RawPath) => path.slice(0, path.indexOf("/", folder.length + 1) + 1) || `${folder}/`;
    const parts = [...groupBy(members, subfolderOf)].sort(([, a], [, b]) => a.length - b.length);
    let [filesLeft, bytesLeft] = [MAX_FOLDER_FILES, MAX_FOLDER_BYTES];
    for (const [name, part] of parts) {
      const sizes = part.length > filesLeft ? null : part.flatMap((path) => sizeIfReadable(root, path));
      const bytes = sizes?.reduce((sum, { size }) => sum + (size <= MAX_FILE_BYTES ? size : 0), 0) ?? 0;
      if (!sizes || bytes > bytesLeft) {
        tooLarge.push(name);
        continue;
      }
      [filesLeft, bytesLeft] = [filesLeft - part.length, bytesLeft - bytes];
      for (const { path, size } of sizes) (size <= MAX_FILE_BYTES ? small : tooLarge).push(path);
    }
  }
  return { small, tooLarge };
}

function byFolder(files: readonly RawPath[], isTracked: (folder: RawPath) => boolean): Map<RawPath, RawPath[]> {
  return groupBy(files, (path) => {
    const above = parentFolders(path);
    return above.find((folder) => !isTracked(folder)) ?? above.at(-1) ?? ".";
  });
}

/**
 * Omits an unreadable file, such as one that a container created as root, because git would fail the whole snapshot on
 * it.
 */
function sizeIfReadable(root: string, path: RawPath): { path: RawPath; size: number }[] {
  try {
    const stats = lstatSync(onDisk(root, path));
    if (stats.isFile()) accessSync(onDisk(root, path), constants.R_OK);
    return [{ path, size: stats.size }];
  } catch {
    return [];
  }
}
