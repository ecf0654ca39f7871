import { callsOf, type Message } from "../model/messages.ts";
import type { Model } from "../model/model.ts";
import type { Show } from "../tools/output.ts";
import { maxMailChars, maxResultChars, tokensPerChar } from "./context-window.ts";
import type { Conversation } from "./conversation.ts";
import { InputBound, type KnownCounts } from "./input-bound.ts";
import { leastRequestOf } from "./left-out-images.ts";
import { bytesOf } from "./prefix-bounds.ts";

/** Enough for an exit code, an error and the note of where the rest is. */
const MIN_CHARS = 400;
/** The budget reserves a token for each byte of JSON, in which a line break or a quote takes two. */
const CHARS_PER_RESERVED_TOKEN = 0.8;
/** As many bytes as that, at four to a character. */
const MIN_WIDE_CHARS = MIN_CHARS / 4;
/** What is reserved for a message beside its text. */
const MESSAGE_TOKENS = 150;
/** A shorter part of a text can have more bytes to a character, so it is measured again. */
const MAX_CUTS = 3;

/** Text with many bytes to a character, such as Chinese, gets fewer than the `affordable` characters. */
function limitOf(most: number, affordable: number, show?: Show): number {
  let limit = Math.min(most, affordable);
  if (!show || affordable === Number.POSITIVE_INFINITY) return limit;
  for (let cuts = 0; cuts < MAX_CUTS; cuts++) {
    const text = show(limit);
    const bytes = bytesOf(text);
    const excess = ((bytes + MESSAGE_TOKENS) * CHARS_PER_RESERVED_TOKEN) / affordable;
    if (excess <= 1 || bytes * CHARS_PER_RESERVED_TOKEN <= text.length) break;
    limit = Math.max(MIN_WIDE_CHARS, Math.floor(Math.min(limit, text.length) / excess));
  }
  return limit;
}

/**
 * How much text may enter a conversation at once. Near the end of a budget that is less than the context window allows,
 * so that the next model call still fits. The rest stays within reach: in a later page, a saved file or the inbox.
 */
export class AffordableText {
  /** Fixed for each reply, so that a tool and the clipping of its result go by the same limit. */
  #ofResults: { reply: Message | undefined; chars: number } | undefined;

  constructor(
    private readonly conversation: Conversation,
    private readonly model: Model,
    private readonly counts: KnownCounts,
    /** How many tokens the budget lets the next call's input grow by. Infinite if that can reach `most`. */
    private readonly roomBeside: (call: { inputTokens(): number; billedPart(): number }, most: number) => number,
  ) {}

  /** The most characters of each tool result for the last reply. With `show`, those of that result. */
  forResult(show?: Show): number {
    const reply = this.conversation.messages.findLast((message) => message.role === "assistant");
    if (!this.#ofResults || this.#ofResults.reply !== reply)
      this.#ofResults = { reply, chars: this.#charsForEach(reply ? callsOf(reply).length : 1) };
    return limitOf(maxResultChars(this.model), this.#ofResults.chars, show);
  }

  /** The most characters of the reports and messages for the next call. */
  forMail(show: Show): number {
    return limitOf(maxMailChars(this.model), this.#charsForEach(1), show);
  }

  #charsForEach(texts: number): number {
    let [tokens, part]: (number | undefined)[] = [];
    const call = {
      inputTokens: () =>
        (tokens ??= new InputBound(leastRequestOf(this.conversation), this.model, this.counts).tokens()),
      billedPart: () => (part ??= this.#billedPart()),
    };
    const room = this.roomBeside(call, 4 * this.model.contextWindow);
    return Math.max(MIN_CHARS, Math.floor((room * CHARS_PER_RESERVED_TOKEN) / Math.max(1, texts)));
  }

  /** New text is taken to have as many tokens to a character as the conversation so far. */
  #billedPart(): number {
    const { prefix, messages } = this.conversation;
    return Math.min(1, CHARS_PER_RESERVED_TOKEN * tokensPerChar(prefix, messages));
  }
}
