// Asks a Chat server which models it has, and how large they are.
import { json } from "node:stream/consumers";
import type { Http } from "../base/http.ts";
import { dig, type JsonObject, numberAt, objectsIn } from "../base/json.ts";
import type { KnownLimits } from "./limits.ts";
import { type AskServer, LOCAL_SERVERS, type LocalServer } from "./local-servers.ts";
import { NoModel, type Provider, type Providers } from "./providers.ts";

const LISTING_MS = 2000;
const ASKING_MS = 10_000;
/** A POST may load a model from disk. */
const LOADING_MS = 300_000;

export interface ServerAccess {
  http: Http;
  provider: Provider;
  headers: Record<string, string>;
  signal: AbortSignal;
}

export interface ServerInfo extends KnownLimits {
  /** Set if it is one of those that people run themselves. */
  server?: LocalServer;
}

/** For when no model is set. Without a key either, it throws an error that names the models of local servers. */
export async function defaultModel(providers: Providers, http: Http): Promise<string> {
  if (providers.defaultModel) return providers.defaultModel;
  throw new NoModel(await findLocalModels(providers, http));
}

/** The chat models of the local servers that answer, as `provider/model`. */
async function findLocalModels(providers: Providers, http: Http): Promise<string[]> {
  const lists = [...LOCAL_SERVERS.keys()].map(async (name) => {
    const provider = providers.get(name);
    const models = await listModels({ http, provider, headers: {}, signal: AbortSignal.timeout(LISTING_MS) });
    // Any program may be listening on such a port, and these names are printed.
    const ids = models.flatMap(({ id }) => (typeof id === "string" && /^[^\p{C}]{1,300}$/u.test(id) ? id : []));
    return ids.filter((id) => !/embed/i.test(id)).map((id) => `${name}/${id}`);
  });
  // A server whose settings are wrong offers nothing. The error shows when it is used.
  return (await Promise.allSettled(lists)).flatMap((list) => (list.status === "fulfilled" ? list.value : []));
}

/** What the server says of a model. A provider of the user's own on plain HTTP may be any of the local servers. */
export async function askAboutModel(id: string, access: ServerAccess, known?: LocalServer): Promise<ServerInfo> {
  const { baseUrl } = access.provider;
  const ask: AskServer = (path, body) => fetchJson(baseUrl.replace(/\/v1$/, "") + path, access, body);
  const candidates = known ? [known] : baseUrl.startsWith("http:") ? LOCAL_SERVERS.values() : [];
  for (const server of candidates) {
    const contextWindow = await server.contextWindowOf(id, ask, access.provider.models[id]?.contextWindow);
    if (contextWindow) return { contextWindow, server };
  }
  const listed = (await listModels(access)).find((model) => model.id === id);
  const first = (...paths: string[]) => paths.map((path) => numberAt(listed, ...path.split("."))).find(Boolean);
  return {
    // As OpenRouter, vLLM, Groq, Mistral and llama.cpp name them.
    contextWindow: first("context_length", "max_model_len", "context_window", "max_context_length", "meta.n_ctx"),
    outputLimit: first("top_provider.max_completion_tokens", "max_completion_tokens"),
    server: known,
  };
}

async function listModels(access: ServerAccess): Promise<JsonObject[]> {
  const { baseUrl, query } = access.provider;
  return objectsIn(dig(await fetchJson(`${baseUrl}/models${query && `?${query}`}`, access), "data"));
}

/** A server that is down or lacks the path says nothing. The model call that follows reports what is wrong. */
async function fetchJson(url: string, { http, headers, signal }: ServerAccess, body?: object): Promise<unknown> {
  const timeUp = new AbortController();
  const timer = setTimeout(() => timeUp.abort(), body ? LOADING_MS : ASKING_MS);
  try {
    const response = await http.request(new URL(url), {
      method: body ? "POST" : "GET",
      headers: { ...headers, "content-type": "application/json" },
      body: body && JSON.stringify(body),
      signal: AbortSignal.any([signal, timeUp.signal]),
    });
    const answer = await json(response);
    return response.statusCode === 200 ? answer : undefined;
  } catch {
    return undefined;
  } finally {
    clearTimeout(timer);
  }
}
