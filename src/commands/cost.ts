import { table } from "../base/text.ts";
import { describeCost, TOKEN_HEADINGS, tokenCells, type Usage } from "../base/usage.ts";
import { ownUsageOf } from "../tree/agent-info.ts";
import type { Command } from "./command.ts";

const cells = (usage: Usage) => [...tokenCells(usage), describeCost(usage)];

export const cost: Command = (_, { session, store, tree }) =>
  table([
    ["#", "Agent", "Model", ...TOKEN_HEADINGS, "Cost"],
    ...[tree.main, ...store.agents.inSession(session)].map((agent, number) => [
      number > 0 ? String(number) : "",
      agent.spec.title,
      agent.spec.driver.model,
      ...cells(ownUsageOf(store, agent)),
    ]),
    ["", "Total", "", ...cells(store.ledger.usageOfSession(session))],
  ]);
