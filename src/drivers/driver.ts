// To add a kind of agent: add its spec to `DriverSpec`, choose it in `driverSpecFor`, implement `Driver`, and list it in
// `wireTree`. `AgentRunner` then gives it a worktree, hooks, answer checks and a merge, and the tree a report.
import type { AgentEnvironment } from "../environment/agent-environment.ts";
import type { AgentHooks } from "../environment/agent-hooks.ts";
import type { DriverSpec } from "../store/agent-spec.ts";
import type { Outcome } from "../store/agents.ts";
import type { LiveAgent } from "../tree/lifecycle.ts";

/** Gets one agent's turns done, and nothing else. */
export interface Driver {
  /** Prepares for a new environment: before the first turn, and again if a persistent agent gets a new worktree. */
  open?(environment: AgentEnvironment, signal: AbortSignal): Promise<void>;
  /** Reads the agent's mail, marks it delivered, and works until it has an answer. A rejection fails the agent. */
  turn(turn: Turn): Promise<Outcome>;
  /** The agent has ended or was interrupted, perhaps before any turn. */
  close?(): void | Promise<void>;
}

export interface Turn {
  /** Aborts when the agent is stopped or its turn is interrupted. */
  signal: AbortSignal;
  /** The last turn was cut short, as by a crash, and this one picks up where that stopped. There may be no mail. */
  isRecovering: boolean;
  environment: AgentEnvironment;
  /** For a driver that makes tool calls: each must pass `authorize`. */
  hooks: AgentHooks;
}

/** How to make the driver of each kind. */
export type DriverFactories = Record<DriverSpec["kind"], (agent: LiveAgent) => Driver>;
