// Messages and questions between agents.
import { deferred } from "../base/async.ts";
import { hasAttempts } from "../store/agent-spec.ts";
import type { Inbox, Letter } from "../store/inbox.ts";
import type { Node } from "./node.ts";

/**
 * What became of a message. "delayed" means that the recipient has reached `maxMessages`. A "delayed" or "ended"
 * message is held until the recipient is resumed.
 */
export type Delivery = "queued" | "delayed" | "ended";

export interface Message {
  from: Node;
  to: string;
  /** The recipient, if it is live. */
  live: Node | undefined;
  text: string;
}

export function send(inbox: Inbox, { from, to, live, text }: Message, maxMessages: number): Delivery {
  if (live?.group && !hasAttempts(live.record.spec))
    throw new Error(`${to} is a ${live.record.spec.role} and reads no mail. Put it in your answer.`);
  const isAnswer = live && answersQuestion(inbox, live, from.id);
  // The limit does not apply to the main agent. Every exchange is still bounded, because one side is always a child.
  const countsAgainstLimit = live?.parent && !isAnswer;
  const delivery =
    !live || live.halt ? "ended" : countsAgainstLimit && live.messageCount >= maxMessages ? "delayed" : "queued";
  inbox.post(to, from.id, { kind: "message", text, title: from.record.spec.title }, { held: delivery !== "queued" });
  if (live && delivery === "queued") {
    if (countsAgainstLimit) live.messageCount++;
    if (isAnswer) live.question?.resolve(true);
    live.notifyMail();
  }
  return delivery;
}

/** Posts a letter that does not count against `maxMessages`: one from the user, or one sent by a group's code. */
export function deliver(inbox: Inbox, to: Node, from: string | null, letter: Letter): void {
  if (to.group && !hasAttempts(to.record.spec))
    throw new Error(`A ${to.record.spec.role} reads no mail. Write to one of its agents.`);
  const isAnswer = answersQuestion(inbox, to, from);
  inbox.post(to.id, from, letter);
  // The user may answer for an outside parent, which may have left.
  if (isAnswer || (from === null && to.asksOutside)) to.question?.resolve(true);
  to.notifyMail();
}

/** Whether mail from `from` answers the node's open question. Mail sent before the question was read does not. */
const answersQuestion = (inbox: Inbox, { id, question, questionRecipient }: Node, from: string | null) =>
  question !== null && questionRecipient?.id === from && inbox.questionStatus(id, from, question.key) !== "unread";

/**
 * Posts the child's question and waits. Resolves with true when the parent replies with a message, or with false if the
 * parent goes back to waiting without a reply, or there is nobody to ask.
 */
export async function askParent(inbox: Inbox, child: Node, text: string, key: string): Promise<boolean> {
  const parent = child.questionRecipient;
  if (!parent) return false;
  const status = inbox.questionStatus(child.id, parent.id, key);
  if (status === "answered") return true;
  if (status === "unasked")
    inbox.post(parent.id, child.id, { kind: "question", text, title: child.record.spec.title, key });
  child.question = { ...deferred<boolean>(), key };
  parent.notifyMail();
  return child.whileWaiting(child.question.promise).finally(() => {
    child.question = null;
  });
}
