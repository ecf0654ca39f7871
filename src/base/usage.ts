import { count } from "./text.ts";

export interface Tokens {
  /** Excludes cached tokens. */
  input: number;
  /** Includes reasoning. */
  output: number;
  cacheRead: number;
  cacheWrite: number;
}

export interface Usage extends Tokens {
  /** `null` when any part of it has no known price. */
  costUsd: number | null;
  /** The part of the cost that is known. Set if `costUsd` is `null` and an external agent took part. */
  knownCostUsd?: number;
  /** An external agent did not report its tokens, so the counts are only the known part. */
  hasUnknownTokens?: boolean;
}

export const NO_TOKENS: Readonly<Tokens> = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

/** All of a call's input, cached or not. */
export const inputOf = (tokens: Tokens): number => tokens.input + tokens.cacheRead + tokens.cacheWrite;

export const totalTokens = (tokens: Tokens): number =>
  tokens.input + tokens.output + tokens.cacheRead + tokens.cacheWrite;

/** Whether any model was called. */
export const isUsed = (usage: Usage): boolean => totalTokens(usage) > 0 || usage.hasUnknownTokens === true;

export const knownCost = ({ costUsd, knownCostUsd }: Usage): number => costUsd ?? knownCostUsd ?? 0;

export function sumUsage(usages: readonly Usage[]): Usage {
  // Skips agents that made no model call, so that their unknown price does not make the total unknown.
  const parts = usages.filter(isUsed);
  const sum = (amountOf: (usage: Usage) => number) => parts.reduce((total, usage) => total + amountOf(usage), 0);
  return {
    input: sum(({ input }) => input),
    output: sum(({ output }) => output),
    cacheRead: sum(({ cacheRead }) => cacheRead),
    cacheWrite: sum(({ cacheWrite }) => cacheWrite),
    costUsd: parts.some(({ costUsd }) => costUsd === null) ? null : sum(knownCost),
    ...(parts.some(({ knownCostUsd }) => knownCostUsd !== undefined) && { knownCostUsd: sum(knownCost) }),
    ...(parts.some(({ hasUnknownTokens }) => hasUnknownTokens) && { hasUnknownTokens: true }),
  };
}

export const dollars = (amount: number): string =>
  amount > 0 && amount < 0.0001 ? "under $0.0001" : `$${amount.toFixed(amount < 1 ? 4 : 2)}`;

export function describeCost({ costUsd, knownCostUsd = 0 }: Usage): string {
  if (costUsd !== null) return dollars(costUsd);
  return knownCostUsd >= 0.0001 ? `unknown (at least ${dollars(knownCostUsd)})` : "unknown";
}

export function describeUsage(usage: Usage): string {
  const counted = count(totalTokens(usage), "token");
  const tokens = !usage.hasUnknownTokens ? counted : totalTokens(usage) > 0 ? `at least ${counted}` : "tokens unknown";
  return `${tokens}, ${usage.costUsd === null ? "cost " : ""}${describeCost(usage)}`;
}

export const TOKEN_HEADINGS: readonly string[] = ["Input", "Output", "Cache read", "Cache write"];

/** One of a usage's counts for a table: "12+" if that is only the known part, and "?" if no part is known. */
export function tokenCell(
  tokens: number,
  usage: Usage,
  show = (known: number): string => known.toLocaleString("en-US"),
): string {
  return !usage.hasUnknownTokens ? show(tokens) : tokens > 0 ? `${show(tokens)}+` : "?";
}

/** A table row's cells, in the order of `TOKEN_HEADINGS`. */
export const tokenCells = (usage: Usage): string[] =>
  [usage.input, usage.output, usage.cacheRead, usage.cacheWrite].map((tokens) => tokenCell(tokens, usage));
