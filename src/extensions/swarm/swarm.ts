import type { Group, News } from "../../api/index.ts";
import { deferred, untilAborted } from "../../base/async.ts";
import { messageOf } from "../../base/errors.ts";
import { count } from "../../base/text.ts";
import { Crew, type CrewMember } from "../crew/crew.ts";
import { Board } from "./board.ts";
import { type SwarmPlan, tasksOf } from "./plan.ts";

/**
 * The swarm has stalled after this many rounds of messages with no change to the board. A round is as many messages as
 * the swarm has members.
 */
const MAX_STALLED_ROUNDS = 3;

interface Ending {
  why: string;
  isEarly: boolean;
}

/** Stored, like `MemberData` and `Ending`, so the field names must not change. */
interface SwarmState extends SwarmPlan {
  messages: number;
  /** The number of messages since the board last changed, the user last wrote, or the swarm was resumed. */
  idleTalk: number;
  /** Set when the swarm decides to end. It stays `null` if the swarm is stopped from outside. */
  ending: Ending | null;
}

interface MemberData {
  turns: number;
  /** The result that the member passed to `finish`. */
  result: string | null;
  lastWords: string;
}

type SwarmMember = CrewMember<MemberData>;

export class Swarm extends Crew<SwarmState, MemberData> {
  readonly board = new Board(this.host.records, this.id);
  protected readonly canMessageLead = false;
  #active: { group: Group; end(): void } | undefined;
  #stallQuestion: AbortController | undefined;

  get isActive(): boolean {
    return this.#active?.group.signal.aborted === false;
  }

