import { clipMiddle } from "../base/text.ts";
import {
  type AssistantMessage,
  type Image,
  type Message,
  type Prefix,
  textOf,
  type UserMessage,
} from "../model/messages.ts";
import type { Model } from "../model/model.ts";
import { ModelError } from "../model/model-error.ts";
import type { SavedOutputs } from "../tools/output.ts";
import { charsInFraction, estimateTokens, roomForMessages } from "./context-window.ts";
import type { Conversation } from "./conversation.ts";
import { type BoundedRequest, maxTranscriptTokens } from "./input-bound.ts";
import { holdsInstructions, instructionsToKeep } from "./instructions/delivery.ts";
import { asSeen } from "./left-out-images.ts";
import { describeSkills, planNoticeInForce, preservedContextOf } from "./preserved-context.ts";
import { progressOf } from "./progress.ts";
import summarise from "./prompts/summarise.md";
import { transcriptOf } from "./transcript.ts";

const SUMMARY_PREFIX: Prefix = { system: summarise.trim(), tools: [] };
const OLD_RESULT_CHARS = 1500;
const MIN_SECTION_CHARS = 4000;

export interface CompactionServices {
  model: Model;
  saved: SavedOutputs;
  callModel(request: BoundedRequest, maxOutputTokens: number): Promise<AssistantMessage>;
  /** Reads from the store the agent's last prompt, which must not be reworded, and reminders to add to the summary. */
  readPromptAndReminders(): { request: string; reminders: string[] };
}

/**
 * Replaces the conversation with a summary of everything up to the model's last reply, followed by the later messages
 * word for word. A report that the model has not yet seen is therefore never lost in a summary.
 */
export async function compact(conversation: Conversation, services: CompactionServices): Promise<void> {
  const { model, saved, readPromptAndReminders } = services;
  const { prefix } = conversation;
  const { seen, unseen } = splitAtLastReply(conversation);
  // After an overflow, the real window is known to be smaller than this conversation.
  const window = Math.min(model.contextWindow, estimateTokens(prefix, conversation.messages));
  const summary = seen.length > 0 && (await summaryOf(seen, window, services));
  const { request, reminders } = readPromptAndReminders();
  // The sections below get fractions that add up to 0.8. In a small window, the fractions are of the room that the
  // prefix and the summary leave.
  const freeTokens = 1.25 * roomForMessages(prefix, [{ role: "user", text: summary || "" }], model);
  const roomFor = (fraction: number, windowTokens: number) =>
    Math.min(
      Math.max(MIN_SECTION_CHARS, charsInFraction(windowTokens, fraction)),
      charsInFraction(freeTokens, fraction),
    );
  const fit = (text: string, fraction: number) => saved.clip(text, roomFor(fraction, window));
  const arrived = transcriptOf(unseen);
  const earlier = [
    summary && `Your conversation grew too long, and these notes replace it.\n\n${summary}`,
    summary && !arrived.includes(request) && `You were last asked:\n${fit(request, 0.1)}`,
    ...reminders,
  ];
  conversation.restartWith(
    startOfNext(conversation, {
      earlier: earlier.filter((section) => typeof section === "string"),
      arrived: fit(arrived, 0.3),
      // With nothing else to summarise, the attached images may be what does not fit.
      images: summary ? attachedImagesIn(unseen) : [],
      roomFor: (fraction) => roomFor(fraction, model.contextWindow),
      fitTodo: (todo) => fit(todo, 0.1),
    }),
  );
}

/** The messages up to the model's last reply, and those after it. Instructions are in neither: they are carried over whole. */
export function splitAtLastReply(conversation: Conversation): Record<"seen" | "unseen", Message[]> {
  const messages = asSeen(conversation.messages).filter((message): boolean => !holdsInstructions(message));
  const seenCount = messages.findLastIndex((message) => message.role === "assistant") + 1;
  return { seen: messages.slice(0, seenCount), unseen: messages.slice(seenCount).map(replaceContinueRequest) };
}

export const attachedImagesIn = (messages: readonly Message[]): Image[] =>
  messages.flatMap((message) => (message.role === "user" && message.images) || []);

interface Start {
  /** The sections that stand for what the model has seen. */
  earlier: string[];
  /** The transcript of what it has not. */
  arrived: string;
  images: Image[];
  /** How many characters a section may have that gets this fraction of the window. */
  roomFor(fraction: number): number;
  fitTodo?(todo: string): string;
}

/** The first messages of the conversation that replaces this one, with its mode, skills, to-do items and instructions. */
export function startOfNext(conversation: Conversation, start: Start): UserMessage[] {
  const { earlier, arrived, images, roomFor, fitTodo = (todo) => todo } = start;
  const kept = preservedContextOf(conversation);
  const skills = kept.skills.filter(({ text }) => !arrived.includes(text));
  const hasReplied = conversation.messages.some(({ role }) => role === "assistant");
  const sections = [
    ...earlier,
    ...describeSkills(skills, roomFor(0.2)),
    kept.todo.length > 0 && `Still open on your to-do list:\n${fitTodo(kept.todo.join("\n"))}`,
    arrived && `${hasReplied ? "Carry on from what has just arrived:\n" : ""}${arrived}`,
  ];
  const text = sections.filter(Boolean).join("\n\n");
  const { modelCalls } = progressOf(conversation.ownMessages);
  // The model is told that plan mode has ended only if its conversation says that it began.
  const planNotice = planNoticeInForce(conversation.messages);
  return [
    ...(planNotice ? [planNotice] : []),
    { role: "user", text, turnsBefore: modelCalls, kept, ...(images.length > 0 && { images }) },
    ...instructionsToKeep(conversation.messages, roomFor(0.1)),
  ];
}

/**
 * Replaces a request to continue a cut-off reply. After compaction the reply's start is only in the summary, so a
 * continuation could not be joined to it.
 */
const replaceContinueRequest = (message: Message): Message =>
  message.role === "user" && message.asksFor === "the rest"
    ? { role: "user", text: "Your last reply was cut off and is lost. Give all of it again, more briefly." }
    : message;

async function summaryOf(
  messages: readonly Message[],
  window: number,
  { model, callModel }: CompactionServices,
): Promise<string> {
  const cap = Math.min(model.maxOutputTokens, Math.ceil(model.contextWindow / 8));
  const whole = transcriptOf(messages);
  const maxMessageTokens = maxTranscriptTokens(messages, model.ref);
  const request = { prefix: SUMMARY_PREFIX, cacheKey: "compaction", maxMessageTokens };
  for (let room = Math.max(MIN_SECTION_CHARS, charsInFraction(window, 0.7)); ; room = Math.floor(room / 2)) {
    const transcript = whole.length <= room ? whole : clipMiddle(transcriptOf(messages, OLD_RESULT_CHARS), room);
    try {
      const text = `<conversation>\n${transcript}\n</conversation>\n\nWrite the notes now.`;
      const reply = await callModel({ ...request, messages: [{ role: "user", text }] }, cap);
      const summary = textOf(reply).trim();
      if (!summary || reply.stop?.kind === "refused")
        throw new Error(
          "The conversation is too long, and the model gave no summary of it. Try again, or use another model.",
        );
      return reply.stop ? `${summary}\n[The notes were cut off here.]` : summary;
    } catch (error) {
      if (!(error instanceof ModelError && error.kind === "overflow" && room > MIN_SECTION_CHARS)) throw error;
    }
  }
}
