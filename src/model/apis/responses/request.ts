import type { JsonObject } from "../../../base/json.ts";
import { memoized } from "../../../base/memo.ts";
import type { Prefix } from "../../messages.ts";
import type { AssistantPart, Turn } from "../../request/prompt.ts";
import { type ApiCall, dataUrlOf, itemsJson, objectJson, toJson } from "../api.ts";

const SMALLEST_OUTPUT_CAP = 16;
const BREAKPOINT = { mode: "explicit" };

interface ModelTraits {
  modelId: string;
  canReason: boolean;
  takesBreakpoints: boolean;
}

/**
 * Builds the bodies of one model's requests to the Responses API. Cache breakpoints follow what sibling agents share,
 * since the API's automatic breakpoint is near the end of the prompt.
 */
export function bodyBuilder({ modelId, canReason, takesBreakpoints }: ModelTraits): (call: ApiCall) => string {
  const systemJson = memoized(({ system }: Prefix) =>
    toJson({ role: canReason ? "developer" : "system", content: takesBreakpoints ? markedText(system) : system }),
  );
  const turnJson = memoized((turn: Turn) => itemsJson(itemsOf(turn, canReason, false)));

  return ({ prefix, turns, isFork, effort, cacheKey, maxOutputTokens }) => {
    // An assistant message cannot carry a breakpoint.
    const forkPoint = takesBreakpoints && isFork && turns.slice(0, -1).findLast(({ role }) => role !== "assistant");
    const items = turns.map((turn) =>
      turn === forkPoint ? itemsJson(itemsOf(turn, canReason, true)) : turnJson(turn),
    );
    const fields = {
      model: modelId,
      max_output_tokens: Math.max(SMALLEST_OUTPUT_CAP, maxOutputTokens),
      store: false,
      include: canReason ? ["reasoning.encrypted_content"] : undefined,
      prompt_cache_key: cacheKey,
      reasoning: effort && { effort },
      stream: true,
    };
    return objectJson(fields, { input: `[${systemJson(prefix)},${items.join()}]`, tools: toolsJson(prefix) });
  };
}

// Without `strict: false`, the API may use strict mode and then require every optional parameter.
const toolsJson = memoized(({ tools }: Prefix) =>
  tools.length > 0 ? toJson(tools.map((tool) => ({ type: "function", ...tool, strict: false }))) : undefined,
);

const markedText = (text: string) => [{ type: "input_text", text, prompt_cache_breakpoint: BREAKPOINT }];

function itemsOf(turn: Turn, canReason: boolean, endsWithBreakpoint: boolean): JsonObject[] {
  const markedAt = endsWithBreakpoint ? turn.parts.length - 1 : -1;
  switch (turn.role) {
    case "assistant":
      return replyItems(turn.parts, canReason);
    case "tool":
      return turn.parts.map(({ id, text }, index) => ({
        type: "function_call_output",
        call_id: id,
        output: index === markedAt ? markedText(text) : text,
      }));
    case "user": {
      const content = turn.parts.map((part, index) => ({
        ...(part.type === "text"
          ? { type: "input_text", text: part.text }
          : { type: "input_image", image_url: dataUrlOf(part) }),
        prompt_cache_breakpoint: index === markedAt ? BREAKPOINT : undefined,
      }));
      return [{ role: "user", content }];
    }
  }
}

interface ReasoningItem extends JsonObject {
  summary: JsonObject[];
}

function replyItems(parts: AssistantPart[], canReason: boolean): JsonObject[] {
  const items: JsonObject[] = [];
  // Each paragraph of a summary is a part of its own, and any of them may hold the item's encrypted content.
  const reasoning = new Map<unknown, ReasoningItem>();
  const encryptedFor = (id: unknown) =>
    parts.findLast(({ meta }) => meta?.openai?.itemId === id && meta?.openai?.reasoningEncryptedContent)?.meta?.openai
      ?.reasoningEncryptedContent;

  for (const part of parts) {
    const { itemId: id, phase, namespace, async } = part.meta?.openai ?? {};
    if (part.type === "call") {
      const call = { call_id: part.id, name: part.name, arguments: JSON.stringify(part.input), namespace, async };
      // Covey stores only completed calls.
      items.push({ type: "function_call", status: "completed", ...call });
    } else if (part.type === "text") {
      // The API rejects a message's id without the reasoning that led to it.
      const mayHaveId = !canReason || reasoning.size > 0;
      const content = [{ type: "output_text", text: part.text }];
      items.push({ role: "assistant", content, id: mayHaveId ? id : undefined, phase });
    } else {
      let item = reasoning.get(id);
      if (!item) {
        item = { type: "reasoning", id, encrypted_content: encryptedFor(id), summary: [] };
        // Nothing is stored at the provider, so it could not look the item up by its id alone.
        if (!item.encrypted_content) continue;
        reasoning.set(id, item);
        items.push(item);
      }
      if (part.text) item.summary.push({ type: "summary_text", text: part.text });
    }
  }
  return items;
}
