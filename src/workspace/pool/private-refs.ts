// Manages a worktree's private copy of the user's refs, and finds what its task changed in it. Ref names are raw: one
// character for each byte.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { writeWhole } from "../../base/whole-files.ts";
import type { Checkout } from "../../store/folders.ts";
import { ALLOW_EXIT_1, type Git } from "../git/git.ts";
import { fromRaw, onDisk } from "../git/raw-path.ts";

/** The stash and `refs/covey` are not copied: both hold uncommitted work, which `git push --mirror` would publish. */
const COPIED_PREFIXES = ["refs/heads", "refs/tags", "refs/remotes", "refs/notes", "refs/replace"];

/** The part of a `WorktreeFolder` that this file and the push guard need. Importing the class would make a cycle. */
export interface FolderGitAccess {
  record: Checkout;
  git: Git;
  refsGit: Git;
}

/** Object ids by ref name. */
type Refs = Map<string, string>;

export interface RefListing {
  direct: Refs;
  /** Symbolic refs such as `origin/HEAD`, each with the name of its target. */
  symbolic: Map<string, string>;
}

export interface RefChange {
  name: string;
  before: string | undefined;
  after: string | undefined;
}

export async function listRefs(git: Git, prefixes: readonly string[] = COPIED_PREFIXES): Promise<RefListing> {
  const listing: RefListing = { direct: new Map(), symbolic: new Map() };
  const output = await git.run(["for-each-ref", "--format=%(objectname) %(refname) %(symref)", ...prefixes]);
  for (const line of output.split("\n").slice(0, -1)) {
    const [oid = "", name = "", target] = line.split(" ");
    if (target) listing.symbolic.set(name, target);
    else listing.direct.set(name, oid);
  }
  return listing;
}

/** The file that records the refs as they were when copied. */
const copiedRefsFile = (gitDir: string) => join(gitDir, "covey", "copied-refs");

/**
 * The file that records which refs were published to the user's repository, so that one which the user then deletes or
 * moves is not published again.
 */
export const publishedRefsFile = (gitDir: string): string => join(gitDir, "covey", "published-refs");

export const hasCopiedRefs = (gitDir: string): boolean => existsSync(copiedRefsFile(gitDir));

const asLines = (refs: Refs) => [...refs].map(([name, oid]) => `${oid} ${name}\n`).join("");

function recordCopy(gitDir: string, refs: Refs): void {
  writeWhole(copiedRefsFile(gitDir), Buffer.from(asLines(refs), "latin1"));
}

function recordedCopy(gitDir: string): Refs {
  const lines = readFileSync(copiedRefsFile(gitDir), "latin1").matchAll(/(\w+) (.+)\n/g);
  return new Map([...lines].map(([, oid = "", name = ""]) => [name, oid]));
}

export const usesReftable = (gitDir: string): boolean => existsSync(join(gitDir, "reftable"));

/** Writes the ref files directly, which starts no process however many refs there are. */
export function writeRefFiles(gitDir: string, { direct, symbolic }: RefListing): void {
  mkdirSync(join(gitDir, "refs"), { recursive: true });
  writeFileSync(join(gitDir, "packed-refs"), `# pack-refs with: sorted \n${asLines(direct)}`, "latin1");
  for (const [name, target] of symbolic) {
    mkdirSync(onDisk(gitDir, dirname(name)), { recursive: true });
    writeFileSync(onDisk(gitDir, name), `ref: ${target}\n`, "latin1");
  }
  recordCopy(gitDir, direct);
}

export async function writeReftable({ git, record }: FolderGitAccess, { direct, symbolic }: RefListing): Promise<void> {
  await updateRefs(
    git,
    [...direct].map(([name, oid]) => `update ${name} ${oid}`),
  );
  for (const [name, target] of symbolic) await git.run(["symbolic-ref", fromRaw(name), fromRaw(target)]);
  recordCopy(record.gitDir, direct);
}

export async function updateRefs(git: Git, commands: readonly string[]): Promise<void> {
  if (commands.length > 0)
    await git.run(["update-ref", "--no-deref", "--stdin"], { input: `${commands.join("\n")}\n` });
}

/** Deletes the private refs. The folder `refs` stays, because git does not recognise a git folder without it. */
export function dropRefFiles(gitDir: string): void {
  const refs = join(gitDir, "refs");
  const inside = existsSync(refs) ? readdirSync(refs).map((name) => join(refs, name)) : [];
  for (const path of [copiedRefsFile(gitDir), join(gitDir, "packed-refs"), ...inside])
    rmSync(path, { recursive: true, force: true });
}

/** If this is true after `dropRefFiles`, someone has created a ref since. */
export function hasRefFiles(gitDir: string): boolean {
  const refs = join(gitDir, "refs");
  return (
    existsSync(refs) && readdirSync(refs, { recursive: true, withFileTypes: true }).some((entry) => entry.isFile())
  );
}

/** Lists the refs that the task created, moved or deleted, except remote-tracking refs. */
export async function changedRefs({ record: { gitDir }, refsGit }: FolderGitAccess): Promise<RefChange[]> {
  if (!hasCopiedRefs(gitDir)) return [];
  const [copied, { direct: present }] = [recordedCopy(gitDir), await listRefs(refsGit, [])];
  return [...new Set([...copied.keys(), ...present.keys()])]
    .map((name) => ({ name, before: copied.get(name), after: present.get(name) }))
    .filter(({ name, before, after }) => before !== after && !name.startsWith("refs/remotes/"));
}

/** The commits of the refs that the task made or moved, and of each of its stash entries. */
export async function changedRefTips(folder: FolderGitAccess): Promise<string[]> {
  const changes = await changedRefs(folder);
  const oids = changes.flatMap(({ after }) => after ?? []);
  if (oids.length === 0) return [];
  const git = folder.refsGit;
  const hasStash = changes.some(({ name }) => name === "refs/stash");
  const stashed = hasStash ? await git.run(["rev-list", "--walk-reflogs", "refs/stash"]) : "";
  const input = `${oids.join("\n")}\n${stashed}`;
  return (await git.run(["rev-list", "--no-walk", "--ignore-missing", "--stdin"], { input })).match(/\w+/g) ?? [];
}

/**
 * Updates the copied refs to their current values in `source`, except those that the task has changed or checked out.
 */
export async function refreshRefs({ git, record: { gitDir } }: FolderGitAccess, source: Git): Promise<void> {
  const copied = recordedCopy(gitDir);
  const [{ direct: newer }, { direct: present }, head] = await Promise.all([
    listRefs(source),
    listRefs(git),
    git.runTrimmed(["symbolic-ref", "--quiet", "HEAD"], ALLOW_EXIT_1),
  ]);
  const tasksRefs = [...present.keys()].filter((name) => name === head || present.get(name) !== copied.get(name));
  // Git cannot have both `a` and `a/b`.
  const clashes = (name: string) =>
    tasksRefs.some((ref) => `${name}/`.startsWith(`${ref}/`) || ref.startsWith(`${name}/`));
  const stale = [...new Set([...copied.keys(), ...newer.keys()])].filter(
    (name) => newer.get(name) !== copied.get(name) && present.get(name) === copied.get(name) && !clashes(name),
  );
  const deletions: string[] = [];
  const updates: string[] = [];
  for (const name of stale) {
    const oid = newer.get(name);
    if (oid) {
      updates.push(`update ${name} ${oid}`);
      copied.set(name, oid);
    } else {
      deletions.push(`delete ${name}`);
      copied.delete(name);
    }
  }
  await updateRefs(git, deletions);
  await updateRefs(git, updates);
  recordCopy(gitDir, copied);
}
