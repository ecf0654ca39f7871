import type { AgentState } from "./states.ts";

/** A piece of a conversation, as people read it. Later releases may add kinds. */
export type Entry =
  /** `attached` has the paths of the files that went with a prompt. */
  | { kind: "prompt" | "reply"; text: string; attached?: string[] }
  | { kind: "call"; id: string; tool: string; input: unknown }
  | { kind: "result"; id: string; isError: boolean; text: string }
  /** `remark` says why the agent ended early, or that its work was not merged. `proof` has the lines of its proof. */
  | { kind: "report"; title: string; state: AgentState; isBlocked?: true; remark: string; proof?: string; text: string }
  | { kind: "message"; from: string; text: string }
  | ShellEntry
  | { kind: "compacted" };

/** A command that the user has typed after `!`. `ending` is "exit code 0" or "interrupted", for example. */
export interface ShellEntry {
  kind: "shell";
  id: string;
  command: string;
  output: string;
  ending: string;
}

export interface EntryPage {
  entries: Entry[];
  /** Pass it as `after` to get only newer entries. */
  cursor: number;
  /** Set if the conversation was rewound since `after`. The entries then start from its beginning, and replace all earlier ones. */
  isReplacement?: true;
}
