// What each API is sent for a stored conversation. The forms of `meta` here are stored, and must stay readable.
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { createAdapter as anthropic } from "../../../src/model/apis/anthropic/adapter.ts";
import { createAdapter as chat } from "../../../src/model/apis/chat/adapter.ts";
import { createAdapter as gemini } from "../../../src/model/apis/gemini/adapter.ts";
import { parametersField } from "../../../src/model/apis/gemini/schema.ts";
import { createAdapter as responses } from "../../../src/model/apis/responses/adapter.ts";
import { toTurns } from "../../../src/model/request/prompt.ts";

const PROVIDER = { name: "mock", baseUrl: "http://127.0.0.1/v1", query: "" };
const PREFIX = {
  system: "Be brief.",
  tools: [{ name: "read", description: "Reads.", parameters: { type: "object" } }],
};
const MARK = { cache_control: { type: "ephemeral" } };

const user = (text) => ({ role: "user", text });
const reply = (...parts) => ({ role: "assistant", model: "m", parts });
const text = (words, meta) => ({ type: "text", text: words, meta });
const thought = (words, meta) => ({ type: "reasoning", text: words, meta });
const call = (id, meta) => ({ type: "call", id, name: "read", input: '{"path":"a"}', meta });
const result = (callId, more) => ({ role: "tool", callId, tool: "read", text: "It says so.", ...more });

function jsonFor(adapter, messages, { dropping = [], quirks = {}, ...more } = {}) {
  const turns = toTurns(messages, "m", dropping, quirks);
  return adapter.request({ prefix: PREFIX, turns, maxOutputTokens: 900, cacheKey: "k", quirks, ...more }).body;
}
const bodyFor = (create, id, messages, more) => JSON.parse(jsonFor(create(PROVIDER, id), messages, more));

describe.each(Object.entries({ anthropic, responses, chat, gemini }))("%s", (_, create) => {
  const step = (at) => [reply(thought("Hm.", { anthropic: { signature: "s" } }), call(`c${at}`)), result(`c${at}`)];

  test("a request for a conversation that has grown is the same as one made afresh", () => {
    const adapter = create(PROVIDER, "m");
    const messages = [user("Go.")];
    const image = { mediaType: "image/png", base64: "AAAA" };
    const later = [
      ...step(1),
      user("A"),
      reply(),
      user("B"),
      reply(call("x"), call("y")),
      result("y", { image }),
      result("x"),
    ];
    later.push(user("C"), { ...reply(text("So.")), dropped: ["reasoning"] }, user("D"), ...step(2), ...step(3));
    for (const message of later) {
      messages.push(message);
      expect(jsonFor(adapter, messages)).toBe(jsonFor(create(PROVIDER, "m"), structuredClone(messages)));
    }
    for (const change of [{ dropping: ["images"] }, { quirks: { needsShortIds: true } }, {}])
      expect(jsonFor(adapter, messages, change)).toBe(jsonFor(adapter, structuredClone(messages), change));
  });

  test("only the end of a long conversation is serialized again, and the tools are not", () => {
    const adapter = create(PROVIDER, "m");
    const messages = [user("Go."), ...Array.from({ length: 100 }, (_, at) => step(at)).flat()];
    jsonFor(adapter, messages);
    messages.push(...step(100));
    const stringify = vi.spyOn(JSON, "stringify");
    onTestFinished(() => stringify.mockRestore());
    jsonFor(adapter, messages);
    const serialized = stringify.mock.results.map(({ value }) => value).join();
    expect(serialized.length).toBeLessThan(1500);
    expect(serialized).not.toContain("Reads.");
  });
});

describe("Anthropic", () => {
  const use = (id) => ({ type: "tool_use", id, name: "read", input: { path: "a" } });

  test("keeps thinking in its place, drops unsigned thinking, and puts text before calls", () => {
    const signed = thought("Hm.", { anthropic: { signature: "s" } });
    const redacted = thought("", { anthropic: { redactedData: "r" } });
    const parts = [redacted, call("a"), text("And."), signed, thought("Unsigned."), call("b"), text("So.")];
    const { messages } = bodyFor(anthropic, "m", [
      user("Go."),
      reply(...parts),
      result("b", { isError: true }),
      result("a"),
      user("News."),
    ]);
    expect(messages[1].content).toEqual([
      { type: "redacted_thinking", data: "r" },
      { type: "text", text: "And." },
      use("a"),
      { type: "thinking", thinking: "Hm.", signature: "s" },
      { type: "text", text: "So." },
      use("b"),
    ]);
    expect(messages[2].content).toEqual([
      { type: "tool_result", tool_use_id: "a", content: "It says so." },
      { type: "tool_result", tool_use_id: "b", content: "It says so.", is_error: true },
      { type: "text", text: "News.", ...MARK },
    ]);
  });

  test("a fork also marks the last message that it shares", () => {
    const { messages } = bodyFor(anthropic, "m", [user("Go."), reply(text("Done.")), user("Yours.")], { isFork: true });
    expect(messages.map(({ content }) => content[0])).toMatchObject([MARK, MARK, MARK]);
  });
});

