import { join } from "node:path";
import { isInstalledFile, rewriteFile } from "../../base/whole-files.ts";
import { bytesOf, diskFileFrom, statsAt } from "../../workspace/disk.ts";
import { fromRaw, type RawPath } from "../../workspace/git/raw-path.ts";

/**
 * Gives each installed file that a command is about to write a copy of its own. A write through its hard link would
 * also change the user's other projects, where no undo reaches.
 */
export function unshareInstalledFiles(root: string, written: readonly RawPath[]): void {
  for (const path of written.filter(isInstalledFile)) {
    const stats = statsAt(root, path);
    const isShared = stats?.isFile() && stats.nlink > 1 && stats.uid === process.getuid?.();
    if (stats && isShared && stats.mode & 0o200)
      rewriteFile(join(root, fromRaw(path)), bytesOf(diskFileFrom(root, path, stats)));
  }
}
