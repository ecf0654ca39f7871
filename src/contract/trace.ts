// A stored session with its timeline and transcripts, as "covey trace" shows it.

import type { Usage } from "../base/usage.ts";
import type { AgentInfo } from "./agents.ts";
import type { ChangeSummary, FileDiff } from "./changes.ts";
import type { Entry } from "./entries.ts";
import type { DetailedProof } from "./proof.ts";

export interface TimeSpan {
  startedAt: number;
  endedAt: number;
}

export interface TracedAgent extends AgentInfo {
  depth: number;
  proof: DetailedProof | null;
  /** What the agent spent its time on. The label is a model's or a tool's name. */
  timeline: (TimeSpan & { kind: "queued" | "model" | "tool" | "merge"; label: string })[];
  entries: Entry[];
  /** The agent's own changes that are in the project's files. A merge includes all the work in its worktree. */
  changes: ChangeSummary<FileDiff>;
}

export interface Trace {
  session: string;
  cwd: string;
  usage: Usage;
  /** The main agent first, and each child under its parent. */
  agents: TracedAgent[];
}
