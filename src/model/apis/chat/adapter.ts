// The adapter for OpenAI's Chat Completions API and the servers that are compatible with it.
import { type AdapterFactory, objectJson, urlAt } from "../api.ts";
import { ChatReader } from "./reply.ts";
import { messagesJson, toolsJson } from "./request.ts";

export const createAdapter: AdapterFactory = (provider, modelId) => {
  const url = urlAt(provider, "/chat/completions");
  const isOpenRouter = /openrouter/i.test(provider.name + provider.baseUrl);
  const isDeepSeek = /deepseek/i.test(provider.name + provider.baseUrl + modelId);
  const isOpenAI = /\bopenai\.(azure\.)?com$/.test(url.hostname);
  // Claude caches only at explicit breakpoints, even behind a gateway.
  const takesBreakpoints = isOpenRouter && modelId.startsWith("anthropic/");
  return {
    request(call) {
      const { prefix, quirks, effort, cacheKey, maxOutputTokens } = call;
      const needsReasoning = (isDeepSeek || quirks.needsReasoning === true) && !quirks.takesNoReasoning;
      // OpenAI's reasoning models reject `max_tokens`, and many other servers know only that name.
      const capName = isOpenAI || quirks.needsMaxCompletionTokens ? "max_completion_tokens" : "max_tokens";
      const fields = {
        model: modelId,
        [capName]: maxOutputTokens,
        ...(effort && (isOpenRouter ? { reasoning: { effort } } : { reasoning_effort: effort })),
        stream: true,
        stream_options: { include_usage: true },
      };
      const messages = messagesJson(call, { needsReasoning, takesBreakpoints });
      return {
        url,
        headers: isOpenRouter ? { "x-session-id": cacheKey } : undefined,
        body: objectJson(fields, { messages, tools: toolsJson(prefix) }),
      };
    },
    reader: (reply) => new ChatReader(reply),
  };
};
