import { relative } from "node:path";
import { describeCatchUp, describeWorktree } from "../agent/worktree-messages.ts";
import { untilAborted } from "../base/async.ts";
import { explainWriteError } from "../base/disk-errors.ts";
import type { Merge } from "../contract/changes.ts";
import { type AgentRecord, isIsolated, type Outcome } from "../store/agents.ts";
import type { Store } from "../store/store.ts";
import { landedProofsOf, type WorktreeRecord } from "../store/worktrees.ts";
import type {
  MergeOptions,
  MergeReview,
  MergeVerdict,
  ReviewAnswer,
  Verification,
  WorkToVerify,
} from "../workspace/merge/merge.ts";
import type { OpenWorktreeOptions, Workspace } from "../workspace/workspace.ts";
import { describeDeletion } from "../workspace/worktree/salvage.ts";
import type { Worktree } from "../workspace/worktree/worktree.ts";
import type { MergeGate } from "./merge-gate.ts";

const DISCARDED = "Your earlier worktree was discarded, with all your changes in it. Make them again in this one.";
const DELETED = "Your earlier worktree was deleted. Make again in this one whichever of your changes are missing.";

export interface AgentWorktreeServices {
  store: Store;
  workspace: Workspace;
  now(): number;
  /** Asks the user about work that needs a review before it is merged. */
  review(review: MergeReview & { agent: { id: string; title: string } }, signal: AbortSignal): Promise<ReviewAnswer>;
  /** The setting `merge.verify`. */
  verifiesAll: boolean;
  verify(agent: AgentRecord, subject: WorkToVerify, signal: AbortSignal): Promise<Verification>;
  tell(agent: string, text: string): void;
  onMerge(agent: string, merge: Merge): void;
}

interface AssignedWorktree {
  worktree: Promise<Worktree>;
  opening: AbortController;
  /** The result of trying to merge the agent's latest turn. */
  verdict?: MergeVerdict;
}

/** The worktrees of a session's live agents, from an agent's first turn to its end. */
export class AgentWorktrees {
  readonly #assigned = new Map<string, AssignedWorktree>();
  /** By id. A verifier works in the worktree that it assesses, even in one made with `enter_worktree`. */
  readonly #beingVerified = new Map<string, Worktree>();
  /** By the id of the group whose members must pass the gate before they merge. */
  readonly gates = new Map<string, MergeGate>();

  constructor(private readonly services: AgentWorktreeServices) {}

  /**
   * The worktree that the agent works in, if any. An isolated agent's is created or reopened on first use. Any other
   * agent shares its parent's.
   */
  async worktreeOf(agent: AgentRecord): Promise<Worktree | null> {
    if (!isIsolated(agent)) return this.#beingVerified.get(agent.spec.verifies ?? "") ?? this.#parentWorktree(agent);
    let assigned = this.#assigned.get(agent.id);
    if (!assigned) {
      const opening = new AbortController();
      assigned = { opening, worktree: this.#open(agent, opening.signal) };
      this.#assigned.set(agent.id, assigned);
    }
    return assigned.worktree;
  }

  /**
   * Merges the agent's work, or mails the agent what to fix first. Returns whether the agent still has its worktree.
   */
  async merge(agent: AgentRecord, signal: AbortSignal): Promise<boolean> {
    const { inbox } = this.services.store;
    const assigned = this.#assigned.get(agent.id);
    if (!assigned || agent.spec.isNeverMerged) return true;
    const worktree = await untilAborted(assigned.worktree, signal);
    const unmerged = await this.gates.get(agent.parent ?? "")?.admit(agent, worktree, signal);
    if (unmerged) {
      assigned.verdict = unmerged.verdict;
      return true;
    }
    worktree.throwIfDeleted();
    const verdict = await this.tryMerge(worktree, agent, signal);
    assigned.verdict = verdict;
    if (verdict.kind === "send back") inbox.post(agent.id, null, { kind: "rework", text: verdict.text });
    if (!agent.spec.isPersistent || verdict.kind === "send back" || verdict.kind === "done") return true;

    // Unmerged work would block the merge of every later turn, so the persistent agent moves to a new worktree.
    await this.#leave(worktree, agent, { state: "done", answer: "", note: null });
    return false;
  }

  /** Keeps a persistent agent's unmerged work, if it has any. Returns whether the agent has left its worktree. */
  async setWorkAside(agent: AgentRecord, outcome: Outcome): Promise<boolean> {
    const worktree = await this.#assigned.get(agent.id)?.worktree;
    if (!worktree || (await worktree.work()).paths.length === 0) return false;
    await this.#leave(worktree, agent, outcome);
    return true;
  }

  async #leave(worktree: Worktree, agent: AgentRecord, outcome: Outcome): Promise<void> {
    await this.settle(agent, outcome, false);
    const text = `[Your last turn's work was ${describeWorktree(worktree.record)}\nYou go on in a new worktree, without it.]`;
    this.services.store.inbox.post(agent.id, null, { kind: "notice", text });
  }

