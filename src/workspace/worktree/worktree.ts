import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { explainWriteError } from "../../base/disk-errors.ts";
import type { WorktreeOutcome } from "../../contract/enums.ts";
import { EMPTY_PROOF, type StoredProof } from "../../store/proof.ts";
import { landedProofsOf, type WorktreeRecord } from "../../store/worktrees.ts";
import { Git } from "../git/git.ts";
import { fromRaw } from "../git/raw-path.ts";
import type { Snapshot } from "../git/snapshot.ts";
import { finishCheckout } from "../pool/finish-checkout.ts";
import type { WorktreeFolder } from "../pool/folder.ts";
import type { PooledServices } from "../pool/pool.ts";
import { renewPrivateRefs } from "../pool/private-repository.ts";
import { guardPushes } from "../pool/push-guard.ts";
import type { HeldWorktree } from "./held-worktree.ts";
import { describeLoss } from "./leftovers.ts";
import { publishNewRefs } from "./publish-refs.ts";
import { describeDeletion, describeUnlinked, lastSaved, rescueCommits } from "./salvage.ts";
import { archive, saveWork } from "./saving.ts";
import { SourceTree, targetOf } from "./source-tree.ts";
import { readWork, type Work } from "./work.ts";
import { refOf, rescueRefOf } from "./work-ref.ts";

const RESUME_ADVICE = "Resume its agent to have it redo the unmerged work in a new worktree.";

/** A task's worktree, held by this process until it is kept, settled, removed or released. */
export class Worktree implements HeldWorktree {
  readonly cwd: string;
  /** Works on the repository's objects and refs, even when the folder is gone. */
  readonly objects: Git;
  /** Every file that the task has been seen to change, relative to the worktree's root. */
  readonly changedFiles = new Set<string>();
  #isCopying = true;

  constructor(
    private readonly services: PooledServices,
    readonly id: string,
    readonly folder: WorktreeFolder,
    /** Resolves when the shared folders have been copied, with a message if a copy failed. */
    readonly ready: Promise<string | null> = Promise.resolve(null),
  ) {
    const { repository, subfolder } = this.record;
    this.cwd = join(folder.root, subfolder);
    this.objects = Git.ofRepository(repository, services);
    void ready.then(() => {
      this.#isCopying = false;
    });
  }

  get record(): WorktreeRecord {
    return this.services.store.worktrees.get(this.id);
  }

  update(change: Partial<WorktreeRecord>): void {
    this.services.store.worktrees.update(this.id, change);
  }

  /** Shows a note to the user now, and stores it for the agent's report to its parent. */
  note(text: string): void {
    const { notes = [], title } = this.record;
    if (notes.includes(text)) return;
    this.update({ notes: [...notes, text] });
    this.services.warn(`"${title}": ${text}`);
  }

  /** Adds to the proof of the work that has not landed yet. */
  addToProof(evidence: Partial<StoredProof>): void {
    if (this.record.proof?.hasLanded) this.update({ proof: undefined, earlierProofs: landedProofsOf(this.record) });
    this.update({ proof: { ...EMPTY_PROOF, ...this.record.proof, ...evidence } });
  }

  asSource(): SourceTree {
    const { record } = this;
    return new SourceTree(this.services, record, record, record.session);
  }

  target(): SourceTree {
    return targetOf(this.services, this.record);
  }

  /** Throws if the folder was deleted. Call it before working in the worktree. */
  throwIfDeleted(): void {
    if (!this.folder.isLinked) throw new Error(`${describeDeletion(this.folder.root)} ${RESUME_ADVICE}`);
  }

  /**
   * Completes the rebase stored in `record.move`, if any. In a half-done rebase, the parent's changes would look like
   * the agent's. Unless the caller passes the `saved` work, the files are saved first, because someone may have edited
   * them since a crash.
   */
  async finishRebase(saved?: Work): Promise<void> {
    const { move } = this.record;
    if (!move) return;
    const { tree, ...moved } = move;
    const present = saved ?? (await this.#saveBeforeRebase(tree));
    // Add the agent's new files to the index first, so that the second `read-tree` may change or remove them.
    await this.folder.git.run(["read-tree", "--reset", present.tree]).catch((error) => {
      if (saved) this.update({ move: undefined });
      throw error;
    });
    await this.folder.git.run(["read-tree", "--reset", "-u", tree]);
    await this.folder.git.run(["update-ref", "--no-deref", "HEAD", moved.start]);
    const committed = moved.origin?.head ?? moved.start;
    await finishCheckout(this.services, this.folder, { parent: this.target().root, committed, tree });
    this.update({ prepared: moved.base, ...moved, move: undefined });
  }

  /** Prepares for the agent to continue: updates the private refs, and adds the current snapshot to the push guard. */
  async renewRefs(): Promise<void> {
    const { checkout } = this.target();
    await renewPrivateRefs(this.folder, this.record, checkout, this.services);
    await guardPushes(this.folder, this.record.origin, checkout);
  }

  async #saveBeforeRebase(destination: string): Promise<Snapshot> {
    const present = await this.asSource().snapshot();
    const isExpected = [this.record.saved?.tree, destination].includes(present.tree);
    await saveWork(this.services, this, { ...present, base: this.record.base, paths: [], unseen: {} });
    const { title, saved } = this.record;
    if (!isExpected)
      this.services.warn(
        `"${title}" was interrupted while it was being updated to newer files. The update is now finished. Any edits made since the interruption are in the commit ${saved?.commit}.`,
      );
    return present;
  }