describe("Responses", () => {
  const message = text("So.", { openai: { itemId: "msg_1", phase: "commentary" } });
  const itemsFor = (id, ...parts) =>
    bodyFor(responses, id, [user("Go."), reply(...parts), user("More.")]).input.slice(2, -1);

  test("joins the paragraphs of a summary into one item, whichever holds the encrypted content", () => {
    const first = thought("One.", { openai: { itemId: "rs_1" } });
    const second = thought("Two.", { openai: { itemId: "rs_1", reasoningEncryptedContent: "e" } });
    const summary = ["One.", "Two."].map((words) => ({ type: "summary_text", text: words }));
    expect(itemsFor("gpt-6.2-sol", first, second, message, call("a", { openai: { itemId: "fc_1" } }))).toEqual([
      { type: "reasoning", id: "rs_1", encrypted_content: "e", summary },
      { role: "assistant", id: "msg_1", phase: "commentary", content: [{ type: "output_text", text: "So." }] },
      { type: "function_call", status: "completed", call_id: "a", name: "read", arguments: '{"path":"a"}' },
    ]);
  });

  test("leaves out reasoning that is not encrypted, and then the id of its message", () => {
    expect(itemsFor("gpt-6.2-sol", thought("Hm.", { openai: { itemId: "rs_1" } }), message)).toEqual([
      { role: "assistant", phase: "commentary", content: [{ type: "output_text", text: "So." }] },
    ]);
  });

  test.each([
    ["gpt-4o", "system", undefined],
    ["gpt-5-chat-latest", "system", undefined],
    ["o3", "developer", ["reasoning.encrypted_content"]],
    ["my-deployment", "developer", ["reasoning.encrypted_content"]],
  ])("%s gets its instructions as the %s", (id, role, include) => {
    const body = bodyFor(responses, id, [user("Go.")]);
    expect([body.input[0].role, body.include]).toEqual([role, include]);
  });

  test("a fork marks the last result that it shares", () => {
    const messages = [user("Go."), reply(call("a")), result("a"), user("Yours.")];
    expect(bodyFor(responses, "gpt-6.2-sol", messages, { isFork: true }).input[3].output).toEqual([
      { type: "input_text", text: "It says so.", prompt_cache_breakpoint: { mode: "explicit" } },
    ]);
  });
});

test("Chat: sends a call's thought signature back", () => {
  const signed = call("a", { google: { thoughtSignature: "s" } });
  const [sent] = bodyFor(chat, "m", [user("Go."), reply(signed), result("a")]).messages[2].tool_calls;
  expect(sent.extra_content).toEqual({ google: { thought_signature: "s" } });
});

describe("Gemini", () => {
  test.each([
    ["gemini-4-neon", undefined, ["skip_thought_signature_validator", "skip_thought_signature_validator"]],
    ["gemini-4-neon", { google: { thoughtSignature: "s" } }, ["s", undefined]],
    ["gemini-2.5-pro", undefined, [undefined, undefined]],
  ])("%s: calls signed with %j are sent with %j", (id, meta, sent) => {
    const { contents } = bodyFor(gemini, id, [
      user("Go."),
      reply(call("a", meta), call("b")),
      result("a"),
      result("b"),
    ]);
    expect(contents[1].parts.map((part) => part.thoughtSignature)).toEqual(sent);
  });

  test("Gemma gets its instructions in the first message", () => {
    const { systemInstruction, contents } = bodyFor(gemini, "gemma-3", [user("Go.")]);
    expect([systemInstruction, contents[0].parts]).toEqual([undefined, [{ text: "Be brief.\n\n" }, { text: "Go." }]]);
  });

  const holding = (field) => ({ type: "object", properties: { field } });
  const [STRING, NUMBER, NULL] = ["string", "number", "null"].map((type) => ({ type }));

  test.each([
    [{ type: "string", pattern: "a", $schema: "x" }, STRING],
    [{ type: ["string", "null"] }, { ...STRING, nullable: true }],
    [{ type: ["string", "number"] }, { anyOf: [STRING, NUMBER] }],
    [
      { anyOf: [NUMBER, NULL], description: "N" },
      { ...NUMBER, nullable: true, description: "N" },
    ],
    [{ const: "a" }, { ...STRING, enum: ["a"] }],
    [
      { type: "array", items: { type: "object", additionalProperties: false } },
      { type: "array", items: { type: "object" } },
    ],
  ])("the schema %j is sent as %j", (schema, sent) => {
    expect(parametersField(holding(schema))).toEqual({ parameters: holding(sent) });
  });

  test.each([{ $ref: "#/$defs/a" }, { enum: [1, 2] }, true])(
    "a schema that holds %j is sent as JSON Schema",
    (field) => {
      expect(parametersField(holding(field))).toEqual({ parametersJsonSchema: holding(field) });
    },
  );

  test("a tool without parameters is sent without a schema", () => {
    expect(parametersField({ type: "object", properties: {} })).toEqual({});
  });
});
