// Models send calls in the forms that they learned from other agents. Where the meaning is clear, the call is rewritten.
import { isDeepStrictEqual } from "node:util";
import { isObject, parseJson } from "../base/json.ts";
import type { AssistantMessage, ToolCall } from "../model/messages.ts";
import { squeeze, toolsCalled } from "../roles/tool-names.ts";
import { specOf, type Tool } from "../tools/tool.ts";
import { fitToSchema } from "./fit-to-schema.ts";

export function mendCalls(reply: AssistantMessage, tools: readonly Tool[]): AssistantMessage {
  const isSigned = reply.parts.some(({ meta }) => meta);
  const parts = reply.parts.map((part) => {
    if (part.type !== "call") return part;
    const { name, input } = part;
    const meant = mendCall(part, tools);
    return isSigned && (meant.name !== name || meant.input !== input)
      ? { ...meant, asWritten: { name, input } }
      : meant;
  });
  return { ...reply, parts };
}

/** The call with its tool's own name and parameters. One that needs no change, or is unclear, comes back as it is. */
export function mendCall(call: ToolCall, tools: readonly Tool[]): ToolCall {
  const tool = toolMeant(call.name, tools);
  if (!tool) return call;
  const written = parseJson(call.input);
  const input = fitToSchema(written, specOf(tool).parameters, { isForeign: tool.jsonSchema !== undefined });
  const isSame = !isObject(input) || isDeepStrictEqual(input, written);
  return { ...call, name: tool.name, input: isSame ? call.input : JSON.stringify(input) };
}

function toolMeant(written: string, tools: readonly Tool[]): Tool | undefined {
  const name = written.trim().replace(/^(functions|tools?|default_api)[.:]/, "");
  const readings: ((tool: Tool) => boolean)[] = [
    (tool) => tool.name === name,
    (tool) => squeeze(tool.name) === squeeze(name),
    (tool) => toolsCalled(name).includes(tool.name),
  ];
  for (const isMeant of readings) {
    const [first, second] = tools.filter(isMeant);
    if (first) return second ? undefined : first;
  }
  return undefined;
}
