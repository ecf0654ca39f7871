import { readFileSync } from "node:fs";
import { PassThrough } from "node:stream";
import { Validator } from "@cfworker/json-schema";
import { expect, onTestFinished } from "vitest";
import { AcpServer } from "../../src/acp/server.ts";
import { InProcessLauncher } from "../../src/client/in-process/in-process-launcher.ts";
import { BUILT_IN } from "../../src/extensions/built-in.ts";
import { Runtime } from "../../src/runtime/runtime.ts";
import { speakJsonRpc } from "./json-rpc.js";

const { $defs } = JSON.parse(readFileSync("node_modules/@agentclientprotocol/sdk/schema/v1/schema.json", "utf8"));
const SHAPES = ["SessionNotification", "RequestPermissionRequest", "CreateElicitationRequest"];
const validator = new Validator({ $defs, anyOf: SHAPES.map((name) => ({ $ref: `#/$defs/${name}` })) }, "2020-12");

/** An editor whose agent runs in this process. */
export async function openEditor(world, { flags = {}, ...options } = {}) {
  const extensions = { builtIn: BUILT_IN, given: world.extensions };
  const runtime = await Runtime.open({ env: world.env, clock: world.clock, extensions });
  const launcher = new InProcessLauncher(runtime);
  const [input, output] = [new PassThrough(), new PassThrough()];
  const ended = new AcpServer(launcher, flags, output).serve(input, new Promise(() => {}));
  const close = () => input.end() && ended;
  onTestFinished(() => close().then(() => runtime.close()));
  return { ...(await connect(world, input, output, options)), launcher, close };
}

/** An editor that has started the built command, outside the project. */
export async function startEditor(world, { flags = [], ...options } = {}) {
  const { child, ended } = world.start(["acp", ...flags], { input: null, cwd: world.root });
  return { ...(await connect(world, child.stdin, child.stdout, options)), close: () => child.stdin.end() && ended };
}

/** `pick` gives the id of the option that answers a permission request, or nothing to leave it open. */
async function connect(world, input, output, { capabilities = {}, pick = ({ options }) => options[0].optionId }) {
  const { heard, write, send, next, call } = speakJsonRpc(input, output, (message) => {
    const optionId = message.method === "session/request_permission" && pick(message.params);
    if (optionId) send({ id: message.id, result: { outcome: { outcome: "selected", optionId } } });
  });
  onTestFinished(() => {
    const sent = heard.filter(({ method }) => method && method !== "$/cancel_request");
    expect(sent.filter(({ params }) => !validator.validate(params).valid)).toEqual([]);
  });

  const paramsOf = (method) => heard.filter((message) => message.method === method).map(({ params }) => params);
  const updates = (kind, sessionId) =>
    paramsOf("session/update")
      .filter((params) => params.update.sessionUpdate === kind && (sessionId ?? params.sessionId) === params.sessionId)
      .map(({ update }) => update);
  const place = { cwd: world.cwd, mcpServers: [] };
  return {
    ...{ heard, write, send, next, call, updates },
    info: await call("initialize", { protocolVersion: 1, clientCapabilities: capabilities }),
    asked: () => paramsOf("session/request_permission"),
    text: (sessionId) =>
      updates("agent_message_chunk", sessionId)
        .map(({ content }) => content.text)
        .join(""),
    /** Each tool call with its updates applied. */
    toolCalls: (sessionId) =>
      updates("tool_call", sessionId).map((first) =>
        Object.assign({}, first, ...updates("tool_call_update").filter((one) => one.toolCallId === first.toolCallId)),
      ),
    open: async (more) => (await call("session/new", { ...place, ...more })).sessionId,
    load: (sessionId, method = "session/load") => call(method, { ...place, sessionId }),
    async prompt(sessionId, ...blocks) {
      const prompt = blocks.map((block) => (typeof block === "string" ? { type: "text", text: block } : block));
      return (await call("session/prompt", { sessionId, prompt })).stopReason;
    },
  };
}
