import type { Usage } from "../base/usage.ts";
import type { BudgetLimits, Isolation, PermissionMode, WorktreeOutcome } from "./enums.ts";
import type { GroupListener } from "./members.ts";
import type { ListedTask } from "./moments.ts";
import type { Proof } from "./proof.ts";
import type { AgentStatus } from "./states.ts";

export interface Task {
  title: string;
  prompt: string;
  role?: string;
  model?: string;
  name?: string;
  maxTurns?: number;
  /** A fork starts with the caller's conversation. */
  context?: "fresh" | "fork";
  /**
   * With "worktree", the agent's changes are merged into the caller's directory when it succeeds. The default comes
   * from its role.
   */
  isolation?: Isolation;
  /** The names or ids of the tasks that must succeed first. It starts from their merged work, with their reports. */
  after?: readonly string[];
  /** Globs for the files that it may change, relative to its working directory. */
  files?: readonly string[];
  /** Runs the task this many times, from 2 to 8, each in a worktree. Only the best attempt is merged. */
  attempts?: number;
  /** Tests the tests too, and has a verifier read the change before it is merged. `false` does not lift `merge.verify`. */
  verify?: boolean;
  /**
   * Names an existing agent for this task: one that is not running, whose conversation continues, or a persistent one,
   * which does the task next.
   */
  resume?: string;
  /** The permission mode. It can only be stricter than the caller's. */
  mode?: PermissionMode;
  /**
   * The agent stays alive until it is stopped. After each answer it idles, its parent gets the answer as a message, and
   * its worktree, if any, is merged.
   */
  persistent?: boolean;
  /** `false` gives the agent a worktree that is kept instead of merged. */
  merge?: boolean;
  /** Appended to the role's instructions. */
  instructions?: string;
  /** Tools that the agent gets whatever its role says, unless the session has disabled them. */
  extraTools?: readonly string[];
  /** Folders outside the agent's working directory that it may also write to. */
  folders?: readonly string[];
  /**
   * Called in the transaction that creates the agent, so records written here commit with it. If it throws, no task
   * starts.
   */
  onCreate?(id: string): void;
}

export interface AgentInfo extends AgentStatus {
  model: string;
  /** The agent's own usage, without its children's. */
  usage: Usage;
  toolCalls: number;
  /** Paths relative to the agent's working directory. */
  filesChanged: string[];
  /** The number of messages that the agent will get only if it is resumed. */
  delayedMessages: number;
  /** The agent's own worktree, if it has one. `outcome` is `null` while the worktree is in use. */
  worktree: { id: string; path: string; outcome: WorktreeOutcome | null } | null;
  /** `null` unless its work came to a merge. */
  proof: Proof | null;
}

export interface Ending {
  agent: AgentInfo;
  /** The answer is complete only if the agent's state is `done`. */
  answer: string;
  /** Set if the agent's worktree was kept instead of merged: the reason, and the path of its patch. */
  unmerged: { reason: string; patch: string } | null;
}

/** Limits on all the agents below a group. The limits of the whole tree still apply. */
export interface GroupLimits {
  maxConcurrent: number;
  maxAgents: number;
  budget: Partial<BudgetLimits>;
}

export interface GroupPlan extends GroupLimits {
  /** As given to `Host.addGroup`. */
  kind: string;
  title: string;
  /**
   * The id of a group of this session that is not running. Its code runs again, and `Group.spawn` finds the earlier
   * members by their keys.
   */
  resume?: string;
  /** Nothing waits for the group while its members are idle, and the members' questions go to the group's parent. */
  persistent?: boolean;
  /** Called in the transaction that creates the group, so records written here commit with it. */
  onCreate?(id: string): void;
}

/**
 * A node of the agent tree that an extension's code drives instead of a model. Its members report only to the group.
 */
