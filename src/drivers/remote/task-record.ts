import { unansweredCalls } from "../../agent/conversation.ts";
import { NO_TOKENS, totalTokens, type Usage } from "../../base/usage.ts";
import type { AgentEvent } from "../../contract/events.ts";
import type { Message } from "../../model/messages.ts";
import type { TurnInput } from "../../remote/turn.ts";
import type { Span } from "../../store/ledger.ts";
import type { Store } from "../../store/store.ts";
import type { RemoteState, StoredTask } from "./remote-state.ts";
import type { TaskAllowance } from "./task-allowance.ts";
import { type CheckedUpdate, shownEvent } from "./worker-input.ts";

export const FRESH_ATTEMPT: Pick<StoredTask, "taken" | "read" | "used"> = {
  taken: 0,
  read: [],
  used: { ...NO_TOKENS, costUsd: 0 },
};

interface RecordParts {
  agent: string;
  session: string;
  store: Store;
  state: RemoteState;
  onRefused(tool: string, reason: string): void;
  emit(event: AgentEvent): void;
}

/** Turns a worker's updates into the agent's conversation, ledger and events, each once. */
export class TaskRecord {
  constructor(private readonly parts: RecordParts) {}

  /** What the next task goes on from. */
  get conversation(): TurnInput["conversation"] {
    const { store, state } = this.parts;
    const { thread } = state.saved;
    if (!thread) return null;
    const { prefix, messages } = store.conversations.get<unknown, Message>(thread.conversation);
    return { prefix, messages: thread.ranges.flatMap(([from, to]) => messages.slice(from, to)) };
  }

  /** An update and its number commit together, and its event follows. */
  take(updates: readonly CheckedUpdate[], allowance: TaskAllowance): void {
    const { store, state, onRefused, emit } = this.parts;
    let { taken } = state.task;
    const fresh = updates.filter(({ number }) => {
      const isNew = number > taken;
      taken = Math.max(taken, number);
      return isNew;
    });
    if (fresh.length === 0) return;
    store.transaction(() => {
      for (const update of fresh) this.#store(update, allowance);
      state.saveTask({ taken });
    });
    for (const update of fresh) {
      if (update.kind === "refused") onRefused(update.tool, update.reason);
      const event = update.kind === "event" && shownEvent.safeParse(update.event).data;
      if (event) emit(event as AgentEvent);
    }
  }

  addModelCall(model: string, usage: Usage, span: Span, allowance: TaskAllowance): void {
    const { store, state, session, agent } = this.parts;
    const { used } = state.task;
    const costUsd = usage.costUsd ?? 0;
    store.ledger.addModelCall(session, agent, model, usage, span);
    state.saveTask({
      used: {
        input: used.input + usage.input,
        output: used.output + usage.output,
        cacheRead: used.cacheRead + usage.cacheRead,
        cacheWrite: used.cacheWrite + usage.cacheWrite,
        costUsd: used.costUsd + costUsd,
      },
    });
    allowance.charge({ tokens: totalTokens(usage), costUsd });
    allowance.store();
  }

  /** The attempt's messages stay in view, but the agent goes on from before them, and gets its mail again. */
  dropAttempt(): void {
    const { store, state } = this.parts;
    const { newest } = state.saved;
    const { base, read, taken } = state.task;
    store.transaction(() => {
      if (newest && taken > 0) {
        const text = "The work of this attempt was lost before this call had a result.";
        for (const { id, name } of unansweredCalls(
          store.conversations.get<unknown, Message>(newest.conversation).messages,
        ))
          this.#append({ role: "tool", callId: id, tool: name, text, isError: true });
        this.#append({ role: "user", text: "[The work of this attempt was lost. The turn begins again.]" });
      }
      store.inbox.markUnread(read);
      state.save({ thread: base });
      state.saveTask(FRESH_ATTEMPT);
    });
  }

  #store(update: CheckedUpdate, allowance: TaskAllowance): void {
    const { store, state, agent } = this.parts;
    if (update.kind === "conversation") {
      const conversation = store.conversations.start(agent, update.prefix).id;
      state.save({ newest: { conversation, length: 0 }, thread: { conversation, ranges: [] } });
    }
    if (update.kind === "message") this.#addMessage(update.message as Message);
    if (update.kind === "model call") this.addModelCall(update.model, update.usage, update.span, allowance);
    if (update.kind === "tool call")
      store.ledger.addToolCall(agent, { ...update.facts, worktree: state.task.worktree }, update.span);
  }

  #addMessage(message: Message): void {
    const { store, state, agent } = this.parts;
    this.#copyThreadIfLeft();
    const { thread } = state.saved;
    if (!thread) throw new Error("The worker sent a message before its conversation began.");
    // Only this agent's own unread mail can be named.
    const ids = new Set(message.role === "user" ? message.mail : []);
    const mail = ids.size > 0 ? store.inbox.unread(agent).filter(({ id }) => ids.has(id)) : [];
    const read = mail.map(({ id }) => id);
    store.inbox.markDelivered(mail);
    if (read.length > 0) state.saveTask({ read: [...state.task.read, ...read] });
    const at = this.#append(
      message.role === "user" ? { ...message, mail: read.length > 0 ? read : undefined } : message,
    );
    const last = thread.ranges.at(-1);
    if (last?.[1] === at) last[1]++;
    else thread.ranges.push([at, at + 1]);
    state.save({ thread });
  }

  /** A lost attempt may have compacted the conversation, and only the newest one can grow. */
  #copyThreadIfLeft(): void {
    const { store, state, agent } = this.parts;
    const { thread, newest } = state.saved;
    const earlier = thread?.conversation !== newest?.conversation && this.conversation;
    if (!earlier) return;
    const [conversation, { length }] = [store.conversations.start(agent, earlier.prefix).id, earlier.messages];
    for (const message of earlier.messages) store.conversations.append(conversation, message);
    state.save({ newest: { conversation, length }, thread: { conversation, ranges: [[0, length]] } });
  }

  /** Returns the message's position in the newest conversation. */
  #append(message: Message): number {
    const { store, state } = this.parts;
    const { conversation = 0, length = 0 } = state.saved.newest ?? {};
    store.conversations.append(conversation, message);
    state.save({ newest: { conversation, length: length + 1 } });
    return length;
  }
}
