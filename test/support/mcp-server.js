// An MCP server on standard input and output that misbehaves on request. Its options are its argument, as JSON.
import { appendFileSync, existsSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const { log, tools: amount = 0, waitsFor, isStubborn } = JSON.parse(process.argv[2] ?? "{}");
const PAGE = 3;
const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const note = (text) => log && appendFileSync(log, `${text}\n`);
const tool = (name, readOnlyHint = true, inputSchema = { type: "object" }) => ({
  name,
  description: `Does ${name}.`,
  inputSchema,
  annotations: { readOnlyHint },
});
const tools = [
  ...["show", "hang", "crash", "grow"].map((name) => tool(name)),
  tool("change", false),
  ...Array.from({ length: amount }, (_, n) => tool(`extra${n}`)),
];

const methods = {
  async initialize({ protocolVersion }) {
    while (waitsFor && !existsSync(waitsFor)) await sleep(20);
    return {
      protocolVersion,
      capabilities: { tools: { listChanged: true } },
      serverInfo: { name: "test", version: "1" },
    };
  },
  "tools/list"({ cursor = 0 } = {}) {
    const next = Number(cursor) + PAGE;
    return { tools: tools.slice(Number(cursor), next), nextCursor: next < tools.length ? String(next) : undefined };
  },
  "tools/call"({ name, arguments: input }) {
    note(`called ${name}`);
    if (input?.freezes) process.kill(process.pid, "SIGSTOP");
    if (input?.floods) process.stdout.write(Buffer.alloc(65_000_000, " "));
    if (name === "hang" || input?.hangs || input?.floods) return new Promise(() => {});
    if (name === "crash") process.stderr.write("Out of cheese.\n", () => process.exit(3));
    if (name === "crash") return new Promise(() => {});
    if (name === "grow") {
      const referring = { type: "object", properties: { a: { $ref: "#/properties/b" }, b: { type: "string" } } };
      tools.push(
        tool("new.tool"),
        tool("new.tool"),
        tool("deep", true, referring),
        tool("odd", true, { type: "object", oneOf: [{ required: ["a"] }] }),
      );
      send({ method: "notifications/tools/list_changed" });
    }
    return { content: [{ type: "text", text: `${name} got ${JSON.stringify(input)}` }] };
  },
  "notifications/cancelled": () => note("cancelled"),
};

note(`started ${process.pid}${process.env.FROM_BASHRC ?? ""}`);
console.log('Starting up.\n{"level":"info"}');
if (isStubborn) {
  process.on("SIGTERM", () => {});
  setInterval(() => {}, 1000);
}
createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params } = JSON.parse(line);
  const result = await methods[method]?.(params);
  if (id !== undefined) send({ id, result });
});
