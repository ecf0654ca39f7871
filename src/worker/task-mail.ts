import { deferred } from "../base/async.ts";
import type { UserMessage } from "../model/messages.ts";
import type { SentMail } from "../remote/turn.ts";
import type { Inbox } from "../store/inbox.ts";
import type { Tree } from "../tree/tree.ts";

/** Passes the session's mail to the agent on the worker, each item once, and knows both of its ids. */
export class TaskMail {
  /** The highest id that has come from the session. */
  newest = 0;
  #newestMessage = 0;
  /** By the id in the worker's inbox, until the agent has read it. */
  readonly #posted = new Map<number, SentMail>();
  /** Set while the agent takes no mail. */
  #held: SentMail[] | null = null;
  #arrival = deferred();

  constructor(
    private readonly agent: string,
    private readonly inbox: Inbox,
    private readonly tree: Tree,
  ) {}

  add(mail: readonly SentMail[]): void {
    for (const item of mail.toSorted((a, b) => a.id - b.id)) {
      if (item.id <= this.newest) continue;
      this.newest = item.id;
      if (item.letter.kind === "message") this.#newestMessage = item.id;
      if (this.#held) this.#held.push(item);
      else this.#post(item);
    }
    this.#arrival.resolve();
    this.#arrival = deferred();
  }

  async untilMessageAfter(id: number): Promise<void> {
    while (this.#newestMessage <= id) await this.#arrival.promise;
  }

  /** Takes back what the agent has not read, so that it starts no further turn here. The session still has it. */
  hold(): void {
    const unread = this.inbox.pending(this.agent).filter(({ id }) => this.#posted.has(id));
    this.inbox.markDelivered(unread);
    this.#held = unread.flatMap(({ id }) => this.#take(id));
  }

  release(): void {
    const held = this.#held ?? [];
    this.#held = null;
    for (const item of held) this.#post(item);
  }

  /** Drops the worker's own copy of a notice that the session gives too. */
  dropOwnNotice(text: string): void {
    const own = this.inbox.pending(this.agent).filter(({ id }) => !this.#posted.has(id));
    this.inbox.markDelivered(own.filter((mail) => mail.kind === "notice" && mail.text === text));
  }

  /** The message with the session's ids for its mail. Mail that only the worker knows has none. */
  forSession({ mail = [], ...message }: UserMessage): UserMessage {
    // No message holds a request to compact, so it counts as read with the next one.
    const isDone = ([, { letter }]: [number, SentMail]) =>
      letter.kind === "compact" && !this.inbox.hasPending(this.agent, "compact");
    const read = [...mail, ...[...this.#posted].filter(isDone).map(([id]) => id)];
    const ids = read.flatMap((id) => this.#take(id)).map(({ id }) => id);
    return ids.length > 0 ? { ...message, mail: ids } : message;
  }

  #take(id: number): SentMail[] {
    const item = this.#posted.get(id);
    this.#posted.delete(id);
    return item ? [item] : [];
  }

  #post(item: SentMail): void {
    const posted = this.tree.post(this.agent, item.letter, item.sender) && this.inbox.pending(this.agent).at(-1);
    if (posted) this.#posted.set(posted.id, item);
  }
}
