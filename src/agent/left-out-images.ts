// An image in a tool's result that the budget does not cover is left out of the requests, and a note says where it is saved.
import { basename } from "node:path";
import { memoized } from "../base/memo.ts";
import type { ImagePaths, Message } from "../model/messages.ts";
import type { SavedOutputs } from "../tools/output.ts";
import type { Conversation } from "./conversation.ts";

const noteFor = (path: string) =>
  `(Left out: what is left of the budget does not cover this image. Go on without it. If the budget is raised, read it at ${path})`;

/** By path. A request needs the same copy each time, since bills are noted by message. */
const copiesOf = memoized((_: Message) => new Map<string, Message>());

function withoutImage(message: Message, paths: ImagePaths | undefined): Message {
  if (message.role !== "tool" || !message.image) return message;
  const path = paths?.[message.callId];
  if (path === undefined) return message;
  const copies = copiesOf(message);
  const copy = copies.get(path) ?? { ...message, text: `${message.text} ${noteFor(path)}`, image: undefined };
  copies.set(path, copy);
  return copy;
}

/** The messages as the model has seen them. */
export function asSeen(messages: readonly Message[]): readonly Message[] {
  if (!messages.some((message) => message.role === "assistant" && message.imagesLeftOut)) return messages;
  let paths: ImagePaths | undefined;
  const backwards = messages.toReversed().map((message) => {
    if (message.role === "assistant") paths = message.imagesLeftOut;
    return withoutImage(message, paths);
  });
  return backwards.reverse();
}

/**
 * The messages without the tools' images since the last reply, or `undefined` if there are none. `save` writes the files
 * that their notes name, since a tool may not be able to give the same image again.
 */
export function withoutNewImages(messages: readonly Message[], saved: Pick<SavedOutputs, "newPath" | "saveAt">) {
  const seen = messages.findLastIndex((message) => message.role === "assistant") + 1;
  const unseen = messages.slice(seen);
  const files = unseen.flatMap((message) =>
    message.role === "tool" && message.image
      ? { callId: message.callId, image: message.image, path: saved.newPath(basename(message.image.mediaType)) }
      : [],
  );
  if (files.length === 0) return undefined;
  const paths: ImagePaths = Object.fromEntries(files.map(({ callId, path }) => [callId, path]));
  const shown = unseen.map((message) => withoutImage(message, paths));
  const save = () => {
    for (const { path, image } of files) saved.saveAt(path, Buffer.from(image.base64, "base64"));
  };
  return { messages: [...messages.slice(0, seen), ...shown], paths, save };
}

/** The conversation's next request without the new images, which the call can leave out. */
export function leastRequestOf({ prefix, cacheKey, messages }: Conversation) {
  const seen = asSeen(messages);
  return { prefix, cacheKey, messages: withoutNewImages(seen, { newPath: () => "", saveAt() {} })?.messages ?? seen };
}
