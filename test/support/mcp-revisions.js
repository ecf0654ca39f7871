// A strict MCP server of one revision, with a listing and results that the test dictates. It runs on standard input and
// output if this file is started, with its options as JSON, and `httpHandler` serves it over HTTP.
import { appendFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";

export const NEWEST = "2026-07-28";
export const OLD = "2025-11-25";

export const tool = (name, more) => ({
  name,
  inputSchema: { type: "object" },
  annotations: { readOnlyHint: true },
  ...more,
});

/**
 * Returns a function that takes a message and a way to reply. A call is answered with its own `result` argument, if any.
 * `atStrangeStart` is what happens if the first message is of another revision: "exit", "hang" or an error's code.
 */
function createServer({ revision, pages = [[tool("get")]], instructions, atStrangeStart = -32022 }, note) {
  const isOld = revision < NEWEST;
  const listing = structuredClone(pages);
  const capabilities = { tools: { listChanged: true } };
  let [isInitialized, subscription] = [false, undefined];

  function call({ name, arguments: input }, reply) {
    if (input.adds) {
      listing[0].push(tool(input.adds));
      if (input.endsSubscription) subscription?.end();
      else (isOld ? reply : subscription?.notify)?.({ method: "notifications/tools/list_changed" });
    }
    return input.hangs ? undefined : (input.result ?? { content: [{ type: "text", text: `${name} ran` }] });
  }

  function subscribe(id, notifications, reply) {
    const _meta = { "io.modelcontextprotocol/subscriptionId": id };
    subscription = {
      notify: ({ method, params }) => reply({ method, params: { ...params, _meta } }),
      end() {
        subscription = undefined;
        reply({ id, result: { resultType: "complete", _meta } });
      },
    };
    subscription.notify({ method: "notifications/subscriptions/acknowledged", params: { notifications } });
  }

  return ({ id, method, params = {} }, reply) => {
    note(method);
    if (id === undefined) return;
    isInitialized ||= isOld && method === "initialize";
    if (isOld ? !isInitialized : params._meta?.["io.modelcontextprotocol/protocolVersion"] !== revision) {
      if (atStrangeStart === "exit") process.exit(1);
      const error = { code: atStrangeStart, message: "Not this revision", data: { supported: [revision] } };
      return atStrangeStart === "hang" ? undefined : reply({ id, error });
    }
    const page = Number(params.cursor ?? 0);
    const result = {
      initialize: () => ({
        protocolVersion: revision,
        capabilities,
        instructions,
        serverInfo: { name: "s", version: "1" },
      }),
      "server/discover": () => ({ supportedVersions: [revision], capabilities, instructions }),
      "subscriptions/listen": () => subscribe(id, params.notifications, reply),
      "tools/list": () => ({ tools: listing[page], nextCursor: listing[page + 1] ? String(page + 1) : null }),
      "tools/call": () => call(params, reply),
    }[method]();
    if (result) reply({ id, result: isOld ? result : { resultType: "complete", ...result } });
  };
}

const encode = (message) => JSON.stringify({ jsonrpc: "2.0", ...message });

/** Streamable HTTP. */
export function httpHandler(options, note) {
  const receive = createServer(options, note);
  return async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const message = await json(request);
    if (message.id === undefined) response.writeHead(202).end();
    for (const [name, value] of Object.entries(request.headers)) if (/^mcp-param/.test(name)) note(`${name}: ${value}`);
    response.on("close", () => response.writableEnded || note(`hung up on ${message.method}`));
    receive(message, (reply) => {
      if (reply.error) return response.writeHead(400, { "content-type": "application/json" }).end(encode(reply));
      if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" });
      response[reply.result ? "end" : "write"](`data: ${encode(reply)}\n\n`);
    });
  };
}

if (process.argv[1]?.endsWith("mcp-revisions.js")) {
  const options = JSON.parse(process.argv[2]);
  const receive = createServer(options, (text) => appendFileSync("../log", `${text}\n`));
  createInterface({ input: process.stdin }).on("line", (line) =>
    receive(JSON.parse(line), (reply) => console.log(encode(reply))),
  );
}
