import { UsageError } from "../base/errors.ts";
import { listOf } from "../base/text.ts";
import type { Environment } from "../process/processes.ts";
import type { Api, ProviderSettings, Settings } from "../settings/schema.ts";
import { LOCAL_SERVERS } from "./local-servers.ts";

interface BuiltIn {
  api: Api;
  baseUrl: string;
  baseUrlVariable: string;
  /** The version segment, where the variable is set without it by custom. */
  version?: string;
  keyVariables: string[];
  defaultModel?: string;
}

/** In order of preference when no model is set. */
const HOSTED: Record<string, BuiltIn> = {
  anthropic: {
    api: "anthropic",
    baseUrl: "https://api.anthropic.com/v1",
    baseUrlVariable: "ANTHROPIC_BASE_URL",
    version: "v1",
    keyVariables: ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
    defaultModel: "claude-sonnet-5-6",
  },
  openai: {
    api: "openai-responses",
    baseUrl: "https://api.openai.com/v1",
    baseUrlVariable: "OPENAI_BASE_URL",
    keyVariables: ["OPENAI_API_KEY"],
    defaultModel: "gpt-6.2-sol",
  },
  google: {
    api: "gemini",
    baseUrl: "https://generativelanguage.googleapis.com/v1beta",
    baseUrlVariable: "GOOGLE_GEMINI_BASE_URL",
    version: "v1beta",
    keyVariables: ["GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"],
    defaultModel: "gemini-4-neon",
  },
  openrouter: {
    api: "openai-chat",
    baseUrl: "https://openrouter.ai/api/v1",
    baseUrlVariable: "OPENROUTER_BASE_URL",
    keyVariables: ["OPENROUTER_API_KEY"],
    defaultModel: "anthropic/claude-sonnet-5.5",
  },
  deepseek: {
    api: "openai-chat",
    baseUrl: "https://api.deepseek.com/v1",
    baseUrlVariable: "DEEPSEEK_BASE_URL",
    keyVariables: ["DEEPSEEK_API_KEY"],
    defaultModel: "deepseek-v4-pro",
  },
};

const BUILT_IN = new Map<string, BuiltIn>([
  ...Object.entries(HOSTED),
  ...[...LOCAL_SERVERS].map(([name, { baseUrl, baseUrlVariable }]): [string, BuiltIn] => [
    name,
    { api: "openai-chat", baseUrl, baseUrlVariable, version: "v1", keyVariables: [] },
  ]),
]);

/** Those that need no settings, and the variable for each one's key. */
export const KNOWN_PROVIDERS = [...BUILT_IN].map(([name, { keyVariables }]) => ({
  name,
  keyVariable: keyVariables[0],
}));

const MAX_NAMED_MODELS = 30;
const IDLE_TIMEOUT_MS = 300_000;
/** A local server is silent while it reads a prompt and while it serves other agents, which on a CPU takes many minutes. */
const LOCAL_IDLE_TIMEOUT_MS = 1_800_000;

/** Nothing says which model to use: this is a first run. */
export class NoModel extends UsageError {
  /** Takes those of the local servers that are running. */
  constructor(readonly localModels: readonly string[] = []) {
    const variables = KNOWN_PROVIDERS.flatMap(({ keyVariable }) => keyVariable ?? []);
    const found = localModels.length > 0 ? `Local servers offer ${listOf(localModels, MAX_NAMED_MODELS)}.\n` : "";
    super(
      `No model is set and no API key was found. Set one of ${variables.join(", ")}.\n${found}` +
        `For a local or custom provider, name the model: -m ${localModels[0] ?? "ollama/qwen3"}, or "model" in settings.json.`,
    );
  }
}

export interface Provider {
  name: string;
  api: Api;
  baseUrl: string;
  /** Added to every request, as Azure's `api-version` must be. */
  query: string;
  /** The variable that holds its key, if that is where the key comes from. */
  keyVariable?: string;
  keyCommand?: string;
  headers: Record<string, string>;
  idleTimeoutMs: number;
  maxRetries: number;
  models: NonNullable<ProviderSettings["models"]>;
}

/** The providers that the settings and the environment describe. Nothing here touches the network. */
export class Providers {
  readonly #configured: Map<string, ProviderSettings>;

  constructor(
    settings: Settings["providers"],
    private readonly env: Environment,
  ) {
    this.#configured = new Map(Object.entries(settings));
  }

