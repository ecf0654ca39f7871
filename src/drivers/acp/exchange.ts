// One prompt to an external agent, and all that it sends until it has answered.
import type { RequestPermissionOutcome } from "@agentclientprotocol/sdk";
import { Mutex, untilAborted } from "../../base/async.ts";
import type { Clock } from "../../base/clock.ts";
import { dig, isObject, type JsonObject, numberAt } from "../../base/json.ts";
import { count, duration } from "../../base/text.ts";
import type { Tokens } from "../../base/usage.ts";
import { isApproval } from "../../environment/agent-hooks.ts";
import type { ProgramSandbox } from "../../environment/agent-program.ts";
import { isIsolated } from "../../store/agents.ts";
import type { Store } from "../../store/store.ts";
import type { LiveAgent } from "../../tree/lifecycle.ts";
import type { Turn } from "../driver.ts";
import { type AgentSession, CANCELLED, type PromptListener } from "./agent-session.ts";
import { CallTracker, type TrackedCall } from "./call-tracker.ts";
import { AgentError } from "./connection.ts";
import type { TimeLimits } from "./limits.ts";
import { choose, judgeActions, type Refusal } from "./permissions.ts";
import { actionsOf } from "./tool-calls.ts";
import type { Transcript } from "./transcript.ts";

/** Covey has ended the agent's turn for a reason that is no failure, such as its limit of turns. */
export class EarlyEnd extends Error {}

export interface ExchangeParts extends Turn {
  agent: LiveAgent;
  transcript: Transcript;
  store: Store;
  clock: Clock;
  sandbox: ProgramSandbox | undefined;
  limits: TimeLimits;
  maxTurns: number;
  disabledTools: readonly string[];
  onUsage(used: { costUsd?: number; tokens?: Tokens }): void;
}

export class Exchange implements PromptListener {
  /** What the protocol has no way to tell the agent during its turn. */
  readonly refusals: string[] = [];
  readonly hookTexts: string[] = [];
  /** Whether the agent has responded to the prompt, even with an error. */
  isAnswered = false;
  /** Whether it has neither said nor called anything since a refusal. */
  endsOnRefusal = false;
  readonly #calls: CallTracker;
  readonly #ending = new AbortController();
  readonly #signal: AbortSignal;
  readonly #requests = new Mutex();
  #openRequests = 0;
  #silence: NodeJS.Timeout | undefined;
  /** Covey cannot see the agent's model calls, so it counts the rounds of tool calls. */
  #rounds = 0;
  #isInRound = false;
  /** When its provider fails, Codex ends its turn as usual, with the error as its answer. Only its status tells. */
  #hasBrokenDown = false;

