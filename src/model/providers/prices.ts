import { isObject, type JsonObject, numberAt } from "../../base/json.ts";
import { inputOf, type Tokens } from "../../base/usage.ts";
import type { Api, Price } from "../../settings/schema.ts";
import type { Provider } from "./providers.ts";

export interface ModelListing {
  /** As the price tables have it. */
  contextWindow?: number;
  /** In US dollars; `null` when the price is unknown. */
  costOf(tokens: Tokens): number | null;
}

/**
 * Models that are newer than the price package, and those of OpenRouter and DeepSeek that most users start with, so that
 * a start need not load the package. docs/providers.md says which of these figures are assumed.
 */
const RECENT_MODELS: Record<
  string,
  [window: number, input: number, output: number, cacheRead: number, cacheWrite?: number]
> = {
  "anthropic/claude-fable-5-2": [1_000_000, 8, 40, 0.2, 10],
  "anthropic/claude-opus-5-6": [1_000_000, 4, 20, 0.2, 5],
  "anthropic/claude-sonnet-5-6": [1_000_000, 2, 10, 0.1, 2.5],
  "openai/gpt-6.3-astra": [272_000, 8, 40, 0.4, 10],
  "openai/gpt-6.2-sol": [272_000, 2, 10, 0.1, 2.5],
  "google/gemini-4-carbon": [1_048_576, 4, 20, 0.2],
  "google/gemini-4-neon": [1_048_576, 3, 15, 0.15],
  "google/gemini-4-hydrogen": [1_048_576, 1.5, 7.5, 0.075],
  "openrouter/anthropic/claude-sonnet-5.5": [1_000_000, 2, 10, 0.1, 2.5],
  "deepseek/deepseek-v4-pro": [1_000_000, 0.66, 1.98, 0.022],
  "deepseek/deepseek-flash": [1_000_000, 0.15, 0.6, 0.003],
};
const DEEPSEEK_PEAK = { utcHours: [1, 2, 3, 6, 7, 8, 9], factor: 2 };
const GPT_LONG_CONTEXT = { above: 272_000, inputFactor: 2, outputFactor: 1.5 };

/** Whose prices apply to a gateway, by its API. Many vendors serve the Chat API, so that API implies no prices. */
const VENDOR_BY_API: Partial<Record<Api, string>> = {
  anthropic: "anthropic",
  "openai-responses": "openai",
  gemini: "google",
};
const SAMPLE: Tokens = { input: 1000, output: 1000, cacheRead: 0, cacheWrite: 0 };
const PRICED_VENDORS = ["anthropic", "openai", "google", "openrouter", "deepseek"];

/** Looks up a model's price and context window. A price in the settings overrides the tables. */
export async function lookUpListing(provider: Provider, id: string): Promise<ModelListing> {
  const { price, contextWindow: configuredWindow } = provider.models[id] ?? {};
  const vendor = PRICED_VENDORS.includes(provider.name) ? provider.name : VENDOR_BY_API[provider.api];
  const listed =
    vendor && !(price && configuredWindow) ? (recentListing(vendor, id) ?? (await packageListing(vendor, id))) : null;
  return {
    contextWindow: listed?.contextWindow,
    costOf: (tokens) => (price ? costAt(price, tokens) : (listed?.costOf(tokens) ?? null)),
  };
}

const costAt = ({ input, output, cacheRead = input, cacheWrite = input }: Price, tokens: Tokens): number =>
  (tokens.input * input + tokens.output * output + tokens.cacheRead * cacheRead + tokens.cacheWrite * cacheWrite) / 1e6;

function recentListing(vendor: string, id: string): ModelListing | null {
  const row = RECENT_MODELS[`${vendor}/${id}`];
  if (!row) return null;
  const [contextWindow, input, output, cacheRead, cacheWrite] = row;
  const price = { input, output, cacheRead, cacheWrite };
  return {
    contextWindow,
    costOf(tokens) {
      if (vendor === "deepseek" && DEEPSEEK_PEAK.utcHours.includes(new Date().getUTCHours()))
        return costAt(price, tokens) * DEEPSEEK_PEAK.factor;
      const { above, inputFactor, outputFactor } = GPT_LONG_CONTEXT;
      if (vendor !== "openai" || inputOf(tokens) <= above) return costAt(price, tokens);
      return costAt(price, { ...tokens, output: 0 }) * inputFactor + (tokens.output * output * outputFactor) / 1e6;
    },
  };
}

/** The price package is slow to load, so it is tried last. This use of it makes no network request. */
async function packageListing(providerId: string, id: string): Promise<ModelListing | null> {
  const { calcPrice } = await import("@pydantic/genai-prices");
  const quote = (tokens: Tokens) =>
    calcPrice(
      {
        input_tokens: inputOf(tokens),
        output_tokens: tokens.output,
        cache_read_tokens: tokens.cacheRead,
        cache_write_tokens: tokens.cacheWrite,
      },
      id,
      { providerId },
    );
  const sample = quote(SAMPLE);
  if (!sample) return null;
  const contextWindow = sample.model.context_window;
  // The package lists some models without a price, and quotes them as free.
  if (sample.total_price === 0) return { contextWindow, costOf: () => null };

  // A quote is slow, so flat rates are read once a minute. Some change with the hour.
  let rates: { minute: number; price: Price | undefined } | undefined;
  return {
    contextWindow,
    costOf(tokens) {
      const minute = Math.floor(Date.now() / 60_000);
      if (rates?.minute !== minute) rates = { minute, price: flatPrice({ ...quote(SAMPLE)?.model_price }) };
      return rates.price ? costAt(rates.price, tokens) : (quote(tokens)?.total_price ?? null);
    },
  };
}

/** The package's rates as a `Price`, unless they depend on the prompt's size or include a fee for each request. */
function flatPrice(rates: JsonObject): Price | undefined {
  if (rates.requests_kcount || Object.values(rates).some(isObject)) return undefined;
  const [input = 0, output = 0, cacheRead, cacheWrite] = ["input", "output", "cache_read", "cache_write"].map((kind) =>
    numberAt(rates, `${kind}_mtok`),
  );
  return { input, output, cacheRead, cacheWrite };
}
