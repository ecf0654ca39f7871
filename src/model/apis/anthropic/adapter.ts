// The adapter for Anthropic's Messages API.
import { type AdapterFactory, urlAt } from "../api.ts";
import { AnthropicReader } from "./reply.ts";
import { requestBody } from "./request.ts";

const headers = { "anthropic-version": "2023-06-01" };

export const createAdapter: AdapterFactory = (provider, modelId) => {
  const url = urlAt(provider, "/messages");
  return {
    request: (call) => ({ url, headers, body: requestBody(modelId, call) }),
    reader: (reply) => new AnthropicReader(reply),
  };
};
