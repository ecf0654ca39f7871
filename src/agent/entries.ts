// Converts an agent's stored messages into the entries that are shown to people.

import { parseJson } from "../base/json.ts";
import { clipMiddle } from "../base/text.ts";
import type { Entry, EntryPage, ShellEntry } from "../contract/entries.ts";
import { agentStatusState } from "../contract/states.ts";
import type { Message } from "../model/messages.ts";
import type { Mail } from "../store/inbox.ts";
import type { Store } from "../store/store.ts";
import { describeProofsIn, describeWorktree } from "./worktree-messages.ts";

/** A cursor is a message's id, plus this for each rewind or return so far, so that an outdated one can be recognised. */
const CURSOR_STEP = 1e10;

/** The agent's entries since `after`, which is 0 or the `cursor` of an earlier call. */
export function conversationEntries(store: Store, agent: string, after = 0): EntryPage {
  const start = CURSOR_STEP * store.conversations.countSwitches(agent);
  const lastSeen = Math.max(0, after - start);
  const rows = store.conversations.messagesAfter<Message>(agent, lastSeen);
  return {
    entries: rows.flatMap(({ message }) => fromMessage(message, store)),
    cursor: start + (rows.at(-1)?.id ?? lastSeen),
    ...(after > 0 && after < start && { isReplacement: true }),
  };
}

/** Clips the longest texts to one length, so that all together have about `room` characters at most. */
export function clipEntries(entries: Entry[], room: number): Entry[] {
  const lengths = entries.flatMap((entry) => ("text" in entry ? entry.text.length : [])).sort((a, b) => a - b);
  let left = room;
  for (const [index, length] of lengths.entries()) {
    const limit = Math.floor(left / (lengths.length - index));
    // A slice would keep its whole text in memory.
    const clip = (text: string) => structuredClone(clipMiddle(text, limit));
    if (length > limit) return entries.map((entry) => ("text" in entry ? { ...entry, text: clip(entry.text) } : entry));
    left -= length;
  }
  return entries;
}

/** The user's own commands that are not in the conversation yet, as the agent reads them only with other mail. */
export const unreadShellEntries = ({ inbox }: Store, agent: string): ShellEntry[] =>
  inbox.unread(agent).flatMap((mail) => (mail.kind === "notice" && mail.shell) || []);

function fromMessage(message: Message, { inbox }: Store): Entry[] {
  if (message.role === "tool")
    return [{ kind: "result", id: message.callId, isError: message.isError, text: message.text }];
  if (message.role === "user") {
    if (message.mail) return inbox.withIds(message.mail).flatMap(fromMail);
    return message.turnsBefore === undefined ? [] : [{ kind: "compacted" }];
  }
  return message.parts.flatMap((part): Entry[] => {
    if (part.type === "call")
      return [{ kind: "call", id: part.id, tool: part.name, input: parseJson(part.input) ?? part.input }];
    return part.type === "text" && part.text.trim() ? [{ kind: "reply", text: part.text }] : [];
  });
}

function fromMail(mail: Mail): Entry[] {
  switch (mail.kind) {
    case "prompt":
      return [{ kind: "prompt", text: mail.text, ...(mail.attached?.length ? { attached: mail.attached } : {}) }];
    case "notice":
      return mail.shell ? [mail.shell] : [];
    case "message":
    case "question":
    case "answer":
      return [{ kind: "message", from: mail.title, text: mail.text }];
    case "rework":
      return [{ kind: "message", from: "Covey", text: mail.text }];
    case "report": {
      const { title, note, answer, worktree } = mail.report;
      const remark = [note, worktree?.reason && describeWorktree(worktree)].filter(Boolean).join("\n");
      const [state, proof] = [agentStatusState(mail.report), describeProofsIn(mail.report)];
      const blocked = mail.report.isBlocked && { isBlocked: mail.report.isBlocked };
      return [{ kind: "report", title, state, ...blocked, remark, ...(proof && { proof }), text: answer }];
    }
    default:
      return [];
  }
}
