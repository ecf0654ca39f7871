// Reads the state of protected files, so that a change to them can be seen and taken back.

import { chmodSync, type Dirent, readFileSync, readlinkSync, type Stats } from "node:fs";
import { entriesOf } from "../../../base/glob.ts";
import { tryLstat } from "../../../base/try-stat.ts";

const MAX_COPIED_BYTES = 1_000_000;

/** A file or a link. It is plain data, so that it can be stored. */
export interface FileState {
  path: string;
  inode: number;
  changedAt: number;
  mode: number;
  isLink: boolean;
  /** One character for each byte, or a link's target. Missing for a file that is too large or unreadable. */
  content?: string;
}

/** Like `isInside`, and much quicker. Both paths must be absolute and normalised. */
export const isWithin = (folder: string, path: string): boolean => path === folder || path.startsWith(`${folder}/`);

/** Lists a folder even if its owner may only enter it, which would otherwise hide a planted file. */
export function listFolder(folder: string, { mode, uid }: Stats): Dirent[] {
  if ((mode & 0o500) !== 0o100 || uid !== process.getuid?.()) return entriesOf(folder);
  chmodSync(folder, mode | 0o400);
  const entries = entriesOf(folder);
  chmodSync(folder, mode);
  return entries;
}

/** The files and links at or below `path`. Links are not followed. */
export function filesAt(path: string, skips: (path: string) => boolean): [path: string, stats: Stats][] {
  const stats = tryLstat(path);
  if (!stats?.isDirectory()) return stats ? [[path, stats]] : [];
  const inner = listFolder(path, stats).map(({ name }) => `${path}/${name}`);
  return inner.flatMap((entry) => (skips(entry) ? [] : filesAt(entry, skips)));
}

export function readState(path: string, stats: Stats): FileState {
  const state = { path, inode: stats.ino, changedAt: stats.ctimeMs, mode: stats.mode, isLink: stats.isSymbolicLink() };
  try {
    if (state.isLink) return { ...state, content: readlinkSync(path, "latin1") };
    return stats.isFile() && stats.size <= MAX_COPIED_BYTES
      ? { ...state, content: readFileSync(path, "latin1") }
      : state;
  } catch {
    return state;
  }
}
