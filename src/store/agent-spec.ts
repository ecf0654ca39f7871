// What is fixed about an agent when it starts. It is stored as JSON, so it outlasts the file of the agent's role.
import type { Rule } from "../base/permission-rule.ts";
import type { GroupLimits } from "../contract/agents.ts";
import type { Effort, PermissionMode } from "../contract/enums.ts";

export interface AgentSpec {
  title: string;
  name: string | null;
  /** For a group, its kind, such as "team". */
  role: string;
  /** A folder of the user's checkout. An agent in a worktree works in the same folder of that worktree. */
  cwd: string;
  /** The agent idles after each answer, and ends only when it is stopped or fails. */
  isPersistent?: boolean;
  authority: Authority;
  isolation: "none" | "worktree";
  /** Why no worktree could be made for the agent. The agent then works in its parent's directory. */
  worktreeObstacle?: string;
  /** The agent's worktree is kept at the end, and not merged. */
  isNeverMerged?: boolean;
  /** The ids of the agents that must succeed before this one starts. */
  after?: readonly string[];
  /** Set until the agents in `after` have succeeded, and their reports have been posted to this one. */
  isWaiting?: true;
  /** Whether the agent's work is verified before it is merged. With `merge.verify` it is in any case. */
  isVerified?: boolean;
  /**
   * For a verifier that Covey started: the id of its parent's worktree, whose work it assesses. It sends no report, and
   * counts against no limit on the number or depth of agents.
   */
  verifies?: string;
  /** Which of its parent's attempts the agent is, counted from 1. */
  attempt?: number;
  driver: DriverSpec;
}

/** What an agent may do. A child's `mode` and `readOnly` are never looser than its parent's. */
export interface Authority {
  /** The loosest mode that the agent may have. The session's mode limits it too. */
  mode: PermissionMode;
  /** What `mode` would be if the agent's task had not tightened it. */
  modeWithoutTask?: PermissionMode;
  readOnly: boolean;
  tools: string[];
  /** Patterns for the tools that sources such as MCP servers may bring. A `wanted` of `null` means all. */
  sourced: { wanted: readonly string[] | null; unwanted: readonly string[] };
  /** Folders outside the agent's directory that it may write to, such as its team's memory. */
  folders?: readonly string[];
  /** The agent may change only the files that are in all of these: its tasks' `files`, and its ancestors'. */
  files?: readonly FileScope[];
  /** The deny rules of the Markdown command that started the agent or one of its ancestors. */
  denyRules?: readonly Rule[];
}

/** One task's `files`, as globs without braces, relative to the project's root. */
export interface FileScope {
  included: readonly string[];
  excluded: readonly string[];
}

/** Chooses the driver that runs the agent's turns. Every kind has a `model`, which lists and reports show. */
export type DriverSpec = ModelSpec | RemoteSpec | AcpSpec | GroupSpec | AttemptsSpec;

/** An agent that runs Covey's own model loop. */
export interface ModelSpec {
  kind: "model";
  model: string;
  effort?: Effort;
  roleInstructions: string;
  /** The maximum number of model calls for one prompt. */
  maxTurns: number | null;
}

/** An agent whose model loop runs on a worker, which resolves its `model`. Its `isolation` is "worktree". */
export interface RemoteSpec extends Omit<ModelSpec, "kind"> {
  kind: "remote";
}

/** Another program's agent, which Covey drives over the Agent Client Protocol. Its `model` is `acp/<name>`. */
export interface AcpSpec {
  kind: "acp";
  model: string;
  roleInstructions: string;
  /** The maximum number of rounds of tool calls for one prompt. If unset, `subagents.maxTurns` applies. */
  maxTurns?: number;
}

/** An agent that an extension's code runs, such as a workflow or a team. Its `model` is its parent's. */
interface GroupSpec {
  kind: "group";
  model: string;
  limits: GroupLimits;
}

/** Begins the spawn key of a verifier, so that a query can tell one without reading its spec. */
export const VERIFIER_KEY_PREFIX = "verifier:";

/** Begins the spawn key of a child that another program, such as an MCP client, has started in the main agent's place. */
export const OUTSIDE_KEY_PREFIX = "outside:";

export const isOfOutsideParent = ({ spawnKey }: { spawnKey: string | null }): boolean =>
  spawnKey?.startsWith(OUTSIDE_KEY_PREFIX) === true;

/** A task with `attempts`: a group that Covey's own code runs. The rest of its spec is what each attempt gets. */
export interface AttemptsSpec {
  kind: "attempts";
  model: string;
  count: number;
  each: DriverSpec;
}

const NO_LIMITS = { maxAgents: Number.POSITIVE_INFINITY, maxConcurrent: Number.POSITIVE_INFINITY, budget: {} };

export const hasAttempts = ({ driver }: AgentSpec): boolean => driver.kind === "attempts";

/** Whether an external agent does the work, alone or in each attempt. */
export const isExternal = ({ driver }: AgentSpec): boolean =>
  (driver.kind === "attempts" ? driver.each : driver).kind === "acp";

/** Whether a worker does the work, alone or in each attempt. */
export const isRemote = ({ driver }: AgentSpec): boolean =>
  (driver.kind === "attempts" ? driver.each : driver).kind === "remote";

export const isGroup = (spec: AgentSpec): boolean => spec.driver.kind === "group" || hasAttempts(spec);

export const groupLimitsOf = ({ driver }: AgentSpec): GroupLimits | null =>
  driver.kind === "group" ? driver.limits : driver.kind === "attempts" ? NO_LIMITS : null;

export const withModel = (spec: AgentSpec, model: string): AgentSpec => ({
  ...spec,
  driver: { ...spec.driver, model },
});
