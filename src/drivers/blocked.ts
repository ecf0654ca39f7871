import { oneLine } from "../base/text.ts";
import type { Outcome } from "../store/agents.ts";

const MAX_REASON_LENGTH = 300;

/**
 * "BLOCKED:" as models write it: in any case, in Markdown, with a dash or a full stop, or on a line of its own. A
 * sentence such as "Blocked requests are now retried" does not match.
 */
const MARKER = /^[\s#>*_`]*blocked[*_`]*[ \t]*(?:[:–—]|(?:-+|[.!])(?=[\s*_`]|$)|\r?\n|$)(?:[*_`]+(?=\s|$))?/i;

/** After a preamble, only the exact word at the start of a line counts, and not in a quoted block of code. */
const LATER_MARKER = /^(?:```[\s\S]*?^```|([ \t#*_]*BLOCKED[*_]*:(?![ \t*_]*(?:[Nn]one|[Nn]othing|[Nn]o)\W*$)))/gm;

/** Returns the outcome of a child whose answer says that it is blocked, or `null` for any other answer. */
export function blockedOutcome(answer: string): Outcome | null {
  const start = MARKER.test(answer) ? 0 : [...answer.matchAll(LATER_MARKER)].find(([, marker]) => marker)?.index;
  if (start === undefined) return null;
  const [firstLine = ""] = answer.slice(start).replace(MARKER, "").trimStart().split("\n", 1);
  const reason = oneLine(firstLine, MAX_REASON_LENGTH) || "It gave no reason.";
  return { state: "done", answer, note: `Blocked: ${reason}`, isBlocked: true };
}
