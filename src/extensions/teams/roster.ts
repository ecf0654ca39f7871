import type { Agents, Task } from "../../api/index.ts";
import { count } from "../../base/text.ts";
import { Crew, type CrewMember, UNLIMITED } from "../crew/crew.ts";
import { checkMemberName } from "../crew/names.ts";
import { instructionsFor } from "./instructions.ts";
import { Memory } from "./memory.ts";

export const TEAM_GROUP = {
  kind: "team",
  persistent: true,
  maxAgents: UNLIMITED,
  maxConcurrent: UNLIMITED,
  budget: {},
};

/** Stored, like `MemberData`, so the field names must not change. */
interface TeamState {
  name: string;
  /** The number of messages since the user last wrote or a task was completed. */
  messages: number;
}

interface MemberData {
  /** The member has not yet answered the prompt with which it was started or resumed. */
  isAwaited: boolean;
  /** Set while the member is in plan mode. `text` is the plan that awaits approval, if it has submitted one. */
  plan: { text: string | null } | null;
  /** The member was asked to shut down, and is assigned no more tasks. */
  isLeaving: boolean;
  /** The member stopped only because the whole team did, for example when Covey exited. */
  isParked: boolean;
}

export type Teammate = CrewMember<MemberData>;

/**
 * The base class of `Team`: its members, and the messages between them. A team outlives its group node, which is
 * resumed when a member needs to run.
 */
export abstract class Roster extends Crew<TeamState, MemberData> {
  readonly memory = new Memory(this);
  protected readonly canMessageLead = true;

  abstract get isActive(): boolean;

  /** Acts on the current state: assigns tasks, asks about plans and updates the panes. Safe to call at any time. */
  abstract reconcile(): void;

  get name(): string {
    return this.state.name;
  }

  /**
   * Adds a member for each task, or gives an existing member more work if the task has `resume`. All tasks start, or
   * none.
   */
  async startMembers(agents: Agents, tasks: readonly Task[], by: string | null) {
    if (this.host.background === "never")
      throw new Error(
        'A team\'s members run in the background, and subagents.background is "never". Nothing was started.',
      );
    const prepared = tasks.map((task) =>
      task.resume ? this.#resumeTask(task, task.resume, by) : this.#newMemberTask(task, by),
    );
    if (!this.host.inspect(this.id)?.isRunning) agents.startGroup({ ...TEAM_GROUP, title: this.name, resume: this.id });
    return agents.spawn(prepared, this.id);
  }

  /**
   * Sends the user's message to a member. A member that was interrupted, or that stopped only because the team did, is
   * resumed with it. `inSameTransaction` commits together with the message.
   */
  async sendFromUser(agents: Agents, member: Teammate, text: string, inSameTransaction = () => {}): Promise<void> {
    if (member.isRunning || (member.hasEnded && !member.isParked))
      return this.host.records.transaction(() => {
        inSameTransaction();
        this.send(null, member.id, text, true);
      });
    await this.startMembers(
      agents,
      [{ title: member.title, prompt: text, resume: member.id, onCreate: inSameTransaction }],
      null,
    );
  }

  tellLead(text: string): void {
    this.memberApi.post({ from: this.id, to: this.lead, text: `Team ${this.name}: ${text}` });
  }

  protected checkMessageLimit(): void {
    const { maxMessages } = this.host.settings.extensions.team;
    const { messages } = this.state;
    if (messages < maxMessages) return;
    const why = `${count(maxMessages, "message")} went by without a task completed or a word from the user (extensions.team.maxMessages)`;
    this.host.records.transaction(() => {
      if (messages === maxMessages) this.tellLead(`mail is stopped, as ${why}.`);
      this.update({ messages: messages + 1 });
    });
    throw new Error(`Nothing was sent, as ${why}. Finish with what you know, and end your turn.`);
  }

  protected countMessage(isFromUser: boolean): void {
    this.update({ messages: isFromUser ? 0 : this.state.messages + 1 });
  }

  protected override whyUnreachable({ isRunning }: Teammate): string | null {
    return isRunning ? null : 'is not running. The lead can bring it back with "resume"';
  }

  #newMemberTask(task: Task, by: string | null): Task {
    const name = task.name?.trim();
    if (!name) throw new Error(`A member needs a "name", and "${task.title}" has none. Nothing was started.`);
    const { folder } = this.memory;
    const onCreate = (id: string) => {
      this.#checkName(name, id);
      const plan = task.mode === "plan" ? { text: null } : null;
      this.updateMember(id, { isAwaited: true, plan, isLeaving: false, isParked: false });
      this.history.add(this.nameOf(by), `added ${name}`);
      this.history.add(this.nameOf(by), task.prompt, name);
    };
    // A fork has the same list of tools as the lead, and that list has no `team_note`.
    const extraTools = ["send_message", "team_task", ...(task.context === "fork" ? [] : ["team_note"])];
    const instructions = instructionsFor(name, this.name, folder);
    return { ...task, persistent: true, instructions, extraTools, folders: [folder], onCreate };
  }

  /** Prepares a task that resumes a member. The member keeps its name and mode. */
  #resumeTask({ name: _, mode: __, ...task }: Task, reference: string, by: string | null): Task {
    const { id, name } = this.requireMember(reference);
    const onCreate = () => {
      this.#checkName(name, id);
      task.onCreate?.(id);
      this.updateMember(id, { isAwaited: true, isLeaving: false, isParked: false });
      this.history.add(this.nameOf(by), task.prompt, name);
    };
    return { ...task, resume: id, onCreate };
  }

  #checkName(name: string, member: string): void {
    checkMemberName(
      name,
      this.memberApi.list().flatMap((other) => (other.id === member || other.hasEnded ? [] : (other.name ?? other.id))),
    );
  }
}
