import { type Bill, DoesNotFitError, type Permit } from "../../base/permit.ts";
import { inputOf, totalTokens, type Usage } from "../../base/usage.ts";
import { WaitQueue } from "../../base/wait-queue.ts";
import type { Amount } from "../../store/reservations.ts";
import { type Balance, minus, sum } from "./balance.ts";
import { capFor, fitsIn, fitsOnlyIfSmaller, type PlannedCall, usefulAmountFor, worstCaseOf } from "./planned-call.ts";
import type { BudgetServices } from "./services.ts";

/** Once calls without a bill have taken this fraction of a limit, the others get lower output caps. */
const MUCH_LOST = 0.05;

interface Waiter {
  call: PlannedCall;
  wasCounted: boolean;
}

/** A call in flight. */
interface Started {
  call: PlannedCall;
  cap: number;
  /** Not worked out until a budget needs it. */
  worstCase?: Amount;
  /** The id of the stored worst case, once this budget has a limit. */
  reservation?: number;
}

/** An attempt that was charged its worst case, because nothing of its bill came. */
interface LostAttempt {
  cap: number;
  charged: Amount;
  reservation: number;
}

/** Reserves the worst case of each model call in one budget, and replaces it with the bill. */
export class Calls {
  readonly #queue = new WaitQueue<Waiter, { cap: number; worstCase: Amount } | "refused">();
  /** Keyed by what the attempts of one request share. */
  readonly #lostAttempts = new WeakMap<PlannedCall["inputTokens"], LostAttempt[]>();
  /** The calls in flight that began while this budget had no limit. */
  readonly #unlimited = new Set<Started>();
  #counting = 0;

  constructor(
    private readonly balance: Balance,
    /** The part of what is spent for which no bill came. */
    private lost: Amount,
    private readonly services: BudgetServices,
    private readonly onChange: () => void,
  ) {}

  get waiting(): number {
    return this.#queue.length;
  }

  /** Whether a provider is counting the input of a waiting call, which may then fit. */
  get isCounting(): boolean {
    return this.#counting > 0;
  }

  /** Waits until the call fits. The reservation is stored before the call, so that a crash cannot hide what it cost. */
  async reserve(call: PlannedCall, signal: AbortSignal): Promise<Permit> {
    const granted = this.#queue.join({ call, wasCounted: false }, signal);
    this.onChange();
    const grant = await granted;
    if (grant === "refused") throw new DoesNotFitError();
    const permit = this.#permitFor({ call, ...grant });
    // A call that was aborted just as it was granted is never sent, so it costs nothing.
    if (signal.aborted) permit.settle({ usage: null, unknown: "nothing" });
    signal.throwIfAborted();
    return permit;
  }

  startUnlimited(call: PlannedCall): Permit {
    return this.#permitFor({ call, cap: call.maxOutputTokens });
  }

  /** A limit that has just been set must cover the calls that began without one, also if their bills are lost. */
  reserveForUnlimited(): void {
    for (const started of this.#unlimited) this.#storeReservation(started);
    this.#unlimited.clear();
  }

  #storeReservation(started: Started): void {
    const { session, account, store } = this.services;
    started.worstCase ??= this.#start(started.call, started.cap).worstCase;
    started.reservation ??= store.reservations.add(session, account, started.worstCase);
  }

  #permitFor(started: Started): Permit {
    const { store, clock } = this.services;
    const { call, cap } = started;
    const startedAt = clock.now();
    if (this.balance.isLimited) this.#storeReservation(started);
    else this.#unlimited.add(started);

