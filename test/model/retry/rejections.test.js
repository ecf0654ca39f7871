import { describe, expect, test } from "vitest";
import { responseError } from "../../../src/model/model-error.ts";
import { statedWindow } from "../../../src/model/retry/rejections.ts";
import { named } from "../../support/dialects/shared.js";
import { PNG } from "../../support/folders.js";
import { APIS } from "../../support/model-server.js";
import { bash, call, delegate, GO, say, task } from "../../support/script.js";
import { createWorld } from "../../support/world.js";

const errorFor = (status, error) => responseError("p", { status, body: { error } }, 0, (text) => text);
const kindOf = (status, message) => errorFor(status, { type: "invalid_request_error", message }).kind;
const warningsOf = (w) => w.events.flatMap(({ type, text }) => (type === "warning" ? text : []));

/** A server that rejects every request for which `rejects` holds, and otherwise gives the replies in turn. */
async function rejectingWorld({ rejects, status = 400, message, replies, ...options }) {
  const rejected = [];
  const reply = (request) => {
    if (!rejects(request)) return replies.shift() ?? say("Done.");
    rejected.push(request);
    return { status, message };
  };
  const script = { main: reply, child: reply };
  return { rejected, ...(await createWorld({ api: "openai-chat", files: { "dot.png": PNG }, script, ...options })) };
}

const look = (reasoning) => ({ reasoning, ...call("glob", { pattern: "*" }) });
const readImage = call("read", { path: "dot.png" });
const hasImage = ({ turns }) => turns.some(({ image }) => image);

describe("a context overflow", () => {
  test.each([
    ["prompt is too long: 210000 tokens > 200000 maximum", 200_000],
    ["Your input exceeds the context window of this model."],
    ["The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)."],
    [
      "This endpoint's maximum context length is 32768 tokens. You requested 900 of tool input, 32000 in the output",
      32_768,
    ],
    ["request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it", 8192],
    ["the prompt is longer than the context length currently available to the model"],
    ["The number of tokens to keep from the initial prompt is greater than the context length."],
    ["Input is too long for requested model."],
    ["This model's maximum prompt length is 131072 but the request contains 537812 tokens.", 131_072],
    ["invalid params, context window exceeds limit (2013)"],
    ["Please reduce the length of the messages or completion."],
    ["Prompt contains 40000 tokens, too large for model with 32768 maximum context length", 32_768],
    ["Range of input length should be [1, 129024]"],
    ["`inputs` tokens + `max_new_tokens` must be <= 4097. Given: 4000 `inputs` tokens"],
    ["The conversation does not fit in a context window of 16,384 tokens", 16_384],
  ])("is recognised in the error: %s", (message, window) => {
    expect([kindOf(400, message), kindOf(500, message), statedWindow(message)]).toEqual([
      "overflow",
      "overflow",
      window,
    ]);
  });

  test.each([
    [500, "context deadline exceeded"],
    [503, "Too many concurrent requests"],
    [503, "The request queue is full."],
    [502, "<H1>502 ERROR</H1><H2>The request could not be satisfied: too many messages.</H2>"],
    [500, "list index out of range (request id: 20261230)"],
    [403, "Your token has exceeded its usage limit"],
    [400, "Invalid 'messages[3].tool_calls[0].id': string too long"],
    [504, "The request took too long"],
    [429, "Request too large: too many tokens per minute"],
    [400, "Too many tokens, please wait before trying again."],
    [400, "Invalid 'tools[0].function.name': string too long"],
    [400, "messages.2.content.0.image.source: image exceeds 5 MB maximum"],
    [400, "max_tokens: 64000 > 32000, which is the maximum allowed number of output tokens"],
    [400, "temperature must be less than 2"],
  ])("is not inferred from the error %i %s", (status, message) => {
    expect(kindOf(status, message)).not.toBe("overflow");
  });

  test.each(["too many tokens", "Your request exceeded model token limit: 262144 (requested: 291351)"])(
    "is inferred from an error that does not mention the input only if the status is 4xx: %s",
    (message) => {
      expect([kindOf(400, message), kindOf(503, message)]).toEqual(["overflow", "transient"]);
    },
  );

  test("that names the window lowers the known window, so that the next compaction comes in time", async () => {
    const message = "This model's maximum context length is 20000 tokens.";
    const main = [look(), { status: 400, message }, { ...look(), usage: { input: 17_000 } }];
    const w = await createWorld({ script: { main } });
    expect((await w.run()).status).toBe("done");
    expect(w.model.requests.map(({ agent }) => agent)).toEqual(["main", "main", "summary", "main", "summary", "main"]);
  });
});

