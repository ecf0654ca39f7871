import { fstatSync, statSync } from "node:fs";
import { UsageError } from "../base/errors.ts";
import { LIMITS } from "../base/limits.ts";
import { logLine } from "../print/output.ts";
import { checkPrompt } from "../session/runs.ts";
import type { Flags } from "./flags.ts";

const HINT_DELAY_MS = 3000;

/**
 * The prompt for a run with no terminal: what was typed, and then what is piped in. It may be empty for `--recover`.
 * With nothing typed, the piped text is the user's own prompt, and `pipedFrom` is not set.
 */
export async function readPrompt(
  typed: string,
  { resume, recover }: Flags,
): Promise<{ prompt: string; pipedFrom?: number }> {
  const prompt = [typed, await readPipedInput()].filter((part) => part.trim()).join("\n\n");
  if (!prompt && !recover && typeof resume === "string") {
    throw new UsageError(`The prompt is empty: "${resume}" was taken as the id for -r. Use -c for the newest session.`);
  }
  if (prompt || !recover) checkPrompt(prompt);
  return typed.trim() && prompt !== typed ? { prompt, pipedFrom: typed.length } : { prompt };
}

/**
 * Reads standard input. Stops at twice the prompt size limit, so that endless input is refused instead of read forever.
 */
async function readPipedInput(): Promise<string> {
  // Setting up `process.stdin` takes milliseconds, which a script's `< /dev/null` need not pay.
  const input = fstatSync(0);
  if (input.isCharacterDevice() && (input.rdev === statSync("/dev/null").rdev || process.stdin.isTTY)) return "";
  const hint = setTimeout(
    logLine,
    HINT_DELAY_MS,
    "covey: waiting for standard input to end. If there is none, add < /dev/null.",
  );
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of process.stdin) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > 2 * LIMITS.prompt.max) break;
  }
  clearTimeout(hint);
  return new TextDecoder().decode(Buffer.concat(chunks));
}
