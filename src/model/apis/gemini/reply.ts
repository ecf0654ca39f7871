import { isObject, type JsonObject, objectOr, objectsIn } from "../../../base/json.ts";
import type { ReplyBuilder } from "../../request/reply-builder.ts";
import { argumentsText, type ReplyReader, textField } from "../api.ts";
import { geminiTokens } from "../usage.ts";

/** Reads one reply of the Gemini API. */
export class GeminiReader implements ReplyReader {
  #isBlocked = false;

  constructor(private readonly reply: ReplyBuilder) {}

  read({ candidates, usageMetadata, promptFeedback }: JsonObject): void {
    const { reply } = this;
    if (usageMetadata) reply.meter.tokens = geminiTokens(usageMetadata) ?? reply.meter.tokens;
    const blockReason = textField(objectOr(promptFeedback).blockReason);
    if (blockReason && !blockReason.endsWith("UNSPECIFIED")) {
      this.#isBlocked = true;
      reply.finishReason = blockReason;
    }
    if (this.#isBlocked) return;
    const { content, finishReason } = objectOr(Array.isArray(candidates) && candidates[0]);
    for (const part of objectsIn(objectOr(content).parts)) this.#readPart(part);
    if (finishReason) reply.finishReason = textField(finishReason);
  }

  #readPart({ text, thought, thoughtSignature, functionCall }: JsonObject): void {
    const { reply } = this;
    const type = thought ? "reasoning" : "text";
    const meta = thoughtSignature ? { google: { thoughtSignature } } : undefined;
    // A signature is valid only for its own part, so that part is kept apart from its neighbours, even if it is empty.
    if (meta && !functionCall) reply.write(reply.open(type, meta), textField(text));
    else reply.append(type, textField(text));
    if (!isObject(functionCall) || !functionCall.name) return;
    const { id, name, args } = functionCall;
    reply.addCall({ id: textField(id), name: textField(name), input: argumentsText(args ?? {}), meta });
  }
}
