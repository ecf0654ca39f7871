import { describe, expect, test } from "vitest";
import { chatChunk } from "../../support/dialects/chat.js";
import { geminiChunk } from "../../support/dialects/gemini.js";
import { data } from "../../support/dialects/shared.js";
import { PNG } from "../../support/folders.js";
import { APIS } from "../../support/model-server.js";
import { call, GO, say } from "../../support/script.js";
import { createWorld, KEY } from "../../support/world.js";

const files = { "a.txt": "alpha\n", "b.txt": "beta\n", "dot.png": PNG };
const readBoth = {
  calls: [
    ["read", { path: "a.txt" }],
    ["read", { path: "b.txt" }],
  ],
};
const turnsOf = (request, role) => request.turns.filter((turn) => turn.role === role);

describe.each(APIS)("%s", (api) => {
  test("streams text, and sends the key in the API's own header", async () => {
    const w = await createWorld({ api, script: { main: [say("Grüße, wide 世界 and 🐦 birds.")] } });
    expect((await w.run()).text).toBe("Grüße, wide 世界 and 🐦 birds.");
    const deltas = w.events.filter(({ type }) => type === "text").map(({ text }) => text);
    expect(deltas.length).toBeGreaterThan(2);
    expect(deltas.join("")).toBe("Grüße, wide 世界 and 🐦 birds.");
    expect(w.model.requests[0]).toMatchObject({ key: KEY, cap: 4096 });
  });

  test("answers parallel tool calls in their order", async () => {
    const w = await createWorld({ api, files, script: { main: [readBoth] } });
    await w.run();
    expect(w.model.requests[1].results).toEqual(["1\talpha", "1\tbeta"]);
  });

  test("replays reasoning unaltered, also after the session is reopened", async () => {
    const main = [
      { reasoning: "First I look.", text: "Looking.", ...readBoth },
      { reasoning: "Now I know.", text: "Done." },
    ];
    const w = await createWorld({ api, files, script: { main } });
    await w.run();
    await w.run("And again.", { resume: true });
    expect(turnsOf(w.model.requests[2], "reasoning").map(({ text }) => text)).toEqual(["First I look.", "Now I know."]);
  });

  test("sends effort only when one is set", async () => {
    const w = await createWorld({ api });
    await w.run();
    await w.run(GO, { effort: "high" });
    expect(w.model.requests.map(({ effort }) => effort)).toEqual([undefined, "high"]);
  });

  test("sends an effort that the API accepts for every level", async () => {
    const w = await createWorld({ api });
    for (const effort of ["none", "minimal", "max"]) expect((await w.run(GO, { effort })).status).toBe("done");
  });

  test("normalises usage and prices it", async () => {
    const cacheWrite = api === "gemini" ? 0 : 2000;
    const usage = { input: 1000, output: 300, cacheRead: 50_000, cacheWrite };
    const w = await createWorld({ api, script: { main: [{ reasoning: "Hm.", text: "Done.", usage }] } });
    const costUsd = (1000 * 1 + 300 * 5 + 50_000 * 0.1 + cacheWrite * 1.25) / 1e6;
    expect((await w.run()).usage).toEqual({ ...usage, costUsd: expect.closeTo(costUsd, 9) });
  });

  test("shows the model an image that it reads", async () => {
    const w = await createWorld({ api, files, script: { main: [call("read", { path: "dot.png" })] } });
    await w.run();
    expect(w.model.requests[1].turns.at(-1).image).toBe(PNG.toString("base64"));
  });

  test.each(APIS.filter((other) => other !== api))(
    "hands a conversation over to %s without its reasoning",
    async (other) => {
      const oddId = api === "openai-chat" ? "functions.read:0" : `toolu_${"x".repeat(50)}`;
      const first = { reasoning: "Private thoughts.", calls: [["read", { path: "a.txt" }, oddId]] };
      const w = await createWorld({ api, files, script: { main: [first] } });
      await w.run();
      w.configure({ providers: { other: { ...w.mock, api: other } } });
      expect((await w.run("Go on.", { resume: true, model: "other/gemini-4-other" })).status).toBe("done");
      expect(w.model.requests[2].heard).toContain("alpha");
      expect(JSON.stringify(w.model.requests[2].body)).not.toContain("Private");
    },
  );
});

