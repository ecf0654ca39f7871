// Changes to stored agents, such as ending one and posting its report. They work whether or not the agent is live.

import { isGroup } from "../store/agent-spec.ts";
import { type AgentRecord, isInterrupted, isIsolated, isRunning, type Outcome } from "../store/agents.ts";
import { ownWorktreeOf, workerOf } from "../store/attempts.ts";
import { isTask, type Report, type WorktreeSummary } from "../store/inbox.ts";
import type { Activity } from "../store/ledger.ts";
import type { Store } from "../store/store.ts";
import type { WorktreeRecord } from "../store/worktrees.ts";
import { activityOf } from "./activity.ts";
import { closeAttempts, contributorsTo } from "./attempts-report.ts";
import { proofOf, summarizeMerges, takeProofOfTurn } from "./proofs.ts";
import { straysOf } from "./unmerged-strays.ts";

const MAX_LISTED = 200;

/** Ends the agent and queues its report in one transaction, so a crash leaves both or neither. */
export function recordEnd(store: Store, agent: AgentRecord, outcome: Outcome, now: number, held = false): AgentRecord {
  const { id, parent, spec } = agent;
  const ended = { ...agent, state: outcome.state, outcome, endedAt: now };
  store.transaction(() => {
    // End its interrupted children too, because no parent would be left to recover them.
    for (const child of store.agents.childrenOf(id).filter(isInterrupted)) {
      recordEnd(store, child, stoppedOutcome(child, "Its parent ended."), now);
    }
    store.agents.saveProgress(id, ended);
    store.inbox.limitPendingMessages(id, 0);
    // Withdraw the unread messages from the agent's group, which will give that work to another member.
    if (parent && spec.isPersistent && isGroup(store.agents.get(parent).spec))
      store.inbox.withdraw(id, parent, "message");
    const report = { ...reportOf(store, agent, outcome, now), attempts: closeAttempts(store, agent) };
    if (parent && !spec.verifies) store.inbox.post(parent, id, { kind: "report", report }, { held });
  });
  return ended;
}

export function reportOf(store: Store, agent: AgentRecord, outcome: Outcome, now: number): Report {
  const { id, spec, startedAt } = agent;
  return {
    id,
    title: spec.title,
    role: spec.role,
    ...outcome,
    ...activityUnder(store, agent),
    usage: isGroup(spec) ? store.ledger.usageUnder(id) : store.ledger.usageOfAgent(id),
    elapsedMs: agent.earlierMs + now - (startedAt ?? now),
    delayedMessages: store.inbox.delayedMessages(id),
    ...worktreesUnder(store, agent),
    strays: straysOf(store, agent),
  };
}

/**
 * Posts a persistent agent's answer to all the mail that it has read. Repeating the call after a crash posts nothing.
 */
export function recordAnswer(store: Store, agent: AgentRecord, { answer: text, isBlocked }: Outcome): void {
  const { id, parent, spec } = agent;
  store.transaction(() => {
    const answered = store.inbox.markAnswered(id);
    if (!parent || answered.length === 0) return;
    const worktree = isIsolated(agent) ? store.worktrees.latestOf(id) : undefined;
    const unmerged = worktree?.outcome ? summaryOf(worktree) : undefined;
    if (unmerged) store.worktrees.update(unmerged.id, { isSetAside: true });
    const proof = worktree && !unmerged ? takeProofOfTurn(store, worktree) : undefined;
    const taskFlags = { isForTask: answered.some(isTask), hasNextPrompt: store.inbox.hasPending(id, "prompt") };
    const strays = straysOf(store, agent);
    store.inbox.post(parent, id, {
      kind: "answer",
      text,
      title: spec.title,
      ...taskFlags,
      isBlocked,
      unmerged,
      proof,
      strays,
    });
  });
}

export const stoppedOutcome = ({ outcome }: AgentRecord, note: string): Outcome => ({
  state: "stopped",
  answer: outcome?.answer ?? "",
  note,
});

/** The agent's activity, including the changed files and failed commands of all its descendants. */
function activityUnder(store: Store, agent: AgentRecord): Activity {
  const worker = workerOf(store, agent);
  const own = activityOf(store, worker);
  const all = [
    own,
    ...contributorsTo(store, worker)
      .filter(({ spec }) => !spec.verifies)
      .map((contributor) => activityOf(store, contributor)),
  ];
  return {
    ...own,
    filesChanged: [...new Set(all.flatMap((activity) => activity.filesChanged))],
    failedCommands: all.flatMap((activity) => activity.failedCommands),
  };
}

/**
 * The worktree fields of a report. They include the worktrees kept by descendants, which would otherwise be forgotten
 * when the agent that was told of them ends.
 */
function worktreesUnder(store: Store, agent: AgentRecord) {
  const { worktrees, agents } = store;
  const { id, spec } = agent;
  const obstacle = spec.worktreeObstacle;
  const own = ownWorktreeOf(store, agent);
  const all = [agent, ...agents.descendantsOf(id)].flatMap((owner) => worktrees.madeFor(owner.id));
  const alsoKept = all.filter((worktree) => worktree.state === "kept" && worktree.id !== own?.id);
  const worker = workerOf(store, agent);
  const contributors = new Set([worker, ...contributorsTo(store, worker)].map((contributor) => contributor.id));
  const alsoMerged = summarizeMerges(
    all.filter((made) => contributors.has(made.agent ?? "") && (made.agent !== worker.id || made.isByHand)),
  );
  const worktree = own && { ...summaryOf(own), proof: proofOf(own) };
  const isUnverified = (obstacle !== undefined && spec.isVerified) || undefined;
  return { obstacle, isUnverified, worktree, alsoKept: alsoKept.map(summaryOf), alsoMerged };
}

function summaryOf(worktree: WorktreeRecord): WorktreeSummary {
  const { id, title, path, patch, outcome, reason, setupFailure, notes, proof } = worktree;
  return { id, title, path, patch, outcome, reason, setupFailure, notes, proof };
}

/**
 * Marks every agent stored as running as interrupted. Call this just after taking the session's lease, when no process
 * can be running those agents.
 */
export function markRunningAsInterrupted(store: Store, session: string): void {
  for (const agent of store.agents.unendedIn(session)) {
    if (!isRunning(agent)) continue;
    store.agents.saveProgress(agent.id, {
      ...agent,
      state: "stopped",
      outcome: stoppedOutcome(agent, "Covey ended while it was at work."),
    });
  }
}

/** For a model, whose context a list of thousands would fill. */
export function listAgents(agents: readonly AgentRecord[]): string {
  const lines = agents.slice(0, MAX_LISTED).map(({ id, spec, state }) => `- ${id} "${spec.title}": ${state}`);
  if (agents.length > MAX_LISTED) lines.push(`- ${agents.length - MAX_LISTED} more, which agent_result lists`);
  return lines.join("\n");
}
