import { deferred, untilAborted } from "../base/async.ts";
import { DoesNotFitError } from "../base/permit.ts";
import { withCommas } from "../base/text.ts";
import type { Effort } from "../contract/enums.ts";
import type { AgentEvent } from "../contract/events.ts";
import { type AssistantMessage, textOf } from "../model/messages.ts";
import type { Model, ModelRequest, Permit } from "../model/model.ts";
import { ModelError } from "../model/model-error.ts";
import type { Secrets } from "../secrets/secrets.ts";
import type { SavedOutputs } from "../tools/output.ts";
import { compact } from "./compaction.ts";
import {
  capForEffort,
  capThatFits,
  highestCap,
  howToRaiseWindow,
  needsCompaction,
  throwIfTooLarge,
} from "./context-window.ts";
import type { Conversation } from "./conversation.ts";
import type { ForkGate } from "./fork.ts";
import { type BoundedRequest, InputBound, type KnownCounts } from "./input-bound.ts";
import { asSeen, leastRequestOf, withoutNewImages } from "./left-out-images.ts";
import { shorten } from "./shortening.ts";

/** An output cap that leaves room for input in the smallest windows. */
const SMALL_WINDOW_CAP = 2048;

export interface ModelCallerServices {
  model: Model;
  effort: Effort | undefined;
  signal: AbortSignal;
  saved: SavedOutputs;
  secrets: Secrets;
  forks: ForkGate;
  counts: KnownCounts;
  /** Reserves the highest possible cost of one attempt in the budget, and may grant a lower output cap. */
  permit(call: {
    inputTokens(): number;
    countInput(): Promise<void>;
    smallerInputTokens?(): number;
    isStranded?(): boolean;
    maxOutputTokens: number;
    needsRoom: boolean;
  }): Promise<Permit>;
  /** How many input tokens fit, if this call does not and that would leave much of a cost budget unused. */
  roomIfStranded(inputTokens: () => number): number | undefined;
  /** Tells the budget that the agent waits for another agent's model call. */
  whileBlocked(awaited: Promise<unknown>): Promise<unknown>;
  /** The agent's last prompt and the reminders that a compaction must preserve. */
  readPromptAndReminders(): { request: string; reminders: string[] };
  untilResumed(): Promise<void>;
  /** Suspends all work, because the provider can serve no agent for now. */
  suspendAll(why: string): void;
  usesMainProvider(): boolean;
  emit(event: AgentEvent): void;
}

type Call = BoundedRequest & Partial<ModelRequest> & { smallerInputTokens?(): number; isStranded?(): boolean };

/** Gets the model's next reply to a conversation, inside the context window and the budget. */
export class ModelCaller {
  /** Replaces the usual output cap, once that cap has proved too low or too high in this turn. */
  #capOverride: number | undefined;

  constructor(
    private readonly conversation: Conversation,
    private readonly services: ModelCallerServices,
  ) {}

  async reply(): Promise<AssistantMessage> {
    const { conversation } = this;
    const { model, signal } = this.services;
    await model.refreshLimits?.(signal);
    // Check the prefix alone first, since compaction cannot shrink it.
    throwIfTooLarge(conversation.prefix, [], model);
    const isTooLong = () => needsCompaction(conversation.prefix, conversation.messages, model);
    if (isTooLong()) {
      // The call for a summary may not fit in the budget either.
      if (this.#strandedTest()()) await this.#shortenForBudget();
      if (isTooLong()) await this.compact();
    }
    for (let overflows = 0; ; overflows++) {
      throwIfTooLarge(conversation.prefix, conversation.messages, model);
      try {
        return await this.#replyInBudget();
      } catch (error) {
        if (!(error instanceof ModelError && error.kind === "overflow")) throw error;
        if (overflows === 2) throw new Error(`${error.message} (even after compaction). ${howToRaiseWindow(model)}.`);
        // A second overflow means that the window is much smaller than reported. Lower the output cap too, since some
        // servers count the cap against the window.
        if (overflows === 1) this.#capOverride = Math.min(model.maxOutputTokens, SMALL_WINDOW_CAP);
        await this.compact();
      }
    }
  }

  /** The budget decides, since a call that fits now may stop fitting while it waits for others. */
  async #replyInBudget(): Promise<AssistantMessage> {
    try {
      return await this.#streamReply(this.#strandedTest());
    } catch (error) {
      if (!(error instanceof DoesNotFitError)) throw error;
      await this.#shortenForBudget();
      return this.#streamReply();
    }
  }

