// Asks a provider how many input tokens a request has. That costs nothing, and is done only when a budget runs short.
import { Mutex } from "../../base/async.ts";
import { type JsonObject, numberAt } from "../../base/json.ts";
import type { Api } from "../../settings/schema.ts";
import type { CountRequest } from "../model.ts";
import { fetchJson } from "../providers/server-info.ts";
import type { ModelServices, ModelTarget } from "../request/attempt.ts";
import { toTurns } from "../request/prompt.ts";
import type { AttemptOptions } from "../retry/repairs.ts";

/** An API's counting route, in terms of the request for a reply. */
interface CountingRoute {
  path(replyPath: string): string;
  /** The routes reject the fields that only a reply needs. */
  body(request: JsonObject, modelId: string): object;
  field: string;
}

const ROUTES: Partial<Record<Api, CountingRoute>> = {
  anthropic: {
    path: (path) => `${path}/count_tokens`,
    body: ({ model, system, messages, tools, thinking }) => ({ model, system, messages, tools, thinking }),
    field: "input_tokens",
  },
  "openai-responses": {
    path: (path) => `${path}/input_tokens`,
    body: ({ model, input, tools, reasoning }) => ({ model, input, tools, reasoning }),
    field: "input_tokens",
  },
  gemini: {
    path: (path) => path.replace(":streamGenerateContent", ":countTokens"),
    body: (request, id) => ({ generateContentRequest: { ...request, model: id.includes("/") ? id : `models/${id}` } }),
    field: "totalTokens",
  },
};

/** A route that has answered before is given up after this many failures in a row, and any other after one. */
const MAX_FAILURES = 2;
/** The agents wait for the count. */
const TIMEOUT_MS = 5000;

export class InputCounter {
  /** One request at a time, so that many waiting agents do not all ask a server that cannot answer. */
  readonly #requests = new Mutex();
  #failuresLeft = 1;

  constructor(
    private readonly target: ModelTarget,
    private readonly services: ModelServices,
  ) {}

  /** `undefined` if the provider does not say. Never rejects. */
  count(request: CountRequest & AttemptOptions): Promise<number | undefined> {
    const counting = this.#requests.run(request.signal, async () => {
      const { api, countsTokens } = this.target.endpoint.provider;
      const route = ROUTES[api];
      if (!route || !countsTokens || this.#failuresLeft === 0) return undefined;
      const tokens = await this.#ask(route, request);
      if (!request.signal.aborted) this.#failuresLeft = tokens ? MAX_FAILURES : this.#failuresLeft - 1;
      return tokens;
    });
    return counting.catch(() => undefined);
  }

  async #ask(route: CountingRoute, request: CountRequest & AttemptOptions): Promise<number | undefined> {
    const { id, ref, adapter, endpoint } = this.target;
    const { provider, credentials } = endpoint;
    const { messages, dropping, quirks } = request;
    const timeout = AbortSignal.timeout(TIMEOUT_MS);
    const signal = AbortSignal.any([request.signal, timeout]);
    const turns = toTurns(messages, ref, dropping, quirks);
    const forReply = adapter.request({ ...request, effort: request.effort, turns, cacheKey: "count", isFork: false });
    const url = new URL(forReply.url);
    url.pathname = route.path(url.pathname);
    url.searchParams.delete("alt");
    const headers = { ...forReply.headers, ...credentials.headersFor(await credentials.key()) };
    const access = { http: this.services.http, provider, headers, signal };
    const answer = await fetchJson(url.href, access, route.body(JSON.parse(forReply.body), id));
    return timeout.aborted ? undefined : numberAt(answer, route.field);
  }
}
