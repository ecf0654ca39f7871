import * as z from "zod";
import { DAY_SECONDS } from "../base/clock.ts";

const EVENTS = [
  "SessionStart",
  "SessionEnd",
  "UserPromptSubmit",
  "PreToolUse",
  "PostToolUse",
  "Stop",
  "SubagentStart",
  "SubagentStop",
  "WorktreeCreate",
  "WorktreeRemove",
  "TaskCreated",
  "TaskCompleted",
  "TeammateIdle",
];

function isPattern(matcher: string): boolean {
  // "Bash(git:*)" and "Bash, Edit" are valid, but would match nothing and so guard nothing.
  if (/^\w+\([^?].*[:* ].*\)$|^\w+\s*,/.test(matcher)) return false;
  try {
    return matcher === "*" || Boolean(new RegExp(matcher));
  } catch {
    return false;
  }
}

const hook = z.strictObject({
  type: z.literal("command").optional(),
  command: z.string().trim().min(1, "Use a shell command"),
  timeout: z.number("Use a number of seconds, up to a day").positive().max(DAY_SECONDS).optional(),
});

const entry = z.strictObject({
  matcher: z
    .string()
    .trim()
    .refine(isPattern, 'Use a regular expression for the name alone, such as "edit|write", or "*"')
    .optional(),
  hooks: z.array(hook),
});

export const hooks = z.strictObject(Object.fromEntries(EVENTS.map((event) => [event, z.array(entry)]))).partial();
