import { lstatSync } from "node:fs";
import { tryLstat } from "../../base/try-stat.ts";
import type { RawPath } from "../../workspace/git/raw-path.ts";

export type DiskPath = string | Buffer;

/** A string is quicker to pass than a buffer, and an ASCII path is the same raw or not. */
export const toDiskPath = (path: RawPath): DiskPath => (/[\x80-\xff]/.test(path) ? Buffer.from(path, "latin1") : path);

/** Whether a folder above the absolute raw path may not be entered, so that nothing is known of it. */
export function isOutOfReach(path: RawPath): boolean {
  try {
    lstatSync(Buffer.from(path, "latin1"), { throwIfNoEntry: false });
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EACCES";
  }
}

/** For each of the absolute paths, its ctime and then its inode. Both are 0 for a missing one. */
export function readStamps(paths: readonly DiskPath[]): Float64Array {
  const stamps = new Float64Array(2 * paths.length);
  let at = 0;
  for (const path of paths) {
    const stats = tryLstat(path);
    stamps[at++] = stats?.ctimeMs ?? 0;
    stamps[at++] = stats?.ino ?? 0;
  }
  return stamps;
}
