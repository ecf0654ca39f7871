// Converts a stored conversation into the turns that every API's adapter takes.
import { hash } from "node:crypto";
import { isObject, type JsonObject, parseJson, replaceLoneSurrogates } from "../../base/json.ts";
import {
  type AssistantMessage,
  callsOf,
  type Droppable,
  type Image,
  isAnthropicThinking,
  type Message,
  type Quirks,
  type ReplyPart,
  type ToolCall,
  type ToolMessage,
  type UserMessage,
} from "../messages.ts";

type TextPart = { type: "text"; text: string } & Pick<ReplyPart, "meta">;
type CallPart = Pick<ToolCall, "type" | "id" | "name" | "meta"> & { input: JsonObject };
type ResultPart = { type: "result"; id: string; name: string; text: string; isError: boolean };

export type UserPart = TextPart | ({ type: "image" } & Image);
export type AssistantPart = Exclude<ReplyPart, ToolCall> | CallPart;
export type SentPart = UserPart | AssistantPart | ResultPart;

/** One message of a request. It has at least one part. */
export type Turn =
  | { role: "user"; parts: UserPart[] }
  | { role: "assistant"; parts: AssistantPart[] }
  | { role: "tool"; parts: ResultPart[] };

/** The tool call ids that all four APIs accept. */
const PORTABLE_ID = /^[\w-]{1,40}$/;

/** Placeholder text, for where a server requires a message or a block but rejects an empty one. */
const FILLER = "…";

const FILLER_REPLY: Turn = { role: "assistant", parts: [{ type: "text", text: FILLER }] };

/** How a conversation is converted. Reasoning and images are sent from these indexes of its messages on. */
interface Conversion {
  model: string;
  quirks: Quirks;
  reasoningFrom: number;
  imagesFrom: number;
}

/** The turns for the messages before `reply`. No later message can change them. */
interface Settled {
  conversion: string;
  turns: Turn[];
  reply: Message;
  replyIndex: number;
}

/** A conversation only grows, so each request converts just its end. */
const settledOf = new WeakMap<readonly Message[], Settled>();

/** The turns to send to `model`, leaving out other models' reasoning and the content listed in `dropping`. */
export function toTurns(
  messages: readonly Message[],
  model: string,
  dropping: readonly Droppable[],
  quirks: Quirks,
): Turn[] {
  const droppedUpTo = (content: Droppable) =>
    dropping.includes(content)
      ? messages.length
      : messages.findLastIndex(
          (message) => message.role === "assistant" && message.dropped?.includes(content) && message.model === model,
        );
  const turns = convert(messages, {
    model,
    quirks,
    reasoningFrom: droppedUpTo("reasoning"),
    imagesFrom: droppedUpTo("images"),
  });
  return quirks.needsReplyAfterResults ? turns.flatMap(withReplyAfterResults) : turns;
}

function convert(messages: readonly Message[], how: Conversion): Turn[] {
  const { model, quirks, reasoningFrom, imagesFrom } = how;
  const conversion = JSON.stringify(how);
  const known = settledOf.get(messages);
  const settled = known?.conversion === conversion && messages[known.replyIndex] === known.reply ? known : undefined;
  const turns = settled?.turns.slice() ?? [];
  const from = settled?.replyIndex ?? 0;
  const rest = messages.slice(from);
  const results = new Map<string, ToolMessage>();
  for (const message of rest) if (message.role === "tool") results.set(message.callId, message);

  let newest: { reply: Message; replyIndex: number; turnsBefore: number } | undefined;
  rest.forEach((message, offset) => {
    const index = from + offset;
    if (message.role === "user") addUserMessage(turns, message, index >= imagesFrom);
    if (message.role !== "assistant") return;
    const isSameModel = message.model === model;
    const idOf = (id: string) => {
      if (quirks.needsShortIds) return hashOf(id).slice(0, 9);
      return isSameModel || PORTABLE_ID.test(id) ? id : `call_${hashOf(id).slice(0, 24)}`;
    };
    const parts = replayableParts(message, isSameModel && index >= reasoningFrom && !quirks.takesNoReasoning);
    if (parts.length === 0) return;
    newest = { reply: message, replyIndex: index, turnsBefore: turns.length };
    turns.push({ role: "assistant", parts: parts.map((part) => toPart(part, idOf)) });
    // Results are sent in the order of the calls, not in the order in which they finished.
    const answers = callsOf(message).flatMap((call) => {
      const result = results.get(call.id);
      return result ? { ...result, tool: (call.asWritten ?? call).name } : [];
    });
    addResults(turns, answers, idOf, index >= imagesFrom);
  });
  if (newest) {
    const { reply, replyIndex, turnsBefore } = newest;
    settledOf.set(messages, { conversion, turns: turns.slice(0, turnsBefore), reply, replyIndex });
  }
  return turns;
}

