import { callsOf, type Message, type Prefix, type ToolCall, type UserMessage } from "../model/messages.ts";
import type { StoredConversation } from "../store/conversations.ts";
import type { Store } from "../store/store.ts";

/**
 * An agent's current conversation. Messages are only appended, and the copy in memory changes only after the write to
 * the store has committed.
 */
export class Conversation {
  #stored: StoredConversation<Prefix, Message>;

  constructor(
    private readonly store: Store,
    private readonly agent: string,
    private readonly newPrefix: () => Prefix,
  ) {
    this.#stored = store.conversations.newestOf(agent) ?? store.conversations.start(agent, newPrefix());
  }

  get id(): number {
    return this.#stored.id;
  }

  get prefix(): Prefix {
    return this.#stored.prefix;
  }

  get cacheKey(): string {
    return this.#stored.prefixHash;
  }

  get messages(): readonly Message[] {
    return this.#stored.messages;
  }

  /** The messages without those that a fork inherited from its parent. */
  get ownMessages(): readonly Message[] {
    return this.messages.slice(this.#stored.inherited);
  }

  /**
   * A key shared by all forks made at the same point of one conversation. `null` if this is no fork, or once it has had
   * its first reply.
   */
  get forkPoint(): string | null {
    const { forkOf, inherited } = this.#stored;
    return forkOf === null || this.ownMessages.some(({ role }) => role === "assistant")
      ? null
      : `${forkOf}:${inherited}`;
  }

  /** The message and whatever `alongside` writes commit together. */
  append<Kind extends Message>(message: Kind, alongside?: () => void): Kind {
    return this.#keep(this.store.transaction(() => this.#write(message, alongside)));
  }

  /** Like `append`, in a transaction that other agents may share. */
  async appendShared<Kind extends Message>(message: Kind, alongside?: () => void): Promise<Kind> {
    return this.#keep(await this.store.sharedTransaction(() => this.#write(message, alongside)));
  }

  #write<Kind extends Message>(message: Kind, alongside?: () => void): Kind {
    alongside?.();
    return this.store.conversations.append(this.#stored.id, message);
  }

  #keep<Kind extends Message>(stored: Kind): Kind {
    this.#stored.messages.push(stored);
    return stored;
  }

  /** Starts again from these messages. The old conversation stays in the store. */
  restartWith(messages: readonly UserMessage[], prefix?: Prefix): void {
    this.#stored = this.store.transaction(() => {
      const fresh = this.store.conversations.start<Prefix, Message>(this.agent, prefix ?? this.newPrefix());
      return {
        ...fresh,
        messages: messages.map((message) => this.store.conversations.append<Message>(fresh.id, message)),
      };
    });
  }

  /** Called before a call with side effects runs, so that recovery from a crash knows that the call may have run. */
  markStarted({ id }: ToolCall): void {
    this.store.conversations.markStarted(this.#stored.id, id);
    this.#stored.startedCall = id;
  }

  hasStarted({ id }: ToolCall): boolean {
    return this.#stored.startedCall === id;
  }
}

/** The calls of the last reply that have no result. */
export function unansweredCalls(messages: readonly Message[]): ToolCall[] {
  const [reply, ...since] = messages.slice(messages.findLastIndex((message) => message.role === "assistant"));
  if (reply?.role !== "assistant") return [];
  const answered = new Set(since.map((message) => message.role === "tool" && message.callId));
  return callsOf(reply).filter(({ id }) => !answered.has(id));
}
