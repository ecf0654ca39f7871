// One attempt at a model call: a single HTTP request, the reply that it streams, and what it cost.
import type { Clock } from "../../base/clock.ts";
import type { Http } from "../../base/http.ts";
import { NO_TOKENS, totalTokens } from "../../base/usage.ts";
import type { Secrets } from "../../secrets/secrets.ts";
import type { ApiAdapter } from "../apis/api.ts";
import { type AssistantMessage, type Message, type ReplyPart, textOf } from "../messages.ts";
import type { Bill, Model, ModelRequest } from "../model.ts";
import { brokenStreamError, type ErrorResponse, ModelError, responseError } from "../model-error.ts";
import type { ProviderKey } from "../providers/credentials.ts";
import type { Provider } from "../providers/providers.ts";
import type { AttemptOptions } from "../retry/repairs.ts";
import type { Throttle } from "../retry/throttle.ts";
import { extractTaggedParts } from "../tagged-text/extract-parts.ts";
import { StreamingTextFilter } from "../tagged-text/streaming-filter.ts";
import { toTurns } from "./prompt.ts";
import { ReplyBuilder, type UsageMeter } from "./reply-builder.ts";
import { streamEvents } from "./transport.ts";

/** What all of a session's calls to one provider share. */
export interface Endpoint {
  provider: Provider;
  credentials: ProviderKey;
  throttle: Throttle;
  everReached: boolean;
}

export interface ModelTarget {
  id: string;
  ref: string;
  endpoint: Endpoint;
  costOf: Model["costOf"];
  adapter: ApiAdapter;
}

export interface ModelServices {
  http: Http;
  clock: Clock;
  secrets: Secrets;
  /** Aborts when the session closes. */
  closed: AbortSignal;
  newId(): string;
  warn(text: string): void;
}

export interface AttemptRequest extends Omit<ModelRequest, "permit" | "onRetry">, AttemptOptions {
  key: string | undefined;
}

/** Sends one request. Never rejects: a failure is returned as the result, with its bill. */
export async function attempt(target: ModelTarget, request: AttemptRequest, services: ModelServices) {
  const { ref: model, endpoint, costOf, adapter } = target;
  const { provider, credentials } = endpoint;
  const { http, clock, secrets } = services;
  const { prefix, messages, dropping, quirks, maxOutputTokens, effort, cacheKey, isFork } = request;
  const textFilter = new StreamingTextFilter(request.onText);
  const builder = new ReplyBuilder((text) => textFilter.write(text));
  const { meter } = builder;
  let isUnbilled = false;
  const toError = (response: ErrorResponse) => {
    // An error as the first event of a stream, as an overloaded provider may send, is not billed either.
    isUnbilled ||= !meter.tokens && !meter.hasBegun;
    return responseError(provider.name, response, clock.now(), (text) => secrets.redactError(text));
  };

  let result: AssistantMessage | ModelError;
  try {
    // Treated as a rejection, so that the effort is changed and the user is told.
    if (effort && adapter.lacksEffort?.(effort))
      throw toError({ status: 400, body: `${target.id} lacks the effort ${effort}` });
    const turns = toTurns(messages, model, dropping, quirks);
    const call = { prefix, turns, maxOutputTokens, effort, cacheKey, isFork, quirks };
    const reader = adapter.reader(builder, call);
    await streamEvents(
      {
        http,
        provider,
        signal: request.signal,
        headers: credentials.headersFor(request.key),
        onResponse(status) {
          endpoint.everReached = true;
          isUnbilled = status >= 300;
        },
        onChunk: request.onBegin,
        onEvent: (event) => reader.read(event),
        toError,
      },
      adapter.request(call),
    );
    reader.end?.();
    const reply = extractTaggedParts(
      builder.finish(provider.name),
      prefix.tools.map(({ name }) => name),
    );
    makeCallIdsUnique(reply.parts, messages, services.newId);
    const contextTokens = meter.tokens ? totalTokens(meter.tokens) : 0;
    result = {
      role: "assistant",
      model,
      ...reply,
      contextTokens,
      dropped: dropping.length > 0 ? [...dropping] : undefined,
      quirks: Object.keys(quirks).length > 0 ? quirks : undefined,
    };
    textFilter.end(textOf(result));
  } catch (error) {
    const failure = brokenStreamError(provider.name, error);
    result = new ModelError(secrets.redact(failure.message), failure.kind, failure);
    isUnbilled ||= failure.kind === "unreachable";
  }
  const bill: Bill = isUnbilled ? { usage: null, unknown: "nothing" } : billOf(meter, costOf, result);
  return { result, bill };
}

function billOf(meter: UsageMeter, costOf: Model["costOf"], result: AssistantMessage | ModelError): Bill {
  const { tokens, costUsd, feeUsd = 0 } = meter;
  const hasFailed = result instanceof ModelError;
  if (tokens) {
    const listed = costUsd === undefined ? costOf(tokens) : null;
    const usage = { ...tokens, costUsd: costUsd ?? (listed === null ? null : listed + feeUsd) };
    return { usage, unknown: hasFailed ? "output" : "nothing" };
  }
  const uncounted = { ...NO_TOKENS, costUsd: costUsd ?? null };
  return { usage: hasFailed ? null : uncounted, unknown: "everything" };
}

/** Some servers send no tool call ids, or start again from `call_0` in every reply. */
function makeCallIdsUnique(parts: ReplyPart[], earlier: readonly Message[], newId: () => string): void {
  const calls = parts.filter((part) => part.type === "call");
  if (calls.length === 0) return;
  const unused = new Set(calls.map(({ id }) => id));
  for (const message of earlier) {
    if (message.role === "assistant")
      for (const part of message.parts) if (part.type === "call") unused.delete(part.id);
  }
  for (const call of calls) if (!call.id || !unused.delete(call.id)) call.id = `call_${newId()}`;
}
