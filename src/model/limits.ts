import type { Provider } from "./providers.ts";

const ASSUMED_WINDOW = 128_000;
/** The most that is tried on a model whose limit nobody has told us. */
const ASSUMED_OUTPUT_LIMIT = 128_000;
/** Enough for any ordinary reply. A higher cap would only hold more of a budget or of a provider's credit. */
const USUAL_CAP = 64_000;
const MIN_OUTPUT_LIMIT = 256;

/** The most that a model can write in one reply, by the maker's name for it. The first match counts. */
const OUTPUT_LIMITS: [name: RegExp, tokens: number][] = [
  [/claude-3-7|claude-sonnet-4(?!-[6-9])|claude-(opus|haiku)-4-5/, 64_000],
  [/claude-3/, 8192],
  [/claude-opus-4(?!-[5-9])/, 32_000],
  [/claude-\w+-[4-9]/, 128_000],
  [/gpt-4o|gpt-5.*chat/, 16_384],
  [/gpt-4-1\b/, 32_768],
  [/gpt-[5-9]/, 128_000],
  [/\bo[134]\b/, 100_000],
  [/gemini-4-(argon|carbon)/, 32_768],
  [/gemini-(2-5|[3-9])/, 65_536],
  [/deepseek-(v4|flash)/, 384_000],
];

/** In tokens. Each is missing where its source does not say. */
export interface KnownLimits {
  contextWindow?: number;
  outputLimit?: number;
}

/** One model's context window and output limit, from the settings, its server, the tables and its errors. */
export class ModelLimits {
  readonly #set: KnownLimits;
  readonly #listed: KnownLimits;
  #fromServer: KnownLimits = {};
  #fromErrors: KnownLimits = {};

  constructor(
    private readonly provider: Provider,
    id: string,
    listedWindow: number | undefined,
  ) {
    const { contextWindow, maxOutputTokens } = provider.models[id] ?? {};
    const name = id.toLowerCase().replaceAll(".", "-");
    this.#set = { contextWindow, outputLimit: maxOutputTokens };
    this.#listed = { contextWindow: listedWindow, outputLimit: OUTPUT_LIMITS.find(([one]) => one.test(name))?.[1] };
  }

  get contextWindow(): number {
    return this.#known("contextWindow") ?? ASSUMED_WINDOW;
  }

  get outputLimit(): number {
    return this.#known("outputLimit") ?? ASSUMED_OUTPUT_LIMIT;
  }

  /** The output cap of an ordinary request. */
  get usualCap(): number {
    const { contextWindow, outputLimit } = this;
    if (this.#set.outputLimit) return outputLimit;
    const quarter = Math.floor(contextWindow / 4);
    if (this.#known("outputLimit")) return Math.min(outputLimit, USUAL_CAP, quarter);
    // Many small servers reject more than 8,192. Nearly all that OpenRouter serves takes more.
    return Math.min(contextWindow >= 200_000 || this.provider.name === "openrouter" ? 32_000 : 8192, quarter);
  }

  /** Whether the settings and the tables leave nothing to ask the server. */
  get areKnown(): boolean {
    return Boolean(this.#set.contextWindow ?? (this.#listed.contextWindow && this.#listed.outputLimit));
  }

  learnFromServer(limits: KnownLimits): void {
    // A server that was started again with another size has outdated its errors.
    if (limits.contextWindow !== this.#fromServer.contextWindow) this.#fromErrors = {};
    this.#fromServer = limits;
  }

  learnWindow(stated: number | undefined): void {
    if (stated && stated < this.contextWindow) this.#fromErrors.contextWindow = stated;
  }

  /** After a cap was rejected: the limit is the largest smaller number in the error, or else may be half. */
  learnOutputLimit(rejected: number, said: string): boolean {
    const numbers = said.match(/\d{1,3}(,\d{3})+|\d+/g)?.map((digits) => Number(digits.replaceAll(",", ""))) ?? [];
    const stated = Math.max(...numbers.filter((number) => number >= 1000 && number < rejected));
    // Rounded down, since Gemini names the first number that is too high.
    const limit = 8 * Math.floor((stated > 0 ? stated : rejected / 2) / 8);
    if (limit < MIN_OUTPUT_LIMIT) return false;
    this.#fromErrors.outputLimit = Math.min(limit, this.outputLimit);
    return true;
  }

  /** A setting beats the tables, but cannot raise what the server has said. */
  #known(limit: keyof KnownLimits): number | undefined {
    const base = this.#set[limit] ?? this.#fromServer[limit] ?? this.#listed[limit];
    const all = [base, this.#fromServer[limit], this.#fromErrors[limit]].filter((tokens) => tokens !== undefined);
    return all.length > 0 ? Math.min(...all) : undefined;
  }
}
