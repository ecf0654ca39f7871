// Sends a model request over HTTP and reads the events of its response, with an idle timeout and detection of errors.
import type { IncomingMessage } from "node:http";
import { createParser } from "eventsource-parser";
import type { Http } from "../../base/http.ts";
import { isObject, type JsonObject, parseJson } from "../../base/json.ts";
import type { ApiRequest } from "../apis/api.ts";
import { brokenStreamError, connectionError, type ErrorResponse, ModelError } from "../model-error.ts";
import type { Provider } from "../providers/providers.ts";

/** What the transport needs to send one attempt and to report on its progress. */
export interface Connection {
  http: Http;
  provider: Provider;
  headers: Record<string, string>;
  signal: AbortSignal;
  onResponse(status: number): void;
  /** The model has begun to answer. Called for every chunk. */
  onChunk(): void;
  onEvent(event: JsonObject): void;
  toError(response: ErrorResponse): ModelError;
}

const LAST_EVENTS = new Set<unknown>(["message_stop", "response.completed", "response.incomplete"]);
/** How long a server has to close a finished stream. If it does, the connection can be reused for the next request. */
const CLOSE_GRACE_MS = 500;
const MAX_ERROR_CHARS = 100_000;

/** Sends the request, and resolves when `onEvent` has had every event. Every failure is a `ModelError`. */
export async function streamEvents(connection: Connection, { url, headers, body }: ApiRequest): Promise<void> {
  const { http, provider, signal } = connection;
  const allHeaders = { "content-type": "application/json", ...headers, ...connection.headers };
  const exchange = http.start(url, { method: "POST", headers: allHeaders, body, signal });
  let timeout: ModelError | undefined;
  const idleTimer = setTimeout(() => {
    const { name, idleTimeoutMs } = provider;
    timeout = new ModelError(`${name} was silent for ${idleTimeoutMs} ms (its "idleTimeoutMs")`, "transient");
    exchange.cancel(timeout);
  }, provider.idleTimeoutMs).unref();
  let closeTimer: NodeJS.Timeout | undefined;
  const events = new EventReader(connection);

  try {
    const response = await exchange.response;
    const { statusCode: status = 0 } = response;
    connection.onResponse(status);
    if (status >= 300 || response.headers["content-type"]?.includes("text/html"))
      throw await errorIn(response, connection);
    await http.readFairly(response, (text) => {
      idleTimer.refresh();
      connection.onChunk();
      events.feed(text);
      if (events.isOver && !response.complete) closeTimer ??= setTimeout(() => response.destroy(), CLOSE_GRACE_MS);
    });
    // Some servers leave out the blank line that ends the last event.
    events.feed("\n\n");
  } catch (error) {
    exchange.cancel(error);
    if (!events.isOver)
      throw error instanceof ModelError ? error : (timeout ?? connectionError(provider.name, url, error));
  } finally {
    clearTimeout(idleTimer);
    clearTimeout(closeTimer);
  }
}

async function errorIn(response: IncomingMessage, { provider, toError }: Connection): Promise<ModelError> {
  const { statusCode: status = 0, headers } = response;
  let text = "";
  for await (const chunk of response.setEncoding("utf8")) {
    text += chunk;
    if (text.length > MAX_ERROR_CHARS) break;
  }
  if (status >= 400) return toError({ status, headers, body: parseJson(text) ?? text });
  const what = status < 300 ? "a web page" : "a redirect";
  return new ModelError(`${provider.name} answered with ${what}. Check "providers.${provider.name}.baseUrl".`, "final");
}

/** Splits the text of a response into events, and throws at one that reports an error or cannot be read. */
class EventReader {
  /** The event that ends a reply has come. */
  isOver = false;
  readonly #parser = createParser({
    onEvent: ({ data }) => this.#read(data),
    // A bare object is how some gateways send an error with status 200.
    onError: ({ line = "" }) => this.#throwIfError(parseJson(line)),
  });

  constructor(private readonly connection: Connection) {}

  feed(text: string): void {
    try {
      this.#parser.feed(text);
    } catch (error) {
      throw brokenStreamError(this.connection.provider.name, error);
    }
  }

  #read(data: string): void {
    if (data.startsWith("[DONE]")) this.isOver = true;
    else if (data) {
      const event: unknown = JSON.parse(data);
      if (!isObject(event)) throw new Error("an event is not an object");
      this.#throwIfError(event);
      this.connection.onEvent(event);
      this.isOver ||= LAST_EVENTS.has(event.type);
    }
  }

  #throwIfError(event: unknown): void {
    if (!isObject(event)) return;
    const { error, type, choices } = event;
    const body =
      error || type === "error" || type === "response.failed" ? event : Array.isArray(choices) && choices[0]?.error;
    if (body) throw this.connection.toError({ body });
  }
}
