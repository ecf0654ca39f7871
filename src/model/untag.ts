import type { AssistantMessage, ReplyPart } from "./messages.ts";
import { takeTaggedCalls } from "./tagged-calls.ts";
import { splitReasoning } from "./think-tags.ts";

type Reply = Pick<AssistantMessage, "parts" | "stop" | "beganInReasoning">;

/** The reply with parts of their own for the reasoning, and the calls of `tools`, that the model wrote into its text. */
export function untag({ parts, stop }: Reply, tools: readonly string[]): Reply {
  // A call that is left in the text beside real ones is a copy of them.
  const mayHoldCalls = tools.length > 0 && !stop && !parts.some(({ type }) => type === "call");
  let beganInReasoning: true | undefined;
  const untagged = parts.flatMap((part): ReplyPart[] => {
    if (part.type !== "text") return [part];
    const { reasoning, text: spoken, beganEarlier } = splitReasoning(part.text);
    const { text = spoken, calls = [] } = (mayHoldCalls && takeTaggedCalls(spoken, tools)) || {};
    if (beganEarlier) beganInReasoning = true;
    return [
      ...(reasoning ? [{ type: "reasoning" as const, text: reasoning }] : []),
      { ...part, text },
      ...calls.map((call) => ({ type: "call" as const, id: "", ...call })),
    ];
  });
  return { parts: untagged, stop, beganInReasoning };
}
