import type { Clock } from "../base/clock.ts";
import { RefusalError } from "../base/refusal.ts";
import { type Tokens, totalTokens, type Usage } from "../base/usage.ts";
import { WaitQueue } from "../base/wait-queue.ts";
import type { BudgetLimits } from "../contract/enums.ts";
import type { Amount } from "../store/reservations.ts";
import type { Store } from "../store/store.ts";

/** While other model calls are running, a new call waits until the budget can pay for this many output tokens. */
const PREFERRED_OUTPUT_TOKENS = 1024;
/** The lowest output cap with which a model call can do anything useful. */
const MIN_OUTPUT_TOKENS = 128;
/**
 * The part of its fair share that a call reserves for output. It is well below 1 because a call whose usage is never
 * reported is charged its whole reservation.
 */
const RESERVED_FRACTION = 1 / 3;
/** Replaces `PREFERRED_OUTPUT_TOKENS` for a call with `needsRoom`. */
const LARGE_OUTPUT_TOKENS = 4096;
const LIMIT_KINDS = ["tokens", "costUsd"] as const;

export interface PlannedCall {
  agent: string;
  model: string;
  /** An upper bound on the size of the input. */
  inputTokens: number;
  maxOutputTokens: number;
  /** The reply cannot be continued in a later call, so this call gets all the output that fits, and not a share. */
  needsRoom: boolean;
  /** The work can go on without the call, so one that cannot fit is refused, and does not exhaust the budget. */
  isOptional?: boolean;
  costOf(tokens: Tokens): number | null;
}

interface Bill {
  usage: Usage | null;
  /** The part of the usage that was not reported. With a limit set, that part is charged at its worst case. */
  unknown: "nothing" | "output" | "everything";
}

interface Grant {
  maxOutputTokens: number;
  settle(bill: Bill): void;
}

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

export interface HoldRequest {
  least: Amount;
  /** For a call with `needsRoom`: as much of this is added as is free. */
  whole?: Amount;
}

/** "queued": no worker has the task yet. "waiting": it cannot end before it gets more, or its parent's answer. */
export type HoldState = "queued" | "working" | "waiting";

export interface BudgetServices {
  session: string;
  /** The id of the session, or of the group whose budget this is. */
  account: string;
  store: Store;
  clock: Clock;
  /** How many calls should be able to run side by side. */
  parallelism(): number;
  /** Called when the budget is exhausted: no waiting call fits, and no call in flight could free its reservation. */
  onExhausted(): void;
}

/** A session's or a group's spending. A model call starts only if its worst case fits, so the limit is never passed. */
export class Budget {
  readonly #queue = new WaitQueue<PlannedCall, { cap: number; worstCase: Amount } | "refused">();
  readonly #shareQueue = new WaitQueue<ShareRequest, Amount | "refused">();
  readonly #holdQueue = new WaitQueue<HoldRequest & { held: Amount }, Amount>();
  /** These amounts are in `#inFlight` too. */
  readonly #holds = new Map<Amount, HoldState>();
  readonly #limitWatchers = new Set<() => void>();
  readonly #inFlight = new Set<Amount>();
  /** Includes the worst case of every earlier call whose usage is unknown. */
  #spent: Amount;

  constructor(
    private currentLimits: BudgetLimits,
    private readonly services: BudgetServices,
  ) {
    this.#spent = sum(services.store.reservations.chargedTo(services.session, services.account));
  }

  get account(): string {
    return this.services.account;
  }

  get limits(): BudgetLimits {
    return this.currentLimits;
  }

  get spent(): Amount {
    return this.#spent;
  }