    const settle = ({ usage, unknown }: Bill) => {
      const { reservation, worstCase } = started;
      this.#unlimited.delete(started);
      if (usage) this.balance.charge(amountOf(usage));
      const write = () => {
        if (usage) this.#record(call, usage, startedAt);
        if (reservation === undefined) return;
        store.reservations.remove(reservation);
        if (unknown === "everything") this.#loseAttempt(call, cap);
        else if (usage) this.#lowerLostAttempts(call, inputOf(usage));
        if (usage && unknown === "output") this.#chargeLost(restOfOutput(call, usage, cap));
      };
      // Nothing waits for a bill that no budget needs. The store reports its own failure, and stores the reply after it.
      if (!worstCase) return void store.sharedTransaction(write).catch(() => {});
      store.transaction(write);
      this.balance.reserved.delete(worstCase);
      this.onChange();
    };
    return { maxOutputTokens: cap, settle };
  }

  #record({ agent, model }: PlannedCall, usage: Usage, startedAt: number): void {
    const { session, account, store, clock } = this.services;
    if (account === session)
      store.ledger.addModelCall(session, agent, model, usage, { startedAt, endedAt: clock.now() });
  }

  /** Starts each waiting call that fits. */
  serve(): void {
    this.#queue.serve((waiter) => this.#grant(waiter), { mayOvertake: true });
  }

  #grant(waiter: Waiter) {
    const { balance } = this;
    const { call } = waiter;
    if (!balance.isLimited) return this.#start(call, call.maxOutputTokens);
    if (!fitsIn(balance.remaining, usefulAmountFor(call))) {
      if (call.isOptional) return "refused" as const;
      if (call.countInput && !waiter.wasCounted) this.#count(waiter);
      if (this.isCounting) return null;
      if (fitsOnlyIfSmaller(call, balance.remaining) || call.isStranded?.()) return "refused" as const;
    }
    const hasLostMuch = balance.exceeds(this.lost, MUCH_LOST);
    const cap = capFor(call, balance, { parallelism: this.services.parallelism(), hasLostMuch });
    return cap === null ? null : this.#start(call, cap);
  }

  #start(call: PlannedCall, cap: number) {
    const worstCase = worstCaseOf(call, call.inputTokens(), cap);
    this.balance.reserved.add(worstCase);
    return { cap, worstCase };
  }

  #count(waiter: Waiter): void {
    waiter.wasCounted = true;
    this.#counting++;
    void waiter.call.countInput?.().then(() => {
      this.#counting--;
      this.onChange();
    });
  }

  #loseAttempt(call: PlannedCall, cap: number): void {
    const charged = worstCaseOf(call, call.inputTokens(), cap);
    const earlier = this.#lostAttempts.get(call.inputTokens) ?? [];
    this.#lostAttempts.set(call.inputTokens, [...earlier, { cap, charged, reservation: this.#chargeLost(charged) }]);
  }

  /** The bill of a retry shows how large the input of the earlier attempts was. */
  #lowerLostAttempts(call: PlannedCall, input: number): void {
    if (input === 0) return;
    for (const { cap, charged, reservation } of this.#lostAttempts.get(call.inputTokens) ?? []) {
      this.services.store.reservations.remove(reservation);
      this.balance.refund(charged);
      this.lost = minus(this.lost, charged);
      this.#chargeLost(worstCaseOf(call, input, cap));
    }
    this.#lostAttempts.delete(call.inputTokens);
  }

  /** Returns the id of the reservation that stores the charge. */
  #chargeLost(amount: Amount): number {
    const { session, account, store } = this.services;
    this.balance.charge(amount);
    this.lost = sum([this.lost, amount]);
    return store.reservations.add(session, account, amount);
  }
}

const amountOf = (usage: Usage): Amount => ({ tokens: totalTokens(usage), costUsd: usage.costUsd ?? 0 });

/** What a call that broke off can have cost beyond its reported usage. The price of output may depend on the input. */
const restOfOutput = ({ costOf }: PlannedCall, usage: Usage, cap: number): Amount =>
  minus(
    { tokens: cap, costUsd: costOf({ ...usage, output: cap }) ?? 0 },
    { tokens: usage.output, costUsd: Math.min(usage.costUsd ?? 0, costOf(usage) ?? 0) },
  );
