// The schema of the `hooks` setting.
import * as z from "zod";
import { DAY_SECONDS } from "../base/clock.ts";

export const HOOK_EVENTS = [
  "SessionStart",
  "SessionEnd",
  "UserPromptSubmit",
  "PreToolUse",
  "PostToolUse",
  "PostToolUseFailure",
  "Stop",
  "SubagentStart",
  "SubagentStop",
  "WorktreeCreate",
  "WorktreeRemove",
  "TaskCreated",
  "TaskCompleted",
  "TeammateIdle",
  "Notification",
];

function isValidMatcher(matcher: string): boolean {
  // "Bash(git:*)" is a valid regular expression, but would match no tool's name, so the hook would never run.
  if (/^\w+\([^?].*[:* ].*\)$/.test(matcher)) return false;
  try {
    return matcher === "*" || Boolean(new RegExp(matcher));
  } catch {
    return false;
  }
}

export const hook = () =>
  z.strictObject({
    type: z.literal("command").optional(),
    command: z.string().trim().min(1, "Use a shell command"),
    timeout: z.number("Use a number of seconds, up to a day").positive().max(DAY_SECONDS).optional(),
    args: z.array(z.string()).optional(),
    if: z
      .string()
      .trim()
      .regex(/^[\w.*-]+(\(.*\))?$/s, 'Use one permission rule, such as "Bash(git *)" or "Edit(*.ts)"')
      .optional(),
    async: z.boolean().optional(),
    // Covey ignores these three keys, but accepts them so that a hook can be copied from Claude Code's settings.
    shell: z.literal("bash").optional(),
    statusMessage: z.string().optional(),
    once: z.boolean().optional(),
  });

export const matcher = () =>
  z
    .string()
    .trim()
    .refine(isValidMatcher, 'Use a regular expression for the name alone, such as "edit|write", or "*"')
    .optional();

export function hooks() {
  const entries = z.array(z.strictObject({ matcher: matcher(), hooks: z.array(hook()) }));
  return z.strictObject(Object.fromEntries(HOOK_EVENTS.map((event) => [event, entries]))).partial();
}
