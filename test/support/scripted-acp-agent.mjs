// A scripted agent for the Agent Client Protocol. Its one argument is JSON: `{ banner, can, start, turns, again }`.
// `turns` has a list of steps for each prompt. `again` replaces it in a process that goes on with earlier work.
// It keeps no files, so it tells what it was sent with the step `{ tell: true }`, which says its log as JSON.
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { createInterface } from "node:readline";

const { banner = "", can = {}, start = {}, ...script } = JSON.parse(process.argv[2]);
const OPTIONS = ["allow_always", "reject_once", "allow_once"].map((kind) => ({ optionId: `#${kind}`, kind, name: "" }));
const log = { pid: process.pid, methods: [], prompts: [], answers: [] };
const pending = new Map();
let [turns, lastId, onCancel] = [script.turns, 0, () => {}];

const send = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
const update = (sessionUpdate, rest) =>
  send({ method: "session/update", params: { sessionId: "s", update: { sessionUpdate, ...rest } } });
const say = (text) => update("agent_message_chunk", { content: { type: "text", text } });

function write(path, text) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}

async function ask(toolCall, options = OPTIONS) {
  const id = ++lastId;
  send({ id, method: "session/request_permission", params: { sessionId: "s", toolCall, options } });
  const { outcome } = await new Promise((resolve) => pending.set(id, resolve));
  log.answers.push(outcome.optionId ?? outcome.outcome);
  return outcome.optionId === "#allow_once";
}

async function call({ call: fields, asks = true, options, writes = {}, result }) {
  const toolCallId = `t${++lastId}`;
  update("tool_call", { toolCallId, title: "A call", ...fields });
  const isAllowed = !asks || (await ask({ toolCallId }, options));
  for (const file of isAllowed ? Object.entries(writes) : []) write(...file);
  if (result !== null)
    update("tool_call_update", { toolCallId, status: isAllowed ? "completed" : "failed", ...result });
}

/** Returns the response, if the step ends the turn. */
async function take(step) {
  if (step.call) await call(step);
  else for (const file of Object.entries(step.writes ?? {})) write(...file);
  if (step.say) say(step.say);
  if (step.info) update("session_info_update", step.info);
  if (step.tell) say(JSON.stringify(log));
  if (step.cost) update("usage_update", { used: 10, size: 100, cost: { amount: step.cost, currency: "USD" } });
  if (step.print) process.stdout.write(step.print.repeat(step.times ?? 1));
  if ("exit" in step) await new Promise(() => process.stdout.write("", () => process.exit(step.exit)));
  if (step.hang) await new Promise((resolve) => (onCancel = step.hang === "deaf" ? () => {} : resolve));
  if (step.hang) return { result: { stopReason: "cancelled" } };
  return step.respond;
}

async function respond(method, params) {
  log.methods.push(method);
  if (method in start) return start[method] ?? new Promise(() => {});
  if (method === "initialize") return { result: { protocolVersion: 1, agentCapabilities: can } };
  if (method === "session/cancel") return onCancel();
  if (method === "session/load") say("A replay.");
  if (method === "session/load" || method === "session/resume") turns = script.again;
  if (method !== "session/prompt") return { result: { sessionId: "s" } };
  log.prompts.push(params.prompt.map(({ text }) => text));
  if (log.prompts.length === 1 && /You were restarted/.test(log.prompts[0].join())) turns = script.again;
  for (const step of turns[log.prompts.length - 1] ?? []) {
    const response = await take(step);
    if (response) return response;
  }
  return { result: { stopReason: "end_turn" } };
}

process.stdout.write(banner);
createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params, result } = JSON.parse(line);
  if (!method) return pending.get(id)(result);
  const response = await respond(method, params);
  if (id !== undefined) send({ id, ...response });
});
