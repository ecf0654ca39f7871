import { createOpenAI } from "@ai-sdk/openai";
import type { LanguageModelV3Prompt } from "@ai-sdk/provider";
import { fetchOver } from "../transport.ts";
import { type ApiCall, PLACEHOLDER_KEY } from "./api.ts";

const SMALLEST_OUTPUT_CAP = 16;
const CALL_ITEM = '{"type":"function_call",';

export async function* stream({ provider, modelId, effort, cacheKey, isFork, options, line }: ApiCall) {
  const [, major, minor = 0] = /^gpt-(\d+)(?:\.(\d+))?/.exec(modelId) ?? [];
  const takesBreakpoints = Number(major) > 5 || (Number(major) === 5 && Number(minor) >= 6);
  if (takesBreakpoints) markWhatIsShared(options.prompt, isFork);

  const fetch = fetchOver(line, {
    rewriteBody(json) {
      // The SDK leaves out an effort that it knows the model to lack. As a rejection, that is repaired and reported.
      if (effort && !json.includes(`"effort":"${effort}"`))
        throw line.explain({ status: 400, body: `${modelId} lacks the effort ${effort}` });
      // The SDK does not replay a call's status. Only completed calls are ever kept.
      return json.replaceAll(CALL_ITEM, `${CALL_ITEM}"status":"completed",`);
    },
  });
  const model = createOpenAI({ baseURL: provider.baseUrl, apiKey: PLACEHOLDER_KEY, fetch }).responses(modelId);
  const openai = {
    store: false,
    promptCacheKey: cacheKey,
    reasoningEffort: effort,
    // The SDK judges by the name, and takes a deployment's own name for a model that cannot reason.
    forceReasoning: major === undefined ? true : undefined,
  };
  const result = await model.doStream({
    ...options,
    maxOutputTokens: Math.max(SMALLEST_OUTPUT_CAP, options.maxOutputTokens ?? 0),
    // Left unsaid, the API may turn strict and then demand every optional parameter.
    tools: options.tools?.map((tool) => ({ ...tool, strict: false })),
    providerOptions: { openai },
  });
  yield* result.stream;
}

/** The API's own breakpoint sits near the end, so what siblings share needs one written out. Only input can carry one. */
function markWhatIsShared(prompt: LanguageModelV3Prompt, isFork: boolean): void {
  const forkPoint = isFork ? prompt.slice(0, -1).findLast(({ role }) => role !== "assistant") : undefined;
  for (const message of [prompt[0], forkPoint]) {
    const holder = message?.role === "system" ? message : message?.content.at(-1);
    if (holder) holder.providerOptions = { openai: { promptCacheBreakpoint: { mode: "explicit" } } };
  }
}
