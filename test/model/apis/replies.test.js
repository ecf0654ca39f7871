// What each API's reader makes of the events that the scripted server does not send.
import { describe, expect, test } from "vitest";
import { AnthropicReader } from "../../../src/model/apis/anthropic/reply.ts";
import { ChatReader } from "../../../src/model/apis/chat/reply.ts";
import { GeminiReader } from "../../../src/model/apis/gemini/reply.ts";
import { ResponsesReader } from "../../../src/model/apis/responses/reply.ts";
import { ReplyBuilder } from "../../../src/model/request/reply-builder.ts";

function read(Reader, events) {
  const reply = new ReplyBuilder(() => {});
  const reader = new Reader(reply, [{ name: "read" }]);
  for (const event of events) reader.read(event);
  reader.end?.();
  return { ...reply.finish("mock"), tokens: reply.meter.tokens };
}

const text = (words, meta) => ({ type: "text", text: words, meta });
const thought = (words, meta) => ({ type: "reasoning", text: words, meta });
const call = (id, input, meta) => ({ type: "call", id, name: "read", input, meta });

describe("Anthropic", () => {
  const start = (id) => ({ type: "message_start", message: { id, usage: { input_tokens: 10, output_tokens: 1 } } });
  const eventsOf = (stop_reason, ...blocks) => [
    start("m"),
    ...blocks.flatMap(([content_block, ...deltas], index) => [
      { type: "content_block_start", index, content_block },
      ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
      { type: "content_block_stop", index },
    ]),
    { type: "message_delta", delta: { stop_reason }, usage: { output_tokens: 7, cache_creation_input_tokens: 3 } },
    { type: "message_stop" },
  ];
  const use = (id, input = {}) => [{ type: "tool_use", id, name: "read", input }];

  test("reads redacted thinking, calls without deltas and running totals, and ignores what it does not know", () => {
    const blocks = [
      [{ type: "redacted_thinking", data: "r" }],
      [{ type: "new" }, { type: "new" }],
      use("a"),
      use("b", { n: 1 }),
    ];
    expect(read(AnthropicReader, [{ type: "new" }, ...eventsOf("tool_use", ...blocks)])).toEqual({
      parts: [thought("", { anthropic: { redactedData: "r" } }), call("a", "{}"), call("b", '{"n":1}')],
      tokens: { input: 10, output: 7, cacheRead: 0, cacheWrite: 3 },
    });
  });

  test.each([
    ["stop_sequence", undefined],
    ["max_tokens", "cut off"],
    ["model_context_window_exceeded", "cut off"],
    ["pause_turn", "cut off"],
    ["refusal", "refused"],
  ])("a reply that ends with %s is %s", (reason, kind) => {
    const { stop, parts } = read(AnthropicReader, eventsOf(reason, use("a")));
    expect([stop?.kind, parts.length]).toEqual([kind, kind ? 0 : 1]);
  });

  test("refuses a second reply spliced onto the first", () => {
    expect(() => read(AnthropicReader, [start("other"), ...eventsOf("end_turn")])).toThrow("a second message");
  });
});

describe("Responses", () => {
  const item = (step, fields, output_index = 0) => ({
    type: `response.output_item.${step}`,
    output_index,
    item: fields,
  });
  const replyOf = (...events) => read(ResponsesReader, [...events, { type: "response.completed", response: {} }]);
  const called = (name, input) =>
    item("done", { type: "function_call", call_id: "c", name, arguments: JSON.stringify(input) });

  test("keeps each paragraph of a summary, with the encrypted content that comes last", () => {
    const paragraph = (delta, summary_index) => ({
      type: "response.reasoning_summary_text.delta",
      item_id: "rs",
      summary_index,
      delta,
    });
    const { parts } = replyOf(
      item("added", { type: "reasoning", id: "rs", encrypted_content: "early" }),
      ...["One.", "Two."].map(paragraph),
      item("done", { type: "reasoning", id: "rs", encrypted_content: "whole" }),
    );
    const meta = { openai: { itemId: "rs", reasoningEncryptedContent: "whole" } };
    expect(parts).toEqual([thought("One.", meta), thought("Two.", meta)]);
  });

  test("reads a message whose id changes, and one that comes whole", () => {
    const whole = (id, words) => ({ type: "message", id, content: [{ type: "output_text", text: words }] });
    const { parts } = replyOf(
      item("added", { type: "message", id: "a" }),
      { type: "response.output_text.delta", item_id: "b", output_index: 0, delta: "One." },
      item("done", whole("c", "One.")),
      item("done", whole("d", "Two."), 1),
    );
    expect(parts.map((part) => part.text)).toEqual(["One.", "Two."]);
  });

  test("takes a call's arguments from their own events if the finished item lacks them", () => {
    const piece = (step, fields) => ({ type: `response.function_call_arguments.${step}`, output_index: 0, ...fields });
    const inputAfter = (...events) => replyOf(...events, called("read")).parts[0].input;
    expect(inputAfter(piece("delta", { delta: '{"n"' }), piece("delta", { delta: ":1}" }))).toBe('{"n":1}');
    expect(inputAfter(piece("delta", { delta: '{"n"' }), piece("done", { arguments: '{"n":2}' }))).toBe('{"n":2}');
  });

  test("takes from the last event what was not streamed, and nothing twice", () => {
    const message = { type: "message", id: "m", content: [{ type: "output_text", text: "One." }] };
    const done = [item("done", message), { ...called("read", {}), output_index: 1 }];
    const last = { type: "response.completed", response: { output: done.map((event) => event.item) } };
    for (const streamed of [0, 1, 2]) {
      const { parts } = read(ResponsesReader, [...done.slice(0, streamed), last]);
      expect(parts).toMatchObject([{ text: "One." }, { id: "c", input: "{}" }]);
    }
  });

  test("flags a refusal", () => {
    const { parts, stop } = replyOf({ type: "response.refusal.delta", item_id: "a", delta: "No." });
    expect([parts[0].text, stop.kind]).toEqual(["No.", "refused"]);
  });

  test("takes the calls out of a call of `parallel`, if all name real tools", () => {
    const uses = (...names) => ({
      tool_uses: names.map((name, n) => ({ recipient_name: `functions.${name}`, parameters: { n } })),
    });
    expect(replyOf(called("parallel", uses("read", "read"))).parts).toMatchObject(
      [0, 1].map((n) => ({ id: `c_${n}`, name: "read", input: `{"n":${n}}` })),
    );
    expect(replyOf(called("parallel", uses("read", "other"))).parts).toMatchObject([{ name: "parallel" }]);
  });

  test("says what to set if the server speaks the Chat API", () => {
    expect(() => replyOf({ choices: [] })).toThrow('"openai-chat"');
  });
});

