import type { Agents } from "../../api/index.ts";
import type { Roster, Teammate } from "./roster.ts";
import { type ListedTask, labelOf, type TaskDraft, TaskList } from "./task-list.ts";

const HOW_TO_END = 'When it is done, call team_task with "complete" and its id; if you cannot do it, with "fail".';

/** Creates, assigns and ends a team's tasks. Each change commits together with its history entry and its messages. */
export class TaskDispatcher {
  readonly list: TaskList;

  constructor(private readonly team: Roster) {
    this.list = new TaskList(team.host.records, team.id, (agent) => team.nameOf(agent));
  }

  /** `by` is the id of the creating agent, or `null` for the user. */
  async create(agents: Agents, by: string | null, draft: TaskDraft): Promise<ListedTask> {
    if (by && this.team.findMember(by)?.plan)
      throw new Error("A member can add no task until its plan is approved. Put it in the plan.");
    await agents.announce("taskCreate", { ...this.#hookFields(this.list.draft(draft)), id: null });
    // Drafts the task again, because other tasks may have taken its id while the hooks ran.
    const task = this.list.draft(draft);
    const after = task.blockedBy.length > 0 ? `, after ${task.blockedBy.join(", ")}` : "";
    this.#saveWithHistory(task, by, `created ${labelOf(task)}${after}`);
    this.team.reconcile();
    return task;
  }

  claim(id: string, owner: string): ListedTask {
    const { team } = this;
    if (team.findMember(owner)?.plan) throw new Error("A member can claim no task until its plan is approved.");
    return team.host.records.transaction(() => {
      const task = this.list.claim(id, owner);
      team.history.add(team.nameOf(owner), `claimed ${labelOf(task)}`);
      return task;
    });
  }

  /** A claim through the `team_task` tool, which has stricter rules than an assignment. */
  claimByTool(id: string, by: string): ListedTask {
    const [task, member] = [this.list.get(id), this.team.findMember(by)];
    if (member && task.state === "failed" && task.owner === by)
      throw new Error(`You have failed task ${task.id} already. Leave it to another member.`);
    if (member?.hasWorktree && task.blockedBy.length > 0 && this.list.isReady(task))
      throw new Error(
        `Your worktree may lack what task ${task.id} builds on. End your turn, and it is handed out with the current files.`,
      );
    return this.claim(id, by);
  }

  /** Puts a failed task back on the list. */
  retry(id: string): ListedTask {
    const task = this.list.get(id);
    if (task.state !== "failed")
      throw new Error(`Task ${task.id} has not failed: it is ${this.list.describeState(task)}.`);
    this.#saveWithHistory({ ...task, state: "pending", owner: null }, null, `put back ${labelOf(task)}`);
    this.team.reconcile();
    return task;
  }

  /** Claims the task for the member, and wakes the member with a message about it. */
  assign(id: string, member: Teammate): ListedTask {
    return this.team.host.records.transaction(() => {
      const task = this.claim(id, member.id);
      const text = [`Task ${task.id} is yours: ${task.subject}`, task.description, HOW_TO_END].filter(Boolean);
      this.#postToMember(member, text.join("\n\n"));
      return task;
    });
  }

  async complete(agents: Agents, id: string, owner: string): Promise<ListedTask> {
    const { team, list } = this;
    await agents.announce("taskComplete", this.#hookFields(list.requireClaimedBy(id, owner)));
    const member = team.findMember(owner);
    const task: ListedTask = {
      ...list.requireClaimedBy(id, owner),
      state: member?.hasWorktree && member.isBusy ? "merging" : "completed",
    };
    team.host.records.transaction(() => {
      this.#saveWithHistory(task, owner, `completed ${labelOf(task)}`);
      team.update({ messages: 0 });
    });
    team.reconcile();
    return task;
  }

  /** The lead can also give up a task that nobody has claimed. */
  fail(id: string, by: string): ListedTask {
    const { team, list } = this;
    const task = by === team.lead && list.get(id).state === "pending" ? list.get(id) : list.requireClaimedBy(id, by);
    team.host.records.transaction(() => {
      this.#saveWithHistory({ ...task, state: "failed" }, by, `gave up ${labelOf(task)}`);
      if (by !== team.lead) team.tellLead(`${team.nameOf(by)} gave up ${labelOf(task)}.`);
    });
    return task;
  }

  /**
   * Called when a member's turn has ended and its merge was tried. Completes its "merging" tasks, or fails and returns
   * them if the work was not merged.
   */
  afterMerge(member: string, hasMerged: boolean): ListedTask[] {
    const merging = this.list.heldBy(member).filter(({ state }) => state === "merging");
    for (const task of merging) {
      if (hasMerged) this.list.save({ ...task, state: "completed" });
      else
        this.#saveWithHistory(
          { ...task, state: "failed" },
          member,
          `failed ${labelOf(task)}, as its work was not merged`,
        );
    }
    return hasMerged ? [] : merging;
  }

  /** Fails the tasks of a member that says that it is blocked, and returns them. */
  failBlocked(member: string): ListedTask[] {
    const held = this.list.heldBy(member);
    for (const task of held)
      this.#saveWithHistory({ ...task, state: "failed" }, member, `failed ${labelOf(task)}, as it is blocked`);
    return held;
  }

  /** Puts the unfinished tasks of a member that has ended back on the list, and returns them. */
  release(member: string): ListedTask[] {
    const held = this.list.heldBy(member);
    for (const task of held)
      this.#saveWithHistory({ ...task, state: "pending", owner: null }, member, `released ${labelOf(task)}`);
    return held;
  }

  /**
   * For each idle member: reminds it of a task that it left open, or fails that task if it was already reminded. A
   * member that is then free gets the next ready task.
   */
  dispatch(idle: readonly string[]): void {
    if (idle.length === 0) return;
    const claimed = this.list.held().filter(({ state }) => state === "claimed");
    let next = this.list.nextReady();
    for (const id of idle) {
      const open = claimed.filter(({ owner }) => owner === id);
      if (open.length === 0 && !next) continue;
      const member = this.team.requireMember(id);
      if (open.length > 0)
        this.team.host.records.transaction(() => {
          for (const task of open) this.#remindOrFail(task, member);
        });
      const isFree = open.every(({ wasReminded }) => wasReminded) && !member.plan && !member.isLeaving;
      if (!isFree || !next) continue;
      this.assign(next.id, member);
      next = this.list.nextReady();
    }
  }

  #remindOrFail(task: ListedTask, member: Teammate): void {
    if (task.wasReminded) {
      this.#saveWithHistory(
        { ...task, state: "failed" },
        member.id,
        `failed ${labelOf(task)}, which it left open twice`,
      );
      this.team.tellLead(`${member.name} left ${labelOf(task)} open after a reminder, so it is marked failed.`);
    } else {
      this.#saveWithHistory({ ...task, wasReminded: true }, member.id, `was reminded of ${labelOf(task)}`);
      this.#postToMember(member, `Reminder: your turn ended with ${labelOf(task)} still open. ${HOW_TO_END}`);
    }
  }

  #postToMember({ id, name }: Teammate, text: string): void {
    const isPosted = this.team.memberApi.post({ from: this.team.id, to: id, text, isTask: true });
    if (!isPosted) throw new Error(`${name} is not running.`);
  }

  #saveWithHistory(task: ListedTask, by: string | null, what: string): void {
    const { team } = this;
    team.host.records.transaction(() => {
      this.list.save(task);
      team.history.add(team.nameOf(by), what);
    });
  }

  #hookFields({ id, subject, description }: ListedTask) {
    return { team: this.team.name, id, subject, description };
  }
}
