// How much a conversation may grow, so that the calls which send it again can use up the budget.
import type { Amount } from "../../store/reservations.ts";
import { LIMIT_KINDS } from "./balance.ts";
import type { Budget } from "./budget.ts";
import { leftOverWith, type NextCall } from "./left-over.ts";
import { fitsIn, inputThatFits, MIN_OUTPUT_TOKENS, PREFERRED_OUTPUT_TOKENS, worstCaseOf } from "./planned-call.ts";

/** A call of at most this fraction of a limit leaves little unused if it does not fit. */
const SMALL_CALL = 0.15;
/** A larger call takes at most this fraction of what is left, so that its reply and the call after it fit too. */
const LARGE_CALL = 1 / 3;
/** Less text tells the model little, so a call gets this much room whatever its share, if it fits at all. */
const USEFUL_TEXT_TOKENS = 1500;
/** Enough for an exit code and an error. */
const SHORT_TEXT_TOKENS = 500;
/** Under a cost limit new text may always take this fraction of what is left: with caching, a large call is far from the last. */
const TEXT_FRACTION = 0.1;
/** A plan may leave this fraction of a limit over. One that left nothing would lose its last call to a small error. */
const LITTLE_LEFT = 0.1;
/** How many sizes of text a plan compares. */
const STEPS = 40;

/** Sizes of a call's new text: the least that is useful, that of its share, and all that fits. */
type Sizes = Record<"least" | "fair" | "whole", number>;

/** How many tokens the call's input may grow by: infinite if it may reach `most`. */
export function roomForText(call: NextCall, budget: Budget, most: number): number {
  const { limits, remaining } = budget;
  const inShare = inputThatFits(call, shareOf(budget), PREFERRED_OUTPUT_TOKENS, most);
  if (inShare === most) return Number.POSITIVE_INFINITY;
  const input = call.inputTokens();
  const atAll = inputThatFits(call, remaining, 2 * MIN_OUTPUT_TOKENS, most);
  // If the call will not fit anyway, the text stays whole for when the budget is raised.
  if (atAll <= input) return Number.POSITIVE_INFINITY;
  const whole = atAll - input;
  const useful = Math.max(USEFUL_TEXT_TOKENS, limits.costUsd === null ? 0 : Math.floor(TEXT_FRACTION * atAll));
  const least = Math.min(useful, whole);
  const fair = Math.max(inShare - input, least);
  if (fitsIn(smallCallIn(budget), worstCaseOf(call, input + USEFUL_TEXT_TOKENS, 0))) return fair;
  return sizeThatLeavesLeast(call, budget, { least, fair, whole });
}

/** Few large calls fit, so one that just does not would leave much over. Of the sizes that avoid that, the fairest. */
function sizeThatLeavesLeast(call: NextCall, budget: Budget, { least, fair, whole }: Sizes): number {
  const larger = Array.from({ length: STEPS + 1 }, (_, at) => least + Math.floor(((whole - least) * at) / STEPS));
  const plans = [fair, Math.min(SHORT_TEXT_TOKENS, least), ...larger].map((size) => {
    const leftOver = Math.max(LITTLE_LEFT, leftOverWith(call, budget, size, USEFUL_TEXT_TOKENS));
    // A short text is worth it only if that gains a whole call.
    return { size, loss: size < least ? leftOver + LITTLE_LEFT : leftOver };
  });
  plans.sort((a, b) => a.loss - b.loss || Math.abs(a.size - fair) - Math.abs(b.size - fair));
  return plans[0]?.size ?? fair;
}

function smallCallIn({ limits, remaining }: Budget): Amount {
  const small = { ...remaining };
  for (const kind of LIMIT_KINDS)
    small[kind] = Math.min(remaining[kind], SMALL_CALL * (limits[kind] ?? Number.POSITIVE_INFINITY));
  return small;
}

function shareOf(budget: Budget): Amount {
  const { remaining, parallelism } = budget;
  const share = smallCallIn(budget);
  for (const kind of LIMIT_KINDS)
    share[kind] = Math.max(share[kind], remaining[kind] * Math.min(LARGE_CALL, 1 / parallelism));
  return share;
}
