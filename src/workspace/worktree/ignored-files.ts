// The ignored files in a discarded worktree's ref. `git push --mirror` publishes that ref, so those that may hold a
// secret are encrypted.
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { listOf } from "../../base/text.ts";
import { isEnvFile, secretsInEnvFile } from "../../secrets/env-file.ts";
import { KEY_FILE, PRIVATE_KEY } from "../../secrets/key-files.ts";
import type { WorktreeRecord } from "../../store/worktrees.ts";
import { bytesOf, diskFileAt, statsAt } from "../disk.ts";
import { checkOutFiles } from "../git/check-out-files.ts";
import { fromRaw, onDisk, parentFolders, type RawPath } from "../git/raw-path.ts";
import { withinSizeLimits } from "../git/size-limits.ts";
import { readBlob, type TreeEntry, writeBlob, writeUnfiltered } from "../git/trees.ts";
import type { WorktreeFolder } from "../pool/folder.ts";
import type { WorkspaceServices } from "../services.ts";
import { applyCipher } from "../versions/content-store.ts";
import { idOf } from "../versions/file-version.ts";
import type { HeldWorktree } from "./held-worktree.ts";
import { fingerprintsOf, leftoversIn } from "./leftovers.ts";
import type { Work } from "./work.ts";

const MAX_NAMED = 5;
/** Under its own name, a checkout from the ref would overwrite the user's file with unreadable bytes. */
const ENCRYPTED_SUFFIX = ".encrypted";

type IgnoredLists = Omit<NonNullable<WorktreeRecord["archive"]>, "removedAt">;

/** Stores the ignored files that the agent created or changed. Returns their entries for the ref, and their lists for the record. */
export async function storeIgnoredFiles(
  services: WorkspaceServices,
  worktree: HeldWorktree,
  work: Work,
): Promise<{ entries: Map<RawPath, TreeEntry>; lists: IgnoredLists }> {
  const { root, git } = worktree.folder;
  const { provided } = worktree.record;
  const all = await leftoversIn(services, worktree.folder, work, worktree.asSource().filesOfAgents());
  const present = fingerprintsOf(root, all);
  const agentsFiles = all.filter((path) => present[path] !== provided[path] && !/(^|\/)\.git(\/|$)/.test(path));
  const { small, tooLarge } = withinSizeLimits(root, agentsFiles);
  if (tooLarge.length > 0)
    worktree.note(`Too large to keep in its ref: ignored ${listOf(tooLarge.map(fromRaw), MAX_NAMED)}.`);

  const ignoredFiles: RawPath[] = [];
  const encryptedFiles: IgnoredLists["encryptedFiles"] = [];
  for (const file of small.flatMap((path) => diskFileAt(root, path) ?? [])) {
    const { path, permissions, isLink } = file;
    const bytes = bytesOf(file);
    // A copy of the user's file may hold secrets of any kind.
    if (!isLink && (Object.hasOwn(provided, path) || holdsSecret(services, path, String(bytes)))) {
      const id = idOf(bytes);
      const oid = await writeBlob(git, applyCipher(services.home, id, bytes).toString("latin1"));
      encryptedFiles.push({ path, id, oid, permissions });
    } else ignoredFiles.push(path);
  }
  const entries = await writeUnfiltered(git, ignoredFiles);
  for (const { path, oid } of encryptedFiles) entries.set(path + ENCRYPTED_SUFFIX, { mode: "100644", oid });
  return { entries, lists: { ignoredFiles, encryptedFiles } };
}

const holdsSecret = ({ secrets }: WorkspaceServices, path: RawPath, text: string): boolean =>
  KEY_FILE.test(path) ||
  PRIVATE_KEY.test(text) ||
  (isEnvFile(fromRaw(path)) && secretsInEnvFile(text).length > 0) ||
  secrets.redact(text) !== text;

/** `tip` is the ref's commit. */
export async function restoreIgnoredFiles(
  { home, warn }: WorkspaceServices,
  { git, root }: WorktreeFolder,
  tip: string,
  { ignoredFiles, encryptedFiles = [] }: IgnoredLists,
): Promise<void> {
  await checkOutFiles(git, tip, ignoredFiles, root);
  for (const { path, id, oid, permissions } of encryptedFiles) {
    const bytes = applyCipher(home, id, await readBlob(git, oid));
    if (idOf(bytes) !== id) {
      warn(`${fromRaw(path)} was not restored: the key in keys/checkpoints is not the one that encrypted it.`);
      continue;
    }
    // What is in the way is removed and not written through, since it may be a link to the user's files.
    const clear = (part: RawPath) => rmSync(onDisk(root, part), { recursive: true, force: true });
    for (const folder of parentFolders(path)) {
      if (statsAt(root, folder)?.isDirectory()) continue;
      clear(folder);
      mkdirSync(onDisk(root, folder));
    }
    clear(path);
    writeFileSync(onDisk(root, path), bytes, { mode: permissions });
  }
}
