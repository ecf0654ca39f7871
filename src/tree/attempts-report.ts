// What the report of a task with `attempts` says beyond the chosen attempt's work.
import { oneLine } from "../base/text.ts";
import { agentStatusState } from "../contract/states.ts";
import type { AgentRecord } from "../store/agents.ts";
import { attemptsOf, type Selection, saveSelection, selectionOf, workerOf } from "../store/attempts.ts";
import type { StoredProof } from "../store/proof.ts";
import type { Store } from "../store/store.ts";
import { refOf } from "../workspace/worktree/work-ref.ts";

const MAX_REASON_LENGTH = 200;

/** Notes that the task has ended, and returns the lines for its report. Returns nothing for any other agent. */
export function closeAttempts(store: Store, { id, spec }: AgentRecord): string[] | undefined {
  if (spec.driver.kind !== "attempts") return undefined;
  const selection = selectionOf(store, id);
  saveSelection(store, id, { ...selection, hasEnded: true });
  const attempts = attemptsOf(store, id);
  const chosen = attempts.find((attempt) => attempt.id === selection.chosen);
  const others = attempts.filter((attempt) => attempt !== chosen);
  const isRestorable = others.some((attempt) => store.worktrees.latestOf(attempt.id)?.archive);
  return [
    `${spec.driver.count}. ${describeChoice(chosen, selection)}`,
    ...others.map((attempt) => `- Attempt ${attempt.spec.attempt} ${describeOther(store, attempt, selection)}`),
    ...(isRestorable
      ? ['The user can get one back with "covey worktrees restore <id>", where the id ends its ref.']
      : []),
  ];
}

function describeChoice(chosen: AgentRecord | undefined, { hasNonePassed, ranking = [], reason }: Selection): string {
  if (!chosen) return "None was chosen.";
  const start = `This report is of attempt ${chosen.spec.attempt}`;
  if (hasNonePassed) return `None passed. ${start}.`;
  return `${start}${ranking.indexOf(chosen.id) > 0 ? ", the next best" : ""}. ${reason ?? ""}`.trim();
}

function describeOther(store: Store, attempt: AgentRecord, selection: Selection): string {
  const worktree = store.worktrees.latestOf(attempt.id);
  const place = worktree?.archive ? ` Its work is in ${refOf(worktree.id)}.` : "";
  return oneLine(whyNotChosen(attempt, selection, worktree?.proof), MAX_REASON_LENGTH) + place;
}

function whyNotChosen(
  { id, state, outcome, isPaused }: AgentRecord,
  selection: Selection,
  proof?: StoredProof,
): string {
  const { trials, ranking = [], chosen = "" } = selection;
  const [trial, note] = [trials?.[id], outcome?.note ?? null];
  if (!trial || note) return `did not finish (${agentStatusState({ state, note, isPaused })}). ${note ?? ""}`;
  if (trial.result === "failed") return `did not pass. ${trial.reason}`;
  if (trial.result === "unchanged") return "changed nothing.";
  if (!ranking.includes(id) && proof?.check === "already failing") return "left the check failing.";
  if (ranking.includes(id) && ranking.indexOf(id) < ranking.indexOf(chosen)) return "came first, but was not merged.";
  return trial.result === "conflict" ? "conflicts with other changes." : "was not chosen.";
}

/** The agent's descendants, without the attempts that were not chosen and their descendants. */
export function contributorsTo(store: Store, agent: AgentRecord): AgentRecord[] {
  const worker = workerOf(store, agent);
  const children = worker === agent ? store.agents.childrenOf(agent.id) : [worker];
  return children.flatMap((child) => [child, ...contributorsTo(store, child)]);
}
