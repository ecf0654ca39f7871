// An upper bound on the input tokens of a request, which is what a budget reserves for it.
import { inputOf, type Tokens } from "../base/usage.ts";
import { ImageBounds } from "../model/count/image-tokens.ts";
import { type AssistantMessage, type Image, imagesOf, type Message } from "../model/messages.ts";
import type { Model, ModelRequest } from "../model/model.ts";
import { bytesOf, ITEM_FRAMING_TOKENS, PrefixBounds } from "./prefix-bounds.ts";
import { countMarks } from "./transcript.ts";

/** An allowance for a change in what a provider adds around a request, as with another effort. */
const FRAMING_CHANGE_TOKENS = 150;
/** A count is worth a request only if it could lower the bound by more than this. */
const WORTH_COUNTING_TOKENS = 1200;
/** Anthropic calls its count an estimate that may differ a little from the bill. */
const COUNT_MARGIN = 1.02;
/** An allowance for a message's heading and its marks of clipping in a transcript. */
const TRANSCRIPT_TOKENS_PER_MESSAGE = 100;
/** An escape is one byte, and may split the tokens on both sides of it. */
const TOKENS_PER_ESCAPE = 4;

const maxTextTokensIn = (message: Message): number =>
  bytesOf({ ...message, image: undefined, images: undefined }) +
  (message.role === "assistant" ? message.parts.length : 1) * ITEM_FRAMING_TOKENS;

const maxTextTokensOf = (messages: readonly Message[]): number =>
  messages.reduce((sum, message) => sum + maxTextTokensIn(message), 0);

/** Whether the reply has nothing that a provider may hide, or take out of later requests. */
const isPlain = ({ parts }: AssistantMessage) => parts.every(({ type, meta }) => type !== "reasoning" && !meta);

/** What one model's bills have shown about the sizes of requests. */
interface ModelCounts {
  prefixes: PrefixBounds;
  images: ImageBounds;
  /** The input of a request, by its last message. */
  upTo: WeakMap<Message, number>;
}

/** What the providers' bills have shown about the sizes of one session's requests. */
export class KnownCounts {
  readonly #byModel = new Map<string, ModelCounts>();

  of(model: Model): ModelCounts {
    let counts = this.#byModel.get(model.ref);
    if (!counts) {
      counts = { prefixes: new PrefixBounds(), images: new ImageBounds(model), upTo: new WeakMap() };
      this.#byModel.set(model.ref, counts);
    }
    return counts;
  }
}

export type BoundedRequest = Pick<ModelRequest, "prefix" | "messages" | "cacheKey"> & {
  /** A bound on the messages that is known in another way. */
  maxMessageTokens?: number;
};

/** The provider's own count of as much of the request as it has counted, plus a token for every other byte. */
export class InputBound {
  readonly #known: ModelCounts;
  /** Measured on first use, since without a budget nobody asks. */
  #parts: { counted: number; textBytes: number; images: Image[] } | undefined;
  #ofWhole = Number.POSITIVE_INFINITY;
  #isLastResort = false;

  constructor(
    private readonly request: BoundedRequest,
    private readonly model: Model,
    counts: KnownCounts,
  ) {
    this.#known = counts.of(model);
  }

  readonly tokens = (): number => {
    const { counted, textBytes, images } = this.#measured;
    const { maxMessageTokens = Number.POSITIVE_INFINITY } = this.request;
    const start = counted || this.#known.prefixes.maxTokensOf(this.request, this.#isLastResort);
    const rest = textBytes + this.#maxTokensOf(images);
    return FRAMING_CHANGE_TOKENS + Math.min(start + Math.min(rest, maxMessageTokens), this.#ofWhole);
  };

  /** Whether a count by the provider could lower the bound by enough to be worth a request. */
  get isLoose(): boolean {
    const { counted } = this.#measured;
    return this.#ofWhole === Number.POSITIVE_INFINITY && this.tokens() > counted * COUNT_MARGIN + WORTH_COUNTING_TOKENS;
  }

  /** Takes the answer of a counting route. One below an earlier bill is a gateway's guess. */
  noteCount(tokens: number): void {
    if (tokens >= this.#measured.counted) this.#ofWhole = Math.ceil(tokens * COUNT_MARGIN);
  }

  /** For a request that does not fit and cannot be counted. Unlike its bytes, this relies on bills being consistent. */
  compareWithBilled(): void {
    this.#isLastResort = true;
  }

  /** Takes the usage of an attempt at this request. */
  noteBill(usage: Tokens): void {
    const { messages } = this.request;
    const tokens = inputOf(usage);
    const last = messages.at(-1);
    if (tokens === 0 || !last) return;
    this.#ofWhole = tokens;
    const ofMessages = () => maxTextTokensOf(messages) + this.#maxTokensOf(messages.flatMap(imagesOf));
    this.#known.prefixes.noteBill(this.request, tokens, ofMessages);
    this.#known.upTo.set(last, tokens);
  }

  /** Learns from the reply's bill what the request's new images have cost. */
  noteReply({ dropped, contextTokens }: AssistantMessage): void {
    const { messages } = this.request;
    const last = messages.findLastIndex((message) => message.role === "assistant");
    const images = messages.slice(last + 1).flatMap(imagesOf);
    if (images.length === 0 || dropped || contextTokens === 0) return;
    const growth = this.#ofWhole - (this.#inputUpTo(messages[last - 1]) ?? 0);
    const isWhole = messages.every((message) => message.role !== "assistant" || isPlain(message));
    this.#known.images.noteBill(images, { growth, atMost: isWhole ? growth : this.#ofWhole });
  }

  get #measured() {
    this.#parts ??= this.#measure();
    return this.#parts;
  }

  #measure() {
    const { messages } = this.request;
    const last = messages.findLastIndex((message) => message.role === "assistant");
    const reply = messages[last];
    const counted = reply?.role === "assistant" ? this.#countBefore(reply, messages[last - 1]) : 0;
    const rest = counted > 0 ? messages.slice(last) : messages;
    return { counted, textBytes: maxTextTokensOf(rest), images: rest.flatMap(imagesOf) };
  }

  #maxTokensOf(images: readonly Image[]): number {
    return images.reduce((sum, image) => sum + this.#known.images.maxTokensOf(image), 0);
  }

  /** Includes the reply's output where its bytes may not cover that, as with reasoning that the provider keeps hidden. */
  #countBefore(reply: AssistantMessage, before: Message | undefined): number {
    if (reply.model !== this.model.ref) return 0;
    const input = isPlain(reply) ? this.#inputUpTo(before) : undefined;
    return Math.min(input ?? reply.contextTokens, reply.contextTokens);
  }

  #inputUpTo(message: Message | undefined): number | undefined {
    return message && this.#known.upTo.get(message);
  }
}

/**
 * A bound on the tokens of a transcript of the messages, which end with a reply. What the model was told is quoted word
 * for word, so its last count covers all but the escapes. Its own replies may be written differently.
 */
export function maxTranscriptTokens(messages: readonly Message[], model: string): number | undefined {
  const last = messages.at(-1);
  if (last?.role !== "assistant" || last.model !== model || last.contextTokens === 0) return undefined;
  const addedFor = (message: Message) =>
    message.role === "assistant" ? bytesOf(message.parts) : TOKENS_PER_ESCAPE * countMarks(message.text);
  return messages.reduce((sum, message) => sum + TRANSCRIPT_TOKENS_PER_MESSAGE + addedFor(message), last.contextTokens);
}
