// Reads and writes files and symlinks under a root folder. Like git, it never follows a symlink. Everything here is
// synchronous.

import {
  chmodSync,
  closeSync,
  constants,
  copyFileSync,
  fsyncSync,
  lstatSync,
  mkdirSync,
  openSync,
  type PathLike,
  readdirSync,
  readFileSync,
  readlinkSync,
  readSync,
  renameSync,
  rmdirSync,
  type Stats,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from "node:fs";
import { codeOf } from "../base/errors.ts";
import { onDisk, parentFolders, type RawPath } from "./git/raw-path.ts";

const CHUNK_BYTES = 1 << 20;

/** File timestamps are coarse. After this delay, any change gets a later timestamp than those already read. */
export const TICK_MS = 20;

/** A reference to a file or a symlink. Its bytes are not loaded, because the file may be very large. */
export interface DiskFile {
  root: string;
  path: RawPath;
  isLink: boolean;
  size: number;
  permissions: number;
  modifiedAt: number;
  /** Changes whenever the file is written. */
  version: string;
}

/** Returns `null` if the path does not exist, or if one of its parent folders is really a file or a symlink. */
export function statsAt(root: string, path: RawPath): Stats | null {
  const tryLstat = (part: RawPath) => lstatSync(onDisk(root, part), { throwIfNoEntry: false });
  return (parentFolders(path).every((folder) => tryLstat(folder)?.isDirectory()) && tryLstat(path)) || null;
}

/**
 * Makes one system call, where `statsAt` makes one for each parent folder. Returns nothing if a parent folder has
 * become a file.
 */
export function hasFileAt(root: string, path: RawPath): boolean {
  const stats = statsAt(root, path);
  return stats !== null && (stats.isFile() || stats.isSymbolicLink());
}

export function diskFileAt(root: string, path: RawPath): DiskFile | null {
  const stats = statsAt(root, path);
  return stats?.isFile() || stats?.isSymbolicLink() ? diskFileFrom(root, path, stats) : null;
}

export function diskFileFrom(root: string, path: RawPath, stats: Stats): DiskFile {
  const { size, mode, ino, ctimeMs, mtimeMs: modifiedAt } = stats;
  const isLink = stats.isSymbolicLink();
  const permissions = isLink ? 0 : mode & 0o7777;
  return { root, path, isLink, size, permissions, modifiedAt, version: `${ino} ${size} ${ctimeMs}` };
}

/** Reads a file's bytes, or a symlink's target. */
export const bytesOf = ({ root, path, isLink }: DiskFile): Buffer =>
  isLink ? readlinkSync(onDisk(root, path), "buffer") : readFileSync(onDisk(root, path));

/** Reads what `bytesOf` does, in pieces. Each piece is valid only until `use` returns. */
export function forEachChunk(file: DiskFile, use: (chunk: Buffer) => void): void {
  if (file.size <= CHUNK_BYTES) {
    use(bytesOf(file));
    return;
  }
  const buffer = Buffer.alloc(CHUNK_BYTES);
  withOpen(onDisk(file.root, file.path), (descriptor) => {
    for (let length = readSync(descriptor, buffer); length > 0; length = readSync(descriptor, buffer))
      use(buffer.subarray(0, length));
  });
}

export const isSameFile = (a: DiskFile | null, b: DiskFile | null): boolean =>
  a && b ? a.permissions === b.permissions && hasSameBytes(a, b) : a === b;

export function hasSameBytes(a: DiskFile, b: DiskFile): boolean {
  if (a.isLink !== b.isLink || a.size !== b.size) return false;
  if (a.size <= CHUNK_BYTES) return bytesOf(a).equals(bytesOf(b));
  const [first, second] = [Buffer.alloc(CHUNK_BYTES), Buffer.alloc(CHUNK_BYTES)];
  const next = (descriptor: number, chunk: Buffer) => chunk.subarray(0, readSync(descriptor, chunk));
  return withOpen(onDisk(a.root, a.path), (descriptorA) =>
    withOpen(onDisk(b.root, b.path), (descriptorB) => {
      for (let at = 0; at < a.size; at += CHUNK_BYTES)
        if (!next(descriptorA, first).equals(next(descriptorB, second))) return false;
      return true;
    }),
  );
}

function withOpen<T>(file: PathLike, use: (descriptor: number) => T): T {
  const descriptor = openSync(file, "r");
  try {
    return use(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/** Calls fsync on a file or a folder, so that its content survives a power cut. */
export const flush = (file: PathLike): void => withOpen(file, (descriptor) => fsyncSync(descriptor));

/** Flushes the root, and every existing parent folder of the paths. */
export function flushFolders(root: string, paths: readonly RawPath[]): void {
  for (const folder of new Set(paths.flatMap(parentFolders)))
    if (statsAt(root, folder)?.isDirectory()) flush(onDisk(root, folder));
  flush(root);
}

export const namesIn = (root: string, folder: RawPath): RawPath[] => readdirSync(onDisk(root, folder), "latin1");

/**
 * Lists everything but folders at or below `path`. A path for which `shouldSkip` is true is neither listed nor entered.
 */
export function filesAt(root: string, path: RawPath, shouldSkip: (path: RawPath) => boolean = () => false): RawPath[] {
  const stats = shouldSkip(path) ? undefined : lstatSync(onDisk(root, path), { throwIfNoEntry: false });
  if (!stats?.isDirectory()) return stats ? [path] : [];
  return namesIn(root, path).flatMap((name) => filesAt(root, `${path}/${name}`, shouldSkip));
}

/**
 * The temporary file that is written first and then renamed to `path`. Its name is fixed, so that recovery can find it
 * after a crash.
 */
export const tempPathOf = (path: RawPath): RawPath => path.replace(/[^/]*$/, ".covey-draft");

/**
 * Creates the missing parent folders of `path`, each with the group and other permissions of the same folder under
 * `templateRoot`.
 */
export function makeParentFolders(root: string, path: RawPath, templateRoot: string): void {
  for (const folder of parentFolders(path)) {
    if (statsAt(root, folder)?.isDirectory()) continue;
    const template = statsAt(templateRoot, folder);
    mkdirSync(onDisk(root, folder), template?.isDirectory() ? (template.mode & 0o777) | 0o700 : 0o777);
  }
}

/** Copies a file or a symlink to a path that does not exist yet, as a reflink where the file system supports that. */
export function copyDiskFile(content: DiskFile, file: Buffer): void {
  if (content.isLink) {
    symlinkSync(bytesOf(content), file);
  } else {
    copyFileSync(onDisk(content.root, content.path), file, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
    chmodSync(file, content.permissions);
  }
}

/** Replaces the bytes of an existing file and keeps its permissions. It also works on a read-only file. */
export function replaceBytes({ root, path, permissions }: DiskFile, bytes: Buffer | DiskFile): void {
  const file = onDisk(root, path);
  unlinkSync(file);
  if (Buffer.isBuffer(bytes)) writeFileSync(file, bytes, { mode: permissions });
  else copyDiskFile({ ...bytes, permissions }, file);
}

/**
 * Replaces a file atomically: the path holds either the whole old content or the whole new content, even after a power
 * cut. Returns false, and replaces nothing, if the file has changed since `present` was read.
 */
export function replaceAtomically(root: string, present: DiskFile | null, wanted: DiskFile): boolean {
  const { path } = wanted;
  const tempFile = onDisk(root, tempPathOf(path));
  makeParentFolders(root, path, wanted.root);
  if (statsAt(root, path)?.isDirectory()) removeEmptyFolders(root, path);
  try {
    copyDiskFile(wanted, tempFile);
    if (!wanted.isLink) flush(tempFile);
    if (diskFileAt(root, path)?.version !== present?.version) return false;
    renameSync(tempFile, onDisk(root, path));
    return true;
  } finally {
    if (hasFileAt(root, tempPathOf(path))) unlinkSync(tempFile);
  }
}

/** Deletes a file and, as git does, the parent folders that become empty, unless `shouldKeep` is true for them. */
export function removeFile(root: string, path: RawPath, shouldKeep: (folder: RawPath) => boolean): void {
  if (hasFileAt(root, path)) unlinkSync(onDisk(root, path));
  for (const folder of parentFolders(path).reverse()) {
    if (shouldKeep(folder) || !statsAt(root, folder)?.isDirectory() || !removeIfEmpty(root, folder)) return;
  }
}

/** Tries without looking first, since listing a folder for each of its files would grow with the square. */
function removeIfEmpty(root: string, folder: RawPath): boolean {
  try {
    rmdirSync(onDisk(root, folder));
    return true;
  } catch (error) {
    if (codeOf(error) === "ENOTEMPTY" || namesIn(root, folder).length > 0) return false;
    throw error;
  }
}

/** Removes a folder that holds only empty folders. Throws if it finds a file. */
function removeEmptyFolders(root: string, folder: RawPath): void {
  for (const name of namesIn(root, folder)) {
    if (statsAt(root, `${folder}/${name}`)?.isDirectory()) removeEmptyFolders(root, `${folder}/${name}`);
  }
  rmdirSync(onDisk(root, folder));
}