  /** Updates a persistent agent's worktree to its parent's current files, between two turns. */
  async updateToParent(agent: string): Promise<void> {
    const worktree = await this.#assigned.get(agent)?.worktree;
    if (worktree) await this.services.workspace.updateToTarget(worktree);
  }

  /** A resumed agent's kept worktree is older than the work of the agents that its new task comes after. */
  async catchUpWithLeaders(agent: string): Promise<void> {
    const { store, workspace } = this.services;
    const worktree = await this.#assigned.get(agent)?.worktree;
    // Only a worktree that was kept has been saved before its agent's first model call.
    if (!worktree?.record.saved) return;
    store.inbox.post(agent, null, { kind: "notice", text: describeCatchUp(await workspace.catchUp(worktree)) });
  }

  tryMerge(worktree: Worktree, agent: AgentRecord, signal: AbortSignal, waiting = <T>(answer: Promise<T>) => answer) {
    const { workspace, review, tell, onMerge } = this.services;
    const { id, spec } = agent;
    const { readOnly, mode } = agent.spec.authority;
    const options: MergeOptions = {
      signal,
      concerns: readOnly || mode === "plan" ? ["Its agent was not to change anything."] : [],
      scopes: spec.authority.files,
      review: (request) => {
        this.gates.get(agent.parent ?? "")?.onReview();
        return waiting(review({ ...request, agent: { id, title: spec.title } }, signal));
      },
      tell: (text) => tell(id, text),
      onMerge: (merge) => onMerge(id, merge),
    };
    if (spec.isVerified || this.services.verifiesAll)
      options.verify = (subject) => waiting(this.#verify(agent, subject, signal));
    return workspace.merge(worktree, options);
  }

  #verify(agent: AgentRecord, subject: WorkToVerify, signal: AbortSignal): Promise<Verification> {
    const { worktree } = subject;
    this.#beingVerified.set(worktree.id, worktree);
    return this.services.verify(agent, subject, signal).finally(() => this.#beingVerified.delete(worktree.id));
  }

  /**
   * Removes or keeps the agent's worktree. Call this after the agent's children and jobs have ended. An interrupted
   * agent's worktree is kept even if it has no changes, so that the agent can continue there.
   */
  async settle(agent: AgentRecord, outcome: Outcome, isInterrupted: boolean): Promise<void> {
    if (!isInterrupted && this.#hasIdledSinceCrash(agent)) await this.worktreeOf(agent).catch(() => null);
    const assigned = this.#assigned.get(agent.id);
    this.#assigned.delete(agent.id);
    assigned?.opening.abort();
    const worktree = await assigned?.worktree.catch(() => null);
    if (!worktree) return;
    const hasSucceeded = outcome.state === "done" && outcome.note === null;
    if (isInterrupted) await worktree.keep("Its agent was interrupted.");
    else if (hasSucceeded) await applyVerdict(worktree, assigned?.verdict);
    else if (outcome.isBlocked) await worktree.settle("Its agent said that it is blocked.");
    else
      await worktree.settle(`Its agent ${outcome.state === "failed" ? "failed" : "was stopped before it finished"}.`);
    this.#recordChangedFiles(agent, worktree);
  }

  /**
   * Whether a persistent agent has had no turn since a crash. Recovery kept its worktree, although all of its work may
   * have been merged, so the worktree must be reopened to be cleaned up.
   */
  #hasIdledSinceCrash({ id, spec }: AgentRecord): boolean {
    const last = spec.isPersistent ? this.services.store.worktrees.latestOf(id) : undefined;
    return last?.state === "kept" && !last.isSetAside && !this.#assigned.has(id);
  }

  #parentWorktree({ parent }: AgentRecord): Promise<Worktree | null> | null {
    return parent ? this.worktreeOf(this.services.store.agents.get(parent)) : null;
  }

