// The options that the editor offers for each kind of request, and the answer that each stands for.
import type { PermissionOptionKind } from "@agentclientprotocol/sdk";
import type { Approval, RequestAnswer, ReviewChoice, UserRequest } from "../client/requests.ts";

export interface Choice {
  optionId: string;
  kind: PermissionOptionKind;
  name: string;
  answer: RequestAnswer;
}

/** The id of the option that leaves a question open, for the next prompt to answer. */
export const ANSWER_IN_PROMPT = "prompt";

const choice = (optionId: string, kind: PermissionOptionKind, name: string, answer: RequestAnswer): Choice => ({
  optionId,
  kind,
  name,
  answer,
});

/** A client that picks by kind takes the first that fits, so "keep" comes before "discard". */
const REVIEW_CHOICES: [ReviewChoice, PermissionOptionKind, string][] = [
  ["merge", "allow_once", "Merge"],
  ["partial", "allow_once", "Merge what does not conflict"],
  ["keep", "reject_once", "Keep the worktree, unmerged"],
  ["send back", "reject_once", "Send it back to the agent"],
  ["discard", "reject_once", "Discard the work"],
];

export function choicesFor({ kind, params }: UserRequest): Choice[] {
  switch (kind) {
    case "approve":
      return [...waysToAllow(params), choice("deny", "reject_once", "Deny", "deny")];
    case "ask":
      return [
        ...params.options.map((option, at) => choice(`option-${at + 1}`, "allow_once", option, option)),
        // A client that allows everything unasked takes the first, and may never send another prompt.
        ...(params.options.length > 0 ? [] : [choice("decide", "allow_once", "Let the agent decide", null)]),
        choice(ANSWER_IN_PROMPT, "allow_once", "Answer in my next prompt", null),
        choice("skip", "reject_once", "Do not answer", null),
      ];
    case "confirm":
      return [choice("yes", "allow_once", "Yes", true), choice("no", "reject_once", "No", false)];
    case "review":
      return REVIEW_CHOICES.filter(([id]) => params.choices.includes(id)).map(([id, optionKind, name]) =>
        choice(id, optionKind, name, { choice: id }),
      );
    case "plan":
      return [
        ...params.modes.map((mode) => choice(mode, "allow_once", `Approve, and start in ${mode} mode`, { mode })),
        choice("leave", "reject_once", "Stay in plan mode", null),
      ];
  }
}

function waysToAllow({ host, rule, prefixes, offersToolRule, tool }: Approval): Choice[] {
  const lasting = (answer: "always" | "session" | "save", name: string) => choice(answer, "allow_always", name, answer);
  // A command opens many connections, so a host is never allowed for only one.
  if (host)
    return [
      lasting("always", "Allow for all agents in this session"),
      ...(rule ? [lasting("save", `Allow, and save a rule for ${rule.host}`)] : []),
    ];
  const once = choice("once", "allow_once", "Allow once", "once");
  const subject = offersToolRule ? tool : prefixes?.map((prefix) => `\`${prefix} …\``).join(", ");
  if (!subject) return [once, lasting("always", "Allow, and don't ask again for this in this session")];
  return [
    once,
    lasting("session", `Allow ${subject} in this session`),
    lasting("save", `Allow ${subject} in all projects, as a saved rule`),
  ];
}
