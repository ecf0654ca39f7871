export type AgentState = "queued" | "working" | "idle" | "paused" | "done" | "failed" | "stopped";

export const isLive = (state: AgentState): boolean => state === "queued" || state === "working" || state === "idle";

/** The state that people and parents are shown. An early end, even one with an empty note, is never shown as success. */
export function agentStatusState(agent: { state: AgentState; note?: string | null; isPaused?: boolean }): AgentState {
  const { state, note = null, isPaused } = agent;
  if (isPaused && isLive(state)) return "paused";
  return state === "done" && note !== null ? "stopped" : state;
}

export interface AgentStatus {
  id: string;
  parent: string | null;
  name: string | null;
  title: string;
  /** The agent's role or, for a group, its kind. */
  role: string;
  /** The state as displayed: an agent that ended early is `stopped`. */
  state: AgentState;
  /** Why the agent ended early or failed. */
  note: string | null;
  /** The agent answered that it cannot do its task, and `note` says why. It is `stopped`, or `idle` if persistent. */
  isBlocked?: true;
}

/** The word for an agent's state that people and parents read. */
export const stateLabel = ({ state, isBlocked }: Pick<AgentStatus, "state" | "isBlocked">): AgentState | "blocked" =>
  isBlocked ? "blocked" : state;

/** A blocked agent's note, for use after the word "blocked". */
export const reasonForBlock = (note: string | null): string => note?.replace(/^Blocked: /, "") ?? "";
