// An upper bound on the input tokens of a request, which is what a budget reserves for it.
import { memoized } from "../base/memo.ts";
import { inputOf, type Tokens } from "../base/usage.ts";
import { maxImageTokens } from "../model/count/image-tokens.ts";
import { type AssistantMessage, imagesOf, type Message, type Prefix } from "../model/messages.ts";
import type { ModelRequest } from "../model/model.ts";

/** An allowance for the tokens that providers add around the tools and messages. */
const FRAMING_TOKENS = 600;
/** A provider's count includes that framing, so this allows only for a change in it, as with another effort. */
const COUNTED_FRAMING_TOKENS = 150;
/** An allowance for what providers add around each tool, message and part of a reply, beyond the field names in Covey's own JSON. */
const ITEM_FRAMING_TOKENS = 32;
/** Anthropic calls its count an estimate that may differ a little from the bill. */
const COUNT_MARGIN = 1.02;
/** An allowance for a message's heading and its marks of clipping in a transcript. */
const TRANSCRIPT_TOKENS_PER_MESSAGE = 100;

/** An upper bound on tokens, since no tokeniser produces more than one token per byte. */
const bytesOf = (value: unknown) => Buffer.byteLength(JSON.stringify(value));
const prefixBytes = memoized((prefix: Prefix) => bytesOf(prefix) + prefix.tools.length * ITEM_FRAMING_TOKENS);

const maxTokensIn = (message: Message): number =>
  imagesOf(message).reduce(
    (sum, image) => sum + maxImageTokens(image),
    bytesOf({ ...message, image: undefined, images: undefined }) +
      (message.role === "assistant" ? message.parts.length : 1) * ITEM_FRAMING_TOKENS,
  );

/** What the providers' bills have shown about the sizes of one session's requests. */
export class KnownCounts {
  /** The smallest input of any request with a prefix, by model and prefix. The prefix alone cannot be larger. */
  readonly ofPrefix = new Map<string, number>();
  /** The input of a request, by its last message. */
  readonly upTo = new WeakMap<Message, { model: string; tokens: number }>();
}

export type BoundedRequest = Pick<ModelRequest, "prefix" | "messages" | "cacheKey"> & {
  /** A bound on the messages that is known in another way. */
  maxMessageTokens?: number;
};

/** The provider's own count of as much of the request as it has counted, plus a token for every other byte. */
export class InputBound {
  readonly #prefixKey: string;
  /** Measured on first use, since without a budget nobody asks. */
  #parts: { counted: number; uncounted: number } | undefined;
  #ofWhole = Number.POSITIVE_INFINITY;

  constructor(
    private readonly request: BoundedRequest,
    private readonly model: string,
    private readonly known: KnownCounts,
  ) {
    this.#prefixKey = `${model} ${request.cacheKey}`;
  }

  readonly tokens = (): number => {
    const { counted, uncounted } = this.#measured;
    const start = counted || (this.known.ofPrefix.get(this.#prefixKey) ?? Number.POSITIVE_INFINITY);
    const byCount = COUNTED_FRAMING_TOKENS + Math.min(start + uncounted, this.#ofWhole);
    return counted ? byCount : Math.min(byCount, FRAMING_TOKENS + prefixBytes(this.request.prefix) + uncounted);
  };

  /** Whether a count by the provider could lower the bound by enough to be worth a request. */
  get isLoose(): boolean {
    const { counted } = this.#measured;
    return this.#ofWhole === Number.POSITIVE_INFINITY && this.tokens() > counted * COUNT_MARGIN + 2 * FRAMING_TOKENS;
  }

  /** Takes the answer of a counting route. One below an earlier bill is a gateway's guess. */
  noteCount(tokens: number): void {
    if (tokens >= this.#measured.counted) this.#ofWhole = Math.ceil(tokens * COUNT_MARGIN);
  }

  /** Takes the usage of an attempt at this request. */
  noteBill(usage: Tokens): void {
    const tokens = inputOf(usage);
    const last = this.request.messages.at(-1);
    if (tokens === 0 || !last) return;
    const { ofPrefix, upTo } = this.known;
    this.#ofWhole = tokens;
    ofPrefix.set(this.#prefixKey, Math.min(tokens, ofPrefix.get(this.#prefixKey) ?? tokens));
    upTo.set(last, { model: this.model, tokens });
  }

  get #measured() {
    this.#parts ??= this.#measure();
    return this.#parts;
  }

  #measure() {
    const { messages, maxMessageTokens = Number.POSITIVE_INFINITY } = this.request;
    const last = messages.findLastIndex((message) => message.role === "assistant");
    const reply = messages[last];
    const counted = reply?.role === "assistant" ? this.#countBefore(reply, messages[last - 1]) : 0;
    const rest = counted > 0 ? messages.slice(last) : messages;
    const bytes = rest.reduce((sum, message) => sum + maxTokensIn(message), 0);
    return { counted, uncounted: Math.min(bytes, maxMessageTokens) };
  }

  /** Includes the reply's output where its bytes may not cover that, as with reasoning that the provider keeps hidden. */
  #countBefore(reply: AssistantMessage, before: Message | undefined): number {
    if (reply.model !== this.model) return 0;
    const input = before && this.known.upTo.get(before);
    const isPlain = reply.parts.every(({ type, meta }) => type !== "reasoning" && !meta);
    return isPlain && input?.model === this.model ? Math.min(input.tokens, reply.contextTokens) : reply.contextTokens;
  }
}

/**
 * A bound on the tokens of a transcript of the messages, which end with a reply. What the model was told is quoted word
 * for word, so its last count covers that. Its own replies may be written differently.
 */
export function maxTranscriptTokens(messages: readonly Message[], model: string): number | undefined {
  const last = messages.at(-1);
  if (last?.role !== "assistant" || last.model !== model || last.contextTokens === 0) return undefined;
  return messages.reduce(
    (sum, message) => sum + TRANSCRIPT_TOKENS_PER_MESSAGE + (message.role === "assistant" ? bytesOf(message.parts) : 0),
    last.contextTokens,
  );
}
