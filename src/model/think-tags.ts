// Reasoning that a model wrote into its text between tags, because its server did not separate the two.
import { anyOf, spansOutsideCode, TO_THE_END } from "./markup.ts";
import { CALL_OPENING } from "./tagged-calls.ts";

/** By opening tag. */
export const THINK_CLOSINGS: ReadonlyMap<string, string> = new Map([
  ["<think>", "</think>"],
  ["<thinking>", "</thinking>"],
  ["<thought>", "</thought>"],
  ["<seed:think>", "</seed:think>"],
  ["[THINK]", "[/THINK]"],
  ["◁think▷", "◁/think▷"],
  ["<|channel|>analysis<|message|>", "<|channel|>final<|message|>"],
]);

const OPENING = [...THINK_CLOSINGS.keys()].map((tag) => tag.replace(/[[\]|]/g, "\\$&")).join("|");
/** On its own line, or between the last word of the reasoning and the first of the answer. */
const LONE_CLOSING = anyOf(/^<\/think>/, /(?<=[\w.!?)])<\/think>(?=$|[A-Z<#])/);
const TAGS = `(?<opening>${OPENING})|(?<closing>${LONE_CLOSING})|${CALL_OPENING}`;

export interface Split {
  reasoning: string;
  text: string;
  /** The reasoning had only a closing tag, as when the chat template writes the opening one. */
  beganEarlier: boolean;
}

/** A block counts only at the start of a line, so a sentence about the tags stays whole. So does a call in the text. */
export function splitReasoning(reply: string): Split {
  const whole = reply.trimStart();
  const spans = spansOutsideCode(whole, TAGS, ({ groups: { opening, closing, element } = {} }) => {
    if (opening) return THINK_CLOSINGS.get(opening) ?? null;
    return closing ? "" : element ? null : TO_THE_END;
  });
  const reasoning: string[] = [];
  let [text, at, beganEarlier] = ["", 0, false];
  for (const [index, { start, end, match, inner, isClosed }] of spans.entries()) {
    const before = whole.slice(at, start);
    const isBlock =
      match.groups?.opening && (isClosed ? !before.trim() || before.endsWith("\n") : !(text + before).trim());
    if (match.groups?.closing && index === 0) {
      reasoning.push(before);
      beganEarlier = true;
    } else if (isBlock) {
      reasoning.push(inner);
      text += before;
    } else break;
    at = end;
  }
  text = at === 0 ? reply : (text + whole.slice(at)).trimStart();
  return { reasoning: reasoning.join("\n").trim(), text, beganEarlier };
}
