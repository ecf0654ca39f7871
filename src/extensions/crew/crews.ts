import type { Caller, Host } from "../../api/index.ts";
import type { Crew } from "./crew.ts";
import { isSameName } from "./names.ts";

// biome-ignore lint/suspicious/noExplicitAny: nothing here depends on what a crew stores.
type AnyCrew = Crew<any, any>;

/** A session's teams, or its swarms. */
export abstract class Crews<CrewType extends AnyCrew> {
  readonly #instances = new Map<string, CrewType>();

  /** Registers `kind` as a kind of group node, and intercepts the `send_message` calls that belong to these crews. */
  constructor(
    readonly host: Host,
    kind: string,
    private readonly instantiate: (id: string) => CrewType,
  ) {
    host.addGroup(kind, (group) => this.byId(group.id).driveGroup(group));
    host.wrapTool<{ to: string; text: string }>("send_message", (input, caller, next) => {
      const crew = this.#crewForMessage(caller, input.to);
      return crew ? crew.send(caller.id, input.to, input.text, caller.isMain) : next(input);
    });
  }

  /** Oldest first, without those that were started in a rewound part of the conversation. */
  all(): CrewType[] {
    const ids = this.host.records.list<string>(this.#keyOf(""));
    return ids.filter((id) => !this.host.isRewound(id)).map((id) => this.byId(id));
  }

  byId(id: string): CrewType {
    const crew = this.#instances.get(id) ?? this.instantiate(id);
    this.#instances.set(id, crew);
    return crew;
  }

  /** The crew that the agent is a member of. */
  containing(agent: string): CrewType | undefined {
    return this.all().find((crew) => crew.memberApi.find(agent));
  }

  /** The crew that delivers a message from the main agent, or `undefined` to leave it to the ordinary tool. */
  protected abstract crewForLeadMessage(caller: Caller, to: string): CrewType | undefined;

  protected register(id: string): CrewType {
    this.host.records.set(this.#keyOf(id), id);
    return this.byId(id);
  }

  protected unregister(id: string): void {
    this.host.records.delete(this.#keyOf(id));
  }

  /** The crew that delivers the caller's message, or `undefined` to leave it to the ordinary `send_message`. */
  #crewForMessage(caller: Caller, to: string): CrewType | undefined {
    if (caller.isMain) return this.crewForLeadMessage(caller, to);
    const crew = this.containing(caller.id);
    return crew && (crew.findMember(to) || !hasChild(caller, to)) ? crew : undefined;
  }

  #keyOf(id: string): string {
    return `in-session/${this.host.session}/${id}`;
  }
}

export const hasChild = (caller: Caller, reference: string) =>
  caller
    .children()
    .some(({ id, name, title }) => [id, name ?? title].some((candidate) => isSameName(candidate, reference)));
