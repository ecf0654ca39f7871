// The model servers that people run themselves. Each has its own way to tell the context size that a model was loaded with.
import { dig, numberAt, objectsIn } from "../base/json.ts";

/** Resolves with a server's JSON for a path below its root, or with `undefined`. With a body it is a POST. */
export type AskServer = (path: string, body?: object) => Promise<unknown>;

export interface LocalServer {
  title: string;
  baseUrl: string;
  baseUrlVariable: string;
  /** `undefined` if the server does not say, as when it is of another kind. `set` is the user's setting. */
  contextWindowOf(model: string, ask: AskServer, set?: number): Promise<number | undefined>;
  howToRaiseWindow: string;
}

const OLLAMA_DEFAULT_WINDOW = 4096;

/** By the name of their provider. */
export const LOCAL_SERVERS: ReadonlyMap<string, LocalServer> = new Map(
  Object.entries({
    ollama: {
      title: "Ollama",
      baseUrl: "http://127.0.0.1:11434/v1",
      baseUrlVariable: "OLLAMA_HOST",
      contextWindowOf: ollamaWindow,
      howToRaiseWindow:
        'Raise OLLAMA_CONTEXT_LENGTH, or the model\'s num_ctx, and start Ollama again (an old Ollama does not tell its size, so set "contextWindow" too)',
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
      contextWindowOf: async (model, ask) =>
        numberAt(await ask(`/props?model=${encodeURIComponent(model)}`), "default_generation_settings", "n_ctx"),
      howToRaiseWindow: "Raise --ctx-size, and start llama-server again",
    },
  } satisfies Record<string, LocalServer>),
);

/** Ollama chooses the size as it loads a model, and it is often far below what the model was trained for. */
async function ollamaWindow(model: string, ask: AskServer, set?: number): Promise<number | undefined> {
  const tagged = (name: unknown) =>
    String(name)
      .toLowerCase()
      .replace(/:latest$/, "");
  const findIn = (running: unknown) =>
    objectsIn(dig(running, "models")).find(({ name }) => tagged(name) === tagged(model));
  // A request without a prompt only loads the model.
  const load = () => ask("/api/generate", { model, stream: false }).then(() => ask("/api/ps"));
  const running = await ask("/api/ps");
  const loaded = findIn(running) ?? (running ? findIn(await load()) : undefined);
  const told = numberAt(loaded, "context_length");
  if (told) return told;

  const shown = await ask("/api/show", { model });
  const [, own] = /^num_ctx\s+(\d+)/m.exec(String(dig(shown, "parameters"))) ?? [];
  if (own) return Number(own);
  // An old Ollama runs a model without telling its size. A model that does not run here is in its cloud, at full size.
  if (loaded) return set ?? OLLAMA_DEFAULT_WINDOW;
  const info = dig(shown, "model_info");
  return numberAt(info, `${dig(info, "general.architecture")}.context_length`);
}

/** Until the first request has loaded the model, only the most that it could have is known. */
async function lmStudioWindow(model: string, ask: AskServer): Promise<number | undefined> {
  const models = objectsIn(dig(await ask("/api/v1/models"), "models"));
  const instance = models.flatMap((one) => objectsIn(one.loaded_instances)).find(({ id }) => id === model);
  if (instance) return numberAt(instance, "config", "context_length");
  // Before version 0.4 it has only this list.
  const listed =
    models.find(({ key }) => key === model) ??
    objectsIn(dig(await ask("/api/v0/models"), "data")).find(({ id }) => id === model);
  return numberAt(listed, "loaded_context_length") ?? numberAt(listed, "max_context_length");
}