  constructor(private readonly parts: ExchangeParts) {
    this.#signal = AbortSignal.any([parts.signal, this.#ending.signal]);
    this.#calls = new CallTracker({
      ...parts,
      onHookText: (text) => this.hookTexts.push(text),
      onError: (error) => this.#ending.abort(error),
    });
  }

  /** Resolves with the stop reason. */
  async run(session: AgentSession, texts: readonly string[]): Promise<unknown> {
    try {
      this.#awaitNextMessage();
      const { stopReason, usage } = await session.prompt(texts, this, this.#signal);
      this.isAnswered = true;
      if (isObject(usage)) this.parts.onUsage({ tokens: tokensIn(usage) });
      this.parts.transcript.endReply();
      await this.#calls.end();
      this.#endIfHooksAsk();
      this.#signal.throwIfAborted();
      if (this.#hasBrokenDown) throw new Error("It ended its turn with an error.");
      return stopReason;
    } catch (error) {
      this.isAnswered ||= error instanceof AgentError;
      throw this.#signal.aborted ? this.#signal.reason : error;
    } finally {
      this.#ending.abort(new Error("Its turn is over."));
      clearTimeout(this.#silence);
      this.parts.transcript.endReply();
      await this.#calls.end();
    }
  }

  onCost(costUsd: number): void {
    this.parts.onUsage({ costUsd });
  }

  onUpdate(update: JsonObject): void {
    const { transcript } = this.parts;
    const { sessionUpdate: kind, status } = update;
    const text = dig(update, "content", "text");
    if (kind === "agent_message_chunk" && typeof text === "string") {
      this.#isInRound = false;
      this.endsOnRefusal &&= !text.trim();
      transcript.addText(text, update.messageId);
    } else if (kind === "session_info_update") {
      const state = dig(update, "_meta", "codex", "threadStatus", "type");
      if (state === "systemError" || state === "active") this.#hasBrokenDown = state === "systemError";
    } else if (kind === "usage_update") {
      transcript.contextTokens = numberAt(update, "used") ?? transcript.contextTokens;
    } else if (kind === "tool_call" || kind === "tool_call_update") {
      this.#countRound(update);
      this.#calls.onUpdate(update);
      if (status === "completed" || status === "failed") {
        this.#isInRound = false;
        void this.#calls.settled.then(() => this.#endIfHooksAsk());
      }
    }
    this.#awaitNextMessage();
  }

  async onPermissionRequest({ toolCall, options }: JsonObject): Promise<RequestPermissionOutcome> {
    const update = isObject(toolCall) ? toolCall : {};
    this.#countRound(update);
    if (this.#signal.aborted) return CANCELLED;
    this.#openRequests++;
    this.#awaitNextMessage();
    try {
      const { tracked, id } = this.#calls.onRequest(update);
      const allow = choose(options, "allow");
      const refusal = await this.#requests.run(this.#signal, () => this.#judge(tracked, id, allow !== undefined));
      if (!refusal && allow) return allow;
      if (refusal) this.#onRefused(tracked, refusal);
      return (!this.#signal.aborted && choose(options, "reject")) || CANCELLED;
    } catch (error) {
      this.#ending.abort(error);
      return CANCELLED;
    } finally {
      this.#openRequests--;
      this.#awaitNextMessage();
    }
  }

  async #judge(tracked: TrackedCall, id: string, canBeAllowedOnce: boolean): Promise<Refusal | null> {
    const { agent, environment, hooks, disabledTools } = this.parts;
    const actions = actionsOf(tracked.call, environment.cwd);
    if (!canBeAllowedOnce)
      return { tool: actions[0]?.tool ?? "", text: "Refused: the agent offers no way to allow this call only once." };
    await this.#calls.settled;
    await untilAborted(agent.untilResumed(), this.#signal);
    const { authority } = agent.record.spec;
    const judges = { hooks, authority, disabledTools, allowsAnyCommand: this.#allowsAnyCommand };
    // With this signal, the user's dialog closes if the agent dies while it waits.
    const refusal = await judgeActions(id, actions, { ...judges, signal: this.#signal });
    this.#signal.throwIfAborted();
    this.#dropApprovals();
    environment.worktree?.throwIfDeleted();
    if (!refusal) await this.#calls.onAllowed(tracked, actions);
    return refusal;
  }

  /** Outside a worktree of its own, a command in edits mode may destroy what no checkpoint could restore. */
  get #allowsAnyCommand(): boolean {
    const { agent, environment, sandbox } = this.parts;
    const { mode, readOnly } = environment.actor;
    const losesNothing = mode === "auto" || readOnly || isIsolated(agent.record);
    return sandbox !== undefined && mode !== "ask" && losesNothing && !environment.judge.restrictsCommands;
  }

  /** The parent's approval of a call is mail, and would otherwise start another turn. */
  #dropApprovals(): void {
    const { inbox } = this.parts.store;
    const { id, parent } = this.parts.agent.record;
    inbox.markDelivered(inbox.pending(id).filter((mail) => mail.sender === parent && isApproval(mail)));
  }

  #onRefused(tracked: TrackedCall, refusal: Refusal): void {
    this.#isInRound = false;
    this.#calls.onRefused(tracked, refusal);
    this.refusals.push(refusal.text);
    this.endsOnRefusal = true;
    this.#endIfHooksAsk();
  }

  #countRound({ toolCallId, sessionUpdate }: JsonObject): void {
    if (this.#isInRound || (this.#calls.knows(toolCallId) && sessionUpdate !== "tool_call")) return;
    const { maxTurns } = this.parts;
    this.parts.sandbox?.endStartUp();
    this.#isInRound = true;
    this.endsOnRefusal = false;
    if (++this.#rounds > maxTurns)
      this.#ending.abort(new EarlyEnd(`It reached its limit of ${count(maxTurns, "turn")}.`));
  }

  #endIfHooksAsk(): void {
    const { stopReason } = this.parts.hooks;
    if (stopReason) this.#ending.abort(new EarlyEnd(stopReason));
  }

  /** An agent that waits for Covey's answer is not silent. */
  #awaitNextMessage(): void {
    clearTimeout(this.#silence);
    if (this.#openRequests > 0 || this.#signal.aborted) return;
    const ms = this.parts.limits[this.#calls.hasOpenCall ? "toolCall" : "silence"];
    const giveUp = () => this.#ending.abort(new Error(`It seems to hang: it sent nothing for ${duration(ms)}.`));
    this.#silence = setTimeout(giveUp, ms);
  }
}

/** Agents differ in whether their input includes the cached tokens, and their output the reasoning. The total tells. */
function tokensIn(usage: JsonObject): Tokens {
  const amount = (name: string) => numberAt(usage, `${name}Tokens`) ?? 0;
  const [input, output, thought] = [amount("input"), amount("output"), amount("thought")];
  const [cacheRead, cacheWrite] = [amount("cachedRead"), amount("cachedWrite")];
  const cached = cacheRead + cacheWrite;
  const includesCached = input >= cached && [input + output, input + output + thought].includes(amount("total"));
  const uncached = includesCached ? input - cached : input;
  const isThoughtApart = uncached + cached + output + thought === amount("total");
  return { input: uncached, output: output + (isThoughtApart ? thought : 0), cacheRead, cacheWrite };
}
