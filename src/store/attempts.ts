// What is stored about a task with `attempts`, beyond its agents. The task is a group, and each attempt is a member.
import { type AgentRecord, isIsolated } from "./agents.ts";
import type { Store } from "./store.ts";
import type { WorktreeRecord } from "./worktrees.ts";

/** What became of a finished attempt's work in a merge that landed nothing. */
export interface Trial {
  result: "passed" | "conflict" | "unchanged" | "failed";
  /** Why it failed, as a sentence. */
  reason?: string;
  /** The git tree of its files. */
  tree: string;
  /** The number of lines that it adds or removes. */
  size: number;
}

export interface Selection {
  /** How often all attempts were resumed. Each round has its own judge. */
  round: number;
  /** By attempt. Set once every attempt has finished or ended. */
  trials?: Record<string, Trial>;
  /** The attempts that may land, best first. */
  ranking?: string[];
  /** How the first of `ranking` was chosen. */
  reason?: string;
  /** The attempt that stands for the task. No other may merge. */
  chosen?: string;
  /** The chosen attempt's merge came to a review, so what lands is for the user to say. */
  wasReviewed?: boolean;
  /** `chosen` will not change, and the other attempts are given up. */
  isFinal?: boolean;
  /** No attempt may land. `chosen` is then only the one whose worktree is kept. */
  hasNonePassed?: boolean;
  /** The task has reported, so another turn of it is a new try and not a recovery. */
  hasEnded?: boolean;
}

/** No extension can have this name. */
const OWNER = "/attempts";

export const selectionOf = (store: Store, task: string): Selection =>
  store.recordsOf(OWNER).get<Selection>(task) ?? { round: 0 };

export const saveSelection = (store: Store, task: string, selection: Selection): void =>
  store.recordsOf(OWNER).set(task, selection);

export const attemptsOf = ({ agents }: Store, task: string): AgentRecord[] =>
  agents.childrenOf(task).filter(({ spec }) => spec.attempt !== undefined);

/** The agent whose work is this agent's: for a task with attempts the chosen one, if any, and otherwise itself. */
export function workerOf(store: Store, agent: AgentRecord): AgentRecord {
  const chosen = agent.spec.driver.kind === "attempts" && selectionOf(store, agent.id).chosen;
  return chosen ? store.agents.get(chosen) : agent;
}

/** The latest worktree that holds the agent's own work, or its chosen attempt's. */
export function ownWorktreeOf(store: Store, agent: AgentRecord): WorktreeRecord | undefined {
  const worker = workerOf(store, agent);
  return isIsolated(worker) ? store.worktrees.latestOf(worker.id) : undefined;
}
