import { WaitQueue } from "../../base/wait-queue.ts";
import type { Amount } from "../../store/reservations.ts";
import { type Balance, LIMIT_KINDS, minus, sum } from "./balance.ts";

/** What is set aside for a task on a worker, which keeps its model calls within that. The holder stores it. */
export interface Hold {
  readonly amount: Amount;
  /** Waits until the request fits, and resolves with what was added. Nothing is added where there is no limit. */
  extend(request: HoldRequest, signal: AbortSignal): Promise<Amount>;
  /** Frees that much of it. */
  reduce(amount: Amount): void;
  setState(state: HoldState): void;
  /** With `isSpent`, what is left counts as spent. */
  release(how: { isSpent: boolean }): void;
}

interface HoldRequest {
  least: Amount;
  /** For a call with `needsRoom`: as much of this is added as is free. */
  whole?: Amount;
}

/** "queued": no worker has the task yet. "waiting": it cannot end before it gets more, or its parent's answer. */
export type HoldState = "queued" | "working" | "waiting";

/** The holds in one budget. */
export class Holds {
  readonly #queue = new WaitQueue<HoldRequest & { held: Amount }, Amount>();
  readonly #states = new Map<Amount, HoldState>();

  constructor(
    private readonly balance: Balance,
    private readonly onChange: () => void,
  ) {}

  get size(): number {
    return this.#states.size;
  }

  get waiting(): number {
    return this.#queue.length;
  }

  /** Whether one of them will be released. A queued task may never start while others wait in the workers' slots. */
  get mayFreeSome(): boolean {
    const states = new Set(this.#states.values());
    return states.has("working") || (states.has("queued") && !states.has("waiting"));
  }

  /** `stored` is what was stored for the same task earlier. It has counted as spent since, and is now held again. */
  add(stored: Amount = { tokens: 0, costUsd: 0 }): Hold {
    const held = { ...stored };
    this.balance.refund(held);
    this.balance.reserved.add(held);
    this.#states.set(held, "queued");
    return {
      amount: held,
      extend: (request, signal) => {
        const granted = this.#queue.join({ ...request, held }, signal);
        this.onChange();
        return granted;
      },
      reduce: (amount) => {
        Object.assign(held, minus(held, amount));
        this.onChange();
      },
      setState: (state) => {
        if (this.#states.has(held)) this.#states.set(held, state);
        this.onChange();
      },
      release: ({ isSpent }) => {
        if (!this.#states.delete(held)) return;
        if (isSpent) this.balance.charge(held);
        this.balance.reserved.delete(held);
        this.onChange();
      },
    };
  }

  serve(): void {
    this.#queue.serve(({ held, ...request }) => this.#extend(held, request), { mayOvertake: true });
  }

  /**
   * A hold grows by little more than it needs, because a lost worker is charged all of it. The first parts are
   * 1/12, 1/24, 1/40, ... of what is free, so that any number of queued tasks holds less than a quarter.
   */
  #extend(held: Amount, { least, whole }: HoldRequest): Amount | null {
    const { free, limits } = this.balance;
    const isFirst = held.tokens === 0 && held.costUsd === 0;
    const part = 1 / (isFirst ? this.size + 2 : 3) / (this.size + 1) / 2;
    const added = { tokens: 0, costUsd: 0 };
    for (const kind of LIMIT_KINDS) {
      if (limits[kind] === null) continue;
      const spare = free[kind] - least[kind];
      if (spare < 0) return null;
      added[kind] = Math.min(free[kind], Math.max(least[kind] + spare * part, whole?.[kind] ?? 0));
    }
    added.tokens = Math.floor(added.tokens);
    Object.assign(held, sum([held, added]));
    // It goes on at once, and must not pass for one that still waits.
    if (this.#states.get(held) === "waiting") this.#states.set(held, "working");
    return added;
  }
}