  get remaining(): Amount {
    const left = (kind: keyof Amount) =>
      Math.max(0, (this.limits[kind] ?? Number.POSITIVE_INFINITY) - this.#spent[kind]);
    return { tokens: left("tokens"), costUsd: left("costUsd") };
  }

  get hasReservations(): boolean {
    return this.#inFlight.size > 0;
  }

  get isPassed(): boolean {
    return this.#exceeds(this.#spent);
  }

  /** Whether the limit is passed if all that is reserved gets spent, as after it was lowered. */
  get isOvercommitted(): boolean {
    return this.#exceeds(sum([this.#spent, ...this.#inFlight]));
  }

  setLimits(limits: BudgetLimits): void {
    this.currentLimits = limits;
    for (const watcher of [...this.#limitWatchers]) watcher();
    this.#admit();
  }

  /** Returns the function that ends the watch. */
  onLimitsChange(watcher: () => void): () => void {
    this.#limitWatchers.add(watcher);
    return () => void this.#limitWatchers.delete(watcher);
  }

  /** Counts spending that was not reserved. The caller records it in the ledger. */
  charge(amount: Amount): void {
    this.#spent = sum([this.#spent, amount]);
  }

  /** Waits for a share of the cost limit, and stores it. Returns `null` if `least` will never fit. */
  async reserveShare(request: ShareRequest, signal: AbortSignal): Promise<Share | null> {
    const { session, account, store } = this.services;
    const granted = this.#shareQueue.join(request, signal);
    this.#admit();
    const held = await granted;
    if (held === "refused") return null;
    let reservation = store.reservations.add(session, account, held);
    return {
      costUsd: held.costUsd,
      charge: (amount) => {
        this.charge(amount);
        held.costUsd = Math.max(0, held.costUsd - amount.costUsd);
        store.reservations.remove(reservation);
        reservation = store.reservations.add(session, account, held);
      },
      release: ({ isSpent }) => {
        if (isSpent) this.charge(held);
        else store.reservations.remove(reservation);
        this.#inFlight.delete(held);
        this.#admit();
      },
    };
  }

  /** `stored` is what was stored for the same task earlier. It has counted as spent since, and is now held again. */
  hold(stored: Amount = { tokens: 0, costUsd: 0 }): Hold {
    const held = { ...stored };
    this.charge({ tokens: -held.tokens, costUsd: -held.costUsd });
    this.#inFlight.add(held);
    this.#holds.set(held, "queued");
    return {
      amount: held,
      extend: (request, signal) => {
        const granted = this.#holdQueue.join({ ...request, held }, signal);
        this.#admit();
        return granted;
      },
      reduce: (amount) => {
        for (const kind of LIMIT_KINDS) held[kind] = Math.max(0, held[kind] - amount[kind]);
        this.#admit();
      },
      setState: (state) => {
        if (this.#holds.has(held)) this.#holds.set(held, state);
        this.#admit();
      },
      release: ({ isSpent }) => {
        if (!this.#holds.delete(held)) return;
        if (isSpent) this.charge(held);
        this.#inFlight.delete(held);
        this.#admit();
      },
    };
  }

  /** Waits until the call fits. The reservation is stored before the call, so that a crash cannot hide what it cost. */
  async reserve(call: PlannedCall, signal: AbortSignal): Promise<Grant> {
    const { session, account, store, clock } = this.services;
    const granted = this.#queue.join(call, signal);
    this.#admit();
    const grant = await granted;
    if (grant === "refused")
      throw new RefusalError("Refused: what is left of the budget does not cover this call. Go on without it.");
    const { cap, worstCase } = grant;
    const startedAt = clock.now();
    const reservation = LIMIT_KINDS.some((kind) => this.limits[kind] !== null)
      ? store.reservations.add(session, account, worstCase)
      : null;

    const settle = ({ usage, unknown }: Bill) => {
      const known = usage ? [{ tokens: totalTokens(usage), costUsd: usage.costUsd ?? 0 }] : [];
      const unreported = {
        nothing: [],
        output: [worstCaseOf({ ...call, inputTokens: 0 }, cap)],
        everything: [worstCase],
      }[unknown];
      const charged = reservation === null ? [] : unreported;
      store.transaction(() => {
        if (usage && account === session)
          store.ledger.addModelCall(session, call.agent, call.model, usage, { startedAt, endedAt: clock.now() });
        if (reservation !== null) store.reservations.remove(reservation);
        for (const amount of charged) store.reservations.add(session, account, amount);
      });
      this.#spent = sum([this.#spent, ...known, ...charged]);
      this.#inFlight.delete(worstCase);
      this.#admit();
    };
    // A call that was aborted just as it was granted is never sent, so it costs nothing.
    if (signal.aborted) settle({ usage: null, unknown: "nothing" });
    signal.throwIfAborted();
    return { maxOutputTokens: cap, settle };
  }

  #admit(): void {
    this.#queue.serve((call) => this.#grant(call), { mayOvertake: true });
    this.#holdQueue.serve(({ held, ...request }) => this.#extendHold(held, request), { mayOvertake: true });
    if (this.#queue.length + this.#holdQueue.length > 0 && !this.#mayFreeSome()) this.services.onExhausted();
    this.#shareQueue.serve((request) => this.#grantShare(request));
  }

  /** Whether something that is reserved will be released. A queued task may never start while others wait in the workers' slots. */
  #mayFreeSome(): boolean {
    if (this.#inFlight.size > this.#holds.size) return true;
    const states = new Set(this.#holds.values());
    return states.has("working") || (states.has("queued") && !states.has("waiting"));
  }

  /**
   * A hold grows by little more than it needs, because a lost worker is charged all of it. The first parts are
   * 1/12, 1/24, 1/40, ... of what is free, so that any number of queued tasks holds less than a quarter.
   */
  #extendHold(held: Amount, { least, whole }: HoldRequest): Amount | null {
    const used = sum([this.#spent, ...this.#inFlight]);
    const holders = this.#holds.size;
    const isFirst = held.tokens === 0 && held.costUsd === 0;
    const part = (isFirst ? 1 / (holders + 2) : RESERVED_FRACTION) / (holders + 1) / 2;
    const added = { tokens: 0, costUsd: 0 };
    for (const kind of LIMIT_KINDS) {
      const limit = this.limits[kind];
      if (limit === null) continue;
      const free = limit - used[kind];
      if (free < least[kind]) return null;
      added[kind] = Math.min(free, Math.max(least[kind] + (free - least[kind]) * part, whole?.[kind] ?? 0));
    }
    added.tokens = Math.floor(added.tokens);
    Object.assign(held, sum([held, added]));
    // It goes on at once, and must not pass for one that still waits.
    if (this.#holds.get(held) === "waiting") this.#holds.set(held, "working");
    return added;
  }

  #exceeds(amount: Amount): boolean {
    return LIMIT_KINDS.some((kind) => amount[kind] > (this.limits[kind] ?? Number.POSITIVE_INFINITY));
  }

  /** A share is at most half of what is free, so that the other agents can go on while it is held. */
  #grantShare({ least, most }: ShareRequest) {
    const left = this.remaining.costUsd;
    const half = (left - sum([...this.#inFlight]).costUsd) / 2;
    if (half < least) return left / 2 < least ? ("refused" as const) : null;
    // The limit may have been lifted while the request waited.
    const fairShare = Math.max(least, Number.isFinite(left) ? left / this.services.parallelism() : 0);
    const held = { tokens: 0, costUsd: Math.min(half, fairShare, most) };
    this.#inFlight.add(held);
    return held;
  }

  #grant(call: PlannedCall) {
    const usefulCap = Math.min(call.maxOutputTokens, LARGE_OUTPUT_TOKENS);
    if (call.isOptional && this.#outputThatFits(call, this.#spent, 1) < usefulCap) return "refused" as const;
    const fits = this.#outputThatFits(call, sum([this.#spent, ...this.#inFlight]), 1);
    const fairShare = this.#outputThatFits(call, this.#spent, this.services.parallelism());
    const wanted = call.needsRoom ? fits : Math.max(Math.floor(fairShare * RESERVED_FRACTION), PREFERRED_OUTPUT_TOKENS);
    const cap = Math.min(call.maxOutputTokens, fits, wanted);
    const worthWaitingFor = call.needsRoom ? LARGE_OUTPUT_TOKENS : PREFERRED_OUTPUT_TOKENS;
    if (cap < Math.min(call.maxOutputTokens, this.#inFlight.size > 0 ? worthWaitingFor : MIN_OUTPUT_TOKENS))
      return null;
    const worstCase = worstCaseOf(call, cap);
    this.#inFlight.add(worstCase);
    return { cap, worstCase };
  }

  /**
   * How many output tokens fit in one of `shares` equal parts of what is left after `used`. Negative if even the input
   * does not fit.
   */
  #outputThatFits(call: PlannedCall, used: Amount, shares: number): number {
    const caps = LIMIT_KINDS.map((kind) => {
      const limit = this.limits[kind];
      if (limit === null) return Number.POSITIVE_INFINITY;
      const input = worstCaseOf(call, 0)[kind];
      const room = (limit - used[kind]) / shares - input;
      const perToken = (worstCaseOf(call, call.maxOutputTokens)[kind] - input) / call.maxOutputTokens;
      return room < 0 ? -1 : perToken > 0 ? Math.floor(room / perToken) : Number.POSITIVE_INFINITY;
    });
    return Math.min(...caps);
  }
}

/** Reserves the call in each budget, from the innermost group's to the session's. */
export async function reserveInAll(
  [inner, ...outer]: readonly [...Budget[], Budget],
  call: PlannedCall,
  signal: AbortSignal,
): Promise<Grant> {
  const innerGrant = await inner.reserve(call, signal);
  if (outer.length === 0) return innerGrant;
  const cappedCall = { ...call, maxOutputTokens: innerGrant.maxOutputTokens };
  const outerGrant = await reserveInAll(outer as [Budget], cappedCall, signal).catch((error) => {
    innerGrant.settle({ usage: null, unknown: "nothing" });
    throw error;
  });
  // Settle the session's budget first, because that writes the ledger. A crash between the two then overcharges the
  // group, and does not lose the call.
  const settle = (bill: Bill) => {
    for (const grant of [outerGrant, innerGrant]) grant.settle(bill);
  };
  return { maxOutputTokens: outerGrant.maxOutputTokens, settle };
}

/** The most that the call can cost. Any of its input may be billed as a cache write, which can have a higher price. */
function worstCaseOf({ inputTokens, costOf }: PlannedCall, output: number): Amount {
  const none = { input: 0, output, cacheRead: 0, cacheWrite: 0 };
  const costs = [costOf({ ...none, input: inputTokens }), costOf({ ...none, cacheWrite: inputTokens })];
  return { tokens: inputTokens + output, costUsd: Math.max(...costs.map((cost) => cost ?? 0)) };
}

/** What a call needs for its longest reply. */
export const wholeAmountFor = (call: PlannedCall): Amount => worstCaseOf(call, call.maxOutputTokens);

/** What a call needs for a reply of a useful length. */
export const usefulAmountFor = (call: PlannedCall): Amount =>
  worstCaseOf(
    call,
    Math.min(call.maxOutputTokens, call.needsRoom || call.isOptional ? LARGE_OUTPUT_TOKENS : PREFERRED_OUTPUT_TOKENS),
  );

const sum = (amounts: readonly Amount[]): Amount => ({
  tokens: amounts.reduce((total, { tokens }) => total + tokens, 0),
  costUsd: amounts.reduce((total, { costUsd }) => total + costUsd, 0),
});
