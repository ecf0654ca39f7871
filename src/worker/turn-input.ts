// Checks what a task brings, since it comes from another machine.
import { mkdirSync } from "node:fs";
import { isAbsolute } from "node:path";
import * as z from "zod";
import { isInside, physicalPath } from "../base/paths.ts";
import { EFFORTS, PERMISSION_MODES } from "../contract/enums.ts";
import type { TurnInput } from "../remote/turn.ts";

const mode = z.enum(PERMISSION_MODES);
const names = z.array(z.string());
const amount = z.number().min(0).nullable();
const optionalText = z.string().optional();

/** Keys that are not listed are dropped, which is how `folders` and whatever else could widen is left out. */
const spec = z.object({
  title: z.string(),
  name: z.string().nullable(),
  role: z.string(),
  cwd: z.string(),
  authority: z.object({
    mode,
    readOnly: z.boolean(),
    tools: names,
    sourced: z.object({ wanted: names.nullable(), unwanted: names }),
    files: z.array(z.object({ included: names, excluded: names })).optional(),
  }),
  driver: z.object({
    kind: z.literal("model"),
    model: z.string().min(1),
    effort: z.enum(EFFORTS).optional(),
    roleInstructions: z.string(),
    maxTurns: z.int().min(0).nullable(),
  }),
});

const rule = z.object({
  decision: z.enum(["allow", "ask", "deny"]),
  ...{ command: optionalText, tool: optionalText, path: optionalText, host: optionalText, name: optionalText },
  ...{ isPattern: z.boolean().optional(), source: optionalText, claudeText: optionalText },
});

const turnInput = z.looseObject({
  agent: z.string().regex(/^[\w-]{1,64}$/),
  spec: spec.transform((fields) => ({ ...fields, isolation: "none" })),
  limits: z.looseObject({ mode, rules: z.array(rule), disabledTools: names }),
  asksBeforeCalls: z.boolean(),
  wantsResults: z.boolean().optional(),
  conversation: z
    .object({
      prefix: z.looseObject({ system: z.string(), tools: z.array(z.looseObject({ name: z.string() })) }),
      messages: z.array(z.looseObject({ role: z.enum(["user", "assistant", "tool"]) })),
    })
    .nullable(),
  mail: z.array(z.object({ id: z.int(), sender: z.string().nullable(), letter: z.looseObject({ kind: z.string() }) })),
  allowance: z.object({ tokens: amount, costUsd: amount }),
});

export function parseTurnInput(note: unknown): TurnInput {
  const { data, error } = turnInput.safeParse(note);
  if (data) return data as unknown as TurnInput;
  const [issue] = error.issues;
  throw new Error(`The task is not valid: ${issue?.path.join(".") || "its input"}: ${issue?.message}.`);
}

/** The real path of the task's directory. A link among the task's files cannot lead it out of the checkout. */
export function directoryIn(root: string, cwd: string): string {
  const path = physicalPath(root, cwd);
  if (isAbsolute(cwd) || !isInside(root, path))
    throw new Error(`The task's directory "${cwd}" is not inside the repository.`);
  // None of its files may have been sent.
  mkdirSync(path, { recursive: true });
  return path;
}
