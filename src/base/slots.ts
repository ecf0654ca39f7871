import { WaitQueue } from "./wait-queue.ts";

/** Limits how many callers work at once. The rest wait in order. */
export class Slots {
  /** Those that have worked before go first: they are older, and others may be waiting for their end. */
  readonly #returning = new WaitQueue<null, true>();
  readonly #starting = new WaitQueue<null, true>();

  constructor(private free: number) {}

  /** Takes one slot from each pool, in order. If the signal aborts first, releases those taken and rejects. */
  static async takeAll(pools: readonly Slots[], signal: AbortSignal, isReturning: boolean): Promise<void> {
    let taken = 0;
    try {
      for (const pool of pools) {
        await pool.#take(signal, isReturning);
        taken++;
      }
    } catch (error) {
      Slots.releaseAll(pools.slice(0, taken));
      throw error;
    }
  }

  static releaseAll(pools: readonly Slots[]): void {
    for (const pool of pools) {
      pool.free++;
      pool.#admit();
    }
  }

  #take(signal: AbortSignal, isReturning: boolean): Promise<unknown> {
    const taken = (isReturning ? this.#returning : this.#starting).join(null, signal);
    this.#admit();
    return taken;
  }

  #admit(): void {
    for (const queue of [this.#returning, this.#starting]) {
      queue.serve(() => {
        if (this.free === 0) return null;
        this.free--;
        return true;
      });
    }
  }
}
