import { deferred, untilAborted } from "../base/async.ts";
import { explainWriteError } from "../base/disk-errors.ts";
import type { AgentRecord } from "../store/agents.ts";
import { type Selection, saveSelection, selectionOf, type Trial } from "../store/attempts.ts";
import type { Store } from "../store/store.ts";
import type { MergeVerdict } from "../workspace/merge/merge.ts";
import type { Workspace } from "../workspace/workspace.ts";
import type { Worktree } from "../workspace/worktree/worktree.ts";
import type { AgentWorktrees } from "./agent-worktrees.ts";
import type { MergeGate } from "./merge-gate.ts";

interface GateServices {
  store: Store;
  workspace: Workspace;
  worktrees: AgentWorktrees;
  tell(agent: string, text: string): void;
}

/** Holds one task's finished attempts at the start of their merges, until the stored selection says what each does. */
export class AttemptGate implements MergeGate {
  /** The attempts that wait here. `trial` is missing if the selection had the trials already. */
  readonly waiting = new Map<string, { worktree: Worktree; trial?: Trial }>();
  #changed = deferred();

  constructor(
    private readonly task: string,
    private readonly services: GateServices,
  ) {}

  open(): void {
    this.services.worktrees.gates.set(this.task, this);
  }

  close(): void {
    this.services.worktrees.gates.delete(this.task);
  }

  /** Begins to make a live attempt's first worktree. A failure is reported by the attempt, which awaits the same promise. */
  prepareWorktree(attempt: AgentRecord): void {
    const { store, worktrees } = this.services;
    if (!store.worktrees.latestOf(attempt.id)) worktrees.worktreeOf(attempt).catch(() => {});
  }

  /** Removes into its ref the worktree that an ended attempt kept, as when it failed. */
  async discardKept({ id, spec }: AgentRecord): Promise<void> {
    const { store, workspace, tell } = this.services;
    const worktree = store.worktrees.latestOf(id);
    if (worktree?.state !== "kept") return;
    await workspace
      .keptWorktreesIn(spec.cwd)
      .then((kept) => kept.discard(worktree.id))
      .catch((error) => tell(id, `its worktree stays, as it could not be removed. ${explainWriteError(error)}`));
  }

  get selection(): Selection {
    return selectionOf(this.services.store, this.task);
  }

  update(change: Partial<Selection>): void {
    saveSelection(this.services.store, this.task, { ...this.selection, ...change });
    this.notify();
  }

  /** Resolves when an attempt arrives, the selection changes or `notify` is called. */
  get changed(): Promise<void> {
    return this.#changed.promise;
  }

  notify(): void {
    this.#changed.resolve();
    this.#changed = deferred();
  }

  onReview(): void {
    this.update({ wasReviewed: true });
  }

  async admit({ id, spec }: AgentRecord, worktree: Worktree, signal: AbortSignal) {
    const { store, workspace, tell } = this.services;
    if (spec.attempt === undefined) return null;
    const options = { signal, scopes: spec.authority.files, tell: (text: string) => tell(id, text) };
    const trial = this.selection.trials ? undefined : await workspace.runTrial(worktree, options);
    this.waiting.set(id, { worktree, trial });
    this.notify();
    try {
      for (; ; await untilAborted(this.changed, signal)) {
        const { trials, chosen, isFinal, hasNonePassed } = this.selection;
        if (!trials && store.inbox.hasPending(id)) return {};
        if (chosen === id && !hasNonePassed) return null;
        if (!isFinal) continue;
        // Unread mail would give it another turn, for work that is given up.
        store.inbox.markDelivered(store.inbox.pending(id));
        return { verdict: verdictOnUnmerged(trials?.[id], chosen === id) };
      }
    } finally {
      this.waiting.delete(id);
    }
  }
}

function verdictOnUnmerged(trial: Trial | undefined, isBest: boolean): MergeVerdict {
  if (trial?.result === "unchanged") return { kind: "done" };
  return isBest ? { kind: "keep", reason: trial?.reason ?? "No attempt passed." } : { kind: "discard" };
}
