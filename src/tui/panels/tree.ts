import { visibleWidth } from "@earendil-works/pi-tui";
import { count } from "../../base/text.ts";
import type { AgentRow } from "../../contract/session-state.ts";
import { stateCounts } from "../badge.ts";
import type { RenderContext } from "../render-context.ts";
import type { Roster } from "../roster.ts";
import { fit, safeLine, wrap } from "../text.ts";
import { agentLine, columnsFor } from "./agent-line.ts";
import { type Line, outline } from "./outline.ts";

/**
 * The panel with the live agent tree. Its heading counts every agent of the session, including those that have no line.
 */
export class TreePanel {
  #isCollapsed = false;
  /**
   * The agents that had ended when the user sent the last prompt. A batch of only such agents is hidden, but the
   * heading counts them.
   */
  #previouslyEnded = new Set<AgentRow>();
  /** Most frames, such as those for a key press, show the same agents as the one before. */
  #outlined: { agents: readonly AgentRow[]; room: number; lines: Line[] } | undefined;

  constructor(
    private readonly renderContext: RenderContext,
    private readonly roster: Roster,
  ) {}

  toggle(): void {
    this.#isCollapsed = !this.#isCollapsed;
  }

  /** A row object is replaced whenever its agent changes, so an agent that is later resumed shows again. */
  hideEndedAgents(): void {
    this.#previouslyEnded = new Set(this.roster.children.filter(({ isLive }) => !isLive));
    this.#outlined = undefined;
  }

  render(width: number, height: number): string[] {
    const { renderContext, roster } = this;
    const { theme } = renderContext;
    const agents = roster.children;
    if (agents.length === 0 || height < 1) return [];
    const heading = this.#withStateCounts(theme.bold(count(agents.length, "agent")), agents, width);
    const room = this.#isCollapsed ? 0 : height - heading.length;
    const lines = this.#outline(agents, room);
    const columns = columnsFor(
      lines.filter((line) => line.kind === "agent"),
      width,
    );
    const folded = (words: string) => theme.paint("muted", `${theme.glyphs.folded} ${words}`);
    const rows = lines.map((line) => {
      if (line.kind === "agent") {
        const activityText =
          line.folded.length > 0 ? folded(stateCounts(renderContext, line.folded, { hasGlyphs: false })) : undefined;
        return agentLine(renderContext, roster, { ...line, activityText }, { width, columns });
      }
      const name =
        line.kind === "rest"
          ? `${line.folded.length} more`
          : `${fit(safeLine(line.first.title), Math.floor(width / 4))} and ${line.size - 1} more`;
      return fit(this.#withStateCounts(folded(name), line.folded, width).join(" "), width);
    });
    return [...heading, ...rows].slice(0, height);
  }

  #outline(agents: readonly AgentRow[], room: number): Line[] {
    if (this.#outlined?.agents !== agents || this.#outlined.room !== room) {
      const lines = outline(agents, room, (batch) => batch.some((agent) => !this.#previouslyEnded.has(agent)));
      this.#outlined = { agents, room, lines };
    }
    return this.#outlined.lines;
  }

  /**
   * A name followed by the count of agents in each state. If it is too wide, it drops the glyphs and then wraps, so no
   * count is cut.
   */
  #withStateCounts(name: string, agents: readonly AgentRow[], width: number): string[] {
    const { renderContext } = this;
    // An agent that is folded away has no line on which to show its proof.
    const changers = agents.filter(({ proof }) => proof?.testsChanged.length).length;
    const warning = changers > 0 ? `  ${renderContext.theme.paint("warning", `${changers} changed tests`)}` : "";
    const full = `${name}  ${stateCounts(renderContext, agents)}${warning}`;
    return visibleWidth(full) <= width
      ? [full]
      : wrap(`${name} ${stateCounts(renderContext, agents, { hasGlyphs: false })}${warning}`, width);
  }
}
