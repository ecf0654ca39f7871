import { messageOf } from "../base/errors.ts";
import type { AgentEvent } from "../contract/events.ts";
import { type AssistantMessage, callsOf, textOf, type UserMessage } from "../model/messages.ts";
import type { Model } from "../model/model.ts";
import { holdsTaggedCall } from "../model/tagged-text/tagged-calls.ts";
import type { Outcome } from "../store/agents.ts";
import { type Attachment, attachmentsOf, type Inbox, type Mail } from "../store/inbox.ts";
import type { AffordableText } from "./affordable-text.ts";
import type { RepeatedFailures } from "./calls/repeated-failures.ts";
import { maxMailChars, maxResultChars } from "./context-window.ts";
import { type Conversation, unansweredCalls } from "./conversation.ts";
import { deliverInstructions, dueAfterLastReply, type PlaceInstructions } from "./instructions/delivery.ts";
import { openMailThatFits } from "./mail.ts";
import type { ModelCaller } from "./model-caller.ts";
import { planNoticeInForce } from "./preserved-context.ts";
import { progressOf } from "./progress.ts";
import type { ToolExecutor } from "./tool-executor.ts";

const MAX_CONTINUATIONS = 3;
const MAX_CALLS_SENT_BACK = 3;

const REQUESTS = {
  "the rest":
    "Your reply was cut off by the output limit, and no tool call in it was run. Continue exactly where the text stopped, without repeating it. Split a large tool call into smaller ones.",
  anything: "Your reply was empty. Go on with the work, or give your final answer.",
  "a real call":
    'Your reply holds a tool call as text in a form that cannot be run, so nothing was run. Make it a real tool call. If you can only write text, end your reply with valid JSON in tags: <tool_call>{"name": "read", "arguments": {"path": "README.md"}}</tool_call>. To quote a call in an answer, put it in backticks.',
};
const LIMIT_REACHED =
  "You have reached your turn limit and no more tools will run. Report what you found and what is left.";
const PLAN_BEGINS =
  'Plan mode is on: you can read, and run tests if a sandbox works, but not change anything. Work out what should be done, and answer with the whole plan under the heading "# Plan". Do not ask whether to go ahead. If you were only asked a question, just answer it, without that heading.';
const PLAN_ENDS = "Plan mode is over: you can make changes now.";

/**
 * Whether the mail resets the count of model calls. Messages within a group may, because a group limits its own mail.
 */
const startsWork = (mail: Mail) => mail.kind === "prompt" || (mail.kind === "message" && mail.inGroup === true);

const bringsChanges = (mail: Mail) =>
  mail.kind === "report" && mail.report.state === "done" && mail.report.filesChanged.length > 0;

export interface LoopParts {
  agent: string;
  model: Model;
  conversation: Conversation;
  modelCaller: ModelCaller;
  toolExecutor: ToolExecutor;
  repeats: RepeatedFailures;
  room: AffordableText;
  inbox: Inbox;
  /** The most model calls allowed for each prompt. */
  maxTurns: number | null;
  isPersistent: boolean;
  isPlanning(): boolean;
  untilResumed(): Promise<void>;
  /** Why an extension wants the turn to end, if one does. Checked after each reply's tool calls have their results. */
  stopReason(): string | undefined;
  /** Notices for the model about what has changed since the last call, such as new MCP tools. */
  announcements(): string[];
  /** Posts the notices that are due, such as of others' merges. Called just before the mail is read. */
  postNotices(): void;
  instructions: PlaceInstructions;
  /** Called for each file that a prompt has shown the model. */
  onFileShown(read: NonNullable<Attachment["read"]>): void;
  signal: AbortSignal;
  /** Waits for running children, so that the final model call sees their reports. */
  awaitChildren(): Promise<void>;
  emit(event: AgentEvent): void;
}

/** The end of a turn. `note` says why the turn ended early, if it did. */
type TurnEnd = { note: string | null };

/** One turn of the model loop: read the mail, ask the model, run its tools, and again until it answers. */
export class Loop {
  constructor(private readonly parts: LoopParts) {}