export interface Group {
  readonly id: string;
  /** Aborts when the group is stopped or suspended. The code must then return. */
  readonly signal: AbortSignal;
  /** Whether the group was stopped because its own budget is spent. */
  readonly isOutOfBudget: boolean;
  /**
   * Starts a member. If the group started a member under this key before, that member is reused: if it is done it stays
   * done, and otherwise it continues from its last stored step.
   */
  spawn(key: string, task: Task): Promise<AgentInfo>;
  untilEnded(member: string): Promise<Ending>;
  /**
   * Sends `listener` the news of the group's persistent members until the last has ended. Members that a crash
   * interrupted continue by themselves.
   */
  listen(listener: GroupListener): void;
  /** What is left of the tightest budget that applies to the group; `Infinity` if there is none. */
  remaining(): { tokens: number; costUsd: number };
  /** Shows a progress message to the user. */
  tell(text: string): void;
}

/** What one agent can do in the tree. It can send messages to any agent, but controls only its own descendants. */
export interface Agents {
  /**
   * Starts all the tasks, or none. With `group`, they become members of that group of the caller's. `remark` says how
   * an agent differs from what its task asked for, and whose `files` overlap with its own.
   */
  spawn(tasks: readonly Task[], group?: string): Promise<(AgentInfo & { remark: string | null })[]>;
  startGroup(plan: GroupPlan): AgentInfo;
  children(): AgentInfo[];
  /**
   * Finds an agent by id, name, title or the start of an id. The main agent also finds the agents of earlier sessions
   * of this Covey process.
   */
  find(reference: string): AgentInfo;
  /**
   * `to` is a reference as for `find`, or "parent" or "main". Unless `delivery` is "queued", the message waits until
   * the recipient is resumed.
   */
  send(to: string, text: string): { recipient: AgentInfo; delivery: "queued" | "delayed" | "ended" };
  /** Pauses an agent, or all agents of a group, before the next model call. Returns whether the target is running. */
  pause(id: string): boolean;
  resume(id: string): boolean;
  /** Stops an agent and its descendants. With `byUser`, its report is held until the user's next message. */
  stop(id: string, options?: { byUser?: boolean }): Promise<void>;
  untilEnded(id: string): Promise<Ending>;
  /** Runs the extensions' handlers for that moment, in this agent's directory. Throws if a handler blocks. */
  announce(moment: "taskCreate" | "taskComplete", task: ListedTask): Promise<void>;
}

/** The agent that made a tool call. Valid only during that call. */
export interface Caller extends Agents {
  readonly id: string;
  readonly isMain: boolean;
  /** The agent's working directory, which may be in a worktree. */
  readonly cwd: string;
  /** Aborts when the agent is stopped or interrupted. */
  readonly signal: AbortSignal;
  /** Asks the user, like `Host.confirm`. */
  confirm(title: string, text: string): Promise<boolean | null>;
  /**
   * Waits until those agents have ended or a child has a question. Meanwhile the caller does not count against the
   * limit on concurrent agents.
   */
  wait(ids: readonly string[]): Promise<void>;
  /** Like `wait`, but waits until the promise settles. */
  waitFor(awaited: Promise<unknown>): Promise<void>;
  /**
   * Resolves with whether the parent answered. The answer is a message, which the caller gets at its next model call.
   */
  askParent(question: string): Promise<boolean>;
  /** `null` when nobody answers. */
  askUser(question: string, options: readonly string[]): Promise<string | null>;
  /** Where the agent's report is. It is `held` until the user next writes if the user stopped the agent. */
  reportOf(id: string): "to come" | "waiting" | "held" | "delivered" | "another's";
  /**
   * The text of as many of those agents' undelivered reports as fit in a tool result. The tool must return this text,
   * since the reports count as delivered when its result is stored. The remaining reports arrive at the caller's next
   * model call.
   */
  takeReports(ids: readonly string[]): string;
  /** A page of an ended agent's answer, from a character offset. */
  readAnswer(id: string, offset: number): string;
}
