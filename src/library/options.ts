import * as z from "zod";
import type { UndoOptions } from "../contract/changes.ts";
import { EFFORTS, PERMISSION_MODES } from "../contract/enums.ts";
import type { SessionOptions } from "../session/session-options.ts";
import { fixForUnknownKey } from "../settings/key-mistakes.ts";
import { budget, caseInsensitiveEnum } from "../settings/schema.ts";

const callback = z.custom((value) => typeof value === "function", "Use a function");

const coveyOptionsSchema = z
  .strictObject({
    home: z.string(),
    database: z.string(),
    env: z.unknown(),
    extensions: z.record(z.string(), callback, "Use an object such as { name: (host) => {} }"),
  })
  .partial();

const sessionOptionsSchema = z
  .strictObject({
    cwd: z.string(),
    resume: z.union([z.string(), z.boolean()]),
    trust: z.boolean(),
    settings: z.string("Use JSON text, or the path of a file"),
    model: z.string(),
    effort: caseInsensitiveEnum(EFFORTS),
    role: z.string(),
    branch: z.string(),
    budget: budget().partial(),
    mode: caseInsensitiveEnum(PERMISSION_MODES),
    onEvent: callback,
    approve: callback,
    ask: callback,
    confirm: callback,
  })
  .partial();

const agentReference = z.string("Use an agent's id or name").trim().min(1, "Use an agent's id or name").optional();

const undoOptionsSchema = z.strictObject({ agent: agentReference, withUncertain: z.boolean().optional() });

function explainUnknownBudgetKey(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code !== "unrecognized_keys" || issue.path?.[0] !== "budget") return undefined;
  return issue.keys.map((key) => `Unrecognized key: "${key}". ${fixForUnknownKey(["budget"], key)}`).join("\n");
}

/** Throws on an invalid or unknown option. Otherwise a misspelt option could silently drop a limit. */
function parseOptions(schema: z.ZodType, options: unknown): object {
  const { data, error } = schema.safeParse(options, { error: explainUnknownBudgetKey });
  if (error) throw new TypeError(`Wrong options for Covey.\n${z.prettifyError(error)}`);
  return data as object;
}

export const checkCoveyOptions = (options: unknown): void => void parseOptions(coveyOptionsSchema, options);

export const undoOptionsFrom = (given: unknown): UndoOptions => parseOptions(undoOptionsSchema, given);

export const checkAgentReference = (agent: unknown): string | undefined => undoOptionsFrom({ agent }).agent;

export function sessionOptionsFrom(given: unknown): SessionOptions {
  const options: SessionOptions = {
    ...parseOptions(sessionOptionsSchema, given),
    cwd: (given as SessionOptions).cwd ?? ".",
  };
  const { onEvent } = options;
  return {
    ...options,
    onEvent(event) {
      try {
        onEvent?.(event);
      } catch (error) {
        // The listener is called synchronously from the agents' work, which its error must not stop.
        process.emitWarning(error as Error);
      }
    },
  };
}
