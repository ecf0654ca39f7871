// Asks a provider's server which models it has, and for their context windows and output limits.
import { json } from "node:stream/consumers";
import type { Http } from "../../base/http.ts";
import { dig, type JsonObject, numberAt, objectsIn } from "../../base/json.ts";
import type { KnownLimits } from "./limits.ts";
import { type FetchServerJson, LOCAL_SERVERS, type LocalServer } from "./local-servers.ts";
import { NoModelError, type Provider, type Providers } from "./providers.ts";

/** How long a user is kept waiting for a server's list of models. */
export const LIST_TIMEOUT_MS = 2000;
const GET_TIMEOUT_MS = 10_000;
/** A POST may load a model from disk. */
const POST_TIMEOUT_MS = 300_000;

export interface ServerAccess {
  http: Http;
  provider: Provider;
  headers: Record<string, string>;
  signal: AbortSignal;
}

export interface ServerInfo extends KnownLimits {
  /** Set if the server is one of `LOCAL_SERVERS`. */
  server?: LocalServer;
}

/** The model to use when none is set. If no provider has a key, throws an error that lists local servers' models. */
export async function defaultModel(providers: Providers, http: Http): Promise<string> {
  if (providers.defaultModel) return providers.defaultModel;
  throw new NoModelError(await findLocalModels(providers, http));
}

/** The chat models of the local servers that answer, as `provider/model`. */
async function findLocalModels(providers: Providers, http: Http): Promise<string[]> {
  const lists = [...LOCAL_SERVERS.keys()].map(async (name) => {
    const signal = AbortSignal.timeout(LIST_TIMEOUT_MS);
    const ids = await chatModelsAt({ http, provider: providers.get(name), headers: {}, signal });
    return ids.map((id) => `${name}/${id}`);
  });
  // Skip a server whose settings are invalid. The error is reported when that provider is used.
  return (await Promise.allSettled(lists)).flatMap((list) => (list.status === "fulfilled" ? list.value : []));
}

/** The ids of the server's chat models. There are none if it does not answer. */
export async function chatModelsAt(access: ServerAccess): Promise<string[]> {
  const models = await listModels(access);
  // Any program may be listening on the port, and the ids are printed, so reject ids with control characters.
  const ids = models.flatMap(({ id }) => (typeof id === "string" && /^[^\p{C}]{1,300}$/u.test(id) ? id : []));
  return ids.filter((id) => !/embed/i.test(id));
}

/**
 * Asks the server for a model's limits. A custom provider on plain HTTP may be any kind of local server, so each kind
 * is tried.
 */
export async function fetchModelInfo(id: string, access: ServerAccess, knownServer?: LocalServer): Promise<ServerInfo> {
  const { baseUrl } = access.provider;
  const ask: FetchServerJson = (path, body) => fetchJson(baseUrl.replace(/\/v1$/, "") + path, access, body);
  const candidates = knownServer ? [knownServer] : baseUrl.startsWith("http:") ? LOCAL_SERVERS.values() : [];
  for (const server of candidates) {
    const contextWindow = await server.contextWindowOf(id, ask, access.provider.models[id]?.contextWindow);
    if (contextWindow) return { contextWindow, server };
  }
  const listed = (await listModels(access)).find((model) => model.id === id);
  const first = (...paths: string[]) => paths.map((path) => numberAt(listed, ...path.split("."))).find(Boolean);
  return {
    // The field names of OpenRouter, vLLM, Groq, Mistral and llama.cpp.
    contextWindow: first("context_length", "max_model_len", "context_window", "max_context_length", "meta.n_ctx"),
    outputLimit: first("top_provider.max_completion_tokens", "max_completion_tokens"),
    server: knownServer,
  };
}

async function listModels(access: ServerAccess): Promise<JsonObject[]> {
  const { api, baseUrl, query } = access.provider;
  const headers = { ...(api === "anthropic" && { "anthropic-version": "2023-06-01" }), ...access.headers };
  const list = await fetchJson(`${baseUrl}/models${query && `?${query}`}`, { ...access, headers });
  if (api !== "gemini") return objectsIn(dig(list, "data"));
  return objectsIn(dig(list, "models")).flatMap(({ name }) =>
    typeof name === "string" ? { id: name.replace(/^models\//, "") } : [],
  );
}

/** Returns `undefined` if the server is down or lacks the path. The model call that follows reports what is wrong. */
export async function fetchJson(url: string, { http, headers, signal }: ServerAccess, body?: object): Promise<unknown> {
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), body ? POST_TIMEOUT_MS : GET_TIMEOUT_MS);
  try {
    const response = await http.request(new URL(url), {
      method: body ? "POST" : "GET",
      headers: { ...headers, "content-type": "application/json" },
      body: body && JSON.stringify(body),
      signal: AbortSignal.any([signal, timeout.signal]),
    });
    const answer = await json(response);
    return response.statusCode === 200 ? answer : undefined;
  } catch {
    return undefined;
  } finally {
    clearTimeout(timer);
  }
}
