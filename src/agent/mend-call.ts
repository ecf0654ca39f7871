// Models send calls in the forms that they learned from other agents. Where the meaning is clear, the call is rewritten.
import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import { isObject, parseJson } from "../base/json.ts";
import type { AssistantMessage, ToolCall } from "../model/messages.ts";
import { toolMeant } from "../roles/tool-names.ts";
import { specOf, type Tool } from "../tools/tool.ts";
import { convertInput } from "./convert-input.ts";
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
  const name = toolMeant(
    call.name,
    tools.map((tool) => tool.name),
  );
  const tool = tools.find((one) => one.name === name);
  if (!tool) return call;
  const written = parseJson(call.input);
  const fitted = fitToSchema(written, specOf(tool).parameters, { isOpen: !rejectsUnknownParameters(tool) });
  const input = isObject(fitted) ? convertInput(tool.name, fitted) : written;
  return { ...call, name: tool.name, input: isDeepStrictEqual(input, written) ? call.input : JSON.stringify(input) };
}

const rejectsUnknownParameters = ({ parameters }: Tool) =>
  parameters instanceof z.ZodObject && parameters.def.catchall instanceof z.ZodNever;
