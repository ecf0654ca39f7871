// An upper bound on the tokens of a system prompt and its tools, for one model.
import { memoized } from "../base/memo.ts";
import type { Prefix } from "../model/messages.ts";

/** An allowance for the tokens that providers add around the tools and messages. */
const FRAMING_TOKENS = 450;
/** An allowance for what providers add around each tool, message and part of a reply, beyond the field names in Covey's own JSON. */
export const ITEM_FRAMING_TOKENS = 32;
/** An allowance for the tokens at the edges of shared text, which may change with its neighbours. */
const JOIN_TOKENS = 32;
/** A new prefix is compared with only so many, so that the work does not grow with the square of their number. */
const MAX_COMPARED = 4;
/** Prose and JSON have about four bytes to a token. A bill for under half of that has not counted the whole prefix. */
const MAX_BYTES_PER_TOKEN = 8;

/** An upper bound on tokens, since no tokeniser produces more than one token per byte. */
export const bytesOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

const prefixBytes = memoized((prefix: Prefix) => bytesOf(prefix) + prefix.tools.length * ITEM_FRAMING_TOKENS);

/** The most tokens that `pieces` can have beyond those of `billed`. Each billed piece covers one, and only in order. */
function tokensBeyond(billed: readonly string[], pieces: readonly string[]): number {
  let [tokens, next] = [JOIN_TOKENS, 0];
  for (const piece of pieces) {
    const at = billed.indexOf(piece, next);
    if (at !== next) tokens += JOIN_TOKENS;
    if (at < 0) tokens += bytesOf(piece) + JOIN_TOKENS;
    else next = at + 1;
  }
  return tokens;
}

const piecesOf = memoized(({ system, tools }: Prefix) => [
  ...tools.map((tool) => JSON.stringify(tool)),
  ...system.split("\n\n"),
]);

interface KeyedPrefix {
  prefix: Prefix;
  cacheKey: string;
}

export class PrefixBounds {
  /** The smallest input of any request with a prefix, by its key. The prefix alone cannot be larger. */
  readonly #smallestInput = new Map<string, number>();
  /** The first prefixes that were billed. A child's shares most of its text with its parent's. */
  readonly #compared: KeyedPrefix[] = [];
  /** The most that a prefix's first bill had beyond its messages. It covers a prompt that a gateway adds to every request. */
  #beyondMessages = 0;

  /** Only with `isLastResort` does the bill for another prefix take the bound below this one's bytes. */
  maxTokensOf({ prefix, cacheKey }: KeyedPrefix, isLastResort: boolean): number {
    const bytes = FRAMING_TOKENS + prefixBytes(prefix);
    // Half of the bytes are far more than a prompt's real tokens, so an ordinary bill does not raise the bound.
    const most = Math.max(bytes, Math.ceil(bytes / 2) + this.#beyondMessages);
    if (this.#smallestInput.has(cacheKey)) return Math.min(most, this.#inputWith(cacheKey));
    const least = isLastResort ? 0 : bytes;
    return most === least ? most : Math.min(most, Math.max(least, this.#byComparison(prefix)));
  }

  /**
   * The whole bill of a request with another prefix, plus a token for each byte that that one lacks: what the two share
   * cannot have cost more than the bill. Infinite before the first bill.
   */
  #byComparison(prefix: Prefix): number {
    const bounds = this.#compared.map((billed) => {
      const input = this.#inputWith(billed.cacheKey);
      if (input * MAX_BYTES_PER_TOKEN < prefixBytes(billed.prefix)) return Number.POSITIVE_INFINITY;
      // A provider adds a prompt of its own to a request that has tools.
      const framing = billed.prefix.tools.length === 0 ? FRAMING_TOKENS : 0;
      return input + framing + tokensBeyond(piecesOf(billed.prefix), piecesOf(prefix));
    });
    return Math.min(...bounds);
  }

  noteBill({ prefix, cacheKey }: KeyedPrefix, input: number, maxMessageTokens: () => number): void {
    if (!this.#smallestInput.has(cacheKey)) {
      this.#beyondMessages = Math.max(this.#beyondMessages, input - maxMessageTokens());
      if (this.#compared.length < MAX_COMPARED) this.#compared.push({ prefix, cacheKey });
    }
    this.#smallestInput.set(cacheKey, Math.min(input, this.#inputWith(cacheKey)));
  }

  #inputWith(cacheKey: string): number {
    return this.#smallestInput.get(cacheKey) ?? Number.POSITIVE_INFINITY;
  }
}
