import { existsSync, readFileSync } from "node:fs";
import { DAY_MS } from "../base/clock.ts";
import { UsageError } from "../base/errors.ts";
import { listFileStats } from "../base/file-stats.ts";
import { count } from "../base/text.ts";
import { describeProof, markClaimedProof } from "../contract/describe-proof.ts";
import type { WorktreeOutcome } from "../contract/enums.ts";
import type { DetailedProof } from "../contract/proof.ts";
import { detailedProofOf } from "../store/proof.ts";
import type { WorktreeRecord } from "../store/worktrees.ts";
import { SessionBranch } from "./branch/session-branch.ts";
import { Git } from "./git/git.ts";
import { describeConflict, describeUnresolved } from "./merge/merge.ts";
import type { MergeServices } from "./merge/merge-queue.ts";
import { MergeRequest } from "./merge/merge-request.ts";
import { statsOfMerge } from "./merge/merged-files.ts";
import { conflictingFiles } from "./merge/plan.ts";
import { stillInConflict } from "./merge/rebase.ts";
import { describeHead } from "./merge/target-obstacles.ts";
import { WorktreeFolder } from "./pool/folder.ts";
import { restore } from "./worktree/restore.ts";
import { describeDeletion } from "./worktree/salvage.ts";
import { lastWorkOf, saveWork } from "./worktree/saving.ts";
import { describeArchive, removalNotice } from "./worktree/sweep.ts";
import { idsWithRefs, patchOf, REF_RETENTION_DAYS, refOf } from "./worktree/work-ref.ts";
import { Worktree } from "./worktree/worktree.ts";

/** Long enough for a sweep or a listing in another process to release the worktree. */
const LOCK_TIMEOUT_MS = 2000;

export interface KeptWorktree {
  id: string;
  title: string;
  path: string;
  patch: string;
  reason: string;
  /** From the latest try to merge it. */
  proof?: DetailedProof;
}

const withProof = (text: string, proof?: DetailedProof) => (proof ? `${text}\n${describeProof(proof)}` : text);

export function describeKept(all: readonly KeptWorktree[]): string {
  if (all.length === 0) return "No worktree is kept in this repository.";
  const entries = all.map(({ id, title, path, patch, reason, proof }) => {
    const lines = withProof(markClaimedProof(reason), proof).split("\n");
    return [`${id} "${title}"`, ...lines, `Path:  ${path}`, `Patch: ${patch}`].join("\n  ");
  });
  return `${entries.join("\n\n")}\n\nNext: covey worktrees diff|merge|keep|discard <id>`;
}

export interface RemovedWorktree {
  id: string;
  title: string;
  outcome: WorktreeOutcome | null;
  ref: string;
  /** An ISO date. `null` for a ref from format 1, which stays until it is deleted. */
  expires: string | null;
}

export function describeRemoved(all: readonly RemovedWorktree[]): string {
  if (all.length === 0) return "No removed worktree has work to restore in this repository.";
  const entries = all.map(({ id, title, outcome, expires }) => {
    const until = expires ? `, until ${new Date(expires).toLocaleDateString()}` : "";
    return `${id} "${title}": ${outcome}${until}`;
  });
  return `${entries.join("\n")}\n\nNext: covey worktrees diff|restore|merge <id>`;
}

/**
 * The user's actions on one repository's kept and removed worktrees. Each action takes a worktree id or a prefix of
 * one.
 */
export class KeptWorktrees {
  constructor(
    private readonly services: MergeServices,
    private readonly repository: string,
  ) {}

  list(): KeptWorktree[] {
    return this.#all()
      .filter(({ state }) => state === "kept")
      .map(({ id, title, path, patch, reason, announcedAt, proof }) => {
        const notice =
          announcedAt === null ? "" : `\nSince ${new Date(announcedAt).toLocaleString()}: ${removalNotice(id)}`;
        const loss = existsSync(path) ? "" : `\n${describeDeletion(path)} A merge takes what was last saved of it.`;
        return {
          id,
          title,
          path,
          patch,
          reason: `${reason}${loss}${notice}`,
          ...(proof && { proof: detailedProofOf(proof) }),
        };
      });
  }

