// The worst case of a model call, and the output cap that it gets out of what a budget has left.
import type { Tokens } from "../../base/usage.ts";
import type { Amount } from "../../store/reservations.ts";
import { type Balance, LIMIT_KINDS } from "./balance.ts";

/** While other model calls are running, a new call waits until the budget can pay for this many output tokens. */
export const PREFERRED_OUTPUT_TOKENS = 1024;
/** The lowest output cap with which a model call can do anything useful. */
export const MIN_OUTPUT_TOKENS = 128;
/** Replaces `PREFERRED_OUTPUT_TOKENS` for a call with `needsRoom`. */
const LARGE_OUTPUT_TOKENS = 4096;

export interface PlannedCall {
  agent: string;
  model: string;
  /** An upper bound on the size of the input. It may fall while the call waits. A request's attempts share one function. */
  inputTokens(): number;
  /** Asks the provider for a count that may lower the bound. Never rejects. */
  countInput?(): Promise<void>;
  /** The bound of a smaller request that can replace this one. If only that fits, this call is refused. */
  smallerInputTokens?(): number;
  /** Whether the conversation is now worth shortening. If so, and this call does not fit, it is refused. */
  isStranded?(): boolean;
  maxOutputTokens: number;
  /** How many tokens the provider may write beyond the output cap. */
  overrun?(): number;
  /** The reply cannot be continued in a later call, so this call gets all the output that fits, and not a share. */
  needsRoom: boolean;
  /** The work can go on without the call, so one that cannot fit is refused, and does not exhaust the budget. */
  isOptional?: boolean;
  costOf(tokens: Tokens): number | null;
}

type Priced = Pick<PlannedCall, "costOf" | "overrun">;

/** The most that a call can cost. Any of its input may be billed as a cache write, which can have a higher price. */
export function worstCaseOf({ costOf, overrun }: Priced, input: number, cap: number): Amount {
  const output = cap + (overrun?.() ?? 0);
  const none = { input: 0, output, cacheRead: 0, cacheWrite: 0 };
  const costs = [costOf({ ...none, input }), costOf({ ...none, cacheWrite: input })];
  return { tokens: input + output, costUsd: Math.max(...costs.map((cost) => cost ?? 0)) };
}

const usefulCapOf = ({ maxOutputTokens, needsRoom, isOptional }: PlannedCall) =>
  Math.min(maxOutputTokens, needsRoom || isOptional ? LARGE_OUTPUT_TOKENS : PREFERRED_OUTPUT_TOKENS);

/** What a call needs for its longest reply. */
export const wholeAmountFor = (call: PlannedCall): Amount =>
  worstCaseOf(call, call.inputTokens(), call.maxOutputTokens);

/** What a call needs for a reply of a useful length. */
export const usefulAmountFor = (call: PlannedCall): Amount => worstCaseOf(call, call.inputTokens(), usefulCapOf(call));

/** What a call needs to start at all. */
export const leastAmountFor = (call: PlannedCall): Amount =>
  worstCaseOf(call, call.inputTokens(), Math.min(call.maxOutputTokens, MIN_OUTPUT_TOKENS));

export const fitsIn = (room: Amount, amount: Amount): boolean =>
  LIMIT_KINDS.every((kind) => amount[kind] <= room[kind]);

/** Whether the call does not fit in `room`, and the smaller one that can replace it does. */
export function fitsOnlyIfSmaller(call: PlannedCall, room: Amount): boolean {
  const { smallerInputTokens: inputTokens } = call;
  if (!inputTokens || fitsIn(room, leastAmountFor(call))) return false;
  return fitsIn(room, leastAmountFor({ ...call, inputTokens }));
}

/** How many input tokens, up to `most`, fit in `room` beside the output. A search, since a price may rise with the size. */
export function inputThatFits(call: Priced, room: Amount, output: number, most: number): number {
  const fits = (input: number) => fitsIn(room, worstCaseOf(call, input, output));
  if (fits(most)) return most;
  let [fitting, tooMany] = [0, most];
  while (tooMany - fitting > 1) {
    const middle = Math.floor((fitting + tooMany) / 2);
    if (fits(middle)) fitting = middle;
    else tooMany = middle;
  }
  return fitting;
}

/** How many output tokens fit in one of `shares` equal parts of `room`. Negative if even the input does not fit. */
function outputThatFits(call: PlannedCall, room: Amount, shares = 1): number {
  const [input, whole] = [worstCaseOf(call, call.inputTokens(), 0), wholeAmountFor(call)];
  const caps = LIMIT_KINDS.map((kind) => {
    const forOutput = room[kind] / shares - input[kind];
    const perToken = (whole[kind] - input[kind]) / call.maxOutputTokens;
    return forOutput < 0 ? -1 : perToken > 0 ? Math.floor(forOutput / perToken) : Number.POSITIVE_INFINITY;
  });
  return Math.min(...caps);
}

export interface Demand {
  /** How many calls should be able to run side by side. */
  parallelism: number;
  /** Calls without a bill have already taken a good part of the budget. */
  hasLostMuch: boolean;
}

/** The output cap with which the call may start now, or `null` if it must wait. */
export function capFor(call: PlannedCall, { free, remaining, reserved }: Balance, demand: Demand): number | null {
  const fits = outputThatFits(call, free);
  const part = partOfShare(outputThatFits(call, remaining, demand.parallelism), demand);
  // A reply that is cut off cannot be continued unless the budget holds two such calls.
  const mayBeLast = !demand.hasLostMuch && outputThatFits(call, remaining, 2) < part;
  const wanted = call.needsRoom || mayBeLast ? fits : part;
  const cap = Math.min(call.maxOutputTokens, fits, wanted);
  const least = reserved.size > 0 ? usefulCapOf(call) : Math.min(call.maxOutputTokens, MIN_OUTPUT_TOKENS);
  return cap < least ? null : cap;
}

/**
 * A call whose bill is lost is charged its whole cap, so it gets a small part of its fair share. A reply that is cut
 * off is paid for twice, so the part is larger where it would not hold an ordinary edit.
 */
function partOfShare(share: number, { hasLostMuch }: Demand): number {
  const part = hasLostMuch ? share / 40 : Math.max(share / 10, Math.min(share / 6, LARGE_OUTPUT_TOKENS));
  return Math.max(Math.floor(part), PREFERRED_OUTPUT_TOKENS);
}
