// Serves the demo's script as a chat completions API, because the workers are processes of their own.
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { messageOf } from "../../base/errors.ts";
import { nextStep, type Pause } from "./script.ts";

export async function serveScript(pause: Pause): Promise<{ baseUrl: string; close(): void }> {
  const server = createServer((request, response) =>
    reply(request, response, pause).catch((error) =>
      response.writeHead(400).end(JSON.stringify({ error: { message: messageOf(error) } })),
    ),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  return { baseUrl: `http://127.0.0.1:${port}/v1`, close: () => server.close().closeAllConnections() };
}

async function reply(request: IncomingMessage, response: ServerResponse, pause: Pause): Promise<void> {
  const { messages } = (await json(request)) as { messages: { role: string; content: unknown }[] };
  const step = nextStep(JSON.stringify(messages.find(({ role }) => role === "user")?.content), messages, "remote");
  const closed = new AbortController();
  response.once("close", () => closed.abort());
  await pause("waitsForRename" in step, closed.signal);
  const toCall = ([name, input]: [string, object], index: number) => ({
    index,
    id: `call-${messages.length}-${index}`,
    type: "function",
    function: { name, arguments: JSON.stringify(input) },
  });
  const choice =
    "calls" in step
      ? { delta: { role: "assistant", tool_calls: step.calls.map(toCall) }, finish_reason: "tool_calls" }
      : { delta: { role: "assistant", content: step.answer }, finish_reason: "stop" };
  const chunk = { choices: [{ index: 0, ...choice }], usage: { prompt_tokens: 0, completion_tokens: 0 } };
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`);
}