describe("Chat", () => {
  const replyOf = (...deltas) =>
    read(ChatReader, [...deltas.map((delta) => ({ choices: [{ delta }] })), { choices: [{ finish_reason: "stop" }] }]);
  const piece = ([index, id, name, input]) => ({ tool_calls: [{ index, id, function: { name, arguments: input } }] });
  const _ = undefined;

  test.each(
    Object.entries({
      "that interleave": [
        [1, "y", "read", '{"b"'],
        [0, "x", "read", '{"a"'],
        [1, _, _, ":2}"],
        [0, _, _, ":1}"],
      ],
      "that repeat the name": [
        [0, "x", "read", '{"a"'],
        [0, "x", "read", ":1}"],
        [1, "y", "read", '{"b":2}'],
        [1, "y", "read", ""],
      ],
      "whose name comes late": [
        [0, "x", _, '{"a"'],
        [0, _, "read", ":1}"],
        [1, "y", "read", '{"b":2}'],
      ],
      "with blank ids and names": [
        [0, "x", "read", ""],
        [0, "", "", '{"a":1}'],
        [1, "y", "read", '{"b":2}'],
        [2, "", "", ""],
      ],
      "with a new id each": [
        [0, "x", "read", '{"a"'],
        [0, "z", _, ":1}"],
        [1, "y", "read", '{"b":2}'],
      ],
      "all indexed 0": [
        [0, "x", "read", ""],
        [0, _, _, '{"a":1}'],
        [0, "y", "read", ""],
        [0, _, _, '{"b":2}'],
      ],
      "without an index": [
        [_, "x", "read", '{"a"'],
        [_, "y", "read", '{"b"'],
        [_, _, _, ":2}"],
        [_, "x", _, ":1}"],
      ],
    }),
  )("puts calls together from pieces %s", (_name, pieces) => {
    expect(replyOf(...pieces.map(piece)).parts).toEqual([call("x", '{"a":1}'), call("y", '{"b":2}')]);
  });

  test("refuses a call that never gets a name", () => {
    expect(() => replyOf(piece([0, "x", _, "{}"]))).toThrow("no name");
  });

  test("keeps a call's thought signature", () => {
    const signed = {
      id: "x",
      function: { name: "read", arguments: "{}" },
      extra_content: { google: { thought_signature: "s" } },
    };
    expect(replyOf({ tool_calls: [signed] }).parts).toEqual([call("x", "{}", { google: { thoughtSignature: "s" } })]);
  });

  test("reads content that is a list of parts", () => {
    const content = [
      { type: "thinking", thinking: [{ type: "text", text: "Hm." }] },
      { type: "text", text: "So" },
    ];
    expect(replyOf({ content }, { content: "." }).parts).toEqual([thought("Hm."), text("So.")]);
  });
});

describe("Gemini", () => {
  test("reads a call without an id or arguments", () => {
    const candidates = [{ content: { parts: [{ functionCall: { name: "read" } }] }, finishReason: "STOP" }];
    expect(read(GeminiReader, [{ candidates }]).parts).toEqual([call("", "{}")]);
  });

  test("a blocked prompt is a refusal", () => {
    const events = [{ promptFeedback: { blockReason: "SAFETY" } }, { candidates: [{ finishReason: "STOP" }] }];
    expect(read(GeminiReader, events).stop).toEqual({ kind: "refused", reason: "SAFETY" });
  });
});
