import type { IncomingMessage } from "node:http";
import type { Http } from "../base/http.ts";
import { dig, isObject, type JsonObject, parseJson, withWholeCharacters } from "../base/json.ts";
import { connectionError, ModelError, type Refusal } from "./failures.ts";
import type { Provider } from "./providers.ts";

/** Where an API's adapter reaches past its SDK. */
export interface Hooks {
  headers?: Record<string, string>;
  rewriteBody?(json: string): string;
  /** Only events whose JSON matches are parsed for `onEvent`: most are plain deltas, and the SDK parses them anyway. */
  watch?: RegExp;
  /** May repair the event in place. */
  onEvent?(event: JsonObject): void;
}

export interface Line {
  http: Http;
  provider: Provider;
  headers: Record<string, string>;
  signal: AbortSignal;
  /** Aborts the signal. */
  hangUp(reason: ModelError): void;
  onResponse(status: number): void;
  /** The model has begun to answer. Called for every chunk. */
  onChunk(): void;
  explain(refusal: Refusal): ModelError;
}

/** The SDKs are given a placeholder key, and their headers for it are dropped. */
const SDK_HEADERS = /^(authorization|x-api-key|x-goog-api-key|user-agent)$/i;
const MAY_BE_ERROR = /"error"|"response\.failed"/;
const LAST_EVENT = /^data: ?(\[DONE\]|\{"type": ?"(message_stop|response\.(in)?completed?)")/m;
/** How long a server has to close a finished stream, which keeps the connection for the next request. */
const CLOSING_MS = 500;
const MAX_ERROR_CHARS = 100_000;

export interface Post {
  url: string;
  headers: Record<string, string>;
  body: string;
}

/** The `fetch` that an SDK is given for one attempt. */
export function fetchOver(line: Line, hooks: Hooks): typeof fetch {
  async function* bytesOf(texts: AsyncIterable<string>) {
    for await (const text of texts) if (text) yield Buffer.from(text);
  }
  return async (url, init) => {
    const body = hooks.rewriteBody?.(String(init?.body)) ?? String(init?.body);
    const fromSdk = Object.entries(init?.headers ?? {}).filter(([name]) => !SDK_HEADERS.test(name));
    const headers = { ...Object.fromEntries(fromSdk), ...hooks.headers };
    return new Response(bytesOf(await postOver(line, { url: String(url), headers, body }, hooks)));
  };
}

/** Gives the stream of events in whole lines. Every way in which it fails is a `ModelError`. */
export async function postOver(line: Line, post: Post, hooks: Hooks = {}): Promise<AsyncIterable<string>> {
  const { provider, signal } = line;
  const url = new URL(post.url);
  for (const [name, value] of new URLSearchParams(provider.query)) url.searchParams.set(name, value);
  const onSilence = () =>
    line.hangUp(new ModelError(`${provider.name} was silent for ${provider.idleTimeoutMs} ms`, "transient"));
  const timer = setTimeout(onSilence, provider.idleTimeoutMs).unref();
  const fail = (error: unknown): ModelError => {
    clearTimeout(timer);
    return (
      [error, signal.reason].find((one) => one instanceof ModelError) ?? connectionError(provider.name, url, error)
    );
  };

  async function* linesOf(response: IncomingMessage): AsyncGenerator<string> {
    let partial = "";
    let closing: NodeJS.Timeout | undefined;
    try {
      for await (const chunk of line.http.readInTurns(response)) {
        timer.refresh();
        line.onChunk();
        const end = chunk.lastIndexOf("\n") + 1;
        const lines = end > 0 ? partial + chunk.slice(0, end) : "";
        partial = end > 0 ? chunk.slice(end) : partial + chunk;
        // What came before an error is passed on first, as it may have been billed.
        for (const piece of MAY_BE_ERROR.test(lines) ? lines.split(/(?<=\n)/) : [lines])
          yield inspect(piece, line, hooks);
        if (LAST_EVENT.test(lines)) closing ??= setTimeout(() => response.destroy(), CLOSING_MS);
      }
      // Some servers leave out the blank line that ends the last event.
      yield `${inspect(partial, line, hooks)}\n\n`;
    } catch (error) {
      if (!closing) throw fail(error);
    } finally {
      clearTimeout(timer);
      clearTimeout(closing);
    }
  }

  try {
    const headers = { ...post.headers, ...line.headers };
    // Providers reject a request that holds half a surrogate pair.
    const body = withWholeCharacters(post.body);
    const response = await line.http.request(url, { method: "POST", headers, body, signal });
    line.onResponse(response.statusCode ?? 0);
    await expectStream(response, line);
    return linesOf(response);
  } catch (error) {
    throw fail(error);
  }
}

async function expectStream(response: IncomingMessage, { provider, explain }: Line): Promise<void> {
  const { statusCode: status = 0, headers } = response;
  if (status < 300 && !headers["content-type"]?.includes("text/html")) return;
  let text = "";
  for await (const chunk of response.setEncoding("utf8")) {
    text += chunk;
    if (text.length > MAX_ERROR_CHARS) break;
  }
  if (status >= 400) throw explain({ status, headers, body: parseJson(text) ?? text });
  const what = status < 300 ? "a web page" : "a redirect";
  throw new ModelError(`${provider.name} answered with ${what}. Check "providers.${provider.name}.baseUrl".`, "final");
}

function inspect(lines: string, { explain }: Line, { watch, onEvent }: Hooks): string {
  const matters = (text: string) => MAY_BE_ERROR.test(text) || watch?.test(text);
  if (!matters(lines)) return lines;
  // A bare object is how some gateways send an error with status 200.
  return lines.replace(/^(data: ?)?(\{[^\r\n]*)/gm, (whole, field = "", json) => {
    const event = matters(json) ? parseJson(json) : undefined;
    if (!isObject(event)) return whole;
    onEvent?.(event);
    if (event.error || event.type === "error" || event.type === "response.failed") throw explain({ body: event });
    const inChoice = dig(event, "choices", 0, "error");
    if (inChoice) throw explain({ body: inChoice });
    return field + JSON.stringify(event);
  });
}
