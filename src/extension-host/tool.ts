import * as z from "zod";
import { untilAborted } from "../base/async.ts";
import { schemaProblems } from "../base/json-schema.ts";
import type { ExtensionTool, ToolWrapper } from "../contract/host.ts";
import { wrongArgumentsMessage } from "../tools/example-call.ts";
import type { Tool } from "../tools/tool.ts";
import type { ToolContext } from "../tools/tool-context.ts";
import type { ActiveSession } from "./active-session.ts";
import { ToolCaller } from "./caller.ts";

/**
 * Adapts an extension's tool to the `Tool` that the model loop runs. `getSession` is a function, because tools are
 * created before the session's tree.
 */
export function toTool<Input>(
  given: ExtensionTool<Input>,
  getSession: () => ActiveSession,
  wrappers: () => ToolWrapper<unknown>[],
): Tool {
  const {
    name,
    description,
    guidance,
    parameters,
    mainOnly,
    extraOnly,
    comesWith,
    isRepeatable,
    changesFiles = true,
  } = given;
  const isZod = typeof parameters?.parse === "function";
  if (typeof description !== "string" || !(isZod || (parameters as { type?: unknown })?.type === "object"))
    throw new Error(`The tool "${name}" needs a description, and parameters that are the schema of an object.`);
  const jsonSchema = isZod ? undefined : (parameters as Record<string, unknown>);
  return {
    ...{ name, description, guidance, mainOnly, extraOnly, comesWith, isRepeatable, jsonSchema },
    parameters: isZod ? (parameters as Tool["parameters"]) : z.looseObject({}),
    access: changesFiles ? (inputs) => ({ kind: "write", path: ".", inputs }) : undefined,
    async run(input, context, key) {
      const problems = jsonSchema ? await schemaProblems(jsonSchema, input) : [];
      if (jsonSchema && problems.length > 0)
        throw new Error(wrongArgumentsMessage(name, jsonSchema, problems.join("\n")));
      const caller = new ToolCaller(context, key, getSession());
      const run = wrappers().reduce<(input: unknown) => Promise<string>>(
        (next, wrap) => async (toolInput) => wrap(toolInput, caller, next),
        async (toolInput: unknown) => given.run(toolInput as Input, caller),
      );
      // A tool that ignores the signal must not keep its agent from stopping.
      const runUntilStopped = () => untilAborted(run(input), context.signal);
      const text = await (changesFiles ? context.recordTool(name, runUntilStopped) : runUntilStopped());
      if (typeof text !== "string")
        throw new Error(`${name} ran, but returned no text. Its extension must return a string.`);
      const isPaged = caller.pages.length > 0;
      const whenStored = () => getSession().store.inbox.markDelivered(caller.taken);
      return { text: isPaged ? clipAround(caller.pages, text, context) : text, isPaged, whenStored };
    },
  };
}

/** Clips a result's text but leaves the pages of reports in it whole, because those are marked as delivered. */
function clipAround([page, ...others]: readonly string[], text: string, context: ToolContext): string {
  if (!page) return context.saved.clip(context.secrets.redact(text), context.outputLimit);
  return text
    .split(page)
    .map((part) => clipAround(others, part, context))
    .join(page);
}
