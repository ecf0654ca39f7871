import type { SessionUpdate, ToolCallContent } from "@agentclientprotocol/sdk";
import type { Entry } from "../contract/entries.ts";
import type { AgentEvent } from "../contract/events.ts";
import { ReplyStream } from "./reply-stream.ts";
import { type Call, describeCall, diffOf, fenced, planOf, textArgument, textContent } from "./tool-calls.ts";

export interface FeedServices {
  cwd: string;
  send(update: SessionUpdate): void;
  /** Makes an id that is unique in the session. Models reuse the ids of calls. */
  uniqueId(wanted: string): string;
  overwrittenText(path: string, content: string): Promise<string | null>;
  /** Set for a child without a session of its own in the editor. Only its tool calls are sent, under this label. */
  label?: string;
}

export interface RunningCall extends Call {
  toolCallId: string;
  /** The diff that its approval showed. */
  approved?: ToolCallContent[];
}

/** Sends one agent's text, tool calls and todo list to the editor. */
export class AgentFeed {
  readonly #running = new Map<string, RunningCall>();
  readonly #reply = new ReplyStream((text, isNewMessage) => this.#sendText(text, isNewMessage));
  #messageId = "";
  #isAfterText = false;

  constructor(private readonly services: FeedServices) {}

  async apply(event: AgentEvent): Promise<void> {
    if (event.type === "text") this.#reply.write(event.text);
    if (event.type === "retry") this.#reply.retry();
    if (event.type === "message") this.#reply.end(event.text);
    if (event.type === "tool_call") this.#startCall(event.id, event);
    if (event.type === "tool_result") await this.#endCall(event);
  }

  async replay(entry: Entry): Promise<void> {
    if (entry.kind === "prompt") this.#sendUserText(entry.text);
    if (entry.kind === "message" && entry.from === "you") this.#sendUserText(entry.text);
    if (entry.kind === "shell") this.#sendUserText(fenced(`! ${entry.command}\n${entry.output}`));
    if (entry.kind === "reply") this.say(entry.text);
    if (entry.kind === "call") this.#startCall(entry.id, entry);
    if (entry.kind === "result") await this.#endCall(entry);
  }

  /** Sends a message of its own. */
  say(text: string): void {
    if (text) this.#sendText(text, true);
  }

  /** A warning may come before a prompt or within a reply, so it ends its own paragraph. */
  warn(text: string): void {
    this.say(`Warning: ${text}\n\n`);
    this.#isAfterText = false;
  }

  /** Call this when the user has written, which separates the next message from the last. */
  notePrompt(): void {
    this.#isAfterText = false;
  }

  /** The running call that an approval is about. Hooks and defaults may have changed its input. */
  findCall({ tool, input }: Call): RunningCall | undefined {
    const calls = [...this.#running.values()].filter((call) => call.tool === tool);
    const same = calls.find((call) => JSON.stringify(call.input) === JSON.stringify(input));
    return same ?? (calls.length === 1 ? calls[0] : undefined);
  }

  /** Ends the calls that will get no result. */
  endTurn(stillRunning: readonly string[] = []): void {
    this.#reply.end();
    for (const [id, { toolCallId }] of this.#running) {
      if (stillRunning.includes(id)) continue;
      this.#running.delete(id);
      this.services.send({ sessionUpdate: "tool_call_update", toolCallId, status: "failed" });
    }
  }

  #sendText(text: string, isNewMessage: boolean): void {
    const { label, send, uniqueId } = this.services;
    if (label !== undefined) return;
    if (isNewMessage) this.#messageId = uniqueId("message");
    // Many editors join neighbouring chunks, whatever their ids.
    const content = { type: "text", text: isNewMessage && this.#isAfterText ? `\n\n${text}` : text } as const;
    send({ sessionUpdate: "agent_message_chunk", messageId: this.#messageId, content });
    this.#isAfterText = true;
  }

  #sendUserText(text: string): void {
    const { send, uniqueId } = this.services;
    send({ sessionUpdate: "user_message_chunk", messageId: uniqueId("message"), content: { type: "text", text } });
    this.notePrompt();
  }

  #startCall(id: string, { tool, input }: Call): void {
    const { cwd, label = "", send, uniqueId } = this.services;
    this.#reply.end();
    this.#isAfterText = false;
    if (this.#running.has(id)) return;
    const call = { tool, input, toolCallId: uniqueId(id) };
    this.#running.set(id, call);
    const { title, ...described } = describeCall(call, cwd);
    const shown = { ...described, title: label + title, content: diffOf(call, cwd) };
    send({ sessionUpdate: "tool_call", toolCallId: call.toolCallId, status: "in_progress", ...shown });
  }

  async #endCall({ id, isError, text }: { id: string; isError: boolean; text: string }): Promise<void> {
    const { label, send } = this.services;
    const call = this.#running.get(id);
    if (!call) return;
    this.#running.delete(id);
    const diff = isError ? [] : await this.#diffOf(call, text);
    const content = diff.length > 0 ? diff : textContent(fenced(text));
    const status = isError ? "failed" : "completed";
    send({ sessionUpdate: "tool_call_update", toolCallId: call.toolCallId, status, content });
    const entries = isError || label !== undefined ? undefined : planOf(call);
    if (entries) send({ sessionUpdate: "plan", entries });
  }

  async #diffOf(call: RunningCall, result: string): Promise<ToolCallContent[]> {
    const { cwd, overwrittenText } = this.services;
    if (call.tool !== "write") return call.approved ?? diffOf(call, cwd);
    if (result.startsWith("Created ")) return diffOf(call, cwd, null);
    const before = await overwrittenText(textArgument(call, "path") ?? "", textArgument(call, "content") ?? "");
    if (before !== null) return diffOf(call, cwd, before);
    // An external agent words its own results, and its call is an `edit` if it names any earlier text.
    return call.approved ?? (result.startsWith("Replaced ") ? [] : diffOf(call, cwd, null));
  }
}