  /** Runs the turn. With `isRecovering`, continues from the last stored step. Never rejects. */
  async turn(isRecovering: boolean): Promise<Outcome> {
    const { signal } = this.parts;
    try {
      let end = await this.#begin(isRecovering);
      while (!end) end = await this.#actOn(await this.#callModel());
      return { state: "done", answer: this.#answer(), note: end.note };
    } catch (error) {
      const [state, cause] = signal.aborted ? (["stopped", signal.reason] as const) : (["failed", error] as const);
      return { state, answer: this.#answer(), note: messageOf(cause) };
    }
  }

  /** Finishes or abandons what the previous turn left unfinished. Returns `null` if the model must be called next. */
  async #begin(isRecovering: boolean): Promise<TurnEnd | null> {
    const { agent, conversation, toolExecutor, inbox } = this.parts;
    const messages = conversation.ownMessages;
    // A persistent agent owes an answer for the turn that was cut short, whatever mail has come since.
    const finishesFirst = isRecovering && this.parts.isPersistent && !inbox.hasPending(agent, "rework");
    if (!finishesFirst && (!isRecovering || inbox.hasPending(agent, "prompt"))) {
      toolExecutor.abandon(unansweredCalls(messages));
      return (await this.#compactIfAsked()) && !inbox.hasPending(agent) ? { note: null } : null;
    }
    const last = messages.findLast(({ role }) => role !== "tool");
    if (last?.role === "user") return null;
    const isMidStep = last?.role === "assistant" && callsOf(last).length > 0;
    if (!isMidStep && !finishesFirst && inbox.hasPending(agent)) return null;
    return last?.role === "assistant" ? this.#actOn(last) : { note: null };
  }

  async #callModel(): Promise<AssistantMessage> {
    const { agent, conversation, modelCaller, toolExecutor, inbox, maxTurns, signal, emit } = this.parts;
    const isOutOfModelCalls = () => maxTurns !== null && this.#progress().modelCalls >= maxTurns;
    if (isOutOfModelCalls() && !inbox.hasPending(agent, "prompt")) await this.parts.awaitChildren();
    // A stop may have left calls unanswered, and nothing may come before their results.
    if (!signal.aborted) {
      const due = dueAfterLastReply(conversation, this.parts.instructions);
      deliverInstructions(conversation, due, maxMailChars(this.parts.model));
    }
    await this.#compactIfAsked();
    await this.parts.untilResumed();
    signal.throwIfAborted();
    const last = conversation.messages.at(-1);
    // Mail waits while the model continues a reply that was cut off, unless the mail is a new prompt.
    const isContinuing = last?.role === "user" && last.asksFor === "the rest" && !inbox.hasPending(agent, "prompt");
    if (!isContinuing) this.#readMail();
    if (isOutOfModelCalls()) this.#appendUserMessage({ text: LIMIT_REACHED });

    const reply = toolExecutor.normalize(await modelCaller.reply());
    const text = textOf(await conversation.appendShared(reply));
    if (text.trim()) emit({ type: "message", text });
    // Returns the original, because the stored copy has secrets redacted and a call must run as the model wrote it.
    return reply;
  }

  async #actOn(reply: AssistantMessage): Promise<TurnEnd | null> {
    const { conversation, toolExecutor, repeats, maxTurns } = this.parts;
    const { modelCalls, continuations, askedFor, unreadableCalls, latestText } = this.#progress();
    const open = new Set(unansweredCalls(conversation.messages).map(({ id }) => id));
    const calls = callsOf(reply).filter(({ id }) => open.has(id));
    const isEmpty = callsOf(reply).length === 0 && !textOf(reply).trim();

    if (maxTurns !== null && modelCalls > maxTurns) {
      toolExecutor.abandon(calls);
      return { note: `It reached its limit of ${maxTurns} turns.` };
    }
    if (reply.stop?.kind === "refused") throw new Error(`The model declined to answer (${reply.stop.reason}).`);
    if (reply.stop || (isEmpty && askedFor === "the rest")) {
      if (continuations >= MAX_CONTINUATIONS) return { note: "The answer was cut off by the output limit." };
      this.#appendUserMessage({ text: REQUESTS["the rest"], asksFor: "the rest" });
    } else if (isEmpty) {
      if (askedFor === "anything") return { note: "The model ended without an answer." };
      this.#appendUserMessage({ text: REQUESTS.anything, asksFor: "anything" });
    } else if (callsOf(reply).length > 0) {
      repeats.noteCalls(calls);
      const results = await toolExecutor.run(calls);
      const note = this.parts.stopReason();
      if (note) return { note };
      const warning = repeats.noteResults(results);
      // A stop may have left some of the calls unanswered, and nothing may come before their results.
      if (warning && !this.parts.signal.aborted) this.#appendUserMessage({ text: warning });
    } else if (this.#holdsCall(latestText)) {
      if (unreadableCalls >= MAX_CALLS_SENT_BACK)
        throw new Error(
          "The model repeatedly wrote tool calls as text that could not be read. Check that its server has tool calling switched on, and a chat template with tools.",
        );
      this.#appendUserMessage({ text: REQUESTS["a real call"], asksFor: "a real call" });
    } else {
      return { note: null };
    }
    return null;
  }

