// One turn of a remote child is one task. This is what the session and the worker exchange for it.
import type { Usage } from "../base/usage.ts";
import type { PermissionMode } from "../contract/enums.ts";
import type { AgentEvent } from "../contract/events.ts";
import type { Moments } from "../contract/moments.ts";
import type { Message } from "../model/messages.ts";
import type { Rule } from "../settings/rule.ts";
import type { AgentSpec } from "../store/agent-spec.ts";
import type { Outcome } from "../store/agents.ts";
import type { Letter } from "../store/inbox.ts";
import type { Span, ToolFacts } from "../store/ledger.ts";
import type { Amount } from "../store/reservations.ts";
import type { ParcelRef } from "../workspace/parcel/parcel.ts";

/** The ticket. The parcel holds the files to start from, and a `TurnInput` as its note. */
export interface TurnTicket {
  parcel: ParcelRef;
}

/** Mail, with the id that it has in the session's store. */
export interface SentMail {
  id: number;
  sender: string | null;
  letter: Letter;
}

/** Tokens and cost that an attempt may spend. `null` is no limit. */
export interface Allowance {
  tokens: number | null;
  costUsd: number | null;
}

export interface TurnInput {
  agent: string;
  /** Its driver is a model's. Its `cwd` is relative to the repository's root. */
  spec: AgentSpec;
  /** What the session imposes. It can only narrow what the worker's own settings allow. */
  limits: { mode: PermissionMode; rules: Rule[]; disabledTools: string[] };
  /** Whether each tool call is first put to the session, because that has hooks or extensions that judge calls. */
  asksBeforeCalls: boolean;
  /** Whether the session has hooks or extensions that hear of each call's result. */
  wantsResults?: boolean;
  /** The conversation so far, if this is not the agent's first turn. */
  conversation: { prefix: unknown; messages: Message[] } | null;
  mail: SentMail[];
  /** Reserved for attempt 1. A later attempt asks for its own. */
  allowance: Allowance;
}

/** Something that the session stores or shows. An attempt numbers its updates from 1, so that each is taken once. */
export type Update = { number: number } /** A conversation begins: at the first turn, and after a compaction. */ & (
  | { kind: "conversation"; prefix: unknown }
  /** A user message's `mail` has the session's ids, and that mail then counts as delivered. */
  | { kind: "message"; message: Message }
  /** A call of the agent's, or of a descendant that it has started on the worker. */
  | { kind: "model call"; model: string; usage: Usage; span: Span }
  | { kind: "tool call"; facts: ToolFacts; span: Span }
  | { kind: "refused"; tool: string; reason: string }
  | { kind: "event"; event: AgentEvent }
);

/** The worker's calls to the session, each with its reply. */
export interface TurnCalls {
  /** Sent first, and then whenever there is news, one at a time. The agent does not wait for it. */
  updates: { params: { updates: Update[] }; reply: null };
  /** Answered once there is mail whose id is above `after`, or the user has paused or resumed the agent, or changed the mode. */
  listen: {
    params: { after: number; isPaused: boolean; mode: PermissionMode };
    reply: { mail: SentMail[]; isPaused: boolean; mode: PermissionMode };
  };
  /** Sent when the task is cancelled: its agent stops, and its work will follow. */
  stopping: { params: Record<string, never>; reply: null };
  /**
   * Gives back `unused`, and asks for at least `least`, and for as much of `whole` as is free. `null` means that no more
   * will come. A repeated `key` gets the same reply.
   */
  allowance: {
    params: { key: string; least: Allowance; whole?: Amount; unused?: Amount };
    reply: Allowance | null;
  };
  /** Puts an approval to the user. `request` and the reply are those of a local agent's approval. */
  approve: { params: { key: string; request: unknown }; reply: unknown };
  /** Asks the parent. The reply says whether it answered; the answer itself comes as mail. */
  ask: { params: { key: string; question: string }; reply: boolean };
  /** Sends a message to an agent of the session, which `to` names as in `send_message`. A repeated `key` sends nothing. */
  send: {
    params: { key: string; to: string; text: string };
    reply: { text: string; isError: boolean };
  };
  /** Runs the session's hooks for a tool call. */
  beforeCall: {
    params: { key: string; tool: string; input: unknown };
    reply: { refusal?: string; reasonsToAsk?: string[] };
  };
}

export type TurnCall = {
  [Name in keyof TurnCalls]: { name: Name; params: TurnCalls[Name]["params"] };
}[keyof TurnCalls];
export type TurnReply = TurnCalls[keyof TurnCalls]["reply"];

/** The task's result. A failure of the agent is a result too. */
export type TurnResult = {
  attempt: number;
} /** The parcel holds the files as the agent left them, and a `TurnOutput` as its note. */ & (
  | { parcel: ParcelRef }
  /** The worker could not start the turn, or could not push its work. */
  | { failure: string; usage: Usage | null }
);

/** A tool call that ran. A `path` in its input is relative, so that it also names the file in the session's worktree. */
export type CallResult = Omit<Moments["toolResult"]["told"], "agent">;

export interface TurnOutput {
  /** If the session `wantsResults`. */
  results?: CallResult[];
  outcome: Outcome;
  /** It stopped because its allowance was spent, or its provider kept failing, and can be carried on. */
  isSuspended: boolean;
  /** What it has used of its allowance, with the worst case of each call whose usage was never reported. */
  spent?: Amount;
  /** All the updates that the session has not confirmed, without streamed text. */
  updates: Update[];
}
