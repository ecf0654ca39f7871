// Compaction for the end of a cost budget. It calls no model, so it costs nothing and cannot be refused or cut off.
import type { Message, ToolMessage, UserMessage } from "../model/messages.ts";
import type { Model } from "../model/model.ts";
import type { SavedOutputs } from "../tools/output.ts";
import { attachedImagesIn, splitAtLastReply, startOfNext } from "./compaction.ts";
import { charsInFraction, likelyTokensOf } from "./context-window.ts";
import type { Conversation } from "./conversation.ts";
import { InputBound, type KnownCounts } from "./input-bound.ts";
import { withoutNewImages } from "./left-out-images.ts";
import { holdsMail } from "./mail.ts";
import { transcriptOf } from "./transcript.ts";

/**
 * The first of these that fits is taken: how many characters are kept of each call and result that the model has seen,
 * and the part of the room beside the prefix that the transcript may then take. The rest is for further calls.
 */
const SIZES = [
  { chars: 1500, part: 1 / 10 },
  { chars: 600, part: 1 / 10 },
  { chars: 200, part: 1 / 3 },
  { chars: 80, part: 1 / 2 },
];
/** How many times more is kept of a result that the model has not seen. */
const UNSEEN_FACTOR = 4;

/** An answer, or a refusal with its reason, may be the user's own words. */
const isAnswer = ({ tool, isError, text }: ToolMessage) => tool === "ask" || (isError && text.startsWith("Refused: "));
/** Mail in a result counts as delivered, so it would not come again. */
const isAnswerOrMail = (result: ToolMessage) => isAnswer(result) || holdsMail(result.text);

interface ShorteningServices {
  model: Model;
  counts: KnownCounts;
  saved: SavedOutputs;
  reminders: string[];
}

/**
 * Replaces the conversation with its transcript, in which tool calls and results are clipped. Prompts, mail, answers and the
 * model's own words stay whole, and the whole of the rest is saved to a file. Returns false, with nothing changed, if
 * even the shortest transcript is too long for `room` tokens of input.
 */
export function shorten(conversation: Conversation, room: number, services: ShorteningServices): boolean {
  const { model, counts, saved, reminders } = services;
  const { prefix, cacheKey, messages } = conversation;
  const { seen, unseen: arrived } = splitAtLastReply(conversation);
  const withoutImages = withoutNewImages(arrived, saved);
  const unseen = withoutImages?.messages ?? arrived;
  const path = saved.newPath("txt");
  const startWith = (chars: number): UserMessage[] =>
    startOfNext(conversation, {
      earlier: [
        `The budget is running low, so your conversation was replaced with this record of it. Long tool calls and results are clipped; the whole is in ${path}. Go on with real tool calls.`,
        `<conversation>\n${transcriptOf(seen, chars, isAnswer)}\n</conversation>`,
        ...reminders,
      ],
      arrived: transcriptOf(unseen, UNSEEN_FACTOR * chars, isAnswerOrMail),
      images: attachedImagesIn(unseen),
      roomFor: (fraction) => charsInFraction(model.contextWindow, fraction),
    });
  const boundOf = (start: Message[]) => new InputBound({ prefix, cacheKey, messages: start }, model, counts).tokens();
  const fits = (start: Message[], part: number) =>
    boundOf(start) <= room && likelyTokensOf(start, prefix, messages) <= part * (room - boundOf([]));
  const size = SIZES.find(({ chars, part }) => fits(startWith(chars), part));
  if (!size) return false;
  try {
    saved.saveAt(path, transcriptOf([...seen, ...unseen]));
    withoutImages?.save();
  } catch {
    // What is clipped would be out of reach.
    return false;
  }
  // The provider has the old prefix in its cache, and its size is known from bills.
  conversation.restartWith(startWith(size.chars), prefix);
  return true;
}