describe("cache breakpoints", () => {
  const marked = (blocks) => blocks.some((block) => block.cache_control);

  test("Anthropic: marks the system prompt, the end of the previous request, and the newest message", async () => {
    const w = await createWorld({ files, script: { main: [readBoth, readBoth] } });
    await w.run();
    const { system, messages } = w.model.requests[2].body;
    expect(marked(system)).toBe(true);
    expect(messages.map(({ content }) => marked(content))).toEqual([false, false, true, false, true]);
  });

  test("Responses: sends one cache key per prefix, and a breakpoint after the system prompt from GPT-5.6 on", async () => {
    const w = await createWorld({ api: "openai-responses" });
    for (const id of ["gpt-6.2-sol", "gpt-5.5"]) await w.run(GO, { model: `mock/${id}` });
    const [recent, older] = w.model.requests.map(({ body }) => body);
    expect(recent.input[0].content[0].prompt_cache_breakpoint).toEqual({ mode: "explicit" });
    expect(JSON.stringify(older)).not.toContain("prompt_cache_breakpoint");
    expect(recent.prompt_cache_key).toMatch(/^\w{32}$/);
    expect(older.prompt_cache_key).toBe(recent.prompt_cache_key);
  });
});

test("Anthropic: replays a thinking block that has no text", async () => {
  const w = await createWorld({ files, script: { main: [{ reasoning: "", ...readBoth }] } });
  await w.run();
  expect(w.model.requests[1].body.messages[1].content[0]).toMatchObject({ type: "thinking", thinking: "" });
});

test("Responses: stores nothing, and replays a message's phase and a call's status", async () => {
  const w = await createWorld({
    api: "openai-responses",
    files,
    script: { main: [{ text: "Looking.", ...readBoth }] },
  });
  await w.run();
  const { store, input } = w.model.requests[1].body;
  expect(store).toBe(false);
  expect(input.slice(2, 4)).toMatchObject([{ phase: "commentary" }, { type: "function_call", status: "completed" }]);
});

test("Gemini: keeps a signed part separate, even an empty one", async () => {
  const w = await createWorld({ api: "gemini", script: { main: [say("A long enough answer.")] } });
  await w.run();
  await w.run("More.", { resume: true });
  expect(w.model.requests[1].body.contents[1].parts).toEqual([
    { text: "A long enough answer." },
    { text: "", thoughtSignature: expect.any(String) },
  ]);
});

test("Gemini: Covey continues a cut-off reply itself, without the continuation token", async () => {
  const raw = geminiChunk([{ text: "One, " }], { finishReason: "CONTINUATION", continuationToken: "more" });
  const w = await createWorld({ api: "gemini", script: { main: [{ raw }, say("two.")] } });
  expect((await w.run()).text).toBe("One, two.");
  expect(w.model.requests[1].body.continuationToken).toBeUndefined();
});

