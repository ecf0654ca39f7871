import type { LanguageModelV3FinishReason, LanguageModelV3StreamPart as Part } from "@ai-sdk/provider";
import { dig, type JsonObject, numberAt } from "../../base/json.ts";
import { NO_TOKENS } from "../../base/usage.ts";
import type { Meter } from "./api.ts";

const STOPS: Record<string, LanguageModelV3FinishReason["unified"]> = {
  end_turn: "stop",
  tool_use: "tool-calls",
  max_tokens: "length",
  model_context_window_exceeded: "length",
};

/** The meter has the counts already. */
const UNCOUNTED = {
  inputTokens: { total: undefined, noCache: undefined, cacheRead: undefined, cacheWrite: undefined },
  outputTokens: { total: undefined, text: undefined, reasoning: undefined },
};

function textAt(value: unknown, ...path: string[]): string {
  const found = dig(value, ...path) ?? "";
  if (typeof found !== "string") throw new Error(`"${path.join(".")}" is not text`);
  return found;
}

/** Reads the events of one reply from the Messages API. Kinds that it does not know are passed over, as the API asks. */
export class AnthropicReply {
  /** The tool calls that are still being written, by the index of their block. */
  readonly #calls = new Map<string, { start: unknown; json: string }>();
  #message: string | undefined;
  #stop = "";

  constructor(private readonly meter: Meter) {}

  take(event: JsonObject): Part[] {
    const id = String(event.index);
    switch (event.type) {
      case "message_start":
        this.#begin(event.message);
        return [];
      case "content_block_start":
        return this.#open(id, event.content_block);
      case "content_block_delta":
        return this.#extend(id, event.delta);
      case "content_block_stop":
        return this.#close(id);
      case "message_delta":
        this.#count(event.usage);
        this.#stop = textAt(event.delta, "stop_reason") || this.#stop;
        return [];
      case "message_stop": {
        const finishReason = { unified: STOPS[this.#stop] ?? "other", raw: this.#stop };
        return [{ type: "finish", finishReason, usage: UNCOUNTED }];
      }
      default:
        return [];
    }
  }

  #begin(message: unknown): void {
    const id = textAt(message, "id");
    // A gateway that retries may splice a second reply onto half of the first.
    if ((this.#message ?? id) !== id) throw new Error("a second message began inside the first");
    this.#message = id;
    this.#count(dig(message, "usage"));
  }

  /** Each count is a total so far. */
  #count(usage: unknown): void {
    const before = this.meter.tokens ?? NO_TOKENS;
    this.meter.tokens = {
      input: numberAt(usage, "input_tokens") ?? before.input,
      output: numberAt(usage, "output_tokens") ?? before.output,
      cacheRead: numberAt(usage, "cache_read_input_tokens") ?? before.cacheRead,
      cacheWrite: numberAt(usage, "cache_creation_input_tokens") ?? before.cacheWrite,
    };
  }

  #open(id: string, block: unknown): Part[] {
    switch (dig(block, "type")) {
      case "text":
        return [{ type: "text-start", id }];
      case "thinking":
        return [{ type: "reasoning-start", id }];
      case "redacted_thinking":
        return [
          { type: "reasoning-start", id, providerMetadata: { anthropic: { redactedData: textAt(block, "data") } } },
        ];
      case "tool_use":
        this.#calls.set(id, { start: block, json: "" });
        return [{ type: "tool-input-start", id, toolName: textAt(block, "name") }];
      default:
        return [];
    }
  }

  #extend(id: string, delta: unknown): Part[] {
    switch (dig(delta, "type")) {
      case "text_delta":
        return [{ type: "text-delta", id, delta: textAt(delta, "text") }];
      case "thinking_delta":
        return [{ type: "reasoning-delta", id, delta: textAt(delta, "thinking") }];
      case "signature_delta":
        return [
          { type: "reasoning-end", id, providerMetadata: { anthropic: { signature: textAt(delta, "signature") } } },
        ];
      default: {
        const call = this.#calls.get(id);
        if (call) call.json += textAt(delta, "partial_json");
        return [];
      }
    }
  }

  #close(id: string): Part[] {
    const call = this.#calls.get(id);
    if (!call) return [];
    this.#calls.delete(id);
    const { start, json } = call;
    // Some gateways send the whole input with the start, and no pieces.
    const input = json || JSON.stringify(dig(start, "input") ?? {});
    return [{ type: "tool-call", toolCallId: textAt(start, "id"), toolName: textAt(start, "name"), input }];
  }
}
