import { describe, expect, test } from "vitest";
import { Providers } from "../../../src/model/providers/providers.ts";
import { answerOf } from "../../support/model-server.js";
import { bash, GO } from "../../support/script.js";
import { openTerminal } from "../../support/terminal.js";
import { createWorld } from "../../support/world.js";

const listing = (...ids) => ({ "/v1/models": () => ({ data: ids.map((id) => ({ id })) }) });

/** Each server's own routes, for a model "smol" whose window is `size()`. */
const SERVERS = {
  ollama(size) {
    const running = [];
    return {
      "/api/ps": () => ({ models: running.map((name) => ({ name, context_length: size() })) }),
      "/api/generate": ({ model }) => running.push(`${model}:latest`) && { done: true },
      "/api/show": () => ({ model_info: { "general.architecture": "llama", "llama.context_length": 131_072 } }),
    };
  },
  lmstudio(size) {
    const loaded = [];
    const instances = () => loaded.map((id) => ({ id, config: { context_length: size() } }));
    return {
      "/api/v1/models": () => ({
        models: [{ key: "smol", max_context_length: 131_072, loaded_instances: instances() }],
      }),
      "/api/v0/completions": ({ model }) => loaded.push(model) && { choices: [] },
    };
  },
  llamacpp: (size) => ({ "/props": () => ({ default_generation_settings: { n_ctx: size() } }) }),
};
const VARIABLES = { ollama: "OLLAMA_HOST", lmstudio: "LMSTUDIO_BASE_URL", llamacpp: "LLAMACPP_BASE_URL" };
const TO_RAISE = { ollama: "OLLAMA_CONTEXT_LENGTH", lmstudio: "--context-length", llamacpp: "--ctx-size" };

/** A world with no model set and no key, in which the named local server is running. */
async function localWorld(name, routes, script) {
  const w = await createWorld({ routes, script, settings: { model: undefined, providers: {} } });
  w.env[VARIABLES[name]] = name === "ollama" ? w.model.url.replace("http://", "") : w.model.url;
  return w;
}

describe.each(Object.keys(SERVERS))("%s", (name) => {
  const model = `${name}/smol`;

  test("print mode and the doctor name its chat models", async () => {
    const w = await localWorld(name, listing("smol", "nomic-embed-text", "big:70b", "odd\x1b[2J"));
    const { code, stderr } = await w.cli("-p", GO);
    expect([code, stderr]).toEqual([2, expect.stringContaining(`Local servers offer ${model}, ${name}/big:70b.\n`)]);
    expect(stderr).toContain(`-m ${model}`);
    expect((await w.cli("doctor")).stdout).toContain(`Local servers offer ${model}`);
  });

  test("the terminal offers its models, and remembers the choice", async () => {
    const w = await localWorld(name, listing("big", "smol"));
    const t = await openTerminal(w);
    await t.shows(`Use ${name}/big`, `Use ${model}`);
    await t.press("down", "enter");
    await t.submit(GO);
    await t.shows(answerOf("main"));
    expect((await w.cli("-p", GO)).code).toBe(0);
    expect(w.model.requests).toMatchObject([0, 1].map(() => ({ model: "smol", key: undefined })));
  });

  test.each(["its own name", "a provider of the user's"])("is asked for the real window, under %s", async (under) => {
    const main = [{ ...bash("seq 9999"), usage: { input: 13_000 } }];
    const w = await localWorld(
      name,
      SERVERS[name](() => 16_000),
      { main },
    );
    w.configure({
      model: under === "its own name" ? model : "mine/smol",
      providers: { mine: { api: "openai-chat", baseUrl: `${w.model.url}/v1` } },
    });
    await w.run();
    expect(w.model.requests.map(({ agent, cap }) => [agent, cap])).toEqual([
      ["main", 4000],
      ["summary", 2000],
      ["main", 4000],
    ]);
    expect(w.model.requests[2].heard.length).toBeLessThan(6000);
  });

  test("a window too small for the first request says what to raise, and raising it is enough", async () => {
    let size = 4096;
    const w = await localWorld(
      name,
      SERVERS[name](() => size),
    );
    const session = await w.open({ model });
    const { status, error } = await session.run(GO);
    expect([status, w.model.requests]).toEqual(["failed", []]);
    expect(error).toMatch(new RegExp(`${model} is 4,096 tokens, too small.*${TO_RAISE[name]}.*16384 or more`));
    size = 16_384;
    expect((await session.run(GO)).status).toBe("done");
  });
});

test.each([
  [
    "LM Studio before 0.4",
    "lmstudio",
    { "/api/v0/models": () => ({ data: [{ id: "smol", loaded_context_length: 20_000 }] }) },
  ],
  [
    "Ollama, of a model that it does not list as running",
    "ollama",
    { "/api/show": () => ({ parameters: "num_ctx   20000" }) },
  ],
  ["vLLM on llama.cpp's port", "llamacpp", { "/v1/models": () => ({ data: [{ id: "smol", max_model_len: 20_000 }] }) }],
])("the window is also known from %s", async (_, name, routes) => {
  const w = await localWorld(name, routes);
  await w.run(GO, { model: `${name}/smol` });
  expect(w.model.requests[0].cap).toBe(5000);
});

test.each([
  [100_000, 4096, "OLLAMA_CONTEXT_LENGTH"],
  [4000, 100_000, '"contextWindow"'],
])("with %i in the settings and %i at the server, the smaller window is used", async (contextWindow, real, advice) => {
  const w = await localWorld(
    "ollama",
    SERVERS.ollama(() => real),
  );
  w.configure({ model: "ollama/smol", providers: { ollama: { models: { smol: { contextWindow } } } } });
  expect((await w.run()).error).toContain(advice);
});

test("no models are offered when another program listens on a local server's port", async () => {
  const w = await localWorld("llamacpp", { "/v1/models": () => "<html>My site</html>" });
  const { code, stderr } = await w.cli("-p", GO);
  expect([code, stderr]).toEqual([2, expect.not.stringContaining("Local servers offer")]);
});

test("no local server is looked for when a key is set", async () => {
  let asked = 0;
  const w = await localWorld("ollama", { "/v1/models": () => ++asked });
  Object.assign(w.env, { ANTHROPIC_API_KEY: "dummy", ANTHROPIC_BASE_URL: w.model.url });
  expect([(await w.run()).status, asked]).toEqual(["done", 0]);
});

test("a local server may be silent for longer than a hosted one", () => {
  const providers = new Providers({}, { OPENAI_API_KEY: "dummy" });
  expect(["ollama", "openai"].map((name) => providers.get(name).idleTimeoutMs)).toEqual([1_800_000, 300_000]);
});

test("an Ollama that reports no context window is assumed to use its default, unless the settings give one", async () => {
  const w = await localWorld(
    "ollama",
    SERVERS.ollama(() => undefined),
  );
  expect((await w.run(GO, { model: "ollama/smol" })).error).toMatch(/4,096 tokens.*"contextWindow"/);
  w.configure({ model: "ollama/smol", providers: { ollama: { models: { smol: { contextWindow: 32_768 } } } } });
  expect((await w.run()).status).toBe("done");
});
