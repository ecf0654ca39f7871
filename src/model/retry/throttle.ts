import { WaitQueue } from "../../base/wait-queue.ts";

/** Permission to have one request open. The holder must call exactly one of these methods to release it. */
interface Pass {
  succeeded(): void;
  failed(): void;
  /** The request got a 429. No agent sends to this provider until `wait` settles. */
  rateLimited(wait: Promise<unknown>): void;
}

/**
 * Limits the concurrent requests of all agents to one provider. A 429 sets the limit to half of the open requests, and
 * each success raises it by one.
 */
export class Throttle {
  readonly #queue = new WaitQueue<null, Pass>();
  #limit = Number.POSITIVE_INFINITY;
  #openRequests = 0;
  readonly #waits = new Set<Promise<unknown>>();
  /**
   * Counts the times that the limit was lowered. Requests from an earlier generation do not change the limit, since
   * they were admitted under the old one.
   */
  #generation = 0;

  enter(signal: AbortSignal): Pass | Promise<Pass> {
    signal.throwIfAborted();
    // Whenever there is room, the queue is empty.
    return this.#hasRoom ? this.#newPass() : this.#queue.join(null, signal);
  }

  /** Whether no 429's delay is in force. */
  get isClear(): boolean {
    return this.#waits.size === 0;
  }

  get #hasRoom(): boolean {
    return this.isClear && this.#openRequests < this.#limit;
  }

  /** Waits until no 429's delay is in force. For a caller that got its pass before the 429 and has not sent yet. */
  async untilClear(): Promise<void> {
    while (!this.isClear) await Promise.allSettled(this.#waits);
  }

  #admit(): void {
    this.#queue.serve(() => (this.#hasRoom ? this.#newPass() : null));
  }

  #newPass(): Pass {
    const generation = this.#generation;
    this.#openRequests++;
    const release = () => {
      this.#openRequests--;
      this.#admit();
    };
    return {
      failed: release,
      succeeded: () => {
        if (generation === this.#generation) this.#limit++;
        release();
      },
      rateLimited: (wait) => {
        if (generation === this.#generation) {
          this.#limit = Math.ceil(this.#openRequests / 2);
          this.#generation++;
        }
        const endWait = () => {
          this.#waits.delete(wait);
          this.#admit();
        };
        this.#waits.add(wait);
        wait.then(endWait, endWait);
        release();
      },
    };
  }
}