const withReplyAfterResults = (turn: Turn, index: number, all: Turn[]) =>
  turn.role === "tool" && all[index + 1]?.role === "user" ? [turn, FILLER_REPLY] : turn;

const hashOf = (id: string) => hash("sha256", id);

/** A model may call a tool by a name that its own API would reject in the next request. */
const portableName = (name: string) => name.replace(/[^\w-]/g, "_").slice(0, 64) || "unnamed";

const toImagePart = (image: Image): UserPart => ({ type: "image", ...image });

function addUserMessage(turns: Turn[], { text, images = [] }: UserMessage, withImages: boolean): void {
  const isLeftOut = images.length > 0 && !withImages;
  addUserText(turns, isLeftOut ? `${text}\n\n(Left out: this model could not read the attached images.)` : text);
  const last = turns.at(-1);
  if (withImages && last?.role === "user") last.parts.push(...images.map(toImagePart));
}

/** Merges consecutive user messages, because some servers require roles to alternate. */
function addUserText(turns: Turn[], text: string): void {
  const last = turns.at(-1);
  const lastPart = last?.role === "user" ? last.parts.at(-1) : undefined;
  if (lastPart?.type === "text") lastPart.text += `\n\n${text}`;
  else if (last?.role === "user") last.parts.push({ type: "text", text });
  else turns.push({ role: "user", parts: [{ type: "text", text }] });
}

/**
 * The parts of a reply that can be sent back. Providers reject blank text, and reasoning that no text or tool call
 * follows.
 */
function replayableParts({ parts }: AssistantMessage, withReasoning: boolean): ReplyPart[] {
  const readable = withReasoning
    ? parts
    : parts.filter((part) => part.type !== "reasoning").map(({ meta: _, ...part }) => part);
  const isTextOrCall = (part: ReplyPart) => part.type === "call" || (part.type === "text" && part.text.trim() !== "");
  const isSigned = (part: ReplyPart) => part.meta?.google !== undefined;
  const lastTextOrCall = readable.findLastIndex(isTextOrCall);
  if (lastTextOrCall < 0) return [];
  const lastThinking = readable.slice(0, lastTextOrCall).findLastIndex(isAnthropicThinking);
  return readable.flatMap((part, index) => {
    if (isTextOrCall(part) || isSigned(part) || (part.type === "reasoning" && index < lastTextOrCall)) return part;
    return index < lastThinking ? { type: "text", text: FILLER } : [];
  });
}

function toPart(part: ReplyPart, idOf: (id: string) => string): AssistantPart {
  if (part.type !== "call") return part;
  const { name, input: json } = part.asWritten ?? part;
  // Replace half surrogate pairs here: the Chat and Responses APIs carry the input as JSON inside a string, where
  // `toJson` cannot find them.
  const parsed = parseJson(replaceLoneSurrogates(json));
  const input = isObject(parsed) ? parsed : {};
  return { type: "call", id: idOf(part.id), name: portableName(name), input, meta: part.meta };
}

function addResults(turns: Turn[], results: ToolMessage[], idOf: (id: string) => string, withImages: boolean): void {
  if (results.length === 0) return;
  turns.push({
    role: "tool",
    parts: results.map(({ callId, tool, text, isError, image }) => ({
      type: "result",
      id: idOf(callId),
      name: portableName(tool),
      text: image && !withImages ? `${text} (Left out: this model could not read it.)` : text,
      isError,
    })),
  });
  // Not every API accepts an image inside a tool result, but all accept an image in a user message.
  const images = withImages ? results.flatMap((result) => result.image ?? []) : [];
  if (images.length > 0) turns.push({ role: "user", parts: images.map(toImagePart) });
}
