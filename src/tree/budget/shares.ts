import { WaitQueue } from "../../base/wait-queue.ts";
import type { Amount } from "../../store/reservations.ts";
import type { Balance } from "./balance.ts";
import type { BudgetServices } from "./services.ts";

/** Money set aside for one turn of an agent whose model calls Covey does not make. */
export interface Share {
  costUsd: number;
  /** Counts what the agent has reported, and takes it out of the share. */
  charge(amount: Amount): void;
  /** With `isSpent`, what is left of the share counts as spent. */
  release(how: { isSpent: boolean }): void;
}

interface ShareRequest {
  least: number;
  most: number;
}

/** Hands out the shares of one budget. */
export class Shares {
  readonly #queue = new WaitQueue<ShareRequest, Amount | "refused">();

  constructor(
    private readonly balance: Balance,
    private readonly services: BudgetServices,
    private readonly onChange: () => void,
  ) {}

  /** Waits for a share of the cost limit, and stores it. Returns `null` if `least` will never fit. */
  async reserve(request: ShareRequest, signal: AbortSignal): Promise<Share | null> {
    const { session, account, store } = this.services;
    const granted = this.#queue.join(request, signal);
    this.onChange();
    const held = await granted;
    if (held === "refused") return null;
    let reservation = store.reservations.add(session, account, held);
    return {
      costUsd: held.costUsd,
      charge: (amount) => {
        this.balance.charge(amount);
        held.costUsd = Math.max(0, held.costUsd - amount.costUsd);
        store.reservations.remove(reservation);
        reservation = store.reservations.add(session, account, held);
      },
      release: ({ isSpent }) => {
        if (isSpent) this.balance.charge(held);
        else store.reservations.remove(reservation);
        this.balance.reserved.delete(held);
        this.onChange();
      },
    };
  }

  serve(): void {
    this.#queue.serve((request) => this.#grant(request));
  }

  /** A share is at most half of what is free, so that the other agents can go on while it is held. */
  #grant({ least, most }: ShareRequest) {
    const left = this.balance.remaining.costUsd;
    const half = this.balance.free.costUsd / 2;
    if (half < least) return left / 2 < least ? ("refused" as const) : null;
    // The limit may have been lifted while the request waited.
    const fairShare = Math.max(least, Number.isFinite(left) ? left / this.services.parallelism() : 0);
    const held = { tokens: 0, costUsd: Math.min(half, fairShare, most) };
    this.balance.reserved.add(held);
    return held;
  }
}
