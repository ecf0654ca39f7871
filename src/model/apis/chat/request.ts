// The messages and tools of a request to the Chat API.
import { type JsonObject, objectsIn } from "../../../base/json.ts";
import { memoized } from "../../../base/memo.ts";
import type { Prefix } from "../../messages.ts";
import type { AssistantPart, Turn, UserPart } from "../../request/prompt.ts";
import { type ApiCall, cacheBreakpoints, dataUrlOf, itemsJson, toJson } from "../api.ts";

interface ServerNeeds {
  /** Every assistant message must have a reasoning field, even an empty one. */
  needsReasoning: boolean;
  takesBreakpoints: boolean;
}

export const toolsJson = memoized(({ tools }: Prefix) =>
  tools.length > 0 ? toJson(tools.map((tool) => ({ type: "function", function: tool }))) : undefined,
);

export function messagesJson(call: ApiCall, { needsReasoning, takesBreakpoints }: ServerNeeds): string {
  const marked = takesBreakpoints ? cacheBreakpoints(call) : [];
  const jsonOf = needsReasoning ? turnJsonWithReasoning : turnJson;
  const turns = call.turns.map((turn, index) =>
    marked.includes(index) ? markedJson(messagesOf(turn, needsReasoning)) : jsonOf(turn),
  );
  return `[${(takesBreakpoints ? markedSystemJson : systemJson)(call.prefix)},${turns.join()}]`;
}

const systemJson = memoized(({ system }: Prefix) => toJson({ role: "system", content: system }));
const markedSystemJson = memoized(({ system }: Prefix) => markedJson([{ role: "system", content: system }]));
const turnJson = memoized((turn: Turn) => itemsJson(messagesOf(turn, false)));
const turnJsonWithReasoning = memoized((turn: Turn) => itemsJson(messagesOf(turn, true)));

/** The messages, with a cache breakpoint at their end. */
function markedJson(messages: JsonObject[]): string {
  const last = messages.at(-1) ?? {};
  const parts = typeof last.content === "string" ? [{ type: "text", text: last.content }] : objectsIn(last.content);
  last.content = parts.with(-1, { ...parts.at(-1), cache_control: { type: "ephemeral" } });
  return itemsJson(messages);
}

function messagesOf(turn: Turn, needsReasoning: boolean): JsonObject[] {
  switch (turn.role) {
    case "user":
      return [{ role: "user", content: userContent(turn.parts) }];
    case "assistant":
      return [assistantMessage(turn.parts, needsReasoning)];
    case "tool":
      return turn.parts.map(({ id, text }) => ({ role: "tool", tool_call_id: id, content: text }));
  }
}

/** Plain text if it can be, since some servers take nothing else. */
function userContent(parts: UserPart[]): string | JsonObject[] {
  if (parts.length === 1 && parts[0]?.type === "text") return parts[0].text;
  return parts.map((part) =>
    part.type === "text"
      ? { type: "text", text: part.text }
      : { type: "image_url", image_url: { url: dataUrlOf(part) } },
  );
}

function assistantMessage(parts: AssistantPart[], needsReasoning: boolean): JsonObject {
  const written = { text: "", reasoning: "" };
  const calls: JsonObject[] = [];
  for (const part of parts) {
    if (part.type !== "call") {
      written[part.type] += part.text;
      continue;
    }
    const signature = part.meta?.google?.thoughtSignature;
    calls.push({
      id: part.id,
      type: "function",
      function: { name: part.name, arguments: JSON.stringify(part.input) },
      extra_content: signature ? { google: { thought_signature: signature } } : undefined,
    });
  }
  return {
    role: "assistant",
    content: written.text,
    reasoning_content: written.reasoning || (needsReasoning ? "" : undefined),
    tool_calls: calls.length > 0 ? calls : undefined,
    reasoning_details: parts[0]?.meta?.chat?.details,
  };
}
