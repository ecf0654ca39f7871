import { untilAborted } from "../../base/async.ts";
import type { Clock } from "../../base/clock.ts";

interface Entry<T> {
  result: Promise<T>;
  startedAt: number;
  waiters: number;
  isDone: boolean;
  unwanted: AbortController;
}

/** Lets callers with the same key share one piece of work, and for a while its result. A failure is not kept. */
export class SharedResults<T> {
  readonly #entries = new Map<string, Entry<T>>();

  constructor(
    private readonly clock: Clock,
    private readonly keptMs: number,
  ) {}

  /** The signal that `work` gets aborts once nobody waits for it. */
  async get(key: string, work: (signal: AbortSignal) => Promise<T>, signal: AbortSignal): Promise<T> {
    const now = this.clock.now();
    for (const [name, { waiters, startedAt }] of this.#entries)
      if (waiters === 0 && now - startedAt > this.keptMs) this.#entries.delete(name);
    const unwanted = new AbortController();
    const entry = this.#entries.get(key) ?? {
      result: work(unwanted.signal),
      startedAt: now,
      waiters: 0,
      isDone: false,
      unwanted,
    };
    this.#entries.set(key, entry);
    entry.waiters++;
    try {
      const result = await untilAborted(entry.result, signal);
      entry.isDone = true;
      return result;
    } finally {
      if (--entry.waiters === 0 && !entry.isDone) {
        this.#entries.delete(key);
        entry.unwanted.abort();
      }
    }
  }
}
