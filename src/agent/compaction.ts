import { clipMiddle } from "../base/text.ts";
import { type AssistantMessage, type Message, type Prefix, textOf } from "../model/messages.ts";
import type { Model } from "../model/model.ts";
import { ModelError } from "../model/model-error.ts";
import type { SavedOutputs } from "../tools/output.ts";
import { charsInFraction, estimateTokens, roomForMessages } from "./context-window.ts";
import type { Conversation } from "./conversation.ts";
import { type BoundedRequest, maxTranscriptTokens } from "./input-bound.ts";
import { holdsInstructions, instructionsToKeep } from "./instructions/delivery.ts";
import { describeSkills, preservedContextOf } from "./preserved-context.ts";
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
  // Instructions are carried over word for word, so they are no part of the summary.
  const messages = conversation.messages.filter((message): boolean => !holdsInstructions(message));
  // After an overflow, the real window is known to be smaller than this conversation.
  const window = Math.min(model.contextWindow, estimateTokens(prefix, conversation.messages));

  const seenCount = messages.findLastIndex((message) => message.role === "assistant") + 1;
  const unseen = transcriptOf(messages.slice(seenCount).map(replaceContinueRequest));
  const summary = seenCount > 0 && (await summaryOf(messages.slice(0, seenCount), window, services));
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
  const kept = preservedContextOf(conversation);
  const arrived = fit(unseen, 0.3);
  const skills = kept.skills.filter(({ text }) => !arrived.includes(text));
  const sections = [
    summary && `Your conversation grew too long, and these notes replace it.\n\n${summary}`,
    summary && !unseen.includes(request) && `You were last asked:\n${fit(request, 0.1)}`,
    ...reminders,
    ...describeSkills(skills, roomFor(0.2, model.contextWindow)),
    kept.todo.length > 0 && `Still open on your to-do list:\n${fit(kept.todo.join("\n"), 0.1)}`,
    unseen && `${summary ? "Carry on from what has just arrived:\n" : ""}${arrived}`,
  ];
  const { modelCalls } = progressOf(conversation.ownMessages);
  const text = sections.filter(Boolean).join("\n\n");
  const instructions = instructionsToKeep(conversation.messages, roomFor(0.1, model.contextWindow));
  // With nothing else to summarise, the attached images may be what does not fit.
  const unseenMessages = summary ? messages.slice(seenCount) : [];
  const images = unseenMessages.flatMap((message) => (message.role === "user" && message.images) || []);
  conversation.restartWith(
    { role: "user", text, turnsBefore: modelCalls, kept, ...(images.length > 0 && { images }) },
    ...instructions,
  );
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
