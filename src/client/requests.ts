// Requests are what a session asks the user: approvals, questions, confirmations, reviews and plans.
import { memoized } from "../base/memo.ts";
import { oneLine } from "../base/text.ts";
import type { PermissionMode } from "../contract/enums.ts";
import type { HostRule } from "../contract/sessions.ts";

const MAX_TITLE_LENGTH = 45;

interface AskingAgent {
  id: string;
  title: string;
}

/** The text that a tool call would replace in a file, and the text that it would put there. */
export interface Replacement {
  before: string;
  after: string;
}

export interface Approval {
  agent: AskingAgent;
  tool: string;
  input: unknown;
  /** Why the call needs approval. */
  reason: string;
  /** The agent's directory, unless that is a worktree of its own. Requests from different ones are not alike. */
  sharedCwd?: string;
  /** Set if the call runs a command. */
  command?: string;
  /** Set if an approval lets the command run outside the sandbox. */
  leavesSandbox?: true;
  /** Set if the call writes to a file. */
  path?: string;
  replacement?: Replacement;
  /** Set if the command is running, and wants to connect to this host and port. */
  host?: string;
  /** For a host, what the answer "save" adds to the user's settings. */
  rule?: HostRule;
  /** For a command, the prefixes for which the answers "session" and "save" add allow rules. */
  prefixes?: string[];
  /** Set if the answers "session" and "save" add an allow rule for the whole tool. */
  offersToolRule?: true;
}

export type ReviewChoice = "merge" | "partial" | "send back" | "keep" | "discard";

interface Review {
  agent: AskingAgent;
  worktree: { id: string; path: string };
  reason: string;
  diff: string;
  conflicts: string[];
  choices: ReviewChoice[];
}

/** For each kind of request, what is asked and what answers it. */
export interface RequestKinds {
  /** "always" means "don't ask again for this call in this session". `deny` holds the user's words for the agent. */
  approve: { params: Approval; answer: "once" | "always" | "session" | "save" | "deny" | { deny: string } };
  ask: { params: { agent: AskingAgent; question: string; options: readonly string[] }; answer: string };
  confirm: { params: { title: string; text: string }; answer: boolean };
  /** The note goes to the agent if the choice is "send back". */
  review: { params: Review; answer: { choice: ReviewChoice; note?: string } };
  /** One of the `modes` approves the plan, and a note sends it back. Only a terminal's session asks this. */
  plan: {
    params: { agent: AskingAgent; plan: string; modes: PermissionMode[] };
    answer: { mode: PermissionMode } | { note: string };
  };
}

export type RequestKind = keyof RequestKinds;

export type UserRequest = {
  [Kind in RequestKind]: { id: string; kind: Kind; params: RequestKinds[Kind]["params"] };
}[RequestKind];

/** `null` declines any request: the call is denied, the question skipped, the confirmation refused, the worktree kept or the plan left. */
export type RequestAnswer = RequestKinds[RequestKind]["answer"] | null;

/** A request as `covey ps` lists it. */
export interface RequestSummary {
  id: string;
  /** The id of the agent that asks, or `null` if Covey or an extension does. */
  agent: string | null;
  kind: RequestKind;
  summary: string;
}

/** Children's approvals of the same call have the same key. They are shown as one, and one answer ends them all. */
export const likenessOf = memoized(({ id, kind, params }: UserRequest): string => {
  if (kind !== "approve" || params.agent.title === "main") return id;
  const { agent: _, input, ...call } = params;
  // A command's other parameters, such as its timeout, do not change what is approved.
  return JSON.stringify([call, call.command ?? input]);
});

/** Lists like requests as one, under the id of the first. */
export function summarizeRequests(requests: readonly UserRequest[]): RequestSummary[] {
  const groups = new Map<string, { first: UserRequest; size: number }>();
  for (const request of requests) {
    const key = likenessOf(request);
    const { first = request, size = 0 } = groups.get(key) ?? {};
    groups.set(key, { first, size: size + 1 });
  }
  return [...groups.values()].map(({ first, size }) => summarizeRequest(first, size - 1));
}

/** Nothing is cut from the summary but a review's diff, since the user may answer on the strength of it alone. */
export function summarizeRequest(request: UserRequest, likeRequests = 0): RequestSummary {
  const { id, kind, params } = request;
  const agent = "agent" in params ? params.agent : null;
  const who = agent && (agent.title === "main" ? "The main agent" : `"${oneLine(agent.title, MAX_TITLE_LENGTH)}"`);
  const others = likeRequests > 0 ? `(and ${likeRequests} more)` : [];
  return { id, agent: agent?.id ?? null, kind, summary: [who ?? [], others, whatIsAsked(request)].flat().join(" ") };
}

function whatIsAsked({ kind, params }: UserRequest): string {
  switch (kind) {
    case "approve": {
      const { host, command, leavesSandbox, path, tool, input } = params;
      if (host) return `wants to connect to ${host}, from: ${command}`;
      if (command !== undefined) return `wants to run${leavesSandbox ? " outside the sandbox" : ""}: ${command}`;
      return `wants to use ${tool}: ${path === undefined || path === "." ? JSON.stringify(input) : path}`;
    }
    case "ask":
      return `asks: ${params.question}${params.options.length > 0 ? ` (${params.options.join(" | ")})` : ""}`;
    case "confirm":
      return `${params.title} ${params.text}`.trim();
    case "plan":
      return `has a plan to carry out in ${params.modes[0]} mode: ${params.plan}`;
    case "review":
      return `has work to review in ${params.worktree.path}: ${params.reason} (${params.choices.join(" | ")})`;
  }
}
