// Reads the usage that each API reports, for a reply or for a search.
import { dig, numberAt } from "../../base/json.ts";
import type { Tokens } from "../../base/usage.ts";

/** Each count in `usage` is a running total, not an increment. */
export const anthropicTokens = (before: Tokens | undefined, usage: unknown): Tokens => ({
  input: numberAt(usage, "input_tokens") ?? before?.input ?? 0,
  output: numberAt(usage, "output_tokens") ?? before?.output ?? 0,
  cacheRead: numberAt(usage, "cache_read_input_tokens") ?? before?.cacheRead ?? 0,
  cacheWrite: numberAt(usage, "cache_creation_input_tokens") ?? before?.cacheWrite ?? 0,
});

/** The other APIs count cached tokens in the prompt. A prompt of no tokens means that the server does not count. */
const tokensOf = (prompt = 0, output = 0, cacheRead = 0, cacheWrite = 0): Tokens | undefined =>
  prompt > 0 ? { input: prompt - cacheRead - cacheWrite, output, cacheRead, cacheWrite } : undefined;

export const responsesTokens = (usage: unknown) =>
  tokensOf(
    numberAt(usage, "input_tokens"),
    numberAt(usage, "output_tokens"),
    numberAt(usage, "input_tokens_details", "cached_tokens"),
    numberAt(usage, "input_tokens_details", "cache_write_tokens"),
  );

export const chatTokens = (usage: unknown) =>
  tokensOf(
    numberAt(usage, "prompt_tokens"),
    numberAt(usage, "completion_tokens"),
    // DeepSeek has a name of its own for them.
    numberAt(usage, "prompt_tokens_details", "cached_tokens") || numberAt(usage, "prompt_cache_hit_tokens"),
    numberAt(usage, "prompt_tokens_details", "cache_write_tokens"),
  );

export const geminiTokens = (usage: unknown) =>
  tokensOf(
    numberAt(usage, "promptTokenCount"),
    (numberAt(usage, "candidatesTokenCount") ?? 0) + (numberAt(usage, "thoughtsTokenCount") ?? 0),
    numberAt(usage, "cachedContentTokenCount"),
  );

/** With the user's own key for the upstream provider, OpenRouter's `cost` is only its fee. */
export function billedCost(usage: unknown): number | undefined {
  const cost = numberAt(usage, "cost");
  if (dig(usage, "is_byok") !== true) return cost;
  const upstream = numberAt(usage, "cost_details", "upstream_inference_cost");
  return upstream === undefined ? undefined : upstream + (cost ?? 0);
}
