import type { Usage } from "../base/usage.ts";
import type { AgentInfo } from "./agents.ts";
import type { ChangeSummary } from "./changes.ts";
import type { BudgetLimits, Effort, PermissionMode } from "./enums.ts";
import type { SessionEvent } from "./events.ts";

export interface SessionChoices {
  /** The session to reopen: its id or the start of its id, or `true` for the directory's newest session. */
  resume?: string | boolean;
  /** Trusts the project for this session only. */
  trust?: boolean;
  /** Extra settings: JSON text, or the path of a file. */
  settings?: string;
  /** `model`, `effort`, `role` and `budget` are stored with the session, and still apply when it is reopened. */
  model?: string;
  effort?: Effort;
  role?: string;
  budget?: Partial<BudgetLimits>;
  mode?: PermissionMode;
  /** Runs the session in a worktree of its own, and commits its changes on this new branch. */
  branch?: string;
  onEvent?(event: SessionEvent): void;
}

/** A file that a front gives with a prompt. */
export interface GivenFile {
  /** Unless `isOnDisk`, only a name, as for a pasted image. */
  path: string;
  isOnDisk: boolean;
  lines?: { first: number; last: number };
  /** Used instead of the file on disk, as for an editor's unsaved buffer. With `lines`, it holds only those. */
  content?: { text: string } | { base64: string };
}

interface Asker {
  agent: { id: string; title: string };
}

/** A rule that lets sandboxed commands connect to a host. */
export interface HostRule {
  tool: "bash";
  host: string;
  decision: "allow";
}

/**
 * Callbacks that answer for the user. They are called one at a time, and the signal aborts when the asking agent stops.
 */
export interface Answerers {
  /**
   * Without this callback, a tool call that needs approval is refused. "always" means "don't ask again". A request with
   * `host` is about a running command's connection. If it has a `rule`, "save" adds that to the user's settings.
   */
  approve?(
    request: Asker & { tool: string; input: unknown; reason: string; host?: string; rule?: HostRule },
    signal: AbortSignal,
  ): Promise<"once" | "always" | "save" | "deny">;
  /** Resolves with `null` if the user does not answer. */
  ask?(question: Asker & { question: string; options: readonly string[] }, signal: AbortSignal): Promise<string | null>;
  /** Answers a yes-or-no question, such as whether to start a workflow. */
  confirm?(request: { title: string; text: string }, signal: AbortSignal): Promise<boolean>;
}

export interface RefusedCall {
  /** The id of the agent that made the call. */
  agent: string;
  tool: string;
  reason: string;
}

export interface BranchSummary {
  name: string;
  /** The commits that the branch has and the user's HEAD lacks, oldest first. */
  commits: { id: string; subject: string }[];
}

export interface RunResult {
  status: "done" | "failed" | "budget" | "interrupted";
  /** The main agent's last answer, or else a command's output. Unless the status is `done`, it is unfinished. */
  text: string;
  /** Why the run failed or ran out of budget. */
  error: string | null;
  /** Whether the work was suspended, so that recovering would carry it on. */
  recoverable: boolean;
  session: string;
  /** The usage of all agents, over the whole session. */
  usage: Usage;
  /** The calls of this run that were not allowed, by any agent, in order. */
  refused: RefusedCall[];
  /** What all agents changed in the project's files during this run. */
  changes: ChangeSummary;
  /** Every descendant of the main agent, in order of creation. */
  agents: AgentInfo[];
  /** Set if the session works on a branch of its own. */
  branch?: BranchSummary;
}
