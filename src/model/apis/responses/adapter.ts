// The adapter for OpenAI's Responses API.
import { type AdapterFactory, urlAt } from "../api.ts";
import { ResponsesReader } from "./reply.ts";
import { bodyBuilder } from "./request.ts";

/** From GPT-6 on, only these models can have their reasoning switched off. */
const TAKES_NO_REASONING = ["gpt-6-sol", "gpt-6-luna", "gpt-6.1-terra"];

export const createAdapter: AdapterFactory = (provider, modelId) => {
  const url = urlAt(provider, "/responses");
  const [, version, minor = 0] = /^gpt-(\d+)(?:\.(\d+))?/.exec(modelId) ?? [];
  const major = Number(version);
  // Any other name may be a deployment of a model that reasons.
  const canReason = !(major < 5 || /^gpt-\d+-chat/.test(modelId));
  const takesBreakpoints = major > 5 || (major === 5 && Number(minor) >= 6);
  const bodyOf = bodyBuilder({ modelId, canReason, takesBreakpoints });
  return {
    lacksEffort: (effort) =>
      !canReason ||
      (major >= 6 && (effort === "minimal" || (effort === "none" && !TAKES_NO_REASONING.includes(modelId)))),
    request: (call) => ({ url, body: bodyOf(call) }),
    reader: (reply, { prefix }) => new ResponsesReader(reply, prefix.tools),
  };
};
