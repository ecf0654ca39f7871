// Puts the changes that a worker made into the agent's local worktree.
import { oneLine } from "../../base/text.ts";
import { fromRaw, type RawPath } from "../git/raw-path.ts";
import {
  changesBetween,
  createCommit,
  editTree,
  isFile,
  SUBMODULE,
  setEntries,
  type TreeChange,
  type TreeEntry,
} from "../git/trees.ts";
import type { Worktree } from "../worktree/worktree.ts";
import { filesOf, type ParcelRef } from "./parcel.ts";
import { filtersOf } from "./secret-changes.ts";

/** Also the spellings that macOS and Windows take for `.git`. */
const FORBIDDEN_NAME = /^(\.{0,2}|(\.git|git~1)[. ]*([:\\].*)?)$/is;
const IGNORED_BY_MACOS = /[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]/g;

const isSameEntry = (a: TreeEntry | null, b: TreeEntry | null) => a?.oid === b?.oid && a?.mode === b?.mode;

/** Repeating it changes nothing, and a crash in the middle is finished when the worktree is next used. */
export async function applyResult(worktree: Worktree, result: ParcelRef): Promise<void> {
  const { objects, folder } = worktree;
  worktree.throwIfDeleted();
  await worktree.finishRebase();
  const changes = await changesBetween(objects, `${filesOf(result)}^`, filesOf(result));
  changes.forEach(checkChange);
  for (const { path } of changes) worktree.changedFiles.add(fromRaw(path));
  if (changes.length === 0 || worktree.record.received === result.commit) return;

  const work = await worktree.work();
  const filtered = await filteredAmong(worktree, changes);
  const tree = await editTree(objects, work.tree, await asStored(worktree, changes, filtered));
  const { origin, start, copiedAt, unresolved, prepared } = worktree.record;
  const base = await baseAsWorkerSawIt(worktree, changes, await changesBetween(objects, work.tree, tree));
  worktree.update({ move: { tree, origin, start, copiedAt, base, unresolved, prepared, received: result.commit } });
  await worktree.finishRebase(work);
  // Without their cached stats, the next snapshot passes these files through their filter, as for a local agent.
  const toReread = changes.flatMap(({ path, after }) => (filtered.has(path) ? [[path, after] as const] : []));
  await setEntries(folder.git, toReread, tree);
}

function checkChange({ path, after }: TreeChange): void {
  const names = fromRaw(path).replace(IGNORED_BY_MACOS, "").split("/");
  if (names.some((name) => FORBIDDEN_NAME.test(name)) || after?.mode === SUBMODULE)
    throw new Error(
      `The worker's result was refused: it writes to ${oneLine(fromRaw(path), 200)}, which belongs to git.`,
    );
}

async function filteredAmong({ folder }: Worktree, changes: readonly TreeChange[]): Promise<Set<RawPath>> {
  const drivers = await folder.filterDrivers();
  const paths = drivers.length > 0 ? changes.flatMap(({ path, after }) => (isFile(after) ? path : [])) : [];
  return new Set(
    [...(await filtersOf(folder.git, paths))].flatMap(([path, name]) => (drivers.includes(name) ? path : [])),
  );
}

/** A worker runs no filter, so a file that it has created is not yet in the form that git stores. */
async function asStored({ folder: { git } }: Worktree, changes: readonly TreeChange[], filtered: Set<RawPath>) {
  const entries: [RawPath, TreeEntry | null][] = [];
  for (const { path, before, after } of changes) {
    if (before || !after || !filtered.has(path)) {
      entries.push([path, after]);
      continue;
    }
    const input = await git.run(["cat-file", "blob", after.oid]);
    const oid = await git.runTrimmed(["hash-object", "-w", "--stdin", `--path=${fromRaw(path)}`], { input });
    entries.push([path, { ...after, oid }]);
  }
  return entries;
}

/**
 * Where the work replaces something that the worker never saw, the base gets what the worker did see. The merge then
 * finds both sides changed, and does not take the worker's file for an edit of the user's.
 */
async function baseAsWorkerSawIt({ objects, record }: Worktree, made: TreeChange[], applied: TreeChange[]) {
  const seen = new Map(made.map(({ path, before }) => [path, before]));
  const unseen = applied.flatMap(({ path, before }) => {
    const entry = seen.get(path) ?? null;
    return isSameEntry(before, entry) ? [] : [[path, entry] as const];
  });
  if (unseen.length === 0) return record.base;
  const tree = await editTree(objects, record.base, unseen);
  return createCommit(objects, tree, [record.base], "The files as the worker had them");
}
