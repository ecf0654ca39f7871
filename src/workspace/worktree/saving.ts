// Saves a worktree's work in its ref: whenever it is kept, and a last time before it is removed.
import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { writeWhole } from "../../base/whole-files.ts";
import type { StoredWork, WorktreeRecord } from "../../store/worktrees.ts";
import { ALLOW_EXIT_1 } from "../git/git.ts";
import { changedRefTips } from "../pool/private-refs.ts";
import type { WorkspaceServices } from "../services.ts";
import type { HeldWorktree } from "./held-worktree.ts";
import { storeIgnoredFiles } from "./ignored-files.ts";
import { shareShallowCommits } from "./shallow.ts";
import type { Work } from "./work.ts";
import { patchOf, REMOVED_PREFIX, refOf, rescueRefOf, writeRef } from "./work-ref.ts";

function storedWork(
  record: WorktreeRecord,
  { base, tree, head, unseen }: Pick<Work, "base" | "tree" | "head" | "unseen">,
): StoredWork {
  const { origin, start, prepared, unresolved } = record;
  return { origin, start, prepared, unresolved, base, tree, head, unseen };
}

/**
 * Returns the last work that the worktree held. A record that never had changes, or was stored in format 1, has only
 * `saved`.
 */
export const lastWorkOf = (record: WorktreeRecord): StoredWork | null =>
  record.lastWork ?? (record.saved && storedWork(record, { unseen: {}, ...record.saved }));

type Savable = Pick<Work, "base" | "tree" | "head" | "paths" | "unseen">;

/** Records the current changes as the ones to restore, in case the worktree has none left when it is removed. */
export function rememberWork(worktree: HeldWorktree, work: Savable): void {
  if (work.paths.length > 0) worktree.update({ lastWork: storedWork(worktree.record, work) });
}

/** Saves the worktree's commits and uncommitted changes in its ref, and writes its patch file. */
export async function saveWork({ clock }: WorkspaceServices, worktree: HeldWorktree, work: Savable): Promise<void> {
  const { objects, record } = worktree;
  const { id, saved, title, patch } = record;
  const { base, tree, head, unseen } = work;
  const keepReachable = await commitsToKeep(worktree, [head]);
  const isSaved = isDeepStrictEqual(saved, { commit: saved?.commit, tree, head, base, unseen });
  if (saved && isSaved && keepReachable.every((commit) => commit === saved.commit || commit === head)) {
    await objects.run(["update-ref", refOf(id), saved.commit]);
  } else {
    const commit = await writeRef(objects, id, work, {
      message: `Kept by Covey: ${title}`,
      at: clock.now(),
      keepReachable,
    });
    worktree.update({ saved: { commit, tree, head, base, unseen } });
  }
  rememberWork(worktree, work);
  mkdirSync(dirname(patch), { recursive: true, mode: 0o700 });
  // With --output, git would empty the earlier patch first, and would not report a full disk.
  writeWhole(patch, Buffer.from(await patchOf(objects, work, "--binary"), "latin1"));
}

/** Lists the commits that the worktree's ref must keep reachable, apart from those that it started from. */
async function commitsToKeep(worktree: HeldWorktree, heads: readonly string[]): Promise<string[]> {
  const { folder, record } = worktree;
  await shareShallowCommits(worktree);
  const { saved, start, origin } = record;
  const all = new Set([...heads, ...(await changedRefTips(folder)), saved?.commit ?? start]);
  return [...all].filter((commit) => commit !== start && commit !== origin?.head);
}

/**
 * Writes the worktree's ref for the last time, unless it never held any work. Returns the record fields needed to
 * restore it. `work` is `null` if the files cannot be read.
 */
export async function archive(
  services: WorkspaceServices,
  worktree: HeldWorktree,
  work: Work | null,
  { withIgnoredFiles }: { withIgnoredFiles: boolean },
): Promise<Partial<WorktreeRecord>> {
  const { record, objects, folder } = worktree;
  const { id, title, start } = record;
  const ignored = work && withIgnoredFiles && folder.exists ? await storeIgnoredFiles(services, worktree, work) : null;
  const rescued = folder.exists
    ? ""
    : await objects.runTrimmed(["rev-parse", "--quiet", "--verify", rescueRefOf(id)], ALLOW_EXIT_1);
  const changes = work?.paths.length ? storedWork(record, work) : lastWorkOf(record);
  const keepReachable = await commitsToKeep(
    worktree,
    [work?.head, changes?.head, rescued].flatMap((head) => head || []),
  );
  if (!changes && keepReachable.length === 0 && !ignored?.entries.size) return {};

  const head = rescued || start;
  const lastWork = changes ?? storedWork(record, work ?? { base: start, tree: `${head}^{tree}`, head, unseen: {} });
  const removedAt = services.clock.now();
  await writeRef(objects, id, lastWork, {
    message: REMOVED_PREFIX + title,
    at: removedAt,
    keepReachable,
    ignoredFiles: ignored?.entries,
  });
  return { lastWork, archive: { removedAt, ignoredFiles: [], ...ignored?.lists } };
}
