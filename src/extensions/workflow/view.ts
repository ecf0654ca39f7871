import type { AgentInfo, AgentState, Canvas, Span, View } from "../../api/index.ts";
import { describeUsage, isUsed } from "../../base/usage.ts";
import { agentLineRenderer } from "../agent-line.ts";
import type { Step, WorkflowRun } from "./journal.ts";
import type { Workflows } from "./workflows.ts";

const BAR_WIDTH = 24;
const LOG_LINES_SHOWN = 5;

type AgentStatus = Pick<AgentInfo, "id" | "state">;
type Row = Step & { state: AgentState; detail: string };

export function viewOf(workflows: Workflows, id: string): View {
  const { host } = workflows;
  const journal = workflows.journalOf(id);

  /** By agent. Each frame shows every step, and of thousands only a few are at work. */
  const finalCosts = new Map<string, string>();

  function costOf({ id: agent, state }: AgentStatus): string {
    if (state !== "done") finalCosts.delete(agent);
    if (state === "queued") return "";
    const total = finalCosts.has(agent) ? undefined : host.inspect(agent)?.total;
    const cost = finalCosts.get(agent) ?? (total && isUsed(total) ? describeUsage(total) : "");
    if (state === "done") finalCosts.set(agent, cost);
    return cost;
  }

  function rowOf(step: Step, agent: AgentStatus | undefined): Row {
    const state = agent?.state ?? "queued";
    // After a crash, the store may still say that the step's agent is working.
    const isAbandoned = !workflows.isRunning(id) && !["done", "failed"].includes(state);
    const shown = step.error !== null && state !== "stopped" ? "failed" : isAbandoned ? "stopped" : state;
    return {
      ...step,
      state: shown,
      detail: step.error ?? (agent ? costOf(agent) : ""),
    };
  }

  function render(canvas: Canvas): Span[][] {
    const { run } = journal;
    const members = new Map(
      host
        .membersOf(id)
        .list()
        .map((member) => [member.id, member]),
    );
    // A step's agent leaves the group if the main agent resumes it.
    const rows = journal.steps.map((step) =>
      rowOf(step, members.get(step.agent ?? "") ?? host.inspect(step.agent ?? "")),
    );
    const group = host.inspect(id);
    const state = workflows.isRunning(id)
      ? (group?.state ?? "working")
      : run.ending === "done" || run.ending === "failed"
        ? run.ending
        : "stopped";
    const line = agentLineRenderer(rows, canvas);
    return [
      [
        canvas.statusBadge(state),
        " ",
        { text: run.meta.name, isBold: true },
        { text: `  ${id}  ${run.meta.description}`, tone: "dim" },
      ],
      [...progressOf(rows), group && isUsed(group.total) ? ` · ${describeUsage(group.total)}` : ""],
      ...(run.error ? [[{ text: run.error, tone: "error" } as const]] : []),
      ...run.log.slice(-LOG_LINES_SHOWN).map((text): Span[] => [{ text, tone: "muted" }]),
      ...phasesOf(run, rows).flatMap(({ heading, phaseRows }) => [[], [heading], ...phaseRows.map(line)]),
    ];
  }

  return { render };
}

/** A progress bar over the steps that the script has asked for so far. */
function progressOf(rows: Row[]): Span[] {
  const countIn = (...states: AgentState[]) => rows.filter(({ state }) => states.includes(state)).length;
  const [ended, failed] = [countIn("done", "failed"), countIn("failed")];
  const filled = Math.floor((BAR_WIDTH * ended) / Math.max(1, rows.length));
  return [
    { text: "█".repeat(filled), tone: "success" },
    { text: "░".repeat(BAR_WIDTH - filled), tone: "dim" },
    ` ${ended} of ${rows.length} steps${failed > 0 ? `, ${failed} failed` : ""}`,
  ];
}

function phasesOf({ meta, phase, ending }: WorkflowRun, rows: Row[]): { heading: Span; phaseRows: Row[] }[] {
  return [...new Set(["", ...meta.phases, ...rows.map((row) => row.phase)])].flatMap((title) => {
    const phaseRows = rows.filter((row) => row.phase === title);
    const tone = title === phase && ending === null ? "accent" : phaseRows.length > 0 ? undefined : "dim";
    return title || phaseRows.length > 0 ? { heading: { text: title || "Steps", tone, isBold: true }, phaseRows } : [];
  });
}
