import { setTimeout as sleep } from "node:timers/promises";
import { deferred, untilAborted } from "../base/async.ts";
import type { Update } from "../remote/turn.ts";
import type { SessionLink } from "./session-link.ts";

const PAUSE_MS = 300;
/** Events are only shown, so beyond this much that waits they are dropped. What the session stores is always kept. */
const MAX_WAITING_EVENT_CHARS = 1_000_000;

export type News = Update extends infer Each ? (Each extends Update ? Omit<Each, "number"> : never) : never;

const streamedIn = (news: News | undefined) =>
  news?.kind === "event" && news.event.type === "text" ? news.event : null;

/** Sends an attempt's updates in order, a batch at a time, without holding up the agent. */
export class UpdateSender {
  #sent: Update[] = [];
  #waiting: Update[] = [];
  #waitingEventChars = 0;
  #count = 0;
  #news = deferred();

  constructor(private readonly link: SessionLink) {}

  add(news: News): void {
    const [piece, earlier] = [streamedIn(news), streamedIn(this.#waiting.at(-1))];
    if (news.kind === "event") {
      if (this.#waitingEventChars > MAX_WAITING_EVENT_CHARS) return;
      this.#waitingEventChars += piece?.text.length ?? JSON.stringify(news).length;
    }
    if (piece && earlier) earlier.text += piece.text;
    else this.#waiting.push({ ...news, number: ++this.#count });
    this.#news.resolve();
  }

  /** Rejects once the link is closed. The first batch may be empty: it tells the session that the attempt has begun. */
  async run(): Promise<never> {
    const signal = this.link.closed;
    for (;;) {
      [this.#sent, this.#waiting, this.#waitingEventChars, this.#news] = [this.#waiting, [], 0, deferred()];
      await this.link.callUntilAnswered("updates", { updates: this.#sent });
      this.#sent = [];
      await sleep(PAUSE_MS, undefined, { signal });
      await untilAborted(this.#news.promise, signal);
    }
  }

  get unconfirmed(): Update[] {
    return [...this.#sent, ...this.#waiting].filter((update) => !streamedIn(update));
  }
}
