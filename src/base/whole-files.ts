// Writes that either happen in full or leave the file as it was, even on a full disk.
import { hash, randomBytes } from "node:crypto";
import {
  accessSync,
  appendFileSync,
  chmodSync,
  chownSync,
  constants,
  existsSync,
  readdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  type Stats,
  statSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { copyAttributes } from "./copy-attributes.ts";
import { explainFullDisk, FullDiskError } from "./disk-errors.ts";
import { codeOf, messageOf } from "./errors.ts";
import { physicalPath } from "./paths.ts";

type Content = string | Buffer;

/**
 * Saves what is needed to restore a file that is about to be changed in place. The function that it returns is called
 * once the file is whole again.
 */
export type BeforeOverwrite = (path: string, versions: { old: Buffer; bytes: Buffer }) => () => void;

interface RewriteOptions {
  modeIfNew?: number;
  beforeOverwrite?: BeforeOverwrite;
  /** The file is in a worktree of Covey's, where it has no attributes worth the process that copies them. */
  isCheckedOut?: boolean;
}

/** A file can be written but not replaced if it is a mount point, is in a read-only folder or has a foreign group. */
export const CANNOT_REPLACE = ["EACCES", "EBUSY", "EINVAL", "EPERM", "EROFS"];

/** pnpm, uv and conda link these files to their cache, and so to every other project that has the package. */
export const isInstalledFile = (path: string): boolean => /(^|\/)(node_modules|site-packages)\//.test(path);

/** It names the file, so that `removeDrafts` can find what a crash left. The name itself might be too long. */
const draftPrefixOf = (path: string) => `.covey-${hash("sha256", basename(path)).slice(0, 12)}-`;

const newDraftOf = (path: string) => join(dirname(path), draftPrefixOf(path) + randomBytes(6).toString("hex"));

/** Puts a new file at `path` in one step. It follows no link, and does not keep an old file's mode. */
export function writeWhole(path: string, content: Content, mode?: number): void {
  explainingFailure(path, () => renameDraft(path, (draft) => writeFileSync(draft, content, { mode, flag: "wx" })));
}

/** Creates or changes a file of the user's, which keeps its mode, its owner, its group, its attributes and, unless it is installed, its links. */
export function rewriteFile(path: string, content: Content, options: RewriteOptions = {}): void {
  const before = statSync(path, { throwIfNoEntry: false });
  if (!before) writeWhole(physicalPath(process.cwd(), path), content, options.modeIfNew);
  else if (!before.isFile()) writeFileSync(path, content);
  else explainingFailure(path, () => rewriteExisting(realpathSync(path), content, before, options));
}

/** Adds to the end of a file, and takes back a part that did not fit. */
export function appendWhole(path: string, content: Content, modeIfNew?: number): void {
  const size = statSync(path, { throwIfNoEntry: false })?.size;
  try {
    appendFileSync(path, content, { mode: modeIfNew });
  } catch (error) {
    if (size === undefined) rmSync(path, { force: true });
    else truncateSync(path, size);
    throw error;
  }
}

/** Deletes the temporary files of writes to `path` that a crash cut short. */
export function removeDrafts(path: string): void {
  const [folder, prefix] = [dirname(path), draftPrefixOf(path)];
  try {
    for (const name of readdirSync(folder)) if (name.startsWith(prefix)) rmSync(join(folder, name));
  } catch {
    // No draft was written in a folder that is missing or read-only.
  }
}

function rewriteExisting(
  path: string,
  content: Content,
  { mode, nlink, uid, gid }: Stats,
  { beforeOverwrite, isCheckedOut }: RewriteOptions,
): void {
  // A rename would bypass a file's read-only mode, break its hard links and change its owner.
  accessSync(path, constants.W_OK);
  try {
    if ((nlink === 1 || isInstalledFile(path)) && uid === process.getuid?.()) {
      renameDraft(path, (draft) => {
        writeFileSync(draft, content, { mode, flag: "wx" });
        if (statSync(draft).gid !== gid) chownSync(draft, uid, gid);
        if (!isCheckedOut) copyAttributes(path, draft);
        chmodSync(draft, mode);
      });
      return;
    }
  } catch (error) {
    if (!CANNOT_REPLACE.includes(codeOf(error) ?? "")) throw error;
  }
  overwrite(path, Buffer.from(content), beforeOverwrite);
}

/** The file grows first, since only that takes room, unless the file system copies what is overwritten. */
function overwrite(path: string, bytes: Buffer, beforeOverwrite?: BeforeOverwrite): void {
  const old = readFileSync(path);
  requireRoomBeside(path, bytes);
  const onWhole = beforeOverwrite?.(path, { old, bytes });
  try {
    appendWhole(path, bytes.subarray(old.length));
    putInPlace(path, bytes);
  } catch (error) {
    try {
      if (!readFileSync(path).equals(old)) putInPlace(path, old);
    } catch {
      throw new PartlyWritten(messageOf(error));
    }
    onWhole?.();
    throw error;
  }
  onWhole?.();
}

export function putInPlace(path: string, bytes: Buffer): void {
  writeFileSync(path, bytes, { flag: "r+" });
  truncateSync(path, bytes.length);
}

/** A file system that copies on write, such as Btrfs, needs room for all the bytes. Only writing them proves that it has it. */
function requireRoomBeside(path: string, bytes: Buffer): void {
  const draft = newDraftOf(path);
  try {
    writeFileSync(draft, bytes, { mode: 0o600, flag: "wx" });
  } catch (error) {
    if (!CANNOT_REPLACE.includes(codeOf(error) ?? "")) throw error;
  } finally {
    if (existsSync(draft)) rmSync(draft);
  }
}

class PartlyWritten extends Error {}

function renameDraft(path: string, write: (draft: string) => void): void {
  const draft = newDraftOf(path);
  try {
    write(draft);
    renameSync(draft, path);
  } catch (error) {
    if (existsSync(draft)) rmSync(draft);
    throw error;
  }
}

function explainingFailure(path: string, write: () => void): void {
  try {
    write();
  } catch (error) {
    const code = codeOf(error);
    const state = error instanceof PartlyWritten ? "may be partly written" : "was left as it was";
    const advice = explainFullDisk(error, path);
    const message = `${path} ${state}: writing failed with ${code ?? messageOf(error)}.${advice ? ` ${advice}` : ""}`;
    throw Object.assign(new (advice ? FullDiskError : Error)(message, { cause: error }), { code });
  }
}
