// The adapter for Google's Gemini API.
import { type AdapterFactory, urlAt } from "../api.ts";
import { GeminiReader } from "./reply.ts";
import { bodyBuilder, streamPath } from "./request.ts";

export const createAdapter: AdapterFactory = (provider, modelId) => {
  const url = urlAt(provider, streamPath(modelId));
  const bodyOf = bodyBuilder(modelId);
  return {
    request: (call) => ({ url, body: bodyOf(call) }),
    reader: (reply) => new GeminiReader(reply),
  };
};