test("OpenRouter: the upstream's own message is shown, and decides the repair", () => {
  const through = (raw) =>
    errorFor(400, { message: "Provider returned error", metadata: { raw, provider_name: "Acme" } });
  expect(through('{"error":{"message":"No such region."}}').message).toBe(
    "p answered 400: Provider returned error (Acme: No such region.)",
  );
  expect(through("Input is too long.").kind).toBe("overflow");
});

describe.each([
  {
    who: "Groq, which takes no reasoning",
    message: "'messages.2' : property 'reasoning_content' is unsupported",
    rejects: ({ body }) => body.messages.some((message) => "reasoning_content" in message),
    step: look("Hm."),
  },
  {
    who: "a server that wants reasoning on every reply",
    message: "thinking is enabled but reasoning_content is missing in assistant tool call message at index 2",
    rejects: ({ body }) =>
      body.messages.some((message) => message.role === "assistant" && !("reasoning_content" in message)),
    step: look(),
  },
  {
    who: "Mistral, which takes no user message after a result",
    message: "Unexpected role 'user' after role 'tool'",
    rejects: ({ body: { messages } }) =>
      messages.some(({ role }, index) => role === "user" && messages[index - 1].role === "tool"),
    step: readImage,
  },
  {
    who: "Mistral, which takes only short call ids",
    message: "Tool call id was call_1_0 but must be a-z, A-Z, 0-9, with a length of 9.",
    rejects: ({ turns }) => turns.some(({ id }) => id && !/^[a-z0-9]{9}$/i.test(id)),
    step: look(),
  },
  {
    who: "a gateway that knows only max_completion_tokens",
    message:
      "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
    rejects: ({ body }) => "max_tokens" in body,
    step: look(),
  },
  {
    who: "a gateway that knows no eager input streaming",
    api: "anthropic",
    message: "tools.0.custom.eager_input_streaming: Extra inputs are not permitted",
    rejects: ({ body }) => body.tools[0].eager_input_streaming,
    step: look(),
  },
  {
    who: "Ollama, with a model that cannot think",
    message: '"smol" does not support thinking',
    rejects: ({ effort }) => effort,
    step: look(),
  },
])("$who", ({ step, ...server }) => {
  test("rejects only the first request, since the repair also applies to children and later runs", async () => {
    const w = await rejectingWorld({ ...server, replies: [step, step, delegate(task("child")), step] });
    expect(await w.run(GO, { effort: "high" })).toMatchObject({ status: "done", agents: [{ state: "done" }] });
    expect((await w.run("More.", { resume: true })).status).toBe("done");
    expect(w.rejected).toHaveLength(1);
  });
});

describe("images", () => {
  test.each([
    [400, "Image input is not supported for model kimi-k2-thinking"],
    [404, "No endpoints found that support image input"],
    [500, "image input is not supported - hint: you may need to provide the mmproj"],
    [500, "this model is missing data required for image input"],
  ])("a model that answers %i %s is sent no more images", async (status, message) => {
    const w = await rejectingWorld({ rejects: hasImage, status, message, replies: [readImage, readImage] });
    expect((await w.run(GO, { effort: "high" })).status).toBe("done");
    expect(w.model.requests.at(-1).news).toContain("could not read it");
    expect((await w.run("More.", { resume: true })).status).toBe("done");
    expect([w.rejected.length, w.clock.sleeps, warningsOf(w)]).toEqual([1, [], []]);
  });

  test("are left out before an unexplained 500 is treated as an outage", async () => {
    const w = await rejectingWorld({
      rejects: hasImage,
      status: 500,
      replies: [readImage],
      provider: { maxRetries: 2 },
    });
    expect([(await w.run()).status, w.rejected.length]).toEqual(["done", 3]);
  });

  test.each(["Could not process image", "Nope."])(
    "an image that is rejected with %j is left out, and the next image is sent",
    async (message) => {
      const w = await createWorld({
        files: { "dot.png": PNG },
        script: { main: [readImage, { status: 400, message }, readImage] },
      });
      expect((await w.run()).status).toBe("done");
      expect(w.model.requests.map(({ turns }) => turns.filter(({ image }) => image).length)).toEqual([0, 1, 0, 1]);
    },
  );

  test("are kept in the retry after a 503 that mentions vision", async () => {
    const main = [readImage, { status: 503, message: "The vision workers are busy" }];
    const w = await createWorld({ files: { "dot.png": PNG }, script: { main } });
    await w.run();
    expect(w.model.requests.map(hasImage)).toEqual([false, true, true]);
  });
});