  get names(): string[] {
    return [...new Set([...this.#configured.keys(), ...BUILT_IN.keys()])];
  }

  /** Every variable that may hold a provider's key. */
  get keyVariables(): string[] {
    const builtIn = [...BUILT_IN.values()].flatMap((provider) => provider.keyVariables);
    return [...builtIn, ...[...this.#configured.values()].flatMap((provider) => provider.apiKeyEnv ?? [])];
  }

  /** The keys in those variables, and in custom headers. */
  get keys(): string[] {
    const headers = [...this.#configured.values()].flatMap((provider) => Object.entries(provider.headers ?? {}));
    return [
      ...this.keyVariables.flatMap((variable) => this.env[variable]?.trim() ?? []),
      ...headers
        .filter(([name]) => isCredentialHeader(name))
        .map(([, value]) => value.replace(/^(Bearer|Basic) /i, "")),
    ];
  }

  /** That of the first provider that has a key. */
  get defaultModel(): string | undefined {
    return this.#defaultModels()[0];
  }

  /** Those that the settings list, and the default of each provider that has a key. */
  get suggestedModels(): string[] {
    const listed = [...this.#configured].flatMap(([name, { models = {} }]) =>
      Object.keys(models).map((id) => `${name}/${id}`),
    );
    return [...listed, ...this.#defaultModels()];
  }

  /** Takes a model's name or an alias, in any letter case. Throws if that model could not be called. */
  resolve(name: string, aliases: Record<string, string>): { provider: Provider; ref: string } {
    const isNamed = (known: string, asked: string) => known.toLowerCase() === asked.trim().toLowerCase();
    const ref = Object.entries(aliases).find(([alias]) => isNamed(alias, name))?.[1] ?? name.trim();
    const [asked, id] = splitRef(ref);
    const { names } = this;
    const provider = names.includes(asked) ? asked : names.find((known) => isNamed(known, asked));
    if (provider && id) return { provider: this.get(provider), ref: `${provider}/${id}` };
    const known = Object.keys(aliases).join(", ");
    throw new UsageError(
      `"${ref}" is not a model. Write provider/model, with one of the providers ${names.join(", ")}` +
        (known ? `, or use an alias: ${known}.` : "."),
    );
  }

  get(name: string): Provider {
    const builtIn = BUILT_IN.get(name);
    const own = this.#configured.get(name) ?? {};
    const api = own.api ?? builtIn?.api;
    const baseUrl = own.baseUrl ?? (builtIn && this.#baseUrlOf(name, builtIn));
    if (!api)
      throw new UsageError(`Set "providers.${name}.api" to anthropic, openai-responses, openai-chat or gemini.`);
    if (!baseUrl) throw new UsageError(`Set "providers.${name}.baseUrl", such as "http://127.0.0.1:8080/v1".`);

    const headers = Object.fromEntries(
      Object.entries(own.headers ?? {}).map(([key, value]) => [key.toLowerCase(), value]),
    );
    const keyVariable = own.apiKeyCommand ? undefined : this.#setKeyVariable(name);
    const wanted =
      own.apiKeyEnv ?? (Object.keys(headers).some(isCredentialHeader) ? undefined : builtIn?.keyVariables[0]);
    if (wanted && !keyVariable && !own.apiKeyCommand)
      throw new UsageError(`The provider ${name} needs a key. Set ${wanted}.`);
    const [address = "", query = ""] = baseUrl.split("?");
    return {
      name,
      api,
      baseUrl: address.replace(/\/+$/, ""),
      query,
      keyVariable,
      keyCommand: own.apiKeyCommand,
      headers,
      idleTimeoutMs: own.idleTimeoutMs ?? (LOCAL_SERVERS.has(name) ? LOCAL_IDLE_TIMEOUT_MS : IDLE_TIMEOUT_MS),
      maxRetries: own.maxRetries ?? 8,
      models: own.models ?? {},
    };
  }

  #defaultModels(): string[] {
    const hasKey = (name: string) => this.#configured.get(name)?.apiKeyCommand || this.#setKeyVariable(name);
    return [...BUILT_IN].flatMap(([name, { defaultModel }]) =>
      defaultModel && hasKey(name) ? `${name}/${defaultModel}` : [],
    );
  }

  #setKeyVariable(name: string): string | undefined {
    const own = this.#configured.get(name)?.apiKeyEnv;
    return (own ? [own] : BUILT_IN.get(name)?.keyVariables)?.find((variable) => this.env[variable]?.trim());
  }

  #baseUrlOf(name: string, { baseUrl, baseUrlVariable, version }: BuiltIn): string {
    const value = this.env[baseUrlVariable]?.trim().replace(/\/+$/, "");
    if (!value) return baseUrl;
    const url =
      name === "ollama" && !value.includes("://") ? `http://${value}${/:\d+$/.test(value) ? "" : ":11434"}` : value;
    if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) {
      throw new UsageError(`${baseUrlVariable} is not a URL. Use one such as ${baseUrl}.`);
    }
    return version && !/\/v\d\w*$/.test(url) ? `${url}/${version}` : url;
  }
}

const isCredentialHeader = (name: string) => /(auth|authorization|key|token|secret|cookie)$/i.test(name);

/** A model's id may hold slashes of its own. */
export function splitRef(ref: string): [provider: string, id: string] {
  const [provider = "", ...rest] = ref.split("/");
  return [provider, rest.join("/")];
}
