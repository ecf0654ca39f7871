import type { JsonObject } from "../../../base/json.ts";
import { memoized } from "../../../base/memo.ts";
import type { Effort } from "../../../contract/enums.ts";
import type { Prefix } from "../../messages.ts";
import type { SentPart, Turn } from "../../request/prompt.ts";
import { type ApiCall, cacheBreakpoints, itemsJson, objectJson, toJson } from "../api.ts";

const BREAKPOINT = { type: "ephemeral" };

/** Builds the body of a request to the Messages API. */
export function requestBody(model: string, call: ApiCall): string {
  const { prefix, quirks, effort, maxOutputTokens } = call;
  const isEager = prefix.hasEagerInput && !quirks.takesNoEagerStreaming;
  return objectJson(
    { model, max_tokens: maxOutputTokens, ...thinkingOptions(effort), stream: true },
    { system: systemJson(prefix), messages: messagesJson(call), tools: (isEager ? eagerToolsJson : toolsJson)(prefix) },
  );
}

const systemJson = memoized(({ system }: Prefix) =>
  toJson([{ type: "text", text: system, cache_control: BREAKPOINT }]),
);

const toolsJsonWith = (options: JsonObject) =>
  memoized(({ tools }: Prefix) => {
    const declared = tools.map(({ parameters, ...tool }) => ({ ...tool, input_schema: parameters, ...options }));
    return declared.length > 0 ? toJson(declared) : undefined;
  });

const toolsJson = toolsJsonWith({});

// Without eager streaming the API holds back a call's input until it is complete, and writing a long file looks like a
// dead connection.
const eagerToolsJson = toolsJsonWith({ eager_input_streaming: true });

function thinkingOptions(asked: Effort | undefined) {
  if (asked === undefined) return undefined;
  // The newest models refuse to have thinking switched off.
  const effort = asked === "none" || asked === "minimal" ? "low" : asked;
  return { thinking: { type: "adaptive" }, output_config: { effort } };
}

function messagesJson(call: ApiCall): string {
  const marked = cacheBreakpoints(call);
  const messages: { role: string; blocks: string }[] = [];
  call.turns.forEach((turn, index) => {
    const blocks = marked.includes(index) ? markedBlocksJson(turn) : blocksJson(turn);
    // The API takes tool results in user messages, and roles must alternate.
    const role = turn.role === "tool" ? "user" : turn.role;
    const last = messages.at(-1);
    if (role === last?.role) last.blocks += `,${blocks}`;
    else messages.push({ role, blocks });
  });
  return `[${messages.map(({ role, blocks }) => `{"role":"${role}","content":[${blocks}]}`).join()}]`;
}

const blocksJson = memoized((turn: Turn) => itemsJson(blocksOf(turn)));

function markedBlocksJson(turn: Turn): string {
  const blocks = blocksOf(turn);
  const cacheable = blocks.findLast((block) => !isThinking(block));
  if (cacheable) cacheable.cache_control = BREAKPOINT;
  return itemsJson(blocks);
}

const isThinking = ({ type }: JsonObject) => type === "thinking" || type === "redacted_thinking";

function blocksOf({ parts }: Turn): JsonObject[] {
  const blocks: JsonObject[] = [];
  const calls: JsonObject[] = [];
  // Move text before the calls, since the API rejects text after a call. Thinking blocks must keep their positions.
  for (const part of parts) {
    const block = blockOf(part);
    if (!block) continue;
    if (isThinking(block)) blocks.push(...calls.splice(0));
    (block.type === "tool_use" ? calls : blocks).push(block);
  }
  return blocks.concat(calls);
}

function blockOf(part: SentPart): JsonObject | undefined {
  switch (part.type) {
    case "text":
      return { type: "text", text: part.text };
    case "image":
      return { type: "image", source: { type: "base64", media_type: part.mediaType, data: part.base64 } };
    case "reasoning": {
      const { signature, redactedData } = part.meta?.anthropic ?? {};
      if (signature != null) return { type: "thinking", thinking: part.text, signature };
      return redactedData == null ? undefined : { type: "redacted_thinking", data: redactedData };
    }
    case "call":
      return { type: "tool_use", id: part.id, name: part.name, input: part.input };
    case "result":
      return { type: "tool_result", tool_use_id: part.id, content: part.text, is_error: part.isError || undefined };
  }
}
