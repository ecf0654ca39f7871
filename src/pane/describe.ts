// The text that a pane shows for each thing that happens to its member.

import { oneLine } from "../base/text.ts";
import { summarizeArguments } from "../base/tool-call.ts";
import { type RequestKind, summarizeRequest, type UserRequest } from "../client/requests.ts";
import { describeMergeWithProof } from "../contract/describe-proof.ts";
import type { Entry } from "../contract/entries.ts";
import type { AgentEvent } from "../contract/events.ts";

const ANSWERS: Record<RequestKind, string> = {
  approve: "<allow|deny>",
  confirm: "<allow|deny>",
  plan: "<allow|deny|a note>",
  ask: "<your answer>",
  review: "<one of those choices>",
};

export function describeEntry(entry: Entry): string {
  switch (entry.kind) {
    case "prompt":
      return `\n› ${entry.text}`;
    case "message":
      return `\n› ${entry.from}: ${entry.text}`;
    case "reply":
      return `\n${entry.text}`;
    case "call":
      return `  ${oneLine(`${entry.tool} ${summarizeArguments(entry.input)}`, 200)}`;
    case "result":
      return `    ${entry.isError ? "failed: " : ""}${oneLine(entry.text, 120)}`;
    case "report":
      return `\n› ${entry.title} (${entry.state}): ${entry.text}`;
    case "shell":
      return `\n› !${entry.command}`;
    case "compacted":
      return "· compacted";
  }
}

/** `null` for an event whose content the transcript holds. */
export function describeEvent(event: AgentEvent): string | null {
  if (event.type === "notice") return `· ${event.text}`;
  if (event.type === "merge") return `· ${describeMergeWithProof(event)}`;
  return event.type === "retry" ? `· ${event.reason} (retry ${event.attempt})` : null;
}

/** Further lines of the summary are indented more, so that a model's text cannot pass for the advice. */
export const describeRequest = (request: UserRequest): string =>
  `\n? ${summarizeRequest(request).summary.replaceAll("\n", "\n      ")}
  Typing here does not answer. Answer in Covey, or in a shell:
  covey answer ${request.id} ${ANSWERS[request.kind]}`;
