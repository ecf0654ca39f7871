// Reading what the user typed after a command.

import { parseArgs } from "node:util";
import * as z from "zod";
import { describeIssues } from "../../base/issues.ts";
import { firstWord } from "../../base/text.ts";

/** What was typed for each of the usage's placeholders. */
export function valuesFor(usage: string, argument: string): string[] {
  const parts = usage.split(" ");
  let left = argument;
  return parts.flatMap((part, at) => {
    const [word, rest] = at === parts.length - 1 ? [left, ""] : firstWord(left);
    left = rest;
    if (part.startsWith("<") && !word) throw new Error(`Use /peers ${usage}`);
    return /^[<[]/.test(part) && word ? word : [];
  });
}

/** Takes `--name value` from the start of the text, and those that it knows from the end. */
export function withOptions<Shape extends z.ZodRawShape>(text: string, shape: Shape) {
  const [, leading = "", body = ""] = /^((?:--\w+[ =]\s*\S+\s+)*)(.*)$/s.exec(text) ?? [];
  const [trailing = ""] = new RegExp(`(?:\\s--(?:${Object.keys(shape).join("|")})[ =]\\S+)+$`).exec(body) ?? [];
  const [flags, rest] = [leading + trailing, body.slice(0, body.length - trailing.length).trim()];
  const options = Object.fromEntries(Object.keys(shape).map((name) => [name, { type: "string" } as const]));
  const { values } = parseArgs({ args: flags.split(/\s+/).filter(Boolean), options });
  const { data, error } = z.object(shape).partial().safeParse(values);
  if (error) throw new Error(`${describeIssues(error, "--")}.`);
  return { options: data, rest };
}
