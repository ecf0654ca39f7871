import type { Tokens } from "../../base/usage.ts";
import { type EarlyStop, isAnthropicThinking, type ReplyPart, type ToolCall } from "../messages.ts";
import { ModelError } from "../model-error.ts";

export type TextBlock = Exclude<ReplyPart, ToolCall>;
export type NewCall = Omit<ToolCall, "type">;

/** One attempt's known usage. Filled in as the stream arrives, so that a stream that breaks is still counted. */
export interface UsageMeter {
  tokens?: Tokens;
  /** As billed by the provider. */
  costUsd?: number;
  /** What the provider charges besides the tokens, as for a search. `costUsd` includes it. */
  feeUsd?: number;
  /** The model has written something. */
  hasBegun?: boolean;
}

/** A reply that an API's reader puts together from the events of its stream. */
export class ReplyBuilder {
  readonly parts: ReplyPart[] = [];
  readonly meter: UsageMeter = {};
  /** The provider's name for why the reply ended. Empty until it has. */
  finishReason = "";

  constructor(private readonly onText: (delta: string) => void) {}

  open(type: TextBlock["type"], meta?: TextBlock["meta"]): TextBlock {
    const block = { type, text: "", meta };
    this.parts.push(block);
    this.meter.hasBegun = true;
    return block;
  }

  write(block: TextBlock, delta: string): void {
    block.text += delta;
    if (block.type === "text" && delta) this.onText(delta);
  }

  /** Writes to the last block if that is of this type and unsigned, and otherwise to a new one. */
  append(type: TextBlock["type"], delta: string): void {
    if (!delta) return;
    const last = this.parts.at(-1);
    this.write(last?.type === type && !last.meta ? last : this.open(type), delta);
  }

  addCall(call: NewCall): void {
    this.parts.push({ type: "call", ...call });
    this.meter.hasBegun = true;
  }

  /** Throws if the stream ended without a finish reason, so that a half-received tool call never runs. */
  finish(provider: string): { parts: ReplyPart[]; stop?: EarlyStop } {
    const stop = earlyStopFor(provider, this.finishReason);
    const lastThinking = this.parts.findLastIndex(isAnthropicThinking);
    const isWorthKeeping = (part: ReplyPart, index: number) =>
      part.type === "call" ? !stop : part.text || part.meta || index < lastThinking;
    return { parts: this.parts.filter(isWorthKeeping), stop };
  }
}

const USUAL_REASONS = new Set(["end_turn", "tool_use", "stop", "tool_calls", "STOP"]);

function earlyStopFor(provider: string, reason: string): EarlyStop | undefined {
  if (USUAL_REASONS.has(reason)) return undefined;
  if (!reason) throw new ModelError(`${provider}'s stream ended early`, "transient");
  if (reason === "MISSING_THOUGHT_SIGNATURE")
    throw new ModelError(`${provider} stopped with ${reason}`, "final", { repairs: ["drop earlier reasoning"] });
  const unfinished = `${provider} could not finish its reply (${reason})`;
  if (/malformed|schema_enforcement/i.test(reason)) throw new ModelError(unfinished, "bad reply");
  if (/^error$|insufficient_system_resource/i.test(reason)) throw new ModelError(unfinished, "transient");
  if (/max_(output_)?tokens|length|context_window|continuation|pause_turn/i.test(reason)) return { kind: "cut off" };
  // OpenAI-compatible servers have their own finish reasons for a normal end.
  return /^(eos|end|stop|tool|function_call)/i.test(reason) ? undefined : { kind: "refused", reason };
}
