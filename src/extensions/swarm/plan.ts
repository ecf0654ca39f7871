import type { Host, Task } from "../../api/index.ts";
import { checkLimit, LIMITS } from "../../base/limits.ts";
import { count, oneLine } from "../../base/text.ts";
import { describeBudget } from "../budget-words.ts";
import { checkMemberName } from "../crew/names.ts";

export interface Recruit {
  name: string;
  brief: string;
  role?: string;
  model?: string;
}

/** A swarm as the user confirms it. Its limits stay as they were then. */
export interface Plan {
  goal: string;
  roster: Recruit[];
  limits: Omit<Host["settings"]["extensions"]["swarm"], "enabled">;
}

export function planFor({ settings, findRole }: Host, goal: string | undefined, roster: Recruit[] = []): Plan {
  const { enabled: _, ...limits } = settings.extensions.swarm;
  if (!goal) throw new Error('Give the swarm a "goal".');
  if (roster.length < 2 || roster.length > limits.maxMembers)
    throw new Error(
      `A swarm has 2 to ${limits.maxMembers} "members" (extensions.swarm.maxMembers), not ${roster.length}.`,
    );
  for (const [at, { name }] of roster.entries())
    checkMemberName(
      name,
      roster.slice(0, at).map((other) => other.name),
    );
  for (const { role } of roster) if (role) findRole(role);
  const plan = { goal, roster, limits };
  // Its members start only after the user's yes, which would be late for a refusal.
  for (const { prompt } of tasksOf(plan)) checkLimit(LIMITS.prompt, prompt);
  return plan;
}

export function describePlan({ goal, roster, limits }: Plan): string {
  const members = roster.map(({ name, brief, role, model }) => {
    const manner = [role, model].filter(Boolean).join(", ");
    return `- ${name}${manner && ` (${manner})`}: ${brief}`;
  });
  const { maxMessages, maxTurns, budget } = limits;
  const bounds = `Limits: ${count(maxMessages, "message")}, ${count(maxTurns, "turn")} a member, ${describeBudget(budget)}`;
  return [goal, bounds, ...members].join("\n");
}

export const tasksOf = ({ goal, roster }: Plan): Task[] =>
  roster.map(({ name, brief, role, model }) => ({
    ...{ name, role, model, title: name, persistent: true },
    prompt: `The swarm's goal: ${goal}\n\nYour part: ${brief}`,
    extraTools: ["send_message", "board", "finish"],
    instructions: `You are ${name}, a member of a swarm that works on one goal, with no lead:
${roster.map((other) => `- ${other.name}: ${oneLine(other.brief, 200)}`).join("\n")}

The board is the shared record, and goes to whoever started the swarm. Read it first. Append findings and decisions; write only to a key that is yours, as that replaces it. Nobody sees your other text.

send_message reaches a member by name, or "all". Use it only to ask for or hand over something: messages are limited, and talk that changes nothing on the board halts the swarm. To wait for an answer, end your turn; mail wakes you. When your part is done and nobody needs you, call finish with your result.`,
  }));
