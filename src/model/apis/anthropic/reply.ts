import { type JsonObject, objectOr } from "../../../base/json.ts";
import type { ReplyBuilder, TextBlock } from "../../request/reply-builder.ts";
import { type ReplyReader, textField } from "../api.ts";
import { anthropicTokens } from "../usage.ts";

/** Reads one reply of the Messages API. */
export class AnthropicReader implements ReplyReader {
  /** The blocks and the calls that are being written, by their index. */
  readonly #blocks = new Map<unknown, TextBlock>();
  readonly #calls = new Map<unknown, { start: JsonObject; json: string }>();
  #messageId: string | undefined;
  #stopReason = "";

  constructor(private readonly reply: ReplyBuilder) {}

  read(event: JsonObject): void {
    switch (event.type) {
      case "content_block_delta":
        this.#appendDelta(event.index, objectOr(event.delta));
        break;
      case "message_start":
        this.#startMessage(objectOr(event.message));
        break;
      case "content_block_start":
        this.#startBlock(event.index, objectOr(event.content_block));
        break;
      case "content_block_stop":
        this.#endBlock(event.index);
        break;
      case "message_delta":
        this.#recordUsage(event.usage);
        this.#stopReason = textField(objectOr(event.delta).stop_reason) || this.#stopReason;
        break;
      case "message_stop":
        this.reply.finishReason = this.#stopReason;
    }
  }

  #startMessage(message: JsonObject): void {
    const id = textField(message.id);
    // A gateway that retries may splice a second reply onto half of the first.
    if ((this.#messageId ?? id) !== id) throw new Error("a second message began inside the first");
    this.#messageId = id;
    this.#recordUsage(message.usage);
  }

  #recordUsage(usage: unknown): void {
    const { meter } = this.reply;
    meter.tokens = anthropicTokens(meter.tokens, usage);
  }

  #startBlock(index: unknown, block: JsonObject): void {
    this.#blocks.delete(index);
    switch (block.type) {
      case "text":
        this.#blockAt(index, "text");
        break;
      case "thinking":
        this.#blockAt(index, "reasoning");
        break;
      case "redacted_thinking":
        this.#blockAt(index, "reasoning").meta = { anthropic: { redactedData: textField(block.data) } };
        break;
      case "tool_use":
        this.reply.meter.hasBegun = true;
        this.#calls.set(index, { start: block, json: "" });
    }
  }

  #blockAt(index: unknown, type: TextBlock["type"]): TextBlock {
    const known = this.#blocks.get(index);
    if (known?.type === type) return known;
    const block = this.reply.open(type);
    this.#blocks.set(index, block);
    return block;
  }

  #appendDelta(index: unknown, delta: JsonObject): void {
    switch (delta.type) {
      case "text_delta":
        this.reply.write(this.#blockAt(index, "text"), textField(delta.text));
        break;
      case "thinking_delta":
        this.reply.write(this.#blockAt(index, "reasoning"), textField(delta.thinking));
        break;
      case "signature_delta":
        this.#blockAt(index, "reasoning").meta = { anthropic: { signature: textField(delta.signature) } };
        break;
      default: {
        const call = this.#calls.get(index);
        if (call) call.json += textField(delta.partial_json);
      }
    }
  }

  #endBlock(index: unknown): void {
    const call = this.#calls.get(index);
    if (!call) return;
    this.#calls.delete(index);
    const { start, json } = call;
    // Some gateways send the whole input in the block's start event, and no deltas.
    const input = json || JSON.stringify(start.input ?? {});
    this.reply.addCall({ id: textField(start.id), name: textField(start.name), input });
  }
}
