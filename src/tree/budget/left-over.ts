// A forecast of what a budget has left when an agent's calls no longer fit. It sizes text, and never admits a call.
import { inputOf, NO_TOKENS, type Tokens } from "../../base/usage.ts";
import { LIMIT_KINDS, minus } from "./balance.ts";
import type { Budget } from "./budget.ts";
import { fitsIn, MIN_OUTPUT_TOKENS, type PlannedCall, worstCaseOf } from "./planned-call.ts";

/** A forecast ends here, since thousands of cached calls may fit. */
const MAX_CALLS = 500;

export interface NextCall extends Pick<PlannedCall, "costOf" | "inputTokens"> {
  /** The part of what is reserved for new text that the provider is likely to bill. */
  billedPart(): number;
  /** Of the agent's last call. */
  lastBill?: Tokens;
}

/**
 * The fraction of the budget that is left over if the call reserves `text` more tokens, each later one `laterText`
 * more, and all are billed like the last. It is 0 if too many calls fit to plan them.
 */
export function leftOverWith(call: NextCall, budget: Budget, text: number, laterText: number): number {
  const { costOf, lastBill = NO_TOKENS } = call;
  const { output } = lastBill;
  const isCached = lastBill.cacheRead + lastBill.cacheWrite > 0;
  const billedPart = call.billedPart();
  let left = budget.remaining;
  let sent = Math.min(inputOf(lastBill), call.inputTokens());
  let known = Math.min(sent + output, call.inputTokens());
  let added = call.inputTokens() - known + text;
  for (let calls = 0; fitsIn(left, worstCaseOf(call, known + added, 2 * MIN_OUTPUT_TOKENS)); calls++) {
    if (calls === MAX_CALLS) return 0;
    const input = known + added * billedPart;
    const tokens = isCached ? { input: 0, cacheRead: sent, cacheWrite: input - sent } : { input };
    left = minus(left, { tokens: input + output, costUsd: costOf({ ...NO_TOKENS, ...tokens, output }) ?? 0 });
    [sent, known, added] = [input, input + output, laterText];
  }
  return Math.min(...LIMIT_KINDS.map((kind) => (budget.limits[kind] ? left[kind] / budget.limits[kind] : 1)));
}
