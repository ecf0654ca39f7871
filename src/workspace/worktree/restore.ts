// Recreates a removed worktree from its ref.
import type { StoredWork, WorktreeRecord } from "../../store/worktrees.ts";
import { Git } from "../git/git.ts";
import { finishCheckout } from "../pool/finish-checkout.ts";
import type { PooledServices } from "../pool/pool.ts";
import { guardPushes } from "../pool/push-guard.ts";
import { restoreUnseen } from "../pool/unseen.ts";
import { restoreIgnoredFiles } from "./ignored-files.ts";
import { provision } from "./provision.ts";
import { targetOf } from "./source-tree.ts";
import { refOf } from "./work-ref.ts";
import { Worktree } from "./worktree.ts";

/** The worktree ends up kept, under its old id, with its changes as they were before any merge. */
export async function restore(services: PooledServices, record: WorktreeRecord, work: StoredWork, signal: AbortSignal) {
  const { pool, store } = services;
  const { tree, head, unseen, ...state } = work;
  const { id, repository, archive } = record;
  const { start, origin } = state;
  const source = targetOf(services, record);
  const tip = await Git.ofRepository(repository, services).runTrimmed(["rev-parse", "--verify", refOf(id)]);
  const folder = await pool.take(record, Promise.resolve(start), source.checkout);
  const { git, root } = folder;
  try {
    await guardPushes(folder, origin, source.checkout);
    const committed = origin?.head ?? start;
    const { provided, ready } = await provision(services, folder, { source, start, committed, signal });
    await ready;
    await git.run(["read-tree", "--reset", "-u", tree]);
    await git.run(["update-ref", "--no-deref", "HEAD", head]);
    await finishCheckout(services, folder, { parent: source.root, committed, tree });
    await restoreUnseen(folder, tree, unseen);
    if (archive) await restoreIgnoredFiles(services, folder, tip, archive);
    // The empty `tree` makes the work count as unsaved, so the ref gets a new commit that does not expire.
    const saved = { commit: tip, tree: "", head, base: state.base };
    const fresh = { archive: undefined, unseenAtBase: {}, hasMerged: false, wasDeleted: false, notes: [] };
    store.worktrees.update(id, { ...state, ...fresh, state: "in use", path: root, provided, saved });
  } catch (error) {
    pool.giveBack(folder, start, folder.endProcesses());
    throw error;
  }
  await new Worktree(services, id, folder).keep("It was restored.");
}
