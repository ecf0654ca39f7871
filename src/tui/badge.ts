// Badges, which show an agent's state as a coloured glyph and word.
import { type AgentState, type AgentStatus, stateLabel } from "../contract/states.ts";
import type { RenderContext } from "./render-context.ts";
import type { Tone } from "./theme.ts";

/** The colour of each state. `stateCounts` lists the states in this order. */
const TONES = {
  working: "accent",
  paused: "warning",
  idle: "muted",
  queued: "dim",
  done: "success",
  failed: "error",
  stopped: "warning",
} as const satisfies Record<AgentState, Tone>;

export const BADGE_WIDTH = "* working".length;

export function badgeSpan({ theme, spinner }: RenderContext, state: AgentState, label: string = state) {
  const glyph = state === "working" ? spinner.frameOf(theme.glyphs.spinner) : theme.glyphs[state];
  return { text: label ? `${glyph} ${label}` : glyph, tone: TONES[state] };
}

/** A state's glyph in its colour, with any words after it. */
export function stateGlyph(renderContext: RenderContext, state: AgentState, label = ""): string {
  const { text, tone } = badgeSpan(renderContext, state, label);
  return renderContext.theme.paint(tone, text);
}

export const statusBadge = (renderContext: RenderContext, state: AgentState): string =>
  stateGlyph(renderContext, state, state);

/** As `statusBadge`, but it says "blocked" for an agent that is. */
export const agentBadge = (renderContext: RenderContext, agent: Pick<AgentStatus, "state" | "isBlocked">): string =>
  stateGlyph(renderContext, agent.isBlocked ? "stopped" : agent.state, stateLabel(agent));

/** The number of agents in each state, such as "2 working  1 done". `hasGlyphs: false` gives the shortest form. */
export function stateCounts(
  renderContext: RenderContext,
  agents: readonly Pick<AgentStatus, "state" | "isBlocked">[],
  { hasGlyphs = true } = {},
): string {
  const amounts = new Map<string, number>();
  for (const label of agents.map(stateLabel)) amounts.set(label, (amounts.get(label) ?? 0) + 1);
  const counts = [...(Object.keys(TONES) as AgentState[]), "blocked" as const].flatMap((label) => {
    const amount = amounts.get(label);
    if (!amount) return [];
    const state = label === "blocked" ? "stopped" : label;
    return hasGlyphs
      ? stateGlyph(renderContext, state, `${amount} ${label}`)
      : renderContext.theme.paint(TONES[state], `${amount} ${label}`);
  });
  return counts.join(hasGlyphs ? "  " : " ");
}
