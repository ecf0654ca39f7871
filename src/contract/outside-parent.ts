// An outside parent is another program, such as an MCP client, that starts children in a session and gets their mail.
import type { Task } from "./agents.ts";

export type OutsideTask = Pick<
  Task,
  | "title"
  | "prompt"
  | "role"
  | "isolation"
  | "model"
  | "name"
  | "resume"
  | "after"
  | "files"
  | "attempts"
  | "verify"
  | "mode"
  | "maxTurns"
>;

export interface StartedTask {
  id: string;
  title: string;
  role: string;
  /** What the parent should know, such as that no worktree could be made. */
  remark?: string;
}

/** A stored agent that an outside parent started, or a descendant of one. */
export interface OutsideAgent {
  id: string;
  session: string;
  title: string;
  name: string | null;
  /** False for a descendant, whose report goes to its own parent. */
  isChild: boolean;
  hasEnded: boolean;
  hasUnreadReport: boolean;
}

export interface OutsideState {
  /** Whether one of the agents that were asked about is at work. */
  isBusy: boolean;
  /** The agents that wait for the parent's answer. */
  questions: { agent: string; isRead: boolean }[];
  /** Why all work is suspended, if it is. */
  suspension: string | null;
}

export interface MailQuery {
  /** The children whose reports and progress are wanted. */
  ids: string[];
  /** Whether reports that were read before are given again. */
  repeats: boolean;
  /** The agents whose open questions are wanted. */
  asking: string[];
}
