import { isDeepStrictEqual } from "node:util";
import { describeRunChanges } from "../base/file-stats.ts";
import { sourceLinesIn } from "../base/search-sources.ts";
import { count, duration, listOf, oneLine } from "../base/text.ts";
import { summarizeArguments } from "../base/tool-call.ts";
import { describeUsage } from "../base/usage.ts";
import { describeMergeWithProof, describeProofBriefly, hasWarning } from "../contract/describe-proof.ts";
import type { SessionEvent } from "../contract/events.ts";
import type { RefusedCall, RunResult } from "../contract/sessions.ts";
import { type AgentStatus, reasonForBlock } from "../contract/states.ts";
import { describeBranch } from "./branch-summary.ts";
import { logLine } from "./output.ts";

const WIDTH = 100;
const MAX_NAMED = 10;

export const countRefused = (calls: readonly RefusedCall[]): string => `${count(calls.length, "call")} refused.`;

/** Prints a session's events as lines of progress. */
export class Progress {
  readonly #titles = new Map<string, string>();
  readonly #idle = new Set<string>();
  #main = "";
  /** The summary of the run, which waits until the result has been printed. */
  #changes: string[] = [];
  /**
   * The main agent's latest message or failure. It is printed as progress only if more follows; otherwise it is the
   * result.
   */
  #pendingMainText = "";

  constructor(private readonly write = logLine) {}

  /** For a session whose earlier events were not shown. */
  introduce(agents: readonly AgentStatus[]): void {
    for (const { id, title } of agents) this.#titles.set(id, title);
  }

  show(event: SessionEvent): void {
    if (event.type === "warning") logLine(`covey: ${event.text}`);
    else if (event.type === "changes") this.#changes = describeRunChanges(event);
    else this.#showActivity(event);
  }

  #showActivity(event: Exclude<SessionEvent, { type: "warning" | "changes" }>): void {
    if (event.type === "session") this.#main = event.agent;
    if (event.type === "agent") this.#titles.set(event.id, event.title);

    const agent = event.type === "agent" ? event.id : event.agent;
    const mainText = agent === this.#main ? mainAgentText(event) : null;
    const line = event.type === "agent" ? this.#describeState(event) : describe(event);
    if (this.#pendingMainText && (line || mainText)) this.#log(this.#main, this.#pendingMainText.trim());
    if (line || mainText) this.#pendingMainText = mainText ?? "";
    if (line) this.#log(agent, line);
  }

  showChanges(): void {
    for (const paragraph of this.#changes.splice(0)) this.write(`covey: ${paragraph}`);
  }

  finish({ status, error, recoverable, session, usage, refused, agents, branch, changes }: RunResult): void {
    for (const line of describeDoubtfulMerges(agents)) logLine(`covey: ${line}`);
    // A run that ended before this process looked at it sent no event here.
    if (this.#changes.length === 0) this.#changes = describeRunChanges(changes);
    this.showChanges();
    if (error) logLine(`covey: ${error}`);
    const budgetAdvice = status === "budget" ? " and a higher --budget-usd or --budget-tokens" : "";
    if (recoverable) logLine(`covey: carry on with "covey -p -r ${session} --recover"${budgetAdvice}.`);
    const kept = agents.flatMap(({ title, worktree }) => (worktree?.outcome === "kept" ? `"${title}"` : []));
    if (kept.length > 0)
      logLine(`covey: not merged: ${listOf(kept, MAX_NAMED)}. "covey worktrees" lists what is kept.`);
    if (branch) logLine(`covey: ${describeBranch(branch)}`);
    const unfinished = agents.filter(({ state }) => state !== "done" && state !== "idle").length;
    const agentCounts =
      agents.length > 0 ? `${count(agents.length, "agent")}${unfinished ? ` (${unfinished} unfinished)` : ""}, ` : "";
    const refusals = refused.length > 0 ? ` ${countRefused(refused)}` : "";
    logLine(`covey: ${status}. ${agentCounts}${describeUsage(usage)}. Session ${session}.${refusals}`);
  }

  #describeState({ id, role, state, note, isBlocked }: AgentStatus): string | null {
    const wasIdle = this.#idle.delete(id);
    if (state === "idle") this.#idle.add(id);
    if (id === this.#main || (wasIdle && state === "idle")) return null;
    if (isBlocked) return `blocked: ${reasonForBlock(note)}`;
    if (state === "queued") return `queued (${role})`;
    // A teammate that is stopped while idle has no unfinished work, so "stopped" would mislead.
    if (state === "stopped" && wasIdle) return "shut down";
    return note ? `${state}: ${note}` : state;
  }

  #log(agent: string, text: string): void {
    // A prompt's attachments are reported before any event has named the main agent.
    this.write(`[${this.#titles.get(agent) ?? "main"}] ${text.replaceAll("\n", "\n  ")}`);
  }
}

/** Repeats the proofs' warnings at the end, as they are easily lost in the progress. Agents with the same share a line. */
function describeDoubtfulMerges(agents: RunResult["agents"]): string[] {
  const titles = new Map<string, string[]>();
  const byId = new Map(agents.map((agent) => [agent.id, agent]));
  const isGivenUp = (agent?: RunResult["agents"][number]): boolean =>
    !!agent && (agent.worktree?.outcome === "discarded" || isGivenUp(byId.get(agent.parent ?? "")));
  for (const agent of agents) {
    const { title, proof } = agent;
    // Only a task with attempts has a proof without a worktree. It is that of its chosen attempt.
    const parent = byId.get(agent.parent ?? "");
    const isChosenAttempt = parent?.worktree === null && isDeepStrictEqual(parent.proof, proof);
    if (!proof || !hasWarning(proof) || isChosenAttempt || isGivenUp(agent)) continue;
    const words = describeProofBriefly(proof);
    const alike = titles.get(words) ?? [];
    alike.push(`"${title}"`);
    titles.set(words, alike);
  }
  return [...titles].map(([words, alike]) => `proof of ${listOf(alike, MAX_NAMED)}: ${words}.`);
}

function mainAgentText(event: SessionEvent): string | null {
  if (event.type === "message") return event.text;
  return event.type === "agent" && event.note ? `its turn ended early: ${event.note}` : null;
}

function describe(event: SessionEvent): string | null {
  switch (event.type) {
    case "tool_call":
      return oneLine(`${event.tool} ${summarizeArguments(event.input)}`, WIDTH);
    case "tool_result":
      return event.isError ? `${event.tool}: ${summarizeToolError(event.text)}` : describeSources(event);
    case "retry":
      return `${event.reason} (retry ${event.attempt} in ${duration(event.waitMs)})`;
    case "merge":
      return describeMergeWithProof(event);
    case "notice":
      return event.text;
    default:
      return null;
  }
}

/**
 * Shortens a tool's error: a refusal loses its advice to the model, and any other error keeps its last line, the cause.
 */
function summarizeToolError(text: string): string {
  if (text.startsWith("Refused:")) return oneLine(text.replace(/ Do not .*/s, ""), 3 * WIDTH);
  return oneLine(text.slice(text.lastIndexOf("\n") + 1), WIDTH);
}

function describeSources({ tool, text }: { tool: string; text: string }): string | null {
  const lines = sourceLinesIn(tool, text);
  return lines.length > 0 ? ["Sources:", ...lines].join("\n") : null;
}
