import type { Permit } from "../base/permit.ts";
import type { Tokens } from "../base/usage.ts";
import type { Effort } from "../contract/enums.ts";
import type { AssistantMessage, Message, Prefix } from "./messages.ts";

export type { Bill, Permit } from "../base/permit.ts";

interface Retry {
  attempt: number;
  waitMs: number;
  reason: string;
}

export interface ModelRequest {
  prefix: Prefix;
  messages: readonly Message[];
  /** The same for requests that share a prefix, so that they reach the same cache. */
  cacheKey: string;
  /** Marks a fork's first request, which differs from its siblings' requests only in the last message. */
  isFork: boolean;
  effort?: Effort;
  signal: AbortSignal;
  /** Awaited before every attempt. */
  permit(): Promise<Permit>;
  /** The provider has read the request. May be called more than once. */
  onBegin(): void;
  onText(delta: string): void;
  /** The attempt failed and will be retried, so the text streamed so far must be discarded. */
  onRetry(retry: Retry): void;
}

export type CountRequest = Pick<ModelRequest, "prefix" | "messages" | "effort" | "signal">;

export interface Model {
  /** `provider/model`. */
  readonly ref: string;
  readonly contextWindow: number;
  /** The output cap of an ordinary request. */
  readonly maxOutputTokens: number;
  /** The highest output cap that the model accepts, if that is above `maxOutputTokens`. */
  readonly outputLimit?: number;
  /** Whether a built-in provider's own server bills the calls, and not a gateway that may count in its own way. */
  readonly isAtKnownServer?: boolean;
  /** Advice for the user on how to enlarge the context window at the model's server. */
  readonly howToRaiseWindow?: string;
  /** Asks the server for the context window and the output limit, if only the server knows them. */
  refreshLimits?(signal: AbortSignal): Promise<void>;
  /** In US dollars; `null` when the price is unknown. */
  costOf(tokens: Tokens): number | null;
  /** Asks the provider how many input tokens the request has. `undefined` if it does not say. Never rejects. */
  countInput?(request: CountRequest): Promise<number | undefined>;
  /** Retries transient failures. Rejects with a `ModelError`, or with the signal's reason. */
  call(request: ModelRequest): Promise<AssistantMessage>;
}
