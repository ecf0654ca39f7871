import { type Deferred, deferred, untilAborted } from "../../base/async.ts";

/** Keeps a command line well below the system's limit. */
const MAX_ITEMS = 200;

interface Batch<Item, Result> {
  items: Item[];
  result: Deferred<Result>;
  waiters: number;
  unwanted: AbortController;
}

/** Runs one batch at a time. Whatever is asked for meanwhile goes into the next. */
export class Batcher<Item, Result> {
  #open: Batch<Item, Result> | null = null;
  #last: Promise<unknown> = Promise.resolve();

  /** The signal that `run` gets aborts once nobody waits for the batch. */
  constructor(private readonly run: (items: Item[], signal: AbortSignal) => Promise<Result>) {}

  /** Resolves with the result of the whole batch, which begins after this call. */
  async add(item: Item, signal?: AbortSignal): Promise<Result> {
    signal?.throwIfAborted();
    const open = this.#open;
    const batch = open && open.waiters > 0 && open.items.length < MAX_ITEMS ? open : this.#queueBatch();
    batch.items.push(item);
    batch.waiters++;
    try {
      return await (signal ? untilAborted(batch.result.promise, signal) : batch.result.promise);
    } finally {
      if (--batch.waiters === 0) batch.unwanted.abort();
    }
  }

  #queueBatch(): Batch<Item, Result> {
    const batch: Batch<Item, Result> = { items: [], result: deferred(), waiters: 0, unwanted: new AbortController() };
    this.#open = batch;
    this.#last = this.#last
      .then(() => {
        if (this.#open === batch) this.#open = null;
        return this.run(batch.items, batch.unwanted.signal);
      })
      .then(batch.result.resolve, batch.result.reject);
    return batch;
  }
}
