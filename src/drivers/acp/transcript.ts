// Stores what an external agent says and does as an ordinary conversation, and emits it as events.
import { Conversation } from "../../agent/conversation.ts";
import { count } from "../../base/text.ts";
import type { AgentEvent } from "../../contract/events.ts";
import { callsOf, type ReplyPart, textOf } from "../../model/messages.ts";
import type { Secrets } from "../../secrets/secrets.ts";
import type { Mail } from "../../store/inbox.ts";
import type { Store } from "../../store/store.ts";
import { MAX_REPLY_CHARS } from "./limits.ts";

interface TranscriptParts {
  agent: string;
  model: string;
  store: Store;
  secrets: Secrets;
  emit(event: AgentEvent): void;
}

export class Transcript {
  /** How full the agent says that its context is. */
  contextTokens: number;
  readonly #conversation: Conversation;
  readonly #stream: ReturnType<Secrets["redactStream"]>;
  #reply = { id: undefined as unknown, text: "" };

  constructor(private readonly parts: TranscriptParts) {
    const { agent, store, secrets, emit } = parts;
    this.#conversation = new Conversation(store, agent, () => ({ system: "", tools: [] }));
    this.#stream = secrets.redactStream((text) => emit({ type: "text", text }));
    this.contextTokens = store.conversations.contextTokensOf(agent) ?? 0;
    this.#closeInterruptedCalls();
  }

  /** The agent's last message since the newest mail. */
  get answer(): string {
    const last = this.#conversation.ownMessages.findLast(
      (message) => (message.role === "user" && message.mail) || (message.role === "assistant" && textOf(message)),
    );
    return last?.role === "assistant" ? textOf(last) : "";
  }

  /** Everything that the agent has been told and has said, without its tool calls. */
  get dialogue(): { isOwn: boolean; text: string }[] {
    return this.#conversation.ownMessages.flatMap((message) => {
      const text = message.role === "assistant" ? textOf(message) : message.role === "user" && message.text;
      return text ? { isOwn: message.role === "assistant", text } : [];
    });
  }

  /** The mail and whatever `alongside` writes commit together, so that mail is delivered exactly once. */
  addPrompt(text: string, mail: readonly Mail[], alongside: () => void): void {
    const ids = mail.length > 0 ? mail.map(({ id }) => id) : undefined;
    this.#conversation.append({ role: "user", text, mail: ids }, () => {
      this.parts.store.inbox.markDelivered(mail);
      alongside();
    });
  }

  addText(text: string, messageId: unknown): void {
    if (messageId && this.#reply.id && messageId !== this.#reply.id) this.endReply();
    this.#reply = { id: messageId, text: this.#reply.text + text };
    if (this.#reply.text.length > MAX_REPLY_CHARS)
      throw new Error(`It sent a reply of over ${count(MAX_REPLY_CHARS, "character")}.`);
    this.#stream.write(text);
  }

  endReply(): void {
    const { text } = this.#reply;
    this.#reply = { id: undefined, text: "" };
    this.#stream.end();
    if (text.trim()) this.parts.emit({ type: "message", text: textOf(this.#addReply({ type: "text", text })) });
  }

  /** Returns the call's id. The agent's own ids may repeat from one of its sessions to the next. */
  addCall(tool: string, input: unknown): string {
    this.endReply();
    const id = `call_${this.#conversation.id}_${this.#conversation.messages.length}`;
    this.#addReply({ type: "call", id, name: tool, input: this.parts.secrets.stringify(input) });
    this.parts.emit({ type: "tool_call", id, tool, input: this.parts.secrets.redactValue(input) });
    return id;
  }

  addResult({ id, ...result }: { id: string; tool: string; text: string; isError: boolean }, alongside?: () => void) {
    // To a front, any other event ends the text that is streaming.
    this.endReply();
    const { text } = this.#conversation.append({ role: "tool", callId: id, ...result }, alongside);
    this.parts.emit({ type: "tool_result", id, ...result, text });
  }

  #addReply(part: ReplyPart) {
    const { contextTokens } = this;
    return this.#conversation.append({ role: "assistant", model: this.parts.model, parts: [part], contextTokens });
  }

  #closeInterruptedCalls(): void {
    const messages = this.#conversation.ownMessages;
    const answered = new Set(messages.flatMap((message) => (message.role === "tool" ? message.callId : [])));
    const text = "This call was interrupted before its result was stored, so its outcome is unknown.";
    for (const { id, name } of messages.flatMap((message) => (message.role === "assistant" ? callsOf(message) : [])))
      if (!answered.has(id)) this.addResult({ id, tool: name, text, isError: true });
  }
}
