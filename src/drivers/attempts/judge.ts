import { taskInBrief } from "../../agent/fork.ts";
import { untilAborted } from "../../base/async.ts";
import { messageOf } from "../../base/errors.ts";
import { oneLine } from "../../base/text.ts";
import type { AttemptGate } from "../../environment/attempt-gate.ts";
import { type AgentRecord, isInterrupted } from "../../store/agents.ts";
import type { Store } from "../../store/store.ts";
import type { Tree } from "../../tree/tree.ts";
import type { Spawner } from "../spawner.ts";
import { askForPick, JUDGE_TASK, judgeBrief, numberOf, readPick } from "./judging.ts";
import { type Finished, RULE } from "./ranking.ts";

const MAX_REASON_LENGTH = 1000;

export interface Judging {
  store: Store;
  tree: Tree;
  spawner: Spawner;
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

/** After a crash this finds the judge that was started, and goes on from where that was. */
async function askJudge(candidates: readonly Finished[], judging: Judging) {
  const { store, tree, spawner, task, gate, signal } = judging;
  const entries = await Promise.all(
    candidates.map(async (candidate) => ({ ...candidate, diff: await gate.diffOf(candidate.agent.id) })),
  );
  entries.sort((a, b) => numberOf(a) - numberOf(b));
  const numbers = entries.map(numberOf);
  const prompt = judgeBrief(briefOf(store, task.id), entries);
  const request = { ...JUDGE_TASK, title: `${oneLine(task.spec.title, 70)} (judge)`, prompt };
  const key = `${task.id}/judge-${gate.selection.round}`;
  const [started] = (await spawner.spawn(task, [request], key, signal)) as [AgentRecord];
  const { id, spec, spawnKey } = started;
  if (isInterrupted(started)) tree.restartMember(task.id, started);
  for (;;) {
    await untilAborted(tree.untilEnded(id), signal);
    const { outcome } = store.agents.get(id);
    if (outcome?.state !== "done" || outcome.note !== null) throw new Error(outcome?.note ?? "It did not finish.");
    const pick = readPick(outcome.answer, numbers);
    if (pick !== null) return { pick, answer: outcome.answer };
    if (gate.selection.wasJudgeAskedAgain) throw new Error("Asked twice, it named none of the attempts.");
    const onCreate = () => gate.update({ wasJudgeAskedAgain: true });
    const again = `Your answer did not name one attempt. ${askForPick(numbers)}`;
    tree.spawn(task.id, [{ spec, spawnKey, resumes: id, prompt: again, onCreate }]);
  }
}

/** The task's first prompt, and its latest if it was resumed. */
function briefOf({ inbox }: Store, task: string): string {
  const [first] = inbox.withIds([inbox.firstPromptId(task)]);
  return [...new Set([first?.kind === "prompt" ? first.text : "", inbox.lastPrompt(task)])]
    .map(taskInBrief)
    .join("\n\n");
}
