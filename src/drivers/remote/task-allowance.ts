import { Mutex } from "../../base/async.ts";
import { totalTokens } from "../../base/usage.ts";
import type { Allowance } from "../../remote/turn.ts";
import type { Amount } from "../../store/reservations.ts";
import type { Store } from "../../store/store.ts";
import { LIMIT_KINDS } from "../../tree/budget/balance.ts";
import type { Budget } from "../../tree/budget/budget.ts";
import type { Hold, HoldState } from "../../tree/budget/holds.ts";
import type { RemoteState, StoredTask } from "./remote-state.ts";

/** A task does not leave while less than this is free. */
const FIRST_LEAST: Amount = { tokens: 1, costUsd: 1e-9 };

interface AllowanceServices {
  session: string;
  store: Store;
  state: RemoteState;
}

/**
 * What one task holds in each budget that applies to it. Reservations store what is left of it before the worker hears
 * of it, so it counts as spent whenever no process follows the task.
 */
export class TaskAllowance {
  readonly #holds = new Map<Budget, Hold>();
  readonly #requests = new Mutex();
  /** The kinds in which the worker keeps to an allowance. */
  #kinds: (keyof Amount)[];
  #state: HoldState = "queued";
  #waits = 0;

  /** With `task`, takes over what that holds. */
  constructor(
    /** Innermost first. */
    private readonly budgets: readonly Budget[],
    private readonly services: AllowanceServices,
    task?: StoredTask,
  ) {
    const limitedKinds = LIMIT_KINDS.filter((kind) => budgets.some(({ limits }) => limits[kind] !== null));
    this.#kinds = task ? LIMIT_KINDS.filter((kind) => task.allowance[kind] !== null) : limitedKinds;
    for (const budget of budgets) {
      const stored = task?.held[budget.account];
      if (task ? stored : budget.isLimited)
        this.#holds.set(budget, budget.holds.add(stored && { tokens: stored.tokens, costUsd: stored.costUsd }));
    }
    if (task?.worker) this.onHeard();
  }

  /** False if a limit was set or lowered after the task left, so that the worker could pass it. */
  get binds(): boolean {
    const isHeldIn = (budget: Budget, kind: keyof Amount) => this.#holds.has(budget) && this.#kinds.includes(kind);
    const isShort = (budget: Budget) => this.#holds.has(budget) && budget.isOvercommitted;
    const covers = (budget: Budget) =>
      !isShort(budget) && LIMIT_KINDS.every((kind) => budget.limits[kind] === null || isHeldIn(budget, kind));
    const wasLifted = this.#kinds.some((kind) => this.budgets.every(({ limits }) => limits[kind] === null));
    return !wasLifted && this.budgets.every(covers);
  }

  /** Returns the function that ends the watch. */
  onLimitsChange(watcher: () => void): () => void {
    const ends = this.budgets.map((budget) => budget.onLimitsChange(watcher));
    return () => {
      for (const end of ends) end();
    };
  }

  first(signal: AbortSignal): Promise<Allowance> {
    return this.extend(FIRST_LEAST, signal);
  }

  /** Waits until every budget has added the same amount, and resolves with that. Call `store` before telling the worker. */
  extend(wanted: Allowance, signal: AbortSignal, whole?: Amount): Promise<Allowance> {
    const least = { tokens: Math.ceil(wanted.tokens ?? 0), costUsd: wanted.costUsd ?? 0 };
    return this.#requests.run(signal, async () => {
      const added = new Map<Budget, Amount>();
      const granted: Allowance = { tokens: null, costUsd: null };
      try {
        for (const [budget, hold] of this.#holds)
          added.set(budget, await this.whileWaiting(() => hold.extend({ least, whole }, signal)));
        for (const kind of this.#kinds) {
          const amounts = [...added].flatMap(([{ limits }, amount]) => (limits[kind] === null ? [] : amount[kind]));
          granted[kind] = amounts.length > 0 ? Math.min(...amounts) : 0;
        }
        return granted;
      } finally {
        for (const [budget, amount] of added) {
          const extra = (kind: keyof Amount) => Math.max(0, amount[kind] - (granted[kind] ?? 0));
          this.#holds.get(budget)?.reduce({ tokens: extra("tokens"), costUsd: extra("costUsd") });
        }
      }
    });
  }

  /** Meanwhile the task frees nothing, so the budget is exhausted if nothing else does. */
  async whileWaiting<T>(start: () => Promise<T>): Promise<T> {
    // Started first, so that a request that fits at once is granted before it counts as waiting.
    const waiting = start();
    let isMarked = false;
    const mark = setImmediate(() => {
      isMarked = true;
      this.#waits++;
      this.#showState();
    });
    return waiting.finally(() => {
      clearImmediate(mark);
      if (!isMarked) return;
      this.#waits--;
      this.#showState();
    });
  }

  onHeard(): void {
    if (this.#state === "working") return;
    this.#state = "working";
    this.#showState();
  }

  /** Counts what the worker has reported. The caller records it in the ledger, and calls `store`. */
  charge(amount: Amount): void {
    for (const budget of this.budgets) {
      budget.charge(amount);
      this.#holds.get(budget)?.reduce(amount);
    }
  }

  /** Frees what the worker has said that it will not use. */
  giveBack(amount: Amount): void {
    for (const hold of this.#holds.values()) hold.reduce(amount);
    this.store();
  }

  /** `spent` includes the worst case of each call whose usage is unknown, which is counted here. */
  chargeUnreported(spent: Amount): void {
    const { store, session, state } = this.services;
    const { used } = state.task;
    const tokens = spent.tokens - totalTokens(used);
    if (tokens <= 0) return;
    const amount = { tokens, costUsd: Math.max(0, spent.costUsd - used.costUsd) };
    for (const budget of this.#holds.keys()) {
      store.reservations.add(session, budget.account, amount);
      budget.charge(amount);
    }
  }

  /** Makes the stored reservations what is held now. */
  store(): void {
    const { store, session, state } = this.services;
    if (this.#holds.size === 0) return;
    store.transaction(() => {
      this.#removeReservations();
      const held = [...this.#holds].map(([{ account }, { amount }]) => [
        account,
        { ...amount, reservation: store.reservations.add(session, account, amount) },
      ]);
      state.saveTask({ held: Object.fromEntries(held) });
    });
  }

  /** A lost attempt may have spent all that it held, so its reservations stay. The next attempt begins with nothing. */
  forfeit(): void {
    this.services.state.saveTask({ held: {} });
    for (const [budget, hold] of this.#holds) {
      this.#holds.set(budget, budget.holds.add());
      hold.release({ isSpent: true });
    }
    this.#showState();
  }

  /** Frees what is left, once all that the task has spent is known. */
  refund(): void {
    this.#removeReservations();
    this.release({ isSpent: false });
  }

  /** With `isSpent`, what is left counts as spent until the task is joined again. */
  release(how: { isSpent: boolean }): void {
    for (const hold of this.#holds.values()) hold.release(how);
    this.#holds.clear();
    this.#kinds = [];
  }

  #removeReservations(): void {
    const { store, state } = this.services;
    const held = state.saved.task?.held ?? {};
    for (const { account } of this.#holds.keys())
      if (held[account]) store.reservations.remove(held[account].reservation);
  }

  #showState(): void {
    for (const hold of this.#holds.values()) hold.setState(this.#waits > 0 ? "waiting" : this.#state);
  }
}
