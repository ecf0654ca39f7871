import { untilAborted } from "../base/async.ts";
import type { Clock } from "../base/clock.ts";
import { messageOf } from "../base/errors.ts";
import { parseJson } from "../base/json.ts";
import { describeLimit, isOver, LIMITS } from "../base/limits.ts";
import { expandTilde, physicalPath } from "../base/paths.ts";
import { isRefusal, refusalReason } from "../base/refusal.ts";
import { head } from "../base/text.ts";
import { removeDrafts } from "../base/whole-files.ts";
import type { AgentEvent } from "../contract/events.ts";
import { type AssistantMessage, callsOf, type ToolCall } from "../model/messages.ts";
import type { Call, Decision } from "../policy/policy.ts";
import type { Ledger } from "../store/ledger.ts";
import { factsOf, type Tool, type ToolResult } from "../tools/tool.ts";
import type { ToolContext } from "../tools/tool-context.ts";
import { type CheckedCall, checkCall, withInput } from "./calls/check-call.ts";
import { normalizeCalls } from "./calls/normalize-call.ts";
import type { FinishedCall } from "./calls/repeated-failures.ts";
import type { Conversation } from "./conversation.ts";

const OUTCOME_UNKNOWN =
  "This call was interrupted before its result was stored, so its outcome is unknown. It may or may not have run: check before you repeat it.";
const NOT_RUN = "Not run: your turn ended first.";

/** Truncates a result to the most that is saved. The note about it comes last, since the model is shown the end. */
const truncateToLimit = (text: string) =>
  isOver(LIMITS.toolResult, text)
    ? `${head(text, LIMITS.toolResult.max)}\n[${describeLimit(LIMITS.toolResult)}]`
    : text;

export interface ToolExecutorServices {
  /** The agent's current tools, which can change during a turn. */
  tools(): readonly Tool[];
  ledger: Ledger;
  clock: Clock;
  /** Stores which files the agent has read. Called in the transaction that stores a call's result. */
  saveReads(): void;
  /** Asks the hooks, the policy and perhaps the user. If it calls `rewrite`, the call runs with that input. */
  authorize(call: Call, rewrite: (input: object) => Call): Promise<Decision>;
  /**
   * Whether a missing tool is one that the agent's role or the settings withhold, and not a name that the model made
   * up.
   */
  isWithheld(tool: string): boolean;
  onRefused(tool: string, reason: string): void;
  /** Returns text from hooks to append to the result of a call that ran. Never rejects. `written` is unset if it only read. */
  hookTextFor(
    call: { id: string; tool: string; input: unknown; text: string; isError: boolean },
    written?: string[],
  ): Promise<string>;
  emit(event: AgentEvent): void;
}

/**
 * Runs one agent's tool calls. If the agent is stopped before a call has had any effect, the call gets no result, so
 * that recovery can run it.
 */
export class ToolExecutor {
  constructor(
    private readonly conversation: Conversation,
    private readonly context: ToolContext,
    private readonly services: ToolExecutorServices,
  ) {}

  /** Returns the reply with malformed calls corrected, so that the model, the user and the hooks all see what runs. */
  normalize(reply: AssistantMessage): AssistantMessage {
    return callsOf(reply).length > 0 ? normalizeCalls(reply, this.services.tools()) : reply;
  }