  async #open(agent: AgentRecord, signal: AbortSignal): Promise<Worktree> {
    const { store, workspace, tell } = this.services;
    const { id, session, spec } = agent;
    const parent = await this.#parentWorktree(agent);
    const opening: OpenWorktreeOptions = {
      agent: id,
      session,
      title: spec.title,
      cwd: spec.cwd,
      isByHand: false,
      // A verifier runs commands in the worktree.
      isFilesOnly: spec.driver.kind === "remote" && !spec.isVerified && !this.services.verifiesAll,
      parent,
      signal,
    };
    const latest = store.worktrees.latestOf(id);
    const last = latest?.isSetAside ? undefined : latest;
    try {
      const worktree = (last && (await workspace.reopen(last.id, opening))) ?? (await workspace.open(opening));
      // An interrupted task keeps its merge state. A new task resets the counts of times that its work was sent back.
      const isSameTask = last && last.usedAt >= (store.agents.get(id).startedAt ?? Number.POSITIVE_INFINITY);
      if (last) worktree.update(isSameTask ? { hasMerged: last.hasMerged } : { sentBack: { check: 0, conflict: 0 } });
      if (last && !isSameTask) worktree.update({ proof: undefined, earlierProofs: undefined });
      if (isSameTask && last.id !== worktree.id) this.#takeOverProofs(worktree, last);
      const loss = last && last.id !== worktree.id && describeLostWorktree(last);
      const isMidTask = isSameTask && (!spec.isPersistent || store.inbox.owesAnswer(id));
      if (loss && (isMidTask || loss !== DISCARDED))
        store.inbox.post(id, null, { kind: isMidTask ? "rework" : "notice", text: loss });
      if (loss && last.state === "kept") tell(id, `${describeDeletion(last.path)} It goes on in a new one.`);
      const { setupFailure } = worktree.record;
      if (setupFailure && worktree.id !== last?.id) tell(id, `the worktree's setup ${setupFailure}`);
      return worktree;
    } catch (error) {
      if (signal.aborted) throw error;
      throw new Error(`Its worktree could not be made. ${explainWriteError(error)}`);
    }
  }

  /** A crash can come after the task's merged worktree is removed, and before its agent has reported. */
  #takeOverProofs(worktree: Worktree, last: WorktreeRecord): void {
    const { store } = this.services;
    store.transaction(() => {
      worktree.update({ earlierProofs: landedProofsOf(last) });
      store.worktrees.update(last.id, { proof: undefined, earlierProofs: undefined });
    });
  }

  /** Records all of the worktree's changed files as the agent's, including those that no tool call reported. */
  #recordChangedFiles({ id }: AgentRecord, { changedFiles, record }: Worktree): void {
    const { store, now } = this.services;
    const filesChanged = [...changedFiles].map((file) => relative(`/${record.subfolder}`, `/${file}`));
    const span = { startedAt: now(), endedAt: now() };
    if (filesChanged.length > 0) store.ledger.addToolCall(id, { tool: null, worktree: record.id, filesChanged }, span);
  }
}

/**
 * Tells an agent that has a new worktree what became of its earlier one. A worktree stored as "kept" is replaced only
 * if its folder was deleted.
 */
function describeLostWorktree({ state, wasDeleted, outcome, patch }: WorktreeRecord): string | null {
  if (state === "kept") return `${DELETED} What was last saved of them is in ${patch}.`;
  if (wasDeleted) return DELETED;
  return outcome === "discarded" ? DISCARDED : null;
}

/**
 * Ends the worktree's processes, then discards or keeps it as the verdict says. Otherwise the worktree is removed,
 * unless it holds unmerged work.
 */
export async function applyVerdict(worktree: Worktree, verdict: MergeVerdict | undefined): Promise<void> {
  if (verdict?.kind !== "discard" && verdict?.kind !== "keep")
    return worktree.settle("It has changes or commits that no merge took.");
  await worktree.folder.endProcesses();
  await (verdict.kind === "keep" ? worktree.keep(verdict.reason) : worktree.discard());
}
