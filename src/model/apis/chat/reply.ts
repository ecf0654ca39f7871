import { dig, type JsonObject, objectOr, objectsIn } from "../../../base/json.ts";
import type { ReplyBuilder } from "../../request/reply-builder.ts";
import { type ReplyReader, textField } from "../api.ts";
import { billedCost, chatTokens } from "../usage.ts";
import { StreamedCalls } from "./streamed-calls.ts";

/** The field that each kind of OpenRouter's reasoning details streams in pieces. */
const STREAMED_FIELDS: Record<string, string> = { "reasoning.text": "text", "reasoning.summary": "summary" };

/** Reads one reply of the Chat API. */
export class ChatReader implements ReplyReader {
  readonly #calls = new StreamedCalls();
  readonly #details: JsonObject[] = [];

  constructor(private readonly reply: ReplyBuilder) {}

  read({ choices, usage }: JsonObject): void {
    const { reply } = this;
    if (usage) {
      reply.meter.tokens = chatTokens(usage) ?? reply.meter.tokens;
      reply.meter.costUsd = billedCost(usage);
    }
    const choice = objectOr(Array.isArray(choices) && choices[0]);
    if (choice.finish_reason) reply.finishReason = textField(choice.finish_reason);
    const delta = objectOr(choice.delta);
    reply.append("reasoning", textField(delta.reasoning_content || delta.reasoning));
    if (Array.isArray(delta.content)) this.#readContentParts(objectsIn(delta.content));
    else reply.append("text", textField(delta.content));
    if (typeof delta.refusal === "string") reply.append("text", delta.refusal);
    if (delta.reasoning_details) for (const piece of objectsIn(delta.reasoning_details)) this.#addDetail(piece);
    if (delta.tool_calls) for (const piece of objectsIn(delta.tool_calls)) this.#calls.add(piece);
    reply.meter.hasBegun ||= this.#calls.hasBegun || this.#details.length > 0;
  }

  end(): void {
    // Reasoning must precede the text and the calls.
    if (this.#details.length > 0)
      this.reply.parts.unshift({ type: "reasoning", text: "", meta: { chat: { details: this.#details } } });
    for (const call of this.#calls.finish()) this.reply.addCall(call);
  }

  /** Mistral sends its reasoning and its text as a list of parts. */
  #readContentParts(parts: JsonObject[]): void {
    for (const part of parts) {
      if (part.type === "text") this.reply.append("text", textField(part.text));
      if (part.type !== "thinking") continue;
      for (const thought of objectsIn(part.thinking)) this.reply.append("reasoning", textField(dig(thought, "text")));
    }
  }

  /** Later requests must send each detail back whole. */
  #addDetail(piece: JsonObject): void {
    const last = this.#details.at(-1);
    const field = STREAMED_FIELDS[String(piece.type)];
    if (!field || !last || last.type !== piece.type || last.index !== piece.index || last.signature) {
      this.#details.push(piece);
      return;
    }
    const text = `${last[field] ?? ""}${piece[field] ?? ""}`;
    for (const name in piece) last[name] = piece[name] ?? last[name];
    last[field] = text;
  }
}
