import { messageOf, UsageError } from "../base/errors.ts";
import type { Api } from "../settings/schema.ts";
import type { AdapterFactory } from "./apis/api.ts";
import type { Model } from "./model.ts";
import { type KeySources, ProviderKey } from "./providers/credentials.ts";
import { ModelLimits } from "./providers/limits.ts";
import { type OfferedModel, offeredModels } from "./providers/offered-models.ts";
import { lookUpListing } from "./providers/prices.ts";
import { type Provider, type Providers, splitRef } from "./providers/providers.ts";
import { chatModelsAt, LIST_TIMEOUT_MS } from "./providers/server-info.ts";
import { RemoteModel } from "./remote-model.ts";
import type { Endpoint, ModelServices } from "./request/attempt.ts";
import { Throttle } from "./retry/throttle.ts";
import type { WebSearch } from "./search/search.ts";

/** Loaded on first use, so that a process spends no time loading APIs that it does not use. */
const APIS: Record<Api, () => Promise<{ createAdapter: AdapterFactory }>> = {
  anthropic: () => import("./apis/anthropic/adapter.ts"),
  "openai-responses": () => import("./apis/responses/adapter.ts"),
  "openai-chat": () => import("./apis/chat/adapter.ts"),
  gemini: () => import("./apis/gemini/adapter.ts"),
};

/** A session's models. Agents on one provider share its endpoint and credentials. */
export class Models {
  readonly #endpoints = new Map<string, Endpoint>();
  readonly #models = new Map<string, Promise<Model>>();

  constructor(
    private readonly providers: Providers,
    private readonly aliases: Record<string, string>,
    private readonly services: ModelServices & KeySources,
  ) {}

  /** The `provider/model` that a name or alias stands for. Throws if that model could not be called. */
  resolve(name: string): string {
    return this.providers.resolve(name, this.aliases).ref;
  }

  /** `ref` is a `provider/model` that `resolve` returned. */
  get(ref: string): Promise<Model> {
    const model = this.#models.get(ref) ?? this.#load(ref);
    this.#models.set(ref, model);
    return model;
  }

  /**
   * Runs the provider's key command now, so that the key is known before any text that may hold it is stored. Unless the
   * key `isRequired`, a failure is left to the first model call, which runs the command again.
   */
  async preloadKey(ref: string, { isRequired = false } = {}): Promise<void> {
    await this.#endpointOf(splitRef(ref)[0])
      .credentials.key()
      .catch((error) => isRequired && Promise.reject(new UsageError(messageOf(error))));
  }

  /** The ids of the chat models in the provider's own list. Empty if it gives none before the signal aborts. */
  async listedBy(name: string, signal = this.services.closed): Promise<string[]> {
    const { provider, credentials } = this.#endpointOf(name);
    const headers = credentials.headersFor(await credentials.key().catch(() => undefined));
    return chatModelsAt({ http: this.services.http, provider, headers, signal });
  }

  /** The model in use, the aliases' models, and those of every provider that has a key. */
  offered(inUse: string | undefined): Promise<OfferedModel[]> {
    // A key command may ask for a password, which is too much for a list.
    const askServer = async ({ name, keyCommand }: Provider) =>
      keyCommand ? [] : this.listedBy(name, AbortSignal.timeout(LIST_TIMEOUT_MS));
    const named = [inUse ?? [], Object.values(this.aliases)].flat();
    return offeredModels(named, { providers: this.providers, askServer });
  }

  hasSearch(ref: string): boolean {
    return this.providers.hasSearch(splitRef(ref)[0]);
  }

  /** Returns the model's answer to the query, followed by its sources. */
  async searchWeb(ref: string, search: WebSearch): Promise<string> {
    if (!this.hasSearch(ref))
      throw new Error(`${ref} cannot search the web, as its provider has no search. Go on without web_search.`);
    const [{ target, limits }, { searchWeb }] = await Promise.all([this.#lookUp(ref), import("./search/search.ts")]);
    return searchWeb(search, target, limits, this.services);
  }

  async #load(ref: string): Promise<Model> {
    const { provider } = this.#endpointOf(splitRef(ref)[0]);
    const [{ target, limits }, { createAdapter }] = await Promise.all([this.#lookUp(ref), APIS[provider.api]()]);
    return new RemoteModel({ ...target, adapter: createAdapter(provider, target.id) }, limits, this.services);
  }

  async #lookUp(ref: string) {
    const [name, id] = splitRef(ref);
    const endpoint = this.#endpointOf(name);
    const { costOf, contextWindow } = await lookUpListing(endpoint.provider, id);
    return { target: { id, ref, endpoint, costOf }, limits: new ModelLimits(endpoint.provider, id, contextWindow) };
  }

  #endpointOf(name: string): Endpoint {
    let endpoint = this.#endpoints.get(name);
    if (!endpoint) {
      const provider = this.providers.get(name);
      endpoint = {
        provider,
        credentials: new ProviderKey(provider, this.services),
        throttle: new Throttle(),
        everReached: false,
      };
      this.#endpoints.set(name, endpoint);
    }
    return endpoint;
  }
}