  /** Reads the worktree's changes. If the user deleted its folder, returns what can be salvaged. */
  async work(): Promise<Work> {
    const { folder } = this;
    if (folder.isLinked) await this.finishRebase();
    else if (folder.exists) throw new Error(describeUnlinked(folder.root));
    const work = folder.exists
      ? await readWork(this.services, this.asSource(), folder, this.record)
      : await this.#salvage();
    if (!work) throw new Error(`${describeDeletion(folder.root)} It left nothing to merge.`);
    for (const path of work.paths) this.changedFiles.add(fromRaw(path));
    return work;
  }

  async #salvage(): Promise<Work | null> {
    const { objects, record, folder } = this;
    const ref = rescueRefOf(this.id);
    if (await rescueCommits(objects, record, folder, ref))
      this.services.warn(`"${record.title}": ${describeDeletion(folder.root)} Its commits are in ${ref}.`);
    const work = await lastSaved(objects, record);
    // Measured from a later base, the saved work would seem to undo everything in between.
    if (work && record.saved) this.update({ base: record.saved.base });
    return work;
  }

  /** Returns why removing the worktree could lose something beyond `work`, or `null` if it could not. */
  async reasonToKeep(work: Work): Promise<string | null> {
    if (!this.folder.exists) return null;
    const reported = this.asSource().filesOfAgents();
    const state = { snapshot: work, provided: this.record.provided, reported, isCopying: this.#isCopying };
    return this.folder.reasonToKeep() ?? describeLoss(this.services, this.folder, state);
  }

  /** Removes the worktree if that is sure to lose nothing, and otherwise keeps it. */
  async settle(reasonForChanges: string): Promise<void> {
    let reason: string | null;
    let outcome: WorktreeOutcome = "kept";
    try {
      await this.folder.endProcesses();
      const work = await this.work();
      const { hasMerged, start, origin } = this.record;
      const hasWork = work.paths.length > 0 || (![start, origin?.head].includes(work.head) && !hasMerged);
      reason = hasWork ? reasonForChanges : await this.reasonToKeep(work);
      if (!hasWork && hasMerged) outcome = "merged";
      if (!reason) return await this.#removeSettled(hasMerged ? "merged" : "unchanged", work);
      if (work.paths.length === 0) await publishNewRefs(this);
    } catch (error) {
      reason = `Its state could not be read: ${explainWriteError(error)}`;
    }
    await this.keep(reason, outcome);
  }

  /**
   * Warns if an agent that was sent back ended with no changes, which may be a mistake. Its earlier work is still in
   * the ref.
   */
  async #removeSettled(outcome: WorktreeOutcome, work: Work): Promise<void> {
    const { saved, sentBack, title } = this.record;
    await this.remove(outcome, work);
    if (outcome === "unchanged" && saved && Object.values(sentBack).some(Boolean))
      this.services.warn(
        `"${title}" was sent back and then ended with no changes. Its earlier work is in ${refOf(this.id)}.`,
      );
  }

  /**
   * Keeps the worktree, even if git cannot read it, and restarts its idle period. A deleted worktree that left nothing
   * is removed instead.
   */
  async keep(reason: string, outcome: WorktreeOutcome = "kept"): Promise<void> {
    if (!this.folder.exists && (await this.#salvage().catch(() => undefined)) === null) {
      const { title, path, hasMerged } = this.record;
      await this.remove(hasMerged ? "merged" : "discarded", null);
      this.services.warn(`"${title}": ${describeDeletion(path)} Any changes in it that were not yet merged are lost.`);
      return;
    }
    try {
      await this.ready;
      const failure = await this.work()
        .then((work) => saveWork(this.services, this, work))
        .then(() => "", explainWriteError);
      const more = failure && !reason.includes(failure) ? ` No patch could be saved: ${failure}` : "";
      this.update({
        state: "kept",
        outcome,
        reason: reason + more,
        usedAt: this.services.clock.now(),
        announcedAt: null,
      });
    } finally {
      this.release();
    }
  }

  /**
   * Removes the worktree on request, despite its changes. If its ref cannot be written, the worktree is kept and this
   * rejects.
   */
  async discard(outcome: WorktreeOutcome = "discarded"): Promise<void> {
    const work = await this.work().catch((error) => {
      if (this.folder.exists) this.note(`Its ref holds only what was last saved of it. ${explainWriteError(error)}`);
      return null;
    });
    await this.remove(outcome, work, { withIgnoredFiles: true }).catch(async (error) => {
      await this.keep(`It could not be discarded. ${explainWriteError(error)}`);
      throw error;
    });
  }

  /**
   * Saves `work` (`null` if the files are gone) in the ref, then returns the folder to the pool. If saving fails,
   * nothing changes.
   */
  async remove(outcome: WorktreeOutcome, work: Work | null, { withIgnoredFiles = false } = {}): Promise<void> {
    const { folder, services } = this;
    const { patch, start, repository, isFilesOnly } = this.record;
    const hasRepository = existsSync(repository);
    const archived = hasRepository ? await archive(services, this, work, { withIgnoredFiles }) : {};
    if (hasRepository) await publishNewRefs(this);
    this.update({ ...archived, state: "removed", outcome, reason: null, provided: {}, wasDeleted: !folder.exists });
    const removalHook = this.ready.then(() =>
      folder.exists && !isFilesOnly ? services.onRemove?.({ cwd: folder.root, env: folder.env }) : undefined,
    );
    services.pool.giveBack(folder, start, removalHook);
    rmSync(patch, { force: true });
  }

  release(): void {
    this.folder.release();
  }
}
