import type { Group, Host, Member, Members } from "../../api/index.ts";
import { checkLimit, LIMITS } from "../../base/limits.ts";
import { History } from "./history.ts";
import { isSameName } from "./names.ts";

/** A value for a group's limits, which leaves only the limits of the whole tree in force. */
export const UNLIMITED = Number.MAX_SAFE_INTEGER;

/** A member as the tree knows it, merged with the data that its team or swarm has stored about it. */
export type CrewMember<MemberData> = Member & MemberData & { name: string };

/**
 * The base class of teams and swarms: a group node whose persistent members have names and send each other messages,
 * with a history.
 *
 * `State` and `MemberData` are stored in `host.records`, so their field names must not change.
 */
export abstract class Crew<State, MemberData> {
  readonly history: History;
  #memberApi: Members | undefined;
  #lead: string | undefined;

  /** `id` is the id of the crew's group node. */
  constructor(
    readonly host: Host,
    readonly id: string,
  ) {
    this.history = new History(host.records, id);
  }

  /** Drives the crew's group node. The node ends when this returns. */
  abstract driveGroup(group: Group): Promise<{ answer: string; cutShort?: string }>;

  /** Throws if the crew's agents have reached their limit of messages. */
  protected abstract checkMessageLimit(): void;

  /** Counts a message toward the limit. Called in the transaction that posts the message. */
  protected abstract countMessage(isFromUser: boolean): void;

  protected abstract readonly canMessageLead: boolean;

  get state(): State {
    return this.host.records.get(`${this.id}/state`) as State;
  }

  update(change: Partial<State>): void {
    this.host.records.set(`${this.id}/state`, { ...this.state, ...change });
  }

  /** The id of the agent that started the crew. */
  get lead(): string {
    this.#lead ??= this.host.inspect(this.id)?.parent ?? "";
    return this.#lead;
  }

  /** The host's operations on this crew's members. */
  get memberApi(): Members {
    this.#memberApi ??= this.host.membersOf(this.id);
    return this.#memberApi;
  }

  members(): CrewMember<MemberData>[] {
    return this.memberApi.list().map((member) => this.#withData(member));
  }

  /** What is stored about each member. It is much cheaper to read than the members are. */
  allMemberData(): MemberData[] {
    return this.host.records.list(`${this.id}/seat/`);
  }

  updateMember(member: string, change: Partial<MemberData>): void {
    this.host.records.set(`${this.id}/seat/${member}`, { ...this.#memberDataOf(member), ...change });
  }

  /** Finds a member by id or name. If several members have had the name, returns the newest. */
  findMember(reference: string): CrewMember<MemberData> | undefined {
    if (reference === this.lead) return undefined;
    const member =
      this.memberApi.find(reference) ??
      this.memberApi.list().findLast(({ id, name }) => isSameName(name ?? id, reference.replace(/^@/, "")));
    return member && this.#withData(member);
  }

  requireMember(reference: string): CrewMember<MemberData> {
    const member = this.findMember(reference);
    if (member) return member;
    const names = new Set(this.members().map(({ name }) => name));
    throw new Error(`No member is named "${reference}". Members: ${[...names].join(", ") || "none"}.`);
  }

  /** The name to show for an agent's id. `null` stands for the user. */
  nameOf(agent: string | null): string {
    if (agent === null) return "user";
    return agent === this.lead ? "lead" : (this.memberApi.find(agent)?.name ?? agent);
  }

  /**
   * Sends a message to a member, "lead" or "all", and returns a confirmation for the sender. A `from` of `null` is the
   * user. The message and its history entry commit together.
   */
  send(from: string | null, to: string, text: string, isTask = false): string {
    if (!text.trim()) throw new Error("The message is empty.");
    checkLimit(from === null ? LIMITS.prompt : LIMITS.message, text);
    const recipients = this.#recipients(from, to);
    if (from !== null) this.checkMessageLimit();
    const names = recipients.map((id) => this.nameOf(id));
    this.host.records.transaction(() => {
      const undelivered = recipients.filter((id) => !this.memberApi.post({ from, to: id, text, isTask }));
      if (undelivered.length === recipients.length)
        throw new Error(`${names.join(", ")} is stopping. Nothing was sent.`);
      this.history.add(this.nameOf(from), text, isSameName("all", to) ? "all" : (names[0] ?? to));
      this.countMessage(from === null);
    });
    return `Sent to ${names.join(", ")}.`;
  }

  /** Why the member cannot receive messages, as a phrase to follow its name, or `null` if it can. */
  protected whyUnreachable(member: CrewMember<MemberData>): string | null {
    return member.isRunning ? null : "is not running";
  }

  #recipients(from: string | null, to: string): string[] {
    const lead = this.canMessageLead && from !== null && from !== this.lead ? [this.lead] : [];
    if (isSameName("all", to)) {
      const others = this.members().flatMap((member) =>
        member.id === from || this.whyUnreachable(member) ? [] : member.id,
      );
      if (others.length + lead.length === 0)
        throw new Error("Nothing was sent, as no other member can receive messages.");
      return [...others, ...lead];
    }
    if (lead.length > 0 && ["lead", "parent", "main", this.lead].some((name) => isSameName(name, to))) return lead;
    const member = this.requireMember(to);
    if (member.id === from) throw new Error(`${member.name} is you.`);
    const reason = this.whyUnreachable(member);
    if (reason) throw new Error(`Nothing was sent, as ${member.name} ${reason}.`);
    return [member.id];
  }

  /** Does not copy the member, since that would count its unread mail. */
  #withData(member: Member): CrewMember<MemberData> {
    return Object.assign(member, this.#memberDataOf(member.id), { name: member.name ?? member.id });
  }

  #memberDataOf(member: string): MemberData {
    return this.host.records.get(`${this.id}/seat/${member}`) as MemberData;
  }
}