  async #streamReply(isStranded?: () => boolean): Promise<AssistantMessage> {
    const { prefix, messages, cacheKey, forkPoint } = this.conversation;
    const { model, effort, forks, signal, secrets, emit } = this.services;
    const textStream = secrets.redactStream((text) => emit({ type: "text", text }));
    const begun = deferred();
    try {
      const leader = forkPoint && forks.arrive(`${model.ref} ${forkPoint}`, begun.promise);
      if (leader) await this.services.whileBlocked(untilAborted(leader, signal));
      const onRetry: ModelRequest["onRetry"] = (retry) => {
        textStream.end();
        emit({ type: "retry", ...retry });
      };
      const call = {
        prefix,
        messages: asSeen(messages),
        cacheKey,
        isFork: forkPoint !== null,
        onBegin: begun.resolve,
        onText: textStream.write,
        onRetry,
        isStranded,
      };
      // If the budget's cap cut off the last reply, ask for all the room that the budget has: a tool call that is cut
      // off is lost whole, and would be lost again under the same cap.
      const stop = messages.findLast((message) => message.role === "assistant")?.stop;
      return await this.#callWithImagesThatFit(
        call,
        this.#capOverride ?? capForEffort(model, effort),
        stop?.kind === "cut off" && stop.byBudget === true,
      );
    } finally {
      begun.resolve();
      textStream.end();
    }
  }

  async compact(): Promise<void> {
    const { model, saved, signal, readPromptAndReminders, emit } = this.services;
    await model.refreshLimits?.(signal);
    emit({ type: "notice", text: "Compacting the conversation." });
    await compact(this.conversation, {
      model,
      saved,
      callModel: (request, cap) => this.#callWithRoom(request, Math.min(cap, this.#capOverride ?? cap), true),
      readPromptAndReminders,
    });
  }

  #nextBound(): InputBound {
    return new InputBound(leastRequestOf(this.conversation), this.services.model, this.services.counts);
  }

  /** Tests whether the next call is one to shorten the conversation for. It measures that call once, on first use. */
  #strandedTest(): () => boolean {
    let bound: InputBound | undefined;
    const inputTokens = () => {
      bound ??= this.#nextBound();
      return bound.tokens();
    };
    return () => this.services.roomIfStranded(inputTokens) !== undefined;
  }

  /** A call is reserved as a cache miss, so a rest that is too small for this one can pay for many smaller ones. */
  async #shortenForBudget(): Promise<void> {
    const { conversation } = this;
    const { model, counts, saved, signal, roomIfStranded, readPromptAndReminders, emit } = this.services;
    const bound = this.#nextBound();
    await this.#count(bound, leastRequestOf(conversation));
    signal.throwIfAborted();
    const room = roomIfStranded(bound.tokens);
    if (room === undefined) return;
    const { reminders } = readPromptAndReminders();
    if (shorten(conversation, room, { model, counts, saved, reminders }))
      emit({ type: "notice", text: "Compacting the conversation, so that the rest of the budget can be used." });
  }

  /** Lowers the bound by the provider's count or, without one, by other bills. */
  async #count(bound: InputBound, call: Call): Promise<void> {
    const { model, effort, signal } = this.services;
    if (!bound.isLoose) return;
    const tokens = await model.countInput?.({ ...call, effort, signal });
    if (tokens) bound.noteCount(tokens);
    else bound.compareWithBilled();
  }

  /** Leaves out the tools' new images if only the rest fits in the budget, which would otherwise count as spent. */
  async #callWithImagesThatFit(call: Call, cap: number, needsRoom: boolean): Promise<AssistantMessage> {
    const { model, counts, saved, emit } = this.services;
    const without = withoutNewImages(call.messages, saved);
    if (!without) return this.#callWithRoom(call, cap, needsRoom);
    const smaller = { ...call, messages: without.messages };
    try {
      const smallerInputTokens = new InputBound(smaller, model, counts).tokens;
      return await this.#callWithRoom({ ...call, smallerInputTokens }, cap, needsRoom);
    } catch (error) {
      if (!(error instanceof DoesNotFitError) || call.isStranded?.()) throw error;
      without.save();
      emit({ type: "notice", text: "An image was left out, as what is left of the budget may not cover it." });
      return { ...(await this.#callWithRoom(smaller, cap, needsRoom)), imagesLeftOut: without.paths };
    }
  }

  /**
   * Calls the model. If the output cap cuts off the reply before it has any text, as when it is all thinking, calls
   * again with the highest cap that fits.
   */
  async #callWithRoom(call: Call, wantedCap: number, needsRoom: boolean): Promise<AssistantMessage> {
    const { model, emit } = this.services;
    const room = capThatFits(call.prefix, call.messages, model);
    const cap = Math.min(wantedCap, room);
    const reply = await this.#call(call, cap, needsRoom);
    const highest = Math.min(highestCap(model), room);
    const isLost = reply.stop?.kind === "cut off" && !reply.stop.byBudget && !textOf(reply).trim();
    if (!isLost || highest <= cap) return reply;
    emit({ type: "notice", text: `The reply did not fit in ${withCommas(cap)} tokens. Asking again with more room.` });
    this.#capOverride = highest;
    return this.#call(call, highest, true);
  }

  async #call(call: Call, cap: number, needsRoom: boolean): Promise<AssistantMessage> {
    const { model, effort, signal, permit, untilResumed, emit } = this.services;
    signal.throwIfAborted();
    const bound = new InputBound(call, model, this.services.counts);
    const countInput = () => this.#count(bound, call);
    let granted = cap;
    try {
      const reply = await model.call({
        effort,
        signal,
        isFork: false,
        onBegin: () => {},
        onText: () => {},
        onRetry: (retry) => emit({ type: "retry", ...retry }),
        async permit() {
          // A retry is a model call too, so it must also wait while the agent is paused.
          await untilResumed();
          const given = await permit({
            inputTokens: bound.tokens,
            countInput,
            smallerInputTokens: call.smallerInputTokens,
            isStranded: call.isStranded,
            maxOutputTokens: cap,
            needsRoom,
          });
          granted = given.maxOutputTokens;
          const settle: Permit["settle"] = (bill) => {
            // First, since settling starts the waiting calls, which may share this one's prefix.
            if (bill.usage) bound.noteBill(bill.usage);
            given.settle(bill);
          };
          return { maxOutputTokens: granted, settle };
        },
        ...call,
      });
      bound.noteReply(reply);
      return reply.stop?.kind === "cut off" && granted < cap
        ? { ...reply, stop: { ...reply.stop, byBudget: true } }
        : reply;
    } catch (error) {
      if (error instanceof ModelError) this.#suspendIfUnavailable(error);
      throw error;
    }
  }

  /** Suspends all work after a spent quota or an outage, which would fail every agent and which passes with time. */
  #suspendIfUnavailable({ kind, message }: ModelError): void {
    const { model, suspendAll, usesMainProvider } = this.services;
    const hasAnswered = this.conversation.messages.some(
      (earlier) => earlier.role === "assistant" && earlier.model === model.ref,
    );
    // If only a child uses the provider and has never had a reply, the address is more likely wrong than down. Only
    // that child fails then, and its parent can carry on.
    const isDown = kind === "outage" || (kind === "unreachable" && (hasAnswered || usesMainProvider()));
    if (kind === "quota") suspendAll(`the provider's quota is spent. ${message}`);
    else if (isDown) suspendAll(`the provider is down or cannot be reached. ${message}`);
  }
}
