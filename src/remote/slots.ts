// A worker's slots, which the queues of all its repositories share.
import { EventEmitter, once } from "node:events";
import type { ActivitySlotInfo, CustomSlotSupplier } from "@temporalio/worker";

export class Slots {
  #running = 0;
  /** The tasks that have been taken, for each queue. */
  readonly #taken = new Map<string, number>();
  readonly #changes = new EventEmitter().setMaxListeners(0);

  constructor(private readonly size: number) {}

  /**
   * Lets a queue be polled while a slot is free. An open poll holds no slot against the other queues, or an idle
   * repository would starve the rest. So with several repositories, a task may arrive that has to wait in `use`.
   */
  supplierFor(queue: string): CustomSlotSupplier<ActivitySlotInfo> {
    let reserved = 0;
    const takenElsewhere = () => [...this.#taken].reduce((sum, [name, count]) => sum + (name === queue ? 0 : count), 0);
    return {
      type: "custom",
      reserveSlot: async (_, signal) => {
        while (reserved + takenElsewhere() >= this.size) await once(this.#changes, "change", { signal });
        reserved++;
        return {};
      },
      tryReserveSlot: () => null,
      markSlotUsed: () => {},
      releaseSlot: () => {
        reserved--;
        this.#changes.emit("change");
      },
    };
  }

  /** `signal` ends only the wait for a slot. */
  async use<T>(queue: string, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    const count = (change: number) => this.#taken.set(queue, (this.#taken.get(queue) ?? 0) + change);
    count(1);
    try {
      while (this.#running >= this.size && !signal.aborted)
        await once(this.#changes, "change", { signal }).catch(() => {});
      signal.throwIfAborted();
      this.#running++;
      try {
        return await work();
      } finally {
        this.#running--;
      }
    } finally {
      count(-1);
      this.#changes.emit("change");
    }
  }
}
