import { duration, table } from "../base/text.ts";
import { describeCost, tokenCell, totalTokens, type Usage } from "../base/usage.ts";
import { stateLabel } from "../contract/states.ts";
import { type AgentRecord, isInterrupted } from "../store/agents.ts";
import { statusOf } from "../tree/agent-info.ts";
import type { CommandContext } from "./command.ts";

/** How long the agent has worked. For an interrupted agent, the time counts up to its last stored activity. */
export function elapsedMs(agent: AgentRecord, { store, clock }: CommandContext): number {
  const { id, startedAt, endedAt } = agent;
  const until = endedAt ?? (isInterrupted(agent) ? store.ledger.lastActiveAt(id) : clock.now());
  return agent.earlierMs + (startedAt === null ? 0 : Math.max(0, (until ?? startedAt) - startedAt));
}

/** Tokens, and the cost unless a model has no price. */
export const usageCells = (usage: Usage): string[] => [
  tokenCell(totalTokens(usage), usage),
  (usage.costUsd ?? usage.knownCostUsd) === undefined ? "" : describeCost(usage),
];

export function stateOf(agent: AgentRecord): string {
  const state = stateLabel(statusOf(agent));
  return isInterrupted(agent) && state === "stopped" ? "stopped (interrupted)" : state;
}

/** The table of the session's agents, or an empty string if there are none. */
export function agentTable(context: CommandContext): string {
  const { agents, ledger, inbox } = context.store;
  const numbers = new Map(agents.inSession(context.session).map(({ id }, index) => [id, index + 1]));
  // Each agent is listed under its parent, but numbered in order of creation.
  const listed = agents.descendantsOf(context.tree.main.id).filter(({ id }) => numbers.has(id));
  const rows = listed.map((agent) => {
    const { id, depth, spec } = agent;
    const delayed = inbox.delayedMessages(id);
    const state = stateOf(agent) + (delayed > 0 ? `, ${delayed} delayed` : "");
    const title = "  ".repeat(depth - 1) + spec.title;
    return [
      String(numbers.get(id)),
      id,
      title,
      spec.role,
      state,
      duration(elapsedMs(agent, context)),
      ...usageCells(ledger.usageOfAgent(id)),
    ];
  });
  return rows.length > 0 ? table([["#", "Id", "Title", "Role", "State", "Time", "Tokens", "Cost"], ...rows]) : "";
}
