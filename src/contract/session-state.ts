// The state of an open session, in the form in which fronts show it.

import type { Usage } from "../base/usage.ts";
import type { BudgetLimits, PermissionMode } from "./enums.ts";
import type { Proof } from "./proof.ts";
import type { AgentStatus } from "./states.ts";

export interface AgentRow extends AgentStatus {
  /** Shared by the agents that one tool call started. */
  batch: string;
  isLive: boolean;
  hasWorked: boolean;
  /** False for an agent that was interrupted and can be recovered. */
  hasEnded: boolean;
  /** The agent has ended, and its worktree was kept instead of merged. */
  isUnmerged: boolean;
  /** The ids of the agents that must succeed before this queued one starts. */
  waitsFor?: readonly string[];
  /** Set once the agent has ended or is idle, if its work came to a merge. */
  proof?: Proof;
}

export interface AgentFigures {
  model: string;
  /** A group's usage includes that of its members. */
  usage: Usage;
  elapsedMs: number;
  /** Whether `elapsedMs` is still growing. */
  isClockRunning: boolean;
}

export interface Totals {
  model: string;
  mode: PermissionMode;
  /** The size of the main agent's context. */
  contextTokens: number;
  /** The usage of the whole tree. */
  usage: Usage;
  limits: BudgetLimits;
  /** Set while the budget, or a provider's quota or outage, has suspended all work. */
  suspendedBy: "budget" | "provider" | null;
}
