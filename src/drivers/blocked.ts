import { oneLine } from "../base/text.ts";
import type { Outcome } from "../store/agents.ts";

const MAX_REASON_LENGTH = 300;

/**
 * "BLOCKED:" as models write it: in any case, in Markdown, with a dash or a full stop, or on a line of its own. A
 * sentence such as "Blocked requests are now retried" does not match.
 */
const MARKER = /^[\s#>*_`]*blocked[*_`]*[ \t]*(?:[:–—]|(?:-+|[.!])(?=[\s*_`]|$)|\r?\n|$)(?:[*_`]+(?=\s|$))?/i;

/** Returns the outcome of a child whose answer says that it is blocked, or `null` for any other answer. */
export function blockedOutcome(answer: string): Outcome | null {
  const marker = MARKER.exec(answer)?.[0];
  if (marker === undefined) return null;
  const [firstLine = ""] = answer.slice(marker.length).trimStart().split("\n", 1);
  const reason = oneLine(firstLine, MAX_REASON_LENGTH) || "It gave no reason.";
  return { state: "done", answer, note: `Blocked: ${reason}`, isBlocked: true };
}