  /** Runs the calls in order, except that adjacent read-only calls run in parallel. */
  async run(calls: readonly ToolCall[]): Promise<FinishedCall[]> {
    const batches: CheckedCall[][] = [];
    const tools = this.services.tools();
    for (const checked of calls.map((call) => checkCall(call, tools))) {
      const batch = batches.at(-1);
      if (checked.isReadOnly && batch?.[0]?.isReadOnly) batch.push(checked);
      else batches.push([checked]);
    }
    const finished: (FinishedCall | null)[] = [];
    for (const batch of batches) {
      this.context.signal.throwIfAborted();
      finished.push(...(await Promise.all(batch.map((checked) => this.#runOne(checked)))));
    }
    return finished.filter((call) => call !== null);
  }

  /** Stores an error result for each of the calls, which will never run. */
  abandon(calls: readonly ToolCall[]): void {
    for (const call of calls) {
      const hasStarted = this.conversation.hasStarted(call);
      if (hasStarted) this.#clearUpAfter(checkCall(call, this.services.tools()));
      const text = hasStarted ? OUTCOME_UNKNOWN : NOT_RUN;
      this.conversation.append({ role: "tool", callId: call.id, tool: call.name, text, isError: true });
    }
  }

  /** A write that a crash cut short leaves a temporary file, which would be merged with the agent's work. */
  #clearUpAfter(checked: CheckedCall): void {
    const access = "tool" in checked ? checked.tool.access?.(checked.input) : undefined;
    const { cwd, userHome } = this.context;
    if (access?.kind === "write") removeDrafts(physicalPath(cwd, expandTilde(access.path, userHome)));
  }

  async #runOne(checked: CheckedCall): Promise<FinishedCall | null> {
    const { clock, ledger, hookTextFor, emit } = this.services;
    const { agent, cwd, saved, outputLimit, secrets, secretFiles } = this.context;
    const { id, name: tool, input } = checked.call;
    const startedAt = clock.now();
    const access = "tool" in checked ? checked.tool.access?.(checked.input) : undefined;
    const learnSecretsIn = secretFiles.watchPath(cwd, access && "path" in access ? access.path : ".");
    emit({ type: "tool_call", id, tool, input: parseJson(input) ?? input });

    const result = await this.#resultOf(checked);
    if (!result) return null;
    learnSecretsIn(result.text);
    const { isError = false, image, refused } = result;
    const whole = truncateToLimit(secrets.redact(result.text));
    const written = checked.isReadOnly ? undefined : (result.filesChanged ?? []);
    const hookText =
      "tool" in checked && !refused
        ? await hookTextFor({ id, tool: checked.tool.name, input: checked.input, text: whole, isError }, written)
        : "";
    const text = (result.isPaged ? whole : saved.clip(whole, outputLimit)) + (hookText && `\n\n${hookText}`);
    await this.conversation.appendShared({ role: "tool", callId: id, tool, text, isError, image }, () => {
      ledger.addToolCall(
        agent,
        { tool, refused, ...factsOf(result, this.context) },
        { startedAt, endedAt: clock.now() },
      );
      this.services.saveReads();
      result.whenStored?.();
    });
    if (refused || result.refusedInside) this.#reportRefusal(checked, result.refusedInside ?? whole);
    emit({ type: "tool_result", id, tool, isError, text });
    return {
      call: checked.call,
      executionKey: this.#executionKeyOf(checked.call),
      isReadOnly: checked.isReadOnly,
      isError,
      text,
    };
  }

  /**
   * Reports a refused call. A call made through a gateway tool is reported under the name of the tool that it targets.
   */
  #reportRefusal(checked: CheckedCall, text: string): void {
    const { onRefused } = this.services;
    if ("tool" in checked) onRefused(checked.tool.name, refusalReason(text));
    else if (checked.missingTool)
      onRefused(checked.missingTool, "the agent's role or the settings withhold this tool.");
  }

  #executionKeyOf({ id }: ToolCall): string {
    return `${this.conversation.id}:${id}`;
  }

  async #resultOf(checked: CheckedCall): Promise<(ToolResult & { refused?: boolean }) | null> {
    // A tool that had started before a crash may not be there yet, as when its server is still starting.
    if ("problem" in checked) {
      if (this.conversation.hasStarted(checked.call)) return { text: OUTCOME_UNKNOWN, isError: true };
      const { problem, missingTool } = checked;
      return {
        text: problem,
        isError: true,
        refused: missingTool !== undefined && this.services.isWithheld(missingTool),
      };
    }
    const { call, tool } = checked;
    const { conversation, context } = this;
    if (conversation.hasStarted(call) && !tool.isRepeatable) {
      this.#clearUpAfter(checked);
      return { text: OUTCOME_UNKNOWN, isError: true };
    }
    try {
      const toJudge = ({ input }: typeof checked): Call => ({
        id: call.id,
        tool: tool.name,
        input,
        access: tool.access?.(input),
        preview: () => tool.preview?.(input, context),
      });
      // Mutates `checked`, so that the later hooks see the input that really ran.
      const rewrite = (input: object) => toJudge(Object.assign(checked, withInput(checked, input)));
      const decision = await this.services.authorize(toJudge(checked), rewrite);
      const { input, isReadOnly } = checked;
      if ("refusal" in decision) return { text: decision.refusal, isError: true, refused: true };
      if (tool.untilReady) await untilAborted(tool.untilReady(context), context.signal);
      context.signal.throwIfAborted();
      if (!isReadOnly) conversation.markStarted(call);
      return await tool.run(input, context, this.#executionKeyOf(call), decision);
    } catch (error) {
      return context.signal.aborted ? null : { text: messageOf(error), isError: true, refused: isRefusal(error) };
    }
  }
}
