// A spare's seal records the state of its folders and its index when it was last proved clean. While those are
// unchanged, nothing was added, removed or staged, so proving it clean again needs no search for untracked files.

import { existsSync, lstatSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseJson } from "../../base/json.ts";
import { tryLstat } from "../../base/try-stat.ts";
import type { Checkout } from "../../store/folders.ts";
import { TICK_MS } from "../disk.ts";
import { ALLOW_EXIT_1 } from "../git/git.ts";
import { onDisk, type RawPath, toRaw } from "../git/raw-path.ts";
import { digestOf, stateFolderOf } from "../locks.ts";
import { saveOutline } from "./dependencies/layout.ts";
import type { WorktreeFolder } from "./folder.ts";

/** With fewer files, the processes that a seal adds to a start cost more than the scans that it saves. */
const MIN_FILES = 500;
const GIT_FILES = ["HEAD", "index", "config"];

interface Seal {
  folders: RawPath[];
  digest: string;
}

const sealFileOf = ({ gitDir }: Checkout) => join(stateFolderOf(gitDir), "seal");

export const hasSeal = (folder: Checkout): boolean => existsSync(sealFileOf(folder));

/** Seals a folder that holds about `fileCount` files. The seal counts only if the folder is proved clean afterwards. */
export async function seal(folder: WorktreeFolder, commit: string, fileCount: number): Promise<void> {
  const { record } = folder;
  rmSync(sealFileOf(record), { force: true });
  if (fileCount < MIN_FILES) return;
  await saveOutline(folder, commit);
  const folders = foldersBelow(
    record.root,
    ".",
    new Set(Object.keys(record.shares).map((share) => `./${toRaw(share)}`)),
  );
  // A file system that counts whole seconds would hide a change in this second.
  if (lstatSync(record.root).ctimeMs % 1000 === 0) return;
  writeFileSync(sealFileOf(record), JSON.stringify({ folders, digest: digestIn(record, folders) } satisfies Seal));
  await sleep(TICK_MS);
}

/** If this is false, the spare may still be clean: `git status` in it is enough to rewrite its index. */
export async function isAsSealed({ record, git }: WorktreeFolder, signal?: AbortSignal): Promise<boolean> {
  const sealed = hasSeal(record) && (parseJson(readFileSync(sealFileOf(record), "utf8")) as Seal | undefined);
  if (!sealed || sealed.digest !== digestIn(record, sealed.folders)) return false;
  // One thread, so as not to slow the snapshot, which has more steps to go.
  const options = { ...ALLOW_EXIT_1, config: ["core.preloadIndex=false"], signal };
  return (await git.exec(["diff-files", "--quiet", "--ignore-submodules"], options)).code === 0;
}

function foldersBelow(root: string, folder: RawPath, skipped: Set<RawPath>): RawPath[] {
  const inside = readdirSync(onDisk(root, folder), { encoding: "latin1", withFileTypes: true })
    .flatMap((entry) => (entry.isDirectory() ? `${folder}/${entry.name}` : []))
    .filter((path) => !skipped.has(path));
  return [folder, ...inside.flatMap((path) => foldersBelow(root, path, skipped))];
}

function digestIn({ root, gitDir }: Checkout, folders: readonly RawPath[]): string {
  const paths = [...GIT_FILES.map((name) => join(gitDir, name)), ...folders.map((folder) => onDisk(root, folder))];
  return digestOf(paths.map((path) => tryLstat(path)?.ctimeMs).join());
}
