import type { Usage } from "../base/usage.ts";
import type { ChangeSummary, Merge } from "./changes.ts";
import type { AgentStatus } from "./states.ts";

/**
 * What one agent is doing. Every event but `text` is emitted after it is stored. A `retry` cancels the `text` events
 * since the last `message`.
 */
export type AgentEvent =
  | { type: "text"; text: string }
  | { type: "message"; text: string }
  | { type: "tool_call"; id: string; tool: string; input: unknown }
  | { type: "tool_result"; id: string; tool: string; isError: boolean; text: string }
  | { type: "retry"; attempt: number; waitMs: number; reason: string }
  /** An external agent has reported what it has used. `usage` is its total so far. */
  | { type: "usage"; usage: Usage }
  | ({ type: "merge" } & Merge)
  /** `url` is set if the notice gives the address of a server that the agent has started. */
  | { type: "notice"; text: string; url?: string };

/** API keys that Covey knows never appear in an event. Later releases may add types and fields. */
export type SessionEvent =
  | { type: "session"; session: string; agent: string; model: string; cwd: string }
  | { type: "warning"; text: string }
  /** A run has ended, and it changed files. */
  | ({ type: "changes" } & ChangeSummary)
  | ({ type: "agent" } & AgentStatus)
  | (AgentEvent & { agent: string });