describe("compatible Chat servers", () => {
  const reading = (path, rest) => ({ function: { name: "read", arguments: JSON.stringify({ path }) }, ...rest });
  const streamOf = (calls, finish = "tool_calls") =>
    calls.map((one) => chatChunk({ tool_calls: [one] })).join("") + chatChunk({}, finish);
  const chatWorld = (main, rest) => createWorld({ api: "openai-chat", files, script: { main }, ...rest });

  const QUIRKS = {
    "without ids": streamOf([reading("a.txt", { index: 0 }), reading("b.txt", { index: 1 })]),
    "without an index": streamOf([reading("a.txt", { id: "x" }), reading("b.txt", { id: "y" })]),
    "without either": streamOf([reading("a.txt"), reading("b.txt")]),
    "all indexed 0": streamOf([reading("a.txt", { id: "x", index: 0 }), reading("b.txt", { id: "y", index: 0 })]),
    "all indexed 0 without ids": streamOf([reading("a.txt", { index: 0 }), reading("b.txt", { index: 0 })]),
    "with one id": streamOf([reading("a.txt", { id: "x", index: 0 }), reading("b.txt", { id: "x", index: 1 })]),
    "finishing with stop": streamOf([reading("a.txt", { id: "x" }), reading("b.txt", { id: "y" })], "stop"),
    "with object arguments": streamOf(
      ["a.txt", "b.txt"].map((path, index) => ({ index, id: path, function: { name: "read", arguments: { path } } })),
    ),
    "with CRLF and no last blank line": streamOf([reading("a.txt"), reading("b.txt")])
      .replaceAll("\n", "\r\n")
      .trimEnd(),
  };

  test.each(Object.keys(QUIRKS))("runs calls %s", async (quirk) => {
    const w = await chatWorld([{ raw: QUIRKS[quirk] }]);
    await w.run();
    expect(w.model.requests[1].results).toEqual(["1\talpha", "1\tbeta"]);
  });

  test("runs calls whose ids start again in every reply", async () => {
    const again = { calls: [["read", { path: "a.txt" }, "call_0"]] };
    const w = await chatWorld([again, { calls: [["read", { path: "b.txt" }, "call_0"]] }]);
    await w.run();
    expect(turnsOf(w.model.requests[2], "result").map(({ text }) => text)).toEqual(["1\talpha", "1\tbeta"]);
  });

  test("reads reasoning from either field", async () => {
    const w = await chatWorld([{ raw: chatChunk({ reasoning: "Hm." }) + streamOf([reading("a.txt")]) }]);
    await w.run();
    expect(turnsOf(w.model.requests[1], "reasoning")).toEqual([{ role: "reasoning", text: "Hm." }]);
  });

  test("takes a missing usage as an unknown cost, not a free call", async () => {
    const w = await chatWorld([{ raw: chatChunk({ content: "Hi." }, "stop") }]);
    expect((await w.run()).usage.costUsd).toBeNull();
  });

  test("DeepSeek: fills in reasoning_content, and reads its cache hits", async () => {
    const usage = { prompt_tokens: 100, prompt_cache_hit_tokens: 60, completion_tokens: 5 };
    const w = await chatWorld([{ raw: streamOf([reading("a.txt")]) + data({ choices: [], usage }) }]);
    const result = await w.run(GO, { model: "mock/deepseek-v4-pro" });
    expect(w.model.requests[1].body.messages[2]).toMatchObject({ content: "", reasoning_content: "" });
    expect(result.usage.cacheRead).toBe(60);
  });

  test("OpenRouter: replays reasoning details whole, nests effort, sends a session id and marks Claude's cache", async () => {
    const detail = (rest) => chatChunk({ reasoning_details: [{ type: "reasoning.text", index: 0, ...rest }] });
    const raw =
      detail({ text: "Let me " }) +
      detail({ text: "look." }) +
      detail({ signature: "sig" }) +
      streamOf([reading("a.txt")]);
    const w = await chatWorld([{ raw }]);
    Object.assign(w.env, { OPENROUTER_API_KEY: KEY, OPENROUTER_BASE_URL: w.mock.baseUrl });
    await w.run(GO, { model: "openrouter/anthropic/claude-sonnet-5.5", effort: "low" });
    const [first, second] = w.model.requests;
    expect(second.body.messages[2].reasoning_details).toEqual([
      { type: "reasoning.text", index: 0, text: "Let me look.", signature: "sig" },
    ]);
    expect(second.body.reasoning).toEqual({ effort: "low" });
    expect(second.headers["x-session-id"]).toBe(first.headers["x-session-id"] ?? "a value");
    expect(second.body.messages[0].content[0].cache_control).toEqual({ type: "ephemeral" });
  });
});
