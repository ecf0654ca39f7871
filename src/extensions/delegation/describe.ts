import type { AgentInfo, Caller } from "../../api/index.ts";
import { count } from "../../base/text.ts";
import { describeUsage } from "../../base/usage.ts";
import { HOW_TO_WAIT } from "../background.ts";

export const hasEnded = ({ state }: AgentInfo): boolean =>
  state === "done" || state === "failed" || state === "stopped";

/** By id and title, never by prompt. */
export const label = ({ id, title }: AgentInfo): string => `${id} "${title}"`;

const WHERE_ITS_REPORT_IS = {
  "to come": "",
  held: " Its report will come when the user next writes.",
  delivered: " Its report was already delivered.",
  "another's": " It reports to another agent.",
};

/** Each once, as a model may give both the id and the title of one agent. */
export const findAll = (references: readonly string[], caller: Caller): AgentInfo[] => [
  ...new Map(references.map((one) => caller.find(one)).map((agent) => [agent.id, agent])).values(),
];

function progressOf(agent: AgentInfo): string {
  const { state, note, toolCalls, filesChanged, usage, delayedMessages } = agent;
  const work = `${count(toolCalls, "tool call")}, ${count(filesChanged.length, "file")} changed, ${describeUsage(usage)}`;
  const delayed = delayedMessages > 0 ? `; ${count(delayedMessages, "message")} delayed` : "";
  return `${label(agent)}: ${state === "queued" ? state : `${state}; ${work}`}${delayed}.${note ? ` ${note}` : ""}`;
}

/** Hands over the reports that are waiting, and says how the other agents stand. */
export function survey(agents: AgentInfo[], caller: Caller): string {
  if (agents.length === 0) return "You have started no agents.";
  const lines = agents.flatMap((agent) => {
    const report = caller.reportOf(agent.id);
    return report === "waiting" && hasEnded(agent)
      ? []
      : progressOf(agent) + (report === "waiting" ? "" : WHERE_ITS_REPORT_IS[report]);
  });
  if (!agents.every(hasEnded)) lines.push(`Reports come to you by themselves. ${HOW_TO_WAIT}`);
  return [caller.takeReports(agents.map(({ id }) => id)), lines.join("\n")].filter(Boolean).join("\n\n");
}