describe("earlier reasoning", () => {
  test.each([
    ["openai-responses", { body: { error: { code: "invalid_encrypted_content", message: "Cannot decrypt." } } }],
    ["anthropic", { message: "`thinking` blocks in the latest assistant message cannot be modified." }],
    ["openai-chat", { message: "Nope." }],
  ])("%s: is dropped when it is rejected, and later reasoning is kept", async (api, rejection) => {
    const w = await createWorld({ api, script: { main: [look("Old."), { status: 400, ...rejection }, look("New.")] } });
    expect((await w.run(GO, { effort: "high" })).status).toBe("done");
    const reasoningIn = ({ turns }) => turns.flatMap(({ role, text }) => (role === "reasoning" ? text : []));
    expect(w.model.requests.map(reasoningIn)).toEqual([[], ["Old."], [], ["New."]]);
    expect(warningsOf(w)).toEqual([]);
  });

  test.each(["", "\n\n"])("Anthropic: keeps its index after the blank text %j", async (text) => {
    const blocks = [
      { type: "redacted_thinking", data: "one" },
      { type: "text" },
      { type: "redacted_thinking", data: "two" },
      { type: "tool_use", id: "a", name: "glob", input: { pattern: "*" } },
    ];
    const events = [
      ...blocks.flatMap((content_block, index) => [
        { type: "content_block_start", index, content_block },
        ...(index === 1 ? [{ type: "content_block_delta", index, delta: { type: "text_delta", text } }] : []),
        { type: "content_block_stop", index },
      ]),
      { type: "message_delta", delta: { stop_reason: "tool_use" } },
      { type: "message_stop" },
    ];
    const w = await createWorld({ script: { main: [{ raw: events.map(named).join("") }] } });
    await w.run();
    expect(w.model.requests[1].body.messages[1].content.map(({ type }) => type)).toEqual(
      blocks.map(({ type }) => type),
    );
  });
});

describe("an effort that the model lacks", () => {
  test.each([
    [
      "max",
      "Unsupported value for reasoning_effort. Use low, medium or high.",
      ["max", "xhigh", "high", "high"],
      '"high"',
    ],
    ["max", "adaptive thinking is not supported", ["max", undefined, undefined], "its default"],
  ])("%s, after %j, is changed and reported once", async (effort, message, sent, instead) => {
    const rejects = (request) => ["max", "xhigh"].includes(request.effort);
    const w = await rejectingWorld({ rejects, message, replies: [look()] });
    expect((await w.run(GO, { effort })).status).toBe("done");
    expect(w.model.requests.map((request) => request.effort)).toEqual(sent);
    expect(warningsOf(w)).toEqual([`mock/m does not take the effort "${effort}", so it runs at ${instead}.`]);
  });

  test.each([
    ["gpt-6.2-sol", "none", "low"],
    ["gpt-4o", "max", undefined],
  ])("is reported for %s, which is known to lack %s", async (id, effort, sent) => {
    const w = await createWorld({ api: "openai-responses" });
    await w.run(GO, { model: `mock/${id}`, effort });
    expect(w.model.requests.map((request) => request.effort)).toEqual([sent]);
    expect(warningsOf(w)).toEqual([expect.stringContaining(`does not take the effort "${effort}"`)]);
  });
});

test.each(APIS)("%s: no request holds half a surrogate pair, whoever wrote it", async (api) => {
  const calls = [
    ["todo", '{"items":[{"text":"escaped \\ud99c, whole \\ud83d\\ude00, literal \\\\u","status":"done"}]}'],
    ["todo", '{"items":[{"text":"raw \udc00","status":"done"}]}'],
  ];
  const w = await createWorld({ api, script: { main: [{ text: "Mine \ud800.", calls }, bash("true")] } });
  expect((await w.run(`${GO} \udfff`)).status).toBe("done");
  const sent = JSON.stringify(w.model.requests.at(-1).body);
  expect(sent).not.toMatch(/\\ud[89a-f]/i);
  expect(sent).toContain("escaped \uFFFD, whole 😀, literal \\\\");
});
