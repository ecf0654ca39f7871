import type { StopReason } from "@agentclientprotocol/sdk";
import type { RunResult } from "../contract/sessions.ts";
import { AcpError, CODES } from "./errors.ts";

/** The endings that the protocol has a word for, by the main agent's note. */
const NOTES: [RegExp, StopReason][] = [
  [/^The model declined to answer/, "refusal"],
  [/^It reached its limit of \d+ turns/, "max_turn_requests"],
  [/output limit/, "max_tokens"],
];

/** Throws for a failure, since editors show an error's message and a stop reason has none. */
export function stopReasonOf({ status, error, recoverable }: RunResult): StopReason {
  if (status === "done") return "end_turn";
  if (status === "interrupted") return "cancelled";
  const why = error ?? "The work failed.";
  const reason = status === "failed" && !recoverable && NOTES.find(([note]) => note.test(why))?.[1];
  if (reason) return reason;
  const remedy = status === "budget" ? 'Raise it with "/budget", and then send' : "Send";
  throw new AcpError(CODES.failed, recoverable ? `${why}\n${remedy} "/agents recover" to carry the work on.` : why);
}
