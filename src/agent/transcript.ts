import { clipMiddle } from "../base/text.ts";
import type { Message, ToolMessage } from "../model/messages.ts";

/** The start of what a transcript's reader would take for one of its headings, or for the tag around it. */
const MARKS = /\[(?=User\]|Agent(?:\]| calls )|Result of |Error from )(?<=^[ \t]*\[)|<(?=\/?conversation>)/gm;

/** A transcript reaches a model as the user's message, so a file or a page in it must not pass for the user's words. */
const escapeMarks = (text: string) => text.replace(MARKS, "$&\\");

/** How many escapes the text gets in a transcript. */
export const countMarks = (text: string): number => text.match(MARKS)?.length ?? 0;

/**
 * Renders messages as plain text for a person or any model. Calls and results are clipped to `limit` characters, but
 * for the results that `staysWhole` picks.
 */
export function transcriptOf(
  messages: readonly Message[],
  limit = Number.POSITIVE_INFINITY,
  staysWhole?: (result: ToolMessage) => boolean,
): string {
  const lines = messages.flatMap((message) => {
    if (message.role === "user") return `[User]\n${message.text}`;
    if (message.role === "tool") {
      const image = message.image ? " (Not kept: read it again to see it.)" : "";
      const text = staysWhole?.(message) ? message.text : clipMiddle(message.text, limit);
      return `[${message.isError ? "Error from" : "Result of"} ${message.tool}]\n${escapeMarks(text)}${image}`;
    }
    return message.parts.flatMap((part) => {
      if (part.type === "call") return `[Agent calls ${part.name}]\n${escapeMarks(clipMiddle(part.input, limit))}`;
      return part.type === "text" && part.text ? `[Agent]\n${escapeMarks(part.text)}` : [];
    });
  });
  return lines.join("\n\n");
}
