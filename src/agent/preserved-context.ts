// What a compaction carries over word for word, whatever the summary says: plan mode, open to-do items and loaded skills.
import { dig, parseJson } from "../base/json.ts";
import { callsOf, type Message, type PreservedContext, type UserMessage } from "../model/messages.ts";
import { normalizeName } from "../roles/roles.ts";
import { openItems } from "../tools/todo.ts";
import type { Conversation } from "./conversation.ts";

export function preservedContextOf({ messages, ownMessages }: Conversation): PreservedContext {
  // A fork keeps the skills that its parent loaded, but not its parent's to-do list.
  return { todo: findPreserved(ownMessages).todo, skills: findPreserved(messages).skills };
}

function findPreserved(messages: readonly Message[]): PreservedContext {
  let { todo, skills }: PreservedContext = { todo: [], skills: [] };
  const inputs = new Map<string, string>();
  for (const message of messages) {
    if (message.role === "user" && message.kept) ({ todo, skills } = message.kept);
    if (message.role === "assistant") for (const { id, input } of callsOf(message)) inputs.set(id, input);
    if (message.role !== "tool" || message.isError) continue;
    const input = () => parseJson(inputs.get(message.callId) ?? "");
    if (message.tool === "todo") todo = openItems(input()) ?? todo;
    if (message.tool === "skill") {
      const name = String(dig(input(), "name"));
      skills = [
        ...skills.filter((skill) => normalizeName(skill.name) !== normalizeName(name)),
        { name, text: message.text },
      ];
    }
  }
  return { todo, skills };
}

/** The message that began plan mode, unless a later one has ended it. */
export function planNoticeInForce(messages: readonly Message[]): UserMessage | undefined {
  const last = messages.findLast((message) => message.role === "user" && message.isPlanning !== undefined);
  return last?.role === "user" && last.isPlanning ? last : undefined;
}

/** The text of the newest skills that fit in `room` characters, and the names of the other skills. */
export function describeSkills(skills: PreservedContext["skills"], room: number): string[] {
  const [texts, leftOut]: [string[], string[]] = [[], []];
  let left = room;
  for (const { name, text } of skills.toReversed()) {
    if (text.length > left) leftOut.unshift(name);
    else {
      texts.unshift(text);
      left -= text.length;
    }
  }
  const reload = `You had also loaded these skills. Load one again before you rely on it: ${leftOut.join(", ")}.`;
  return [
    ...(texts.length > 0 ? ["You have loaded these skills, and they still apply:", ...texts] : []),
    ...(leftOut.length > 0 ? [reload] : []),
  ];
}
