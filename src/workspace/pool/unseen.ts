// Tracks "unseen" changes, which git does not record: file permissions, and the part of a file that a clean filter
// hides.

import { chmodSync, mkdirSync, rmSync, type Stats, statSync, unlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { tryLstat } from "../../base/try-stat.ts";
import type { Unseen, UnseenByPath } from "../../store/worktrees.ts";
import { bytesOf, diskFileAt, hasFileAt, replaceBytes } from "../disk.ts";
import { checkOutFiles, pathsWithFilter } from "../git/check-out-files.ts";
import { isSameIgnoringLineEnds, mergeBytes } from "../git/line-merge.ts";
import { onDisk, type RawPath } from "../git/raw-path.ts";
import { readBlob, writeUnfiltered } from "../git/trees.ts";
import { stateFolderOf } from "../locks.ts";
import type { WorktreeFolder } from "./folder.ts";

const stampOf = ({ record }: WorktreeFolder): string => join(stateFolderOf(record.gitDir), "checked-out");

/**
 * Writes an empty file to mark the time of the checkout, so that only files changed later need examining. Its
 * permissions show what a new file gets by default.
 */
export function stampCheckout(folder: WorktreeFolder): void {
  mkdirSync(dirname(stampOf(folder)), { recursive: true });
  rmSync(stampOf(folder), { force: true });
  writeFileSync(stampOf(folder), "");
}

/** A worktree made by an older Covey has no stamp file, so its `.git` file is used instead. */
export const checkoutStampOf = (folder: WorktreeFolder): Stats =>
  statSync(stampOf(folder), { throwIfNoEntry: false }) ?? statSync(join(folder.root, ".git"));

/** Reads the unseen state of `files`. `tree` is a snapshot of the folder that contains them. */
export async function readUnseen(
  folder: WorktreeFolder,
  tree: string,
  files: readonly RawPath[],
): Promise<UnseenByPath> {
  const { git, root } = folder;
  const { filtered, denied } = await candidatesAmong(folder, files);
  const unseen = new Map<RawPath, Unseen>([...denied].map(([path, bits]) => [path, { denied: bits }]));
  if (filtered.length === 0) return Object.fromEntries(unseen);
  const withHiddenPart = await git.withScratchIndex(async (_, { folder: scratch }) => {
    await checkOutFiles(git, tree, filtered, join(scratch, "files"));
    return filtered.filter((path) => {
      const [saved, rendered] = [diskFileAt(root, path), diskFileAt(join(scratch, "files"), path)];
      return saved && rendered && !isSameIgnoringLineEnds(bytesOf(saved), bytesOf(rendered));
    });
  });
  for (const [path, { oid }] of await writeUnfiltered(git, withHiddenPart))
    unseen.set(path, { ...unseen.get(path), raw: oid });
  return Object.fromEntries(unseen);
}

/** The part of `unseen` that `earlier` does not have. */
export function unseenSince(earlier: UnseenByPath = {}, unseen: UnseenByPath): UnseenByPath {
  const known = new Map(Object.entries(earlier));
  const entries = Object.entries(unseen).flatMap(([path, { raw, denied }]) => {
    const old = known.get(path);
    const fresh = { raw: raw === old?.raw ? undefined : raw, denied: denied === old?.denied ? undefined : denied };
    return fresh.raw || fresh.denied ? [[path, fresh] as const] : [];
  });
  return Object.fromEntries(entries);
}

export const withoutHiddenParts = (unseen: UnseenByPath): UnseenByPath =>
  Object.fromEntries(Object.entries(unseen).flatMap(([path, { denied }]) => (denied ? [[path, { denied }]] : [])));

/**
 * Reapplies unseen changes to files that git has rewritten since `tree`. Returns the files whose hidden part now
 * conflicts.
 */
export async function restoreUnseen(folder: WorktreeFolder, tree: string, unseen: UnseenByPath): Promise<RawPath[]> {
  const { git, root } = folder;
  const entries = Object.entries(unseen).filter(([path]) => diskFileAt(root, path)?.isLink === false);
  const conflicting: RawPath[] = [];
  if (entries.length === 0) return conflicting;
  await git.withScratchIndex(async (_, { folder: scratch }) => {
    const rendered = join(scratch, "files");
    await checkOutFiles(
      git,
      tree,
      entries.flatMap(([path, { raw }]) => (raw ? path : [])),
      rendered,
    );
    for (const [path, { raw, denied = 0 }] of entries) {
      const [present, before] = [diskFileAt(root, path), diskFileAt(rendered, path)];
      if (!present) continue;
      const merged =
        raw && before && (await mergeBytes(git, bytesOf(present), bytesOf(before), await readBlob(git, raw)));
      if (merged) replaceBytes(present, merged);
      else if (raw) conflicting.push(path);
      chmodSync(onDisk(root, path), present.permissions & ~denied);
    }
  });
  return conflicting;
}

/**
 * Deletes the files that may have unseen changes, so that the next checkout rewrites them. Git considers them
 * unchanged, and would pass them on to the next task.
 */
export async function dropUnseen(folder: WorktreeFolder, tracked: readonly RawPath[]): Promise<void> {
  const { filtered, denied } = await candidatesAmong(folder, tracked);
  for (const path of new Set([...filtered, ...denied.keys()])) unlinkSync(onDisk(folder.root, path));
}

async function candidatesAmong(folder: WorktreeFolder, files: readonly RawPath[]) {
  const { root, git } = folder;
  const stamp = checkoutStampOf(folder);
  const touched: RawPath[] = [];
  const denied = new Map<RawPath, number>();
  for (const path of files) {
    const stats = tryLstat(onDisk(root, path));
    if (!stats?.isFile() || stats.ctimeMs < stamp.ctimeMs || !hasFileAt(root, path)) continue;
    touched.push(path);
    const bits = stamp.mode & ~stats.mode & 0o666;
    // Removing read permission also removes execute permission.
    if (bits) denied.set(path, bits | ((bits & 0o444) >> 2));
  }
  const drivers = (await folder.filterDrivers()).filter((name) => name !== "lfs");
  return { filtered: await pathsWithFilter(git, drivers, touched), denied };
}
