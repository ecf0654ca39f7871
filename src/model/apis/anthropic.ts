// Spoken directly: the SDK's chain of web streams costs more CPU than anything else in a fan-out.
import type { LanguageModelV3StreamPart } from "@ai-sdk/provider";
import { createParser } from "eventsource-parser";
import { postOver } from "../transport.ts";
import { AnthropicReply } from "./anthropic-reply.ts";
import { requestBody } from "./anthropic-request.ts";
import type { ApiCall } from "./api.ts";

const HEADERS = { "anthropic-version": "2023-06-01", "content-type": "application/json" };

export async function* stream(call: ApiCall): AsyncGenerator<LanguageModelV3StreamPart> {
  const { provider, meter, line } = call;
  const post = { url: `${provider.baseUrl}/messages`, headers: HEADERS, body: JSON.stringify(requestBody(call)) };
  const reply = new AnthropicReply(meter);
  const events: string[] = [];
  const parser = createParser({ onEvent: ({ data }) => events.push(data) });
  for await (const lines of await postOver(line, post)) {
    parser.feed(lines);
    for (const data of events.splice(0)) if (data !== "[DONE]") yield* reply.take(JSON.parse(data));
  }
}
