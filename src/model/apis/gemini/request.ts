import type { JsonObject } from "../../../base/json.ts";
import { memoized } from "../../../base/memo.ts";
import type { Effort } from "../../../contract/enums.ts";
import type { Prefix } from "../../messages.ts";
import type { SentPart, Turn } from "../../request/prompt.ts";
import { type ApiCall, objectJson, toJson } from "../api.ts";
import { parametersField } from "./schema.ts";

/** Not every model takes "minimal" or "xhigh". */
const THINKING_LEVELS = {
  none: "low",
  minimal: "low",
  low: "low",
  medium: "medium",
  high: "high",
  xhigh: "high",
  max: "high",
} satisfies Record<Effort, string>;

/** What the API takes in place of a signature, for a call that another model wrote. */
const NO_SIGNATURE = "skip_thought_signature_validator";

export const streamPath = (modelId: string): string =>
  `/${modelId.includes("/") ? modelId : `models/${modelId}`}:streamGenerateContent?alt=sse`;

/** Builds the bodies of one model's requests to the Gemini API. */
export function bodyBuilder(modelId: string): (call: ApiCall) => string {
  const needsSignatures = /(^|\/)gemini-(?![12]([.-]|$)|pro(-vision)?$|robotics-er-1\.5)/i.test(modelId);
  // Gemma takes no system instruction, so the first message begins with it.
  const isGemma = /^gemma-/i.test(modelId);
  const turnJson = memoized((turn: Turn) => toJson(contentOf(turn, needsSignatures)));

  return ({ prefix, turns, effort, maxOutputTokens }) => {
    const contents = turns.map((turn, index) =>
      isGemma && index === 0 && turn.role === "user"
        ? turnJson({ ...turn, parts: [{ type: "text", text: `${prefix.system}\n\n` }, ...turn.parts] })
        : turnJson(turn),
    );
    const thinkingConfig = effort && { thinkingLevel: THINKING_LEVELS[effort] };
    return objectJson(
      { generationConfig: { maxOutputTokens, thinkingConfig } },
      {
        contents: `[${contents.join()}]`,
        systemInstruction: isGemma ? undefined : systemJson(prefix),
        tools: toolsJson(prefix),
      },
    );
  };
}

const systemJson = memoized(({ system }: Prefix) => toJson({ parts: [{ text: system }] }));

const toolsJson = memoized(({ tools }: Prefix) => {
  const functionDeclarations = tools.map(({ parameters, ...tool }) => ({ ...tool, ...parametersField(parameters) }));
  return tools.length > 0 ? toJson([{ functionDeclarations }]) : undefined;
});

function contentOf(turn: Turn, needsSignatures: boolean): JsonObject {
  const parts = turn.parts.map(partOf);
  // Of a reply's parallel calls, only the first is signed.
  for (const part of needsSignatures ? parts : []) {
    if (!part.functionCall) continue;
    if (part.thoughtSignature) break;
    part.thoughtSignature = NO_SIGNATURE;
  }
  return { role: turn.role === "assistant" ? "model" : "user", parts };
}

function partOf(part: SentPart): JsonObject {
  if (part.type === "image") return { inlineData: { mimeType: part.mediaType, data: part.base64 } };
  if (part.type === "result") {
    const { id, name, text } = part;
    return { functionResponse: { id, name, response: { name, content: text } } };
  }
  const thoughtSignature = part.meta?.google?.thoughtSignature;
  if (part.type === "call")
    return { functionCall: { id: part.id, name: part.name, args: part.input }, thoughtSignature };
  return { text: part.text, thought: part.type === "reasoning" || undefined, thoughtSignature };
}
