import * as z from "zod";
import { isObject, parseJson } from "../../base/json.ts";
import { LazySchema } from "../../base/lazy-schema.ts";
import { RefusalError } from "../../base/refusal.ts";
import { listOf } from "../../base/text.ts";
import type { ToolCall } from "../../model/messages.ts";
import { wrongArgumentsMessage } from "../../tools/example-call.ts";
import type { Tool } from "../../tools/tool.ts";
import { specOf } from "../../tools/tool-spec.ts";
import { normalizeCall } from "./normalize-call.ts";

const MAX_LISTED_TOOLS = 60;

export type CheckedCall = { call: ToolCall; isReadOnly: boolean } & (
  | { tool: Tool; input: unknown }
  | { problem: string; missingTool?: string }
);

/** Finds the call's tool and validates its arguments. A `problem` is worded so that the model can correct the call. */
export function checkCall(call: ToolCall, tools: readonly Tool[]): CheckedCall {
  const invalidCall = (problem: string) => ({ call, isReadOnly: true, problem });
  const tool = tools.find(({ name }) => name === call.name);
  if (!tool) {
    const names = tools.map(({ name }) => name);
    const problem = `You have no tool named "${call.name}". Your tools: ${listOf(names, MAX_LISTED_TOOLS)}.`;
    return { ...invalidCall(problem), missingTool: call.name };
  }
  const given = call.input.trim() ? parseJson(call.input) : {};
  const invalidArguments = (problems: string) =>
    invalidCall(wrongArgumentsMessage(tool.name, specOf(tool).parameters, problems));
  if (!isObject(given)) return invalidArguments("They are not a valid JSON object.");
  const { data: input, error } = tool.parameters.safeParse(tool.keepsNulls ? given : withoutNulls(given));
  if (error) return invalidArguments(z.prettifyError(error));
  const forwarded = tool.forwards?.(input);
  if (forwarded) return { ...checkCall(normalizeCall({ ...call, ...forwarded }, tools), tools), call };
  return { call, tool, input, isReadOnly: tool.isReadOnly?.(input) ?? false };
}

/** Loads and builds what the first call of each tool would otherwise wait for. An extension's schema may run its code. */
export function prepareChecks(tools: readonly Tool[]): void {
  for (const { parameters } of tools) if (parameters instanceof LazySchema) parameters.safeParse({});
}

/**
 * Checks the call again with the input that a hook or an extension has substituted. Throws if that input is invalid.
 */
export function withInput({ call, tool }: { call: ToolCall; tool: Tool }, input: object): CheckedCall {
  const checked = checkCall(normalizeCall({ ...call, name: tool.name, input: JSON.stringify(input) }, [tool]), [tool]);
  if ("problem" in checked)
    throw new RefusalError(`Refused: a hook or an extension rewrote this call wrongly. ${checked.problem}`);
  return { ...checked, call };
}

/** Some models write `null` for every parameter that they mean to leave out. */
function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isObject(value)) return value;
  const given = Object.entries(value).filter(([, inner]) => inner !== null);
  return Object.fromEntries(given.map(([key, inner]) => [key, withoutNulls(inner)]));
}
