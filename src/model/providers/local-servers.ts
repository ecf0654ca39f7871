// The model servers that people run themselves. Each has its own API for the context window of a loaded model.
import { dig, numberAt, objectsIn } from "../../base/json.ts";

/** Fetches JSON from a path below the server's root, or `undefined` on any failure. Sends a POST if given a body. */
export type FetchServerJson = (path: string, body?: object) => Promise<unknown>;

export interface LocalServer {
  title: string;
  baseUrl: string;
  baseUrlVariable: string;
  /**
   * `undefined` if the server does not report a window, as when it is another kind of server. `configuredWindow` is the
   * user's setting.
   */
  contextWindowOf(model: string, fetchJson: FetchServerJson, configuredWindow?: number): Promise<number | undefined>;
  howToRaiseWindow: string;
}

const OLLAMA_DEFAULT_WINDOW = 4096;

/** By provider name. */
export const LOCAL_SERVERS: ReadonlyMap<string, LocalServer> = new Map(
  Object.entries({
    ollama: {
      title: "Ollama",
      baseUrl: "http://127.0.0.1:11434/v1",
      baseUrlVariable: "OLLAMA_HOST",
      contextWindowOf: ollamaWindow,
      howToRaiseWindow:
        'Raise OLLAMA_CONTEXT_LENGTH, or the model\'s num_ctx, and start Ollama again (an old Ollama does not report its context length, so set "contextWindow" too)',
    },
    lmstudio: {
      title: "LM Studio",
      baseUrl: "http://127.0.0.1:1234/v1",
      baseUrlVariable: "LMSTUDIO_BASE_URL",
      contextWindowOf: lmStudioWindow,
      howToRaiseWindow: "Raise the model's context length in LM Studio (lms load --context-length), and load it again",
    },
    llamacpp: {
      title: "llama.cpp",
      baseUrl: "http://127.0.0.1:8080/v1",
      baseUrlVariable: "LLAMACPP_BASE_URL",
      contextWindowOf: async (model, fetchJson) =>
        numberAt(await fetchJson(`/props?model=${encodeURIComponent(model)}`), "default_generation_settings", "n_ctx"),
      howToRaiseWindow: "Raise --ctx-size, and start llama-server again",
    },
  } satisfies Record<string, LocalServer>),
);

/** Ollama chooses the window when it loads a model, and often chooses far less than the model was trained for. */
async function ollamaWindow(
  model: string,
  fetchJson: FetchServerJson,
  configuredWindow?: number,
): Promise<number | undefined> {
  const normalizeName = (name: unknown) =>
    String(name)
      .toLowerCase()
      .replace(/:latest$/, "");
  const findIn = (running: unknown) =>
    objectsIn(dig(running, "models")).find(({ name }) => normalizeName(name) === normalizeName(model));
  // A request without a prompt only loads the model.
  const load = () => fetchJson("/api/generate", { model, stream: false }).then(() => fetchJson("/api/ps"));
  const running = await fetchJson("/api/ps");
  const loaded = findIn(running) ?? (running ? findIn(await load()) : undefined);
  const reportedWindow = numberAt(loaded, "context_length");
  if (reportedWindow) return reportedWindow;

  const details = await fetchJson("/api/show", { model });
  const [, numCtx] = /^num_ctx\s+(\d+)/m.exec(String(dig(details, "parameters"))) ?? [];
  if (numCtx) return Number(numCtx);
  // An old Ollama does not report a loaded model's window. A model that did not load runs in Ollama's cloud, with its
  // full window.
  if (loaded) return configuredWindow ?? OLLAMA_DEFAULT_WINDOW;
  const info = dig(details, "model_info");
  return numberAt(info, `${dig(info, "general.architecture")}.context_length`);
}

/** LM Studio chooses the window when it loads a model. If it will not load one, only the maximum is known. */
async function lmStudioWindow(model: string, fetchJson: FetchServerJson): Promise<number | undefined> {
  const { loaded, maximum } = await lmStudioWindows(model, fetchJson);
  if (loaded || !maximum) return loaded;
  // A request for one token loads the model as a real request would, so the server still unloads it when it is idle.
  await fetchJson("/api/v0/completions", { model, prompt: "Hi", max_tokens: 1, stream: false });
  return (await lmStudioWindows(model, fetchJson)).loaded ?? maximum;
}

async function lmStudioWindows(model: string, fetchJson: FetchServerJson) {
  const models = objectsIn(dig(await fetchJson("/api/v1/models"), "models"));
  const instance = models.flatMap((entry) => objectsIn(entry.loaded_instances)).find(({ id }) => id === model);
  if (instance) return { loaded: numberAt(instance, "config", "context_length") };
  // LM Studio before 0.4 has only the v0 list.
  const listed =
    models.find(({ key }) => key === model) ??
    objectsIn(dig(await fetchJson("/api/v0/models"), "data")).find(({ id }) => id === model);
  return { loaded: numberAt(listed, "loaded_context_length"), maximum: numberAt(listed, "max_context_length") };
}
