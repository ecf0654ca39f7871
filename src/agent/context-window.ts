// Estimates how much of a model's context window a conversation fills, and derives size limits and output caps.
import { memoized } from "../base/memo.ts";
import { withCommas } from "../base/text.ts";
import type { Effort } from "../contract/enums.ts";
import { imagesOf, type Message, type Prefix } from "../model/messages.ts";
import type { Model } from "../model/model.ts";

/** On the low side, as for code, so that estimates err towards compacting early. */
const CHARS_PER_TOKEN = 3.5;
export const CHARS_PER_IMAGE = 1600 * CHARS_PER_TOKEN;
/** With less room than these two minimums for its messages and its reply, an agent can do nothing useful. */
const MIN_MESSAGE_TOKENS = 1024;
const MIN_REPLY_TOKENS = 1024;
/**
 * The most of the window that is reserved for the reply. A higher output cap is lowered to fit, and causes no earlier
 * compaction.
 */
const MAX_RESERVED_TOKENS = 32_000;

/** How many characters fit in a fraction of a window of `tokens`. */
export const charsInFraction = (tokens: number, fraction: number): number =>
  Math.floor(tokens * fraction * CHARS_PER_TOKEN);

/** The maximum characters of one tool result or one report. */
export const maxResultChars = ({ contextWindow }: Model): number =>
  Math.min(30_000, charsInFraction(contextWindow, 0.1));

/** The maximum characters of all the reports and messages that are delivered in one request. */
export const maxMailChars = ({ contextWindow }: Model): number => charsInFraction(contextWindow, 0.25);

function charsOf(message: Message): number {
  if (message.role !== "assistant") return message.text.length + imagesOf(message).length * CHARS_PER_IMAGE;
  return message.parts.reduce((sum, part) => sum + (part.type === "call" ? part.input : part.text).length, 0);
}

export const tokensIn = (text: string): number => text.length / CHARS_PER_TOKEN;

/** A conversation only grows, so each estimate measures just the messages that are new. */
const measured = new WeakMap<readonly Message[], { length: number; last: Message | undefined; chars: number }>();

export function tokensOf(messages: readonly Message[]): number {
  const known = measured.get(messages);
  const earlier = known && messages[known.length - 1] === known.last ? known : { length: 0, chars: 0 };
  const chars = messages.slice(earlier.length).reduce((sum, message) => sum + charsOf(message), earlier.chars);
  measured.set(messages, { length: messages.length, last: messages.at(-1), chars });
  return chars / CHARS_PER_TOKEN;
}

const prefixTokens = memoized((prefix: Prefix) => JSON.stringify(prefix).length / CHARS_PER_TOKEN);

/**
 * The provider's last token count plus an estimate for the later messages. A server that truncates silently counts too
 * few, so the result is never below Covey's own estimate of the whole request.
 */
export function estimateTokens(prefix: Prefix, messages: readonly Message[]): number {
  const last = messages.findLastIndex((message) => message.role === "assistant");
  const reply = messages[last];
  const counted = reply?.role === "assistant" ? reply.contextTokens + tokensOf(messages.slice(last + 1)) : 0;
  return Math.ceil(Math.max(counted, prefixTokens(prefix) + tokensOf(messages)));
}

export const tokensPerChar = (prefix: Prefix, messages: readonly Message[]): number =>
  estimateTokens(prefix, messages) / (prefixTokens(prefix) + tokensOf(messages)) / CHARS_PER_TOKEN;

/** The tokens of `other` messages, if they have as many to a character as this conversation. */
export const likelyTokensOf = (other: readonly Message[], prefix: Prefix, messages: readonly Message[]): number =>
  tokensOf(other) * CHARS_PER_TOKEN * tokensPerChar(prefix, messages);

/**
 * The highest output cap that fits in the window. Some servers count the cap against the window, so the estimate of the
 * input gets a margin.
 */
export const capThatFits = (prefix: Prefix, messages: readonly Message[], model: Model): number =>
  Math.max(minReplyTokens(model), model.contextWindow - Math.ceil(1.05 * estimateTokens(prefix, messages)));

export function needsCompaction(prefix: Prefix, messages: readonly Message[], model: Model): boolean {
  const { contextWindow, maxOutputTokens } = model;
  const size = estimateTokens(prefix, messages);
  if (contextWindow - size < minReplyTokens(model)) return true;
  const last = messages.at(-1);
  // The model cannot continue a reply that it no longer sees.
  if (last?.role === "user" && last.asksFor === "the rest") return false;
  const threshold = Math.min(0.8 * contextWindow, contextWindow - Math.min(maxOutputTokens, MAX_RESERVED_TOKENS));
  // Compaction cannot shrink the system prompt and tools. Without the second condition, a conversation in a tiny
  // context window would be compacted before every model call.
  return size > Math.max(0.5 * contextWindow, threshold) && size - prefixTokens(prefix) > 0.2 * contextWindow;
}

const minReplyTokens = ({ maxOutputTokens }: Model) => Math.min(maxOutputTokens, MIN_REPLY_TOKENS);

/** How many more tokens of messages would fit and still leave room for a reply; never less than a few lines. */
export const roomForMessages = (prefix: Prefix, messages: readonly Message[], model: Model): number =>
  Math.max(MIN_MESSAGE_TOKENS / 2, model.contextWindow - estimateTokens(prefix, messages) - minReplyTokens(model));

/** Throws if the request cannot fit in the context window, because some servers would truncate it silently. */
export function throwIfTooLarge(prefix: Prefix, messages: readonly Message[], model: Model): void {
  const needed = estimateTokens(prefix, messages);
  if (model.contextWindow - Math.max(needed, prefixTokens(prefix) + MIN_MESSAGE_TOKENS) >= minReplyTokens(model))
    return;
  const enough = Math.max(16_384, 2 ** Math.ceil(Math.log2(2 * needed)));
  throw new Error(
    `The context window of ${model.ref} is ${withCommas(model.contextWindow)} tokens, too small to work in: the request alone takes about ${withCommas(needed)}. ` +
      `${howToRaiseWindow(model)}. Use ${enough} or more.`,
  );
}

export const howToRaiseWindow = (model: Model): string =>
  model.howToRaiseWindow ?? `Raise the context size at its server, and set "contextWindow" for ${model.ref} to match`;

/** The highest output cap that the model takes. */
export const highestCap = (model: Model): number => model.outputLimit ?? model.maxOutputTokens;

/** At the highest efforts, thinking alone can take more than an ordinary cap. */
export function capForEffort(model: Model, effort: Effort | undefined): number {
  if (effort !== "xhigh" && effort !== "max") return model.maxOutputTokens;
  return Math.max(model.maxOutputTokens, Math.min(highestCap(model), Math.floor(model.contextWindow / 2)));
}