  /**
   * Compacts the conversation if mail requests it. The request is marked delivered first, so that a failed or
   * interrupted compaction is not retried for ever.
   */
  async #compactIfAsked(): Promise<boolean> {
    const { agent, inbox, modelCaller } = this.parts;
    if (!inbox.hasPending(agent, "compact")) return false;
    inbox.markDelivered(inbox.pending(agent).filter(({ kind }) => kind === "compact"));
    await modelCaller.compact();
    return true;
  }

  /** Mail enters the conversation and is marked delivered in one transaction, so it arrives exactly once. */
  #readMail(): void {
    const { agent, model, conversation, inbox } = this.parts;
    const isPlanning = this.parts.isPlanning();
    // Plan mode is announced in a message, because the system prompt is fixed and the mode can change.
    if (isPlanning !== (planNoticeInForce(conversation.messages) !== undefined)) {
      this.#appendUserMessage({ text: isPlanning ? PLAN_BEGINS : PLAN_ENDS, isPlanning });
    }
    for (const text of this.parts.announcements()) inbox.post(agent, null, { kind: "notice", text });
    this.parts.postNotices();
    const pendingMail = inbox.pendingEnvelopes(agent).filter(({ kind }) => kind !== "compact");
    if (pendingMail.length === 0) return;
    const open = (room: number) => openMailThatFits(pendingMail, inbox.open, room, maxResultChars(model));
    const { taken, text } = open(this.parts.room.forMail((room) => open(room).text));
    if (taken.some((mail) => startsWork(mail) || bringsChanges(mail))) this.parts.repeats.reset();
    const turnsBefore = taken.some(startsWork) ? 0 : undefined;
    const mail = taken.map(({ id }) => id);
    const attachments = taken.flatMap(attachmentsOf);
    const images = attachments.flatMap(({ image }) => image ?? []);
    const message: UserMessage = { role: "user", text, mail, turnsBefore, ...(images.length > 0 && { images }) };
    conversation.append(message, () => inbox.markDelivered(taken));
    const shown = attachments.flatMap(({ read }) => read ?? []);
    for (const read of shown) this.parts.onFileShown(read);
    // The agent may edit these files without reading them, so their instructions cannot wait for a call.
    const due = shown.flatMap(({ file }) => this.parts.instructions.forPath(file));
    deliverInstructions(conversation, due, maxMailChars(model));
  }

  #appendUserMessage(message: Omit<UserMessage, "role">): void {
    this.parts.conversation.append({ role: "user", ...message });
  }

  /** The model's latest text, or "" if that is a tool call written as text. */
  #answer(): string {
    const { latestText } = this.#progress();
    return this.#holdsCall(latestText) ? "" : latestText;
  }

  #holdsCall(text: string): boolean {
    return holdsTaggedCall(
      text,
      this.parts.conversation.prefix.tools.map(({ name }) => name),
    );
  }

  #progress() {
    return progressOf(this.parts.conversation.ownMessages);
  }
}