  async driveGroup(group: Group): Promise<{ answer: string; cutShort?: string }> {
    const ended = deferred();
    const onCreate = (id: string) => this.updateMember(id, { turns: 0, result: null, lastWords: "" });
    const tasks = tasksOf(this.state).map((task) => ({ ...task, onCreate }));
    if (this.members().length === 0) await this.host.agents.spawn(tasks, this.id);
    this.#active = { group, end: ended.resolve };
    group.listen({ onNews: (news) => this.#onMemberEvent(news), onChange: () => this.reconcile() });
    await untilAborted(ended.promise, group.signal).catch(() => {});
    this.#active = undefined;
    this.#withdrawStallQuestion();

    const { why, isEarly } = this.state.ending ?? { why: messageOf(group.signal.reason), isEarly: true };
    if (isEarly) return { answer: this.describeResults(), cutShort: why };
    for (const { id } of this.members()) this.memberApi.dismiss(id);
    return { answer: `${why}\n\n${this.describeResults()}` };
  }

  override send(from: string | null, to: string, text: string): string {
    try {
      return super.send(from, to, text);
    } finally {
      this.reconcile();
    }
  }

  write(member: string, key: string, text: string, isAppended: boolean): void {
    this.host.records.transaction(() => {
      if (this.board.write(key, text, isAppended)) this.update({ idleTalk: 0 });
      this.history.add(this.nameOf(member), `${isAppended ? "appended to" : "wrote"} ${key}: ${text}`);
    });
  }

  finish(member: string, result: string): void {
    this.host.records.transaction(() => {
      this.updateMember(member, { result });
      this.history.add(this.nameOf(member), `finished: ${result}`);
    });
  }

  /** Resumes the swarm, whether the user, the model or a stall paused it. */
  resume(): void {
    this.#withdrawStallQuestion();
    this.update({ idleTalk: 0 });
    this.host.agents.resume(this.id);
  }

  endEarly(why: string): void {
    this.#end({ why, isEarly: true });
  }

  describeResults(): string {
    const results = this.members().map((member) => `## ${member.name}\n${resultOf(member)}`);
    return `# Results\n\n${results.join("\n\n")}\n\n# Board\n\n${this.board.describe()}`;
  }

  /**
   * Acts on the current state: dismisses finished members, ends the swarm if it is over, and handles a stall. Safe to
   * call at any time.
   */
  reconcile(): void {
    if (!this.isActive) return;
    for (const { id, result } of this.members()) if (result !== null) this.memberApi.dismiss(id);
    const { ending, idleTalk, roster } = this.state;
    const found = ending ?? this.#reasonToEnd(this.members());
    if (found) this.#end(found);
    else if (idleTalk >= MAX_STALLED_ROUNDS * roster.length && !this.#stallQuestion) void this.#handleStall();
  }

  protected checkMessageLimit(): void {
    const { messages, limits } = this.state;
    if (messages < limits.maxMessages) return;
    this.endEarly(`It reached its limit of ${count(limits.maxMessages, "message")}.`);
    throw new Error("Nothing was sent: the swarm has reached its limit of messages, and ends.");
  }

  protected countMessage(isFromUser: boolean): void {
    const { messages, idleTalk } = this.state;
    this.update(isFromUser ? { idleTalk: 0 } : { messages: messages + 1, idleTalk: idleTalk + 1 });
  }

  protected override whyUnreachable(member: SwarmMember): string | null {
    return member.result === null ? super.whyUnreachable(member) : "has finished";
  }

  #reasonToEnd(members: readonly SwarmMember[]): Ending | null {
    const { maxTurns } = this.state.limits;
    const atTurnLimit = members.find(({ turns, isBusy, result }) => turns >= maxTurns && isBusy && result === null);
    if (atTurnLimit)
      return { why: `${atTurnLimit.name} reached its limit of ${count(maxTurns, "turn")}.`, isEarly: true };
    if (members.some(({ isBusy }) => isBusy)) return null;
    const unfinished = members.filter(({ result }) => result === null);
    if (unfinished.length === 0) return { why: "All its members finished.", isEarly: false };
    if (unfinished.length === members.length && members.every(({ hasEnded }) => hasEnded))
      return { why: "All its members failed or were stopped.", isEarly: true };
    const blocked = unfinished.filter(({ isBlocked }) => isBlocked).map(({ name }) => name);
    if (blocked.length > 0) return { why: `Nobody was at work. Blocked: ${blocked.join(", ")}.`, isEarly: true };
    const names = unfinished.map(({ name }) => name).join(", ");
    return { why: `Nobody was at work, and no message was on its way. Not finished: ${names}.`, isEarly: false };
  }

  #end(ending: Ending): void {
    if (!this.state.ending) this.update({ ending });
    this.#active?.end();
  }

  async #handleStall(): Promise<void> {
    const { host } = this;
    const stall = `Its members talked for ${MAX_STALLED_ROUNDS} rounds without changing the board`;
    if (!host.isAttended) return this.endEarly(`${stall}, and nobody was here to let it go on.`);
    this.#stallQuestion = new AbortController();
    host.agents.pause(this.id);
    const text = `${stall}, so it is paused. "/swarm view" shows what they said. No ends it, with a report.`;
    // `confirm` rejects if the question is withdrawn.
    const shouldContinue = await host
      .confirm("Let the swarm go on?", text, this.#stallQuestion.signal)
      .catch(() => undefined);
    if (shouldContinue) this.resume();
    else if (shouldContinue !== undefined) this.endEarly(`${stall}, and the user stopped it.`);
  }

  #withdrawStallQuestion(): void {
    this.#stallQuestion?.abort();
    this.#stallQuestion = undefined;
  }

  #onMemberEvent(news: News): void {
    const { id, name, turns, lastWords } = this.requireMember(news.member);
    this.updateMember(id, { turns: turns + Number(news.kind === "answer"), lastWords: news.text || lastWords });
    if (news.unmerged) this.history.add(name, `ended a turn whose work was ${news.unmerged}`);
    if (news.kind === "answer" && news.proof)
      this.history.add(name, `${news.unmerged ? "could not merge" : "merged"} its work.\n${news.proof}`);
    if (news.kind === "end" && news.note && this.isActive) this.history.add(name, `stopped. ${news.note}`);
  }
}

function resultOf({ result, lastWords, note }: SwarmMember): string {
  if (result !== null) return result;
  return ["It did not finish.", note, lastWords && `Its last words:\n${lastWords}`].filter(Boolean).join(" ");
}
