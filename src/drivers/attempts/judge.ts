import { messageOf } from "../../base/errors.ts";
import { oneLine } from "../../base/text.ts";
import type { AttemptGate } from "../../environment/attempt-gate.ts";
import type { AgentRecord } from "../../store/agents.ts";
import type { Store } from "../../store/store.ts";
import type { Inspectors, Question } from "../inspectors/inspectors.ts";
import { taskOf } from "../inspectors/material.ts";
import { askForPick, type Entry, judgeBrief, numberOf, readPick } from "./judging.ts";
import { type Finished, RULE } from "./ranking.ts";

const MAX_REASON_LENGTH = 1000;

export interface Judging {
  store: Store;
  inspectors: Inspectors;
  task: AgentRecord;
  gate: AttemptGate;
  signal: AbortSignal;
}

/** Puts the best candidate first, and says why. They come in the order of `RULE`, which decides if the judge does not. */
export async function rank(candidates: readonly Finished[], judging: Judging) {
  const ids = candidates.map(({ agent }) => agent.id);
  if (ids.length === 1) return { ranking: ids, reason: "It was the only one left, so no judge was needed." };
  if (new Set(candidates.map(({ trial }) => trial.tree)).size === 1)
    return { ranking: ids, reason: "Those left had the same files, so no judge was needed." };
  try {
    const { pick, answer } = await askJudge(candidates, judging);
    const best = candidates.flatMap((candidate) => (numberOf(candidate) === pick ? candidate.agent.id : []));
    return { ranking: [...new Set([...best, ...ids])], reason: `The judge: ${oneLine(answer, MAX_REASON_LENGTH)}` };
  } catch (error) {
    judging.signal.throwIfAborted();
    const why = oneLine(messageOf(error), MAX_REASON_LENGTH);
    return { ranking: ids, reason: `The judge did not pick, so Covey went by ${RULE}. ${why}` };
  }
}

async function askJudge(candidates: readonly Finished[], judging: Judging) {
  const { store, inspectors, task, gate, signal } = judging;
  const inOrder = candidates.toSorted((a, b) => numberOf(a) - numberOf(b));
  const numbers = inOrder.map(numberOf);
  const question: Question<number> = {
    role: "judge",
    title: `${oneLine(task.spec.title, 70)} (judge)`,
    key: `${task.id}/judge-${gate.selection.round}`,
    brief: async (room) => judgeBrief(taskOf(store, task), await entriesOf(inOrder, judging), room),
    read: (answer) => readPick(answer, numbers),
    askAgain: `Your answer did not name one attempt. ${askForPick(numbers)}`,
  };
  const { inspector, finding: pick } = await inspectors.ask(task, question, signal);
  const { answer = "", note } = inspector.outcome ?? {};
  if (pick === null) throw new Error(note ?? "Asked twice, it named none of the attempts.");
  return { pick, answer };
}

/** Leaves out a candidate that the user has stopped meanwhile. */
async function entriesOf(candidates: readonly Finished[], { inspectors, gate, signal }: Judging): Promise<Entry[]> {
  const entries: Entry[] = [];
  for (const candidate of candidates) {
    const worktree = gate.waiting.get(candidate.agent.id)?.worktree;
    if (!worktree) continue;
    const viewer = await inspectors.viewerOf(candidate.agent, worktree, signal);
    entries.push({ ...candidate, viewer });
  }
  return entries;
}
