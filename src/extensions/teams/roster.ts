import type { Agents, Task } from "../../api/index.ts";
import { count } from "../../base/text.ts";
import { Crew, type Seated, UNLIMITED } from "../crew/crew.ts";
import { checkMemberName } from "../crew/names.ts";
import { instructionsFor } from "./instructions.ts";
import { Memory } from "./memory.ts";

export const TEAM = { kind: "team", persistent: true, maxAgents: UNLIMITED, maxConcurrent: UNLIMITED, budget: {} };

interface State {
  name: string;
  /** Since the user last wrote or a task was completed. */
  messages: number;
}

interface Seat {
  /** It has yet to answer the task with which it was started or resumed. */
  isAwaited: boolean;
  /** Until a plan of its is approved. The text is that of the one which waits for a verdict. */
  plan: { text: string | null } | null;
  /** It was asked to shut down, and is handed no more tasks. */
  isLeaving: boolean;
  /** It stopped only because the whole team did, as on exit. */
  isParked: boolean;
}

export type Teammate = Seated<Seat>;

/** Who is in a team, and the mail between them. A team outlasts its group, which starts again when a member is to run. */
export abstract class Roster extends Crew<State, Seat> {
  readonly memory = new Memory(this);
  protected readonly hearsLead = true;

  abstract get isAtWork(): boolean;

  /** Does whatever the state of its members and tasks calls for. It may be called at any time. */
  abstract attend(): void;

  get name(): string {
    return this.state.name;
  }

  /** Adds members, or with `resume` gives them more work. All of it happens, or none. */
  async enlist(agents: Agents, tasks: readonly Task[], by: string | null) {
    if (this.host.background === "never")
      throw new Error(
        'A team\'s members run in the background, and subagents.background is "never". Nothing was started.',
      );
    const prepared = tasks.map((task) =>
      task.resume ? this.#followUp(task, task.resume, by) : this.#newcomer(task, by),
    );
    if (!this.host.inspect(this.id)?.isRunning) agents.startGroup({ ...TEAM, title: this.name, resume: this.id });
    return agents.spawn(prepared, this.id);
  }

  /** The user's word to a member, which brings it back if it stopped only with the team. `alongside` commits with it. */
  async order(agents: Agents, member: Teammate, text: string, alongside = () => {}): Promise<void> {
    if (member.isRunning || (member.hasEnded && !member.isParked))
      return this.host.records.transaction(() => {
        alongside();
        this.send(null, member.id, text, true);
      });
    await this.enlist(agents, [{ title: member.title, prompt: text, resume: member.id, onCreate: alongside }], null);
  }

  tellLead(text: string): void {
    this.verbs.post({ from: this.id, to: this.lead, text: `Team ${this.name}: ${text}` });
  }

  protected admitMessage(): void {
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

  protected override absenceOf({ isRunning }: Teammate): string | null {
    return isRunning ? null : 'is not running. The lead can bring it back with "resume"';
  }

  #newcomer(task: Task, by: string | null): Task {
    const name = task.name?.trim();
    if (!name) throw new Error(`A member needs a "name", and "${task.title}" has none. Nothing was started.`);
    const { folder } = this.memory;
    const onCreate = (id: string) => {
      this.#checkName(name, id);
      const plan = task.mode === "plan" ? { text: null } : null;
      this.seat(id, { isAwaited: true, plan, isLeaving: false, isParked: false });
      this.history.add(this.nameOf(by), `added ${name}`);
      this.history.add(this.nameOf(by), task.prompt, name);
    };
    // A fork is offered only the lead's tools.
    const extraTools = ["send_message", "team_task", ...(task.context === "fork" ? [] : ["team_note"])];
    const instructions = instructionsFor(name, this.name, folder);
    return { ...task, persistent: true, instructions, extraTools, folders: [folder], onCreate };
  }

  /** The member keeps its name and mode. */
  #followUp({ name: _, mode: __, ...task }: Task, reference: string, by: string | null): Task {
    const { id, name } = this.demandMember(reference);
    const onCreate = () => {
      this.#checkName(name, id);
      task.onCreate?.(id);
      this.seat(id, { isAwaited: true, isLeaving: false, isParked: false });
      this.history.add(this.nameOf(by), task.prompt, name);
    };
    return { ...task, resume: id, onCreate };
  }

  #checkName(name: string, member: string): void {
    checkMemberName(
      name,
      this.members().flatMap((one) => (one.id === member || one.hasEnded ? [] : one.name)),
    );
  }
}