  /** Lists the removed worktrees that can be restored, oldest first. */
  async listRemoved(): Promise<RemovedWorktree[]> {
    return (await this.#removed()).map(({ id, title, outcome, archive }) => {
      const expires = archive ? new Date(archive.removedAt + REF_RETENTION_DAYS * DAY_MS).toISOString() : null;
      return { id, title, outcome, ref: refOf(id), expires };
    });
  }

  async restore(idPrefix: string, signal: AbortSignal): Promise<string> {
    const { id, title, state, checkout } = await this.#find(idPrefix);
    if (state !== "removed") throw new UsageError(`The worktree ${id} has not been removed.`);
    await SessionBranch.whileOpen(this.services, checkout.root, signal, () => this.#restoreIfRemoved(id, signal));
    const { path } = this.services.store.worktrees.get(id);
    return `Restored ${id} "${title}" in ${path}. Next: covey worktrees diff|merge|discard ${id}`;
  }

  /** Returns the patch of a worktree's current files or, for a removed worktree, of its files at removal. */
  async diff(idPrefix: string): Promise<Buffer> {
    const record = await this.#find(idPrefix);
    const last = record.state === "removed" && lastWorkOf(record);
    if (last) return Buffer.from(await patchOf(this.#objects, last, "--binary"), "latin1");
    const worktree = await this.#claim(record.id);
    try {
      const { saved, patch } = worktree.record;
      const work = await worktree.work();
      await saveWork(this.services, worktree, work);
      if (work.tree !== saved?.tree) worktree.update({ usedAt: this.services.clock.now(), announcedAt: null });
      return readFileSync(patch);
    } finally {
      worktree.release();
    }
  }

  /** Merges without a review, because the user asked for it. The check still runs, and a failure changes nothing. */
  async merge(idPrefix: string, hooks: { signal: AbortSignal; tell(text: string): void }): Promise<string> {
    const { id, checkout } = await this.#find(idPrefix);
    return SessionBranch.whileOpen(this.services, checkout.root, hooks.signal, () => this.#merge(id, hooks));
  }

  async #merge(id: string, hooks: { signal: AbortSignal; tell(text: string): void }): Promise<string> {
    await this.#restoreIfRemoved(id, hooks.signal);
    const worktree = await this.#claim(id);
    const done = await this.#land(worktree, hooks).catch((error) => {
      worktree.release();
      throw error;
    });
    await worktree.settle("It has changes that were not merged.");
    const { reason } = worktree.record;
    return reason ? `${done}\nThe worktree stays. ${reason}` : done;
  }

  async keep(idPrefix: string): Promise<string> {
    const worktree = await this.#claim((await this.#find(idPrefix)).id);
    const { reason, outcome } = worktree.record;
    await worktree.keep(reason ?? "", outcome ?? "kept");
    if (worktree.record.state === "removed") return `Nothing is left of ${worktree.id} to keep.`;
    return `Keeping ${worktree.id} for at least ${count(this.services.settings.worktree.retentionDays, "more day")}.`;
  }

  async discard(idPrefix: string): Promise<string> {
    const worktree = await this.#claim((await this.#find(idPrefix)).id);
    const { id, title, outcome } = worktree.record;
    await worktree.discard(outcome === "merged" ? outcome : "discarded");
    return `Discarded ${id} "${title}".${worktree.record.archive ? ` ${describeArchive(id)}` : ""}`;
  }

  async #restoreIfRemoved(id: string, signal: AbortSignal): Promise<void> {
    const { services } = this;
    await services.locks.withLock(
      "restoring",
      async () => {
        const record = services.store.worktrees.get(id);
        const work = record.state === "removed" && lastWorkOf(record);
        if (work) await restore(services, record, work, signal);
      },
      signal,
    );
  }

  async #land(worktree: Worktree, hooks: { signal: AbortSignal; tell(text: string): void }): Promise<string> {
    const refuse = (why: string) => new Error(`${worktree.id} was not merged, and nothing has changed. ${why}`);
    const work = await worktree.work();
    if (work.paths.length === 0) return `${worktree.id} has nothing to merge.`;
    const unresolved = await stillInConflict(worktree, work);
    if (unresolved.length > 0) throw refuse(describeUnresolved(unresolved));

    const target = worktree.target();
    if (!existsSync(target.root))
      throw refuse(`${target.root} is gone. Use git apply elsewhere on ${worktree.record.patch}.`);
    // Claim the parent's worktree, so that it is not removed while the work lands there.
    const parent = target.worktree && (await this.#claim(target.worktree.id));
    const request = new MergeRequest(worktree, work, "whole", { ...hooks, isRequested: true });
    const attempt = await this.services.merges.attempt(request).finally(async () => {
      await parent?.keep(parent.record.reason ?? "");
    });
    if (attempt.kind === "held") throw refuse(attempt.reason);
    if (attempt.kind === "check failed")
      throw refuse(withProof(`On the merged result, the check ${attempt.failure}`, worktree.record.proof));
    if (attempt.kind !== "landed") throw refuse(describeConflict(conflictingFiles(attempt.plan)));
    const ownBranch = this.services.store.branches.at(target.root);
    const place = ownBranch ? `the branch ${ownBranch.name}` : target.root;
    const destination = parent ? `the kept worktree ${parent.id}, which it branched from` : place;
    const { origin } = worktree.record;
    const isElsewhere = !parent && origin && origin.branch !== attempt.snapshot.branch;
    const branch = isElsewhere
      ? `, on ${describeHead(attempt.snapshot)}. Its task began on ${describeHead(origin)}`
      : "";
    const files = await statsOfMerge(worktree.objects, attempt.landed);
    const merged = listFileStats(`Merged ${count(files.length, "file")} into ${destination}${branch}.`, files);
    return withProof(merged, worktree.record.proof);
  }

  async #claim(id: string): Promise<Worktree> {
    const { services } = this;
    const { path, state } = services.store.worktrees.get(id);
    if (state === "removed") throw new UsageError(`The worktree ${id} has been removed. ${describeArchive(id)}`);
    const timeout = AbortSignal.timeout(state === "kept" ? LOCK_TIMEOUT_MS : 0);
    const folder = WorktreeFolder.claim(services, path, await services.locks.acquire(path, timeout).catch(() => null));
    if (folder && services.store.worktrees.get(id).state === "kept") return new Worktree(services, id, folder);
    folder?.release();
    throw new Error(`The worktree ${id} is in use by a running Covey. Wait for it, or stop its agent.`);
  }

  /** Finds a worktree by an id prefix. Removed worktrees are searched only if no other matches. */
  async #find(idPrefix: string): Promise<WorktreeRecord> {
    const wanted = idPrefix.trim().toLowerCase();
    const hasPrefix = ({ id }: WorktreeRecord) => wanted && id.startsWith(wanted);
    const matches = this.#all().some(hasPrefix)
      ? this.#all().filter(hasPrefix)
      : (await this.#removed()).filter(hasPrefix);
    const names = (worktrees: { id: string; title: string }[]) =>
      worktrees.map(({ id, title }) => `${id} (${title})`).join(", ");
    if (matches.length > 1) throw new UsageError(`"${idPrefix}" could be ${names(matches)}.`);
    if (!matches[0])
      throw new UsageError(`No kept worktree has the id "${idPrefix}". Kept here: ${names(this.list()) || "none"}.`);
    return matches[0];
  }

  get #objects(): Git {
    return Git.ofRepository(this.repository, this.services);
  }

  async #removed(): Promise<WorktreeRecord[]> {
    const records = (await idsWithRefs(this.#objects)).flatMap((id) => this.services.store.worktrees.find(id) ?? []);
    return records
      .filter((record) => record.state === "removed" && lastWorkOf(record))
      .sort((a, b) => a.usedAt - b.usedAt);
  }

  #all(): WorktreeRecord[] {
    return this.services.store.worktrees.present().filter(({ repository }) => repository === this.repository);
  }
}
