// Chooses the lines of the agent tree. If there are more agents than lines, several agents are folded into one line.

import { groupBy } from "../../base/group-by.ts";
import type { AgentRow } from "../../contract/session-state.ts";
import type { AgentState } from "../../contract/states.ts";

/** Each agent is on exactly one line: as that line's `agent`, or in its `folded` list. */
export type Line =
  | AgentLine
  | { kind: "batch"; first: AgentRow; size: number; folded: readonly AgentRow[] }
  | { kind: "rest"; folded: readonly AgentRow[] };

type AgentLine = { kind: "agent"; agent: AgentRow; depth: number; folded: readonly AgentRow[] };

const NONE: readonly AgentRow[] = [];

/** Most urgent first. If the lines do not fit, those of the least urgent states are folded first. */
const URGENCY: AgentState[] = ["working", "paused", "failed", "stopped", "idle", "queued", "done"];

/** A batch is the children that one call of the main agent started. Batches that `isCurrent` rejects get no line. */
export function outline(agents: readonly AgentRow[], room: number, isCurrent: (batch: AgentRow[]) => boolean): Line[] {
  const ids = new Set(agents.map(({ id }) => id));
  const childrenOf = groupBy(agents, ({ parent }) => (parent !== null && ids.has(parent) ? parent : ""));
  /** It adds to one list, because this runs for thousands of agents in each frame. */
  function subtrees(members: readonly AgentRow[], depth = 0, lines: AgentLine[] = []): AgentLine[] {
    for (const agent of members) {
      lines.push({ kind: "agent", agent, depth, folded: NONE });
      subtrees(childrenOf.get(agent.id) ?? NONE, depth + 1, lines);
    }
    return lines;
  }
  const withDescendants = (members: readonly AgentRow[] = NONE) => subtrees(members).map((line) => line.agent);
  const batches = [...groupBy(childrenOf.get("") ?? [], ({ batch }) => batch).values()].filter(isCurrent);

  const fullyExpanded = (members: AgentRow[]): Line[] => subtrees(members);
  const withoutSubtrees = (members: AgentRow[]): Line[] =>
    members.map((agent) => ({ kind: "agent", agent, depth: 0, folded: withDescendants(childrenOf.get(agent.id)) }));
  const foldingEndedBatches = (otherwise: typeof fullyExpanded) => (members: AgentRow[]) => {
    const [first] = members;
    if (!first || members.length === 1 || members.some(({ isLive }) => isLive)) return otherwise(members);
    return [{ kind: "batch", first, size: members.length, folded: withDescendants(members) } satisfies Line];
  };

  // The first two layouts give each agent of a batch that is at work a line.
  const mayExpand = batches.every((members) => members.length <= room || !members.some(({ isLive }) => isLive));
  const layouts = mayExpand ? [fullyExpanded, foldingEndedBatches(fullyExpanded)] : [];
  let lines: Line[] = [];
  for (const layOut of [...layouts, foldingEndedBatches(withoutSubtrees)]) {
    lines = batches.flatMap(layOut);
    if (lines.length <= room) return lines;
  }
  return room > 0 ? mostUrgent(lines, room) : [];
}

function mostUrgent(lines: Line[], room: number): Line[] {
  const moreUrgent = (best: number, { state }: AgentRow) => Math.min(best, URGENCY.indexOf(state));
  const byRank = groupBy(lines, (line) =>
    line.folded.reduce(moreUrgent, line.kind === "agent" ? URGENCY.indexOf(line.agent.state) : URGENCY.length),
  );
  const kept = new Set(URGENCY.flatMap((_, rank) => byRank.get(rank)?.slice(0, room) ?? []).slice(0, room - 1));
  const folded: AgentRow[] = [];
  for (const line of lines) {
    if (kept.has(line)) continue;
    if (line.kind === "agent") folded.push(line.agent);
    for (const agent of line.folded) folded.push(agent);
  }
  return [...lines.filter((line) => kept.has(line)), { kind: "rest", folded }];
}
