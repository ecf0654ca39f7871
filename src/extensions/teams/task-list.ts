import type { Host } from "../../api/index.ts";
import { checkLimit, LIMITS } from "../../base/limits.ts";
import { oneLine } from "../../base/text.ts";

/** A task on a team's list. Stored, so the field names must not change. */
export interface ListedTask {
  id: string;
  subject: string;
  description: string;
  blockedBy: string[];
  /** `merging`: completed in a worktree that is not merged yet, so the tasks that depend on it still wait. */
  state: "pending" | "claimed" | "merging" | "completed" | "failed";
  /** The agent that claimed it. */
  owner: string | null;
  wasReminded: boolean;
}

export type TaskDraft = Pick<ListedTask, "subject" | "description" | "blockedBy">;

/**
 * Lets a task be added and handed out without reading the others. Stored with each change of a task, so the field names
 * must not change. The lists hold ids, in ascending order.
 */
interface TaskIndex {
  length: number;
  /** Unclaimed, and blocked by no other task. */
  ready: number[];
  /** Claimed, or waiting for a merge. */
  held: number[];
}

/** A team's stored tasks, and the rules for claiming them. All methods are synchronous, so a claim is atomic. */
export class TaskList {
  constructor(
    private readonly records: Host["records"],
    private readonly team: string,
    private readonly nameOf: (agent: string | null) => string,
  ) {}

  all(): ListedTask[] {
    return this.records.list(`${this.team}/task/`);
  }

  get hasReadyOrHeld(): boolean {
    const { ready, held } = this.#index;
    return ready.length + held.length > 0;
  }

  /** The oldest unclaimed task that no other task blocks. */
  nextReady(): ListedTask | undefined {
    const [id] = this.#index.ready;
    return id === undefined ? undefined : this.get(String(id));
  }

  isReady({ id }: ListedTask): boolean {
    return this.#index.ready.includes(Number(id));
  }

  /** The tasks that are claimed, or wait for a merge. */
  held(): ListedTask[] {
    return this.#index.held.map((id) => this.get(String(id)));
  }

  heldBy(agent: string): ListedTask[] {
    return this.held().filter(({ owner }) => owner === agent);
  }

  get(reference: string): ListedTask {
    const task = this.records.get<ListedTask>(`${this.team}/task/${reference.trim().replace(/^#/, "")}`);
    if (task) return task;
    const { length } = this.#index;
    throw new Error(
      `There is no task "${reference}". ${length > 0 ? `The ids are 1 to ${length}.` : "The list is empty."}`,
    );
  }

  /**
   * Validates a new task and gives it an id, without saving it. Only earlier tasks can block it, so there is never a
   * cycle.
   */
  draft({ subject, description, blockedBy }: TaskDraft): ListedTask {
    if (!subject.trim()) throw new Error("A task needs a subject.");
    checkLimit(LIMITS.taskSubject, subject);
    checkLimit(LIMITS.taskDescription, description);
    const { length } = this.#index;
    checkLimit(LIMITS.teamTasks, length + 1);
    const texts = { subject: oneLine(subject, LIMITS.taskSubject.max), description };
    const blockers = [...new Set(blockedBy.map((id) => this.get(id).id))];
    return { id: String(length + 1), ...texts, blockedBy: blockers, state: "pending", owner: null, wasReminded: false };
  }

  /** A failed task can be claimed again. */
  claim(reference: string, owner: string): ListedTask {
    const task = this.get(reference);
    if (task.state !== "pending" && task.state !== "failed")
      throw new Error(`Task ${task.id} cannot be claimed: it is ${this.describeState(task)}.`);
    const blockers = this.#blockersOf(task);
    if (blockers.length > 0) {
      const list = blockers.map((blocker) => `task ${blocker.id} (${this.describeState(blocker)})`).join(", ");
      throw new Error(`Task ${task.id} cannot be claimed: it is blocked by ${list}.`);
    }
    return this.save({ ...task, state: "claimed", owner, wasReminded: false });
  }

  requireClaimedBy(reference: string, agent: string): ListedTask {
    const task = this.get(reference);
    if (task.state === "claimed" && task.owner === agent) return task;
    throw new Error(
      `Only the agent that claimed task ${task.id} can complete or fail it. The task is ${this.describeState(task)}.`,
    );
  }

  save(task: ListedTask): ListedTask {
    this.records.transaction(() => {
      const index = this.#index;
      this.records.set(`${this.team}/task/${task.id}`, task);
      this.#addToIndex(index, task);
      this.records.set(`${this.team}/task-index`, index);
    });
    return task;
  }

  describeState({ state, owner }: ListedTask): string {
    if (state === "pending") return "unclaimed";
    if (state === "merging") return `to be merged when the turn of ${this.nameOf(owner)} ends`;
    return owner === null ? state : `${state} by ${this.nameOf(owner)}`;
  }

  describe(): string {
    const lines = this.all().map((task) => {
      const blockers = task.state === "pending" ? this.#blockersOf(task).map(({ id }) => id) : [];
      return `${task.id}. ${task.subject}: ${blockers.length > 0 ? `blocked by ${blockers.join(", ")}` : this.describeState(task)}`;
    });
    return lines.join("\n") || "There are no tasks.";
  }

  #blockersOf({ blockedBy }: ListedTask): ListedTask[] {
    return blockedBy.map((id) => this.get(id)).filter(({ state }) => state !== "completed");
  }

  get #index(): TaskIndex {
    return this.records.get<TaskIndex>(`${this.team}/task-index`) ?? this.#buildIndex();
  }

  /** A new team has no index yet, and neither has one that an earlier Covey stored. */
  #buildIndex(): TaskIndex {
    return this.records.transaction(() => {
      const index: TaskIndex = { length: 0, ready: [], held: [] };
      for (const task of this.all()) this.#addToIndex(index, task);
      this.records.set(`${this.team}/task-index`, index);
      return index;
    });
  }

  /** A blocked task is noted under one of its blockers, and is looked at again only when that one is completed. */
  #addToIndex(index: TaskIndex, task: ListedTask): void {
    const { records, team } = this;
    const { id, state, blockedBy } = task;
    // The newest blocker is likely to be completed last.
    const blocker = state === "pending" && blockedBy.findLast((other) => this.get(other).state !== "completed");
    if (blocker) records.set(`${team}/waiting-for/${blocker}/${id}`, Number(id));
    index.length = Math.max(index.length, Number(id));
    setListed(index.ready, Number(id), state === "pending" && !blocker);
    setListed(index.held, Number(id), state === "claimed" || state === "merging");
    if (state !== "completed") return;
    for (const waiting of records.list<number>(`${team}/waiting-for/${id}/`)) {
      records.delete(`${team}/waiting-for/${id}/${waiting}`);
      this.#addToIndex(index, this.get(String(waiting)));
    }
  }
}

/** Adds the id to the ascending list, or removes it. */
function setListed(ids: number[], id: number, isListed: boolean): void {
  const at = ids.findLastIndex((other) => other < id) + 1;
  ids.splice(at, ids[at] === id ? 1 : 0, ...(isListed ? [id] : []));
}

export const labelOf = ({ id, subject }: ListedTask): string => `task ${id}, "${subject}"`;
