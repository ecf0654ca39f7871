// A small MCP client that speaks the wire format, and a server for it in this process.
import { createInterface } from "node:readline";
import { PassThrough } from "node:stream";
import { onTestFinished } from "vitest";
import { DelegationServer } from "../../src/mcp-server/server.ts";
import { socketLauncher } from "../support/background.js";
import { createWorld } from "../support/world.js";

const clientInfo = { name: "test", version: "1" };

/** `isModern` speaks MCP 2026-07-28, which has no handshake. `onForm` answers the forms that the server sends. */
export async function connect(toServer, fromServer, { capabilities = {}, isModern = false, onForm } = {}) {
  const [replies, notifications] = [new Map(), []];
  const write = (message) => toServer.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  createInterface(fromServer).on("line", async (line) => {
    const message = JSON.parse(line);
    if (!message.method) replies.get(message.id)(message.result ?? message);
    else if (message.id === undefined) notifications.push(message);
    else write({ id: message.id, result: await onForm(message.params) });
  });
  const envelope = isModern && {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientInfo": clientInfo,
    "io.modelcontextprotocol/clientCapabilities": capabilities,
  };
  function request(method, params = {}) {
    const id = replies.size + 1;
    write({ id, method, params: { ...params, _meta: { ...params._meta, ...envelope } } });
    return new Promise((resolve) => replies.set(id, resolve));
  }
  if (!isModern) {
    await request("initialize", { protocolVersion: "2025-06-18", capabilities, clientInfo });
    write({ method: "notifications/initialized" });
  }
  async function tool(name, input = {}, more = {}) {
    const result = await request("tools/call", { name, arguments: input, ...more });
    return { ...result, text: result.content?.[0].text };
  }
  async function start(...tasks) {
    const { structuredContent, text } = await tool("start", { tasks });
    if (!structuredContent) throw new Error(text);
    return structuredContent.ids;
  }
  const wait = async (input) => (await tool("wait", input)).text;
  const cancelLast = () => write({ method: "notifications/cancelled", params: { requestId: replies.size } });
  return { request, tool, start, wait, cancelLast, notifications };
}

export async function served(worldOptions, { create = createWorld, ...firstOptions } = {}) {
  const w = await create(worldOptions);
  const launcher = await socketLauncher(w);
  async function another({ flags, times, ...clientOptions } = {}) {
    const [input, output] = [new PassThrough(), new PassThrough()];
    const serving = new DelegationServer(launcher, { cwd: w.cwd, ...flags }, times).serve(input, output);
    const leave = () => input.end() && serving;
    onTestFinished(leave);
    return { ...(await connect(input, output, clientOptions)), leave };
  }
  return { w, launcher, another, mcp: await another(firstOptions) };
}
