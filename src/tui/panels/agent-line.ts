import { visibleWidth } from "@earendil-works/pi-tui";
import { describeProofBriefly, hasWarning } from "../../contract/describe-proof.ts";
import type { AgentRow } from "../../contract/session-state.ts";
import { agentBadge, BADGE_WIDTH } from "../badge.ts";
import type { RenderContext } from "../render-context.ts";
import type { Roster } from "../roster.ts";
import { alignLeftRight, fit, pad, safeLine, shortCost, shortTime, shortTokens } from "../text.ts";

/** On a wider line, it is hard to see which figures belong to which agent. */
const MAX_LINE_WIDTH = 140;

/** The column widths that all the lines of one list of agents share. */
export interface Columns {
  title: number;
  role: number;
}

/** The agent's name comes first, because the user addresses the agent by it. */
const headingOf = ({ name, title }: AgentRow) => (name && name !== title ? `${name}: ${title}` : title);

export function columnsFor(lines: readonly { agent: AgentRow; depth: number }[], width: number): Columns {
  const widest = (widths: number[], share: number) =>
    Math.min(
      widths.reduce((most, one) => Math.max(most, one), 0),
      Math.floor(width * share),
    );
  return {
    title: widest(
      lines.map(({ agent, depth }) => 2 * depth + visibleWidth(safeLine(headingOf(agent)))),
      0.33,
    ),
    role: widest(
      lines.map(({ agent }) => visibleWidth(safeLine(agent.role))),
      0.11,
    ),
  };
}

/** The agent's elapsed time, tokens and cost, in columns. */
export function formatFigures({ theme }: RenderContext, roster: Roster, { id, state }: AgentRow): string {
  const { usage, elapsedMs } = roster.figuresOf(id);
  const [time, tokens] = state === "queued" ? ["", ""] : [shortTime(elapsedMs), shortTokens(usage)];
  return theme.paint("dim", `${time} ${tokens.padStart(5)} ${shortCost(usage).padStart(7)}`);
}

export function agentLine(
  renderContext: RenderContext,
  roster: Roster,
  { agent, depth, activityText }: { agent: AgentRow; depth: number; activityText?: string },
  { width, columns }: { width: number; columns: Columns },
): string {
  const { theme } = renderContext;
  const branch = depth > 0 ? theme.paint("dim", `${"  ".repeat(depth - 1)}└ `) : "";
  const badge = pad(agentBadge(renderContext, agent), BADGE_WIDTH);
  const title = pad(branch + safeLine(headingOf(agent)), columns.title);
  const role = pad(theme.paint("dim", safeLine(agent.role)), columns.role);
  const activity = safeLine(roster.describeActivity(agent));
  const { proof } = agent;
  const proofText = proof && theme.paint(hasWarning(proof) ? "warning" : "success", describeProofBriefly(proof));
  const details = [activityText ?? (activity && theme.paint("muted", activity)), proofText].filter(Boolean).join(" ");
  const [left, figures] = [[badge, title, role, details].join(" "), formatFigures(renderContext, roster, agent)];
  const lineWidth = Math.min(width, MAX_LINE_WIDTH);
  // In a narrow terminal the proof matters more than the role and the figures.
  if (proofText && visibleWidth(`${left}  ${figures}`) > lineWidth)
    return fit([badge, title, details].join(" "), lineWidth);
  return alignLeftRight(left, figures, lineWidth);
}
