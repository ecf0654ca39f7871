import { transcriptOf } from "../agent/transcript.ts";
import { isTypoOf } from "../base/edit-distance.ts";
import { count, duration, firstWord, table } from "../base/text.ts";
import { sumUsage } from "../base/usage.ts";
import { isLive, stateLabel } from "../contract/states.ts";
import type { Message } from "../model/messages.ts";
import { type AgentRecord, isInterrupted } from "../store/agents.ts";
import { statusOf } from "../tree/agent-info.ts";
import { describeKept } from "../workspace/kept-worktrees.ts";
import { agentTable, elapsedMs, stateOf, usageCells } from "./agent-table.ts";
import { type Command, type CommandContext, type CommandOutput, inTerminal, NEEDS_TERMINAL } from "./command.ts";
import { findListedAgent, message, pause, resume, stop } from "./steering.ts";

const NO_AGENTS = "This session has no agents.";
const SHOWN_RESULT_CHARS = 2000;

export const AGENTS_VERBS = ["view", "pause", "resume", "stop", "message", "summary", "worktrees", "recover"];

export const agents: Command = (argument, context) => {
  const [verb, rest] = firstWord(argument);
  const all = context.store.agents.inSession(context.session);
  switch (verb.toLowerCase()) {
    case "":
      return context.front ? inTerminal(context, { kind: "pickAgent" }) : agentTable(context) || NO_AGENTS;
    case "view":
      return view(all, rest, context);
    case "pause":
      return pause(all, rest, context);
    case "resume":
      return resume(all, rest, context);
    case "message":
      return message(all, rest, context);
    case "summary":
      return all.length > 0 ? summary(all, context) : NO_AGENTS;
    case "stop":
      return stop(all, rest, context);
    case "worktrees":
      return worktrees(context);
    case "recover":
      context.lease.remember({ mode: context.authority.mode });
      context.tree.recover();
      return `Carrying on whatever is unfinished (${count(all.filter(isInterrupted).length, "interrupted agent")}).`;
    default:
      return transcript(findAgentOrSuggestVerb(all, argument), context);
  }
};

function findAgentOrSuggestVerb(all: AgentRecord[], argument: string): AgentRecord {
  try {
    return findListedAgent(all, argument);
  } catch (error) {
    const meant = AGENTS_VERBS.find((verb) => isTypoOf(firstWord(argument)[0], verb));
    throw meant ? new Error(`Did you mean "/agents ${meant}"?`) : error;
  }
}

async function worktrees({ workspace, tree }: CommandContext): Promise<string> {
  return describeKept((await workspace.keptWorktreesIfAvailable(tree.main.spec.cwd))?.list() ?? []);
}

/** Without a reference, views the newest child that is running, or else the newest child. */
function view(all: AgentRecord[], reference: string, context: CommandContext): CommandOutput {
  if (!context.front) return { text: NEEDS_TERMINAL };
  const running = all.filter(({ state }) => isLive(state));
  const newest = running.findLast(({ state }) => state !== "queued") ?? running.at(-1) ?? all.at(-1);
  const agent = reference ? findListedAgent(all, reference) : newest;
  if (!agent) throw new Error(NO_AGENTS);
  return inTerminal(context, { kind: "viewAgent", agent: agent.id });
}

function transcript(agent: AgentRecord, { store }: CommandContext): string {
  const { id, title, role, note } = statusOf(agent);
  const conversations = store.conversations
    .historyOf<Message>(id)
    .map((messages) => transcriptOf(messages, SHOWN_RESULT_CHARS));
  const heading = `${id} "${title}" (${role}): ${stateOf(agent)}${note ? `. ${note}` : ""}`;
  return `${heading}\n\n${conversations.join("\n\n[Compacted]\n\n") || "The agent has not started."}`;
}

function summary(all: AgentRecord[], context: CommandContext): string {
  const { ledger } = context.store;
  const rowOf = (name: string, members: AgentRecord[]) => {
    const states = members.map((agent) => stateLabel(statusOf(agent)));
    const tally = [...new Set(states)]
      .map((state) => `${states.filter((other) => other === state).length} ${state}`)
      .join(", ");
    const time = members.reduce((total, agent) => total + elapsedMs(agent, context), 0);
    return [
      name,
      String(members.length),
      tally,
      duration(time),
      ...usageCells(sumUsage(members.map(({ id }) => ledger.usageOfAgent(id)))),
    ];
  };
  const roles = [...new Set(all.map(({ spec }) => spec.role))];
  const rows = roles.map((role) =>
    rowOf(
      role,
      all.filter(({ spec }) => spec.role === role),
    ),
  );
  return table([["Role", "Agents", "States", "Time", "Tokens", "Cost"], ...rows, rowOf("Total", all)]);
}
