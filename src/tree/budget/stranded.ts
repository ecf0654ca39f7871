// A call is reserved as a cache miss. Where the cache is hit, a rest that would pay for many calls may thus admit none.
import { inputOf, type Tokens } from "../../base/usage.ts";
import { LIMIT_KINDS } from "./balance.ts";
import type { Budget } from "./budget.ts";
import { inputThatFits, MIN_OUTPUT_TOKENS, type PlannedCall, usefulAmountFor, worstCaseOf } from "./planned-call.ts";

/** A smaller fraction of a limit is not worth a shorter conversation. */
const MUCH_LEFT = 0.2;
/** The cache counts as hit if it took the input's cost below this fraction of its worst case. */
const CACHED_COST = 2 / 3;

/** How many input tokens fit in all the budgets, if the call does not fit in a cost limit of which much is left. */
export function roomIfStranded(
  call: PlannedCall,
  lastBill: () => Tokens | undefined,
  budgets: readonly Budget[],
): number | undefined {
  const isStranded = (budget: Budget) =>
    budget.limits.costUsd !== null &&
    LIMIT_KINDS.every((kind) => budget.remaining[kind] > MUCH_LEFT * (budget.limits[kind] ?? 0)) &&
    usefulAmountFor(call).costUsd > budget.remaining.costUsd;
  const bill = budgets.some(isStranded) && lastBill();
  if (!bill || !wasCached(call, bill)) return undefined;
  const most = call.inputTokens();
  return Math.min(...budgets.map(({ remaining }) => inputThatFits(call, remaining, 2 * MIN_OUTPUT_TOKENS, most)));
}

const wasCached = ({ costOf }: PlannedCall, bill: Tokens): boolean =>
  bill.cacheRead > 0 &&
  (costOf({ ...bill, output: 0 }) ?? 0) < CACHED_COST * worstCaseOf({ costOf }, inputOf(bill), 0).costUsd;
