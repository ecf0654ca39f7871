import { callsOf, type Message } from "../model/messages.ts";
import type { Model } from "../model/model.ts";
import { maxMailChars, maxResultChars } from "./context-window.ts";
import type { Conversation } from "./conversation.ts";
import { InputBound, type KnownCounts } from "./input-bound.ts";

/** A shorter result would tell the model too little. */
const MIN_CHARS = 2000;
/** The budget reserves a token for each byte of JSON, in which a line break or a quote takes two. */
const CHARS_PER_RESERVED_TOKEN = 0.8;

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
    /** How many input tokens, up to `most`, the budget has left for a call. `null` without a budget. */
    private readonly affordableInput: (most: number) => number | null,
  ) {}

  /** The most characters of each tool result for the last reply. */
  forResult(): number {
    const reply = this.conversation.messages.findLast((message) => message.role === "assistant");
    if (!this.#ofResults || this.#ofResults.reply !== reply)
      this.#ofResults = { reply, chars: this.#charsForEach(reply ? callsOf(reply).length : 1) };
    return Math.min(maxResultChars(this.model), this.#ofResults.chars);
  }

  /** The most characters of the reports and messages for the next call. */
  forMail(): number {
    return Math.min(maxMailChars(this.model), this.#charsForEach(1));
  }

  #charsForEach(texts: number): number {
    const most = 4 * this.model.contextWindow;
    const affordable = this.affordableInput(most) ?? most;
    if (affordable === most) return Number.POSITIVE_INFINITY;
    const room = affordable - new InputBound(this.conversation, this.model.ref, this.counts).tokens();
    // If the call will not fit anyway, the text stays whole for when the budget is raised.
    if (room <= 0) return Number.POSITIVE_INFINITY;
    return Math.max(MIN_CHARS, Math.floor((room * CHARS_PER_RESERVED_TOKEN) / Math.max(1, texts)));
  }
}
