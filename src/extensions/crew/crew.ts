import type { Group, Host, Member, Members } from "../../api/index.ts";
import { checkLimit, LIMITS } from "../../base/limits.ts";
import { History } from "./history.ts";
import { isSameName } from "./names.ts";

/** For a group that only the tree's limits bind. */
export const UNLIMITED = Number.MAX_SAFE_INTEGER;

/** A member, with what its crew has stored about it. */
export type Seated<Seat> = Member & Seat & { name: string };

/** What teams and swarms share: a group of persistent members with names, their mail, and its history. */
export abstract class Crew<State, Seat> {
  readonly history: History;
  #members: Members | undefined;
  #lead: string | undefined;

  /** Its id is that of its group. */
  constructor(
    readonly host: Host,
    readonly id: string,
  ) {
    this.history = new History(host.records, id);
  }

  /** The code of its group. */
  abstract conduct(group: Group): Promise<{ answer: string; cutShort?: string }>;

  /** Throws if it allows no more talk from agents. */
  protected abstract admitMessage(): void;

  /** In the letter's transaction. */
  protected abstract countMessage(isFromUser: boolean): void;

  /** Whether its members can write to the lead. */
  protected abstract readonly hearsLead: boolean;

  get state(): State {
    return this.host.records.get(`${this.id}/state`) as State;
  }

  update(change: Partial<State>): void {
    this.host.records.set(`${this.id}/state`, { ...this.state, ...change });
  }

  /** The agent that started it. */
  get lead(): string {
    this.#lead ??= this.host.inspect(this.id)?.parent ?? "";
    return this.#lead;
  }

  get verbs(): Members {
    this.#members ??= this.host.membersOf(this.id);
    return this.#members;
  }

  members(): Seated<Seat>[] {
    return this.verbs
      .list()
      .map((member) => ({ ...member, ...this.#seatOf(member.id), name: member.name ?? member.id }));
  }

  seat(member: string, change: Partial<Seat>): void {
    this.host.records.set(`${this.id}/seat/${member}`, { ...this.#seatOf(member), ...change });
  }

  /** By id or name. A name that was used again means the newest. */
  memberAt(reference: string): Seated<Seat> | undefined {
    return this.members().findLast(({ id, name }) => id === reference || isSameName(name, reference.replace(/^@/, "")));
  }

  demandMember(reference: string): Seated<Seat> {
    const member = this.memberAt(reference);
    if (member) return member;
    const names = new Set(this.members().map(({ name }) => name));
    throw new Error(`No member is named "${reference}". Members: ${[...names].join(", ") || "none"}.`);
  }

  /** `null` is the user. */
  nameOf(agent: string | null): string {
    if (agent === null) return "user";
    return agent === this.lead ? "lead" : (this.memberAt(agent)?.name ?? agent);
  }

  /** To a member, "lead" or "all". The letters and their place in the history commit together. Returns a receipt. */
  send(from: string | null, to: string, text: string, isTask = false): string {
    if (!text.trim()) throw new Error("The message is empty.");
    checkLimit(from === null ? LIMITS.prompt : LIMITS.message, text);
    const recipients = this.#recipients(from, to);
    if (from !== null) this.admitMessage();
    const names = recipients.map((id) => this.nameOf(id));
    this.host.records.transaction(() => {
      const missed = recipients.filter((id) => !this.verbs.post({ from, to: id, text, isTask }));
      if (missed.length === recipients.length) throw new Error(`${names.join(", ")} is stopping. Nothing was sent.`);
      this.history.add(this.nameOf(from), text, isSameName("all", to) ? "all" : (names[0] ?? to));
      this.countMessage(from === null);
    });
    return `Sent to ${names.join(", ")}.`;
  }

  /** Why it takes no mail, if it does not. */
  protected absenceOf(member: Seated<Seat>): string | null {
    return member.isRunning ? null : "is not running";
  }

  #recipients(from: string | null, to: string): string[] {
    const lead = this.hearsLead && from !== null && from !== this.lead ? [this.lead] : [];
    if (isSameName("all", to)) {
      const others = this.members().flatMap((one) => (one.id === from || this.absenceOf(one) ? [] : one.id));
      if (others.length + lead.length === 0) throw new Error("No other member takes mail, so nothing was sent.");
      return [...others, ...lead];
    }
    if (lead.length > 0 && ["lead", "parent", "main", this.lead].some((name) => isSameName(name, to))) return lead;
    const member = this.demandMember(to);
    if (member.id === from) throw new Error(`${member.name} is you.`);
    const absence = this.absenceOf(member);
    if (absence) throw new Error(`Nothing was sent, as ${member.name} ${absence}.`);
    return [member.id];
  }

  #seatOf(member: string): Seat {
    return this.host.records.get(`${this.id}/seat/${member}`) as Seat;
  }
}
