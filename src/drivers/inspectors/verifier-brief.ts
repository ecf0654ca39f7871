// What a verifier is told: the task, Covey's evidence and the diff.
import { clipMiddle, listOf } from "../../base/text.ts";
import { fromRaw } from "../../workspace/git/raw-path.ts";
import type { WorkToVerify } from "../../workspace/merge/merge.ts";
import { ONLY_MATERIAL, tagged, type WorkViewer } from "./material.ts";

const MAX_NAMED = 100;
const MAX_OUTPUT_LENGTH = 4000;
const MAX_PART_LENGTH = 60_000;

export const ASK_FOR_VERDICT =
  "Begin your answer with a line that holds only your verdict, ACCEPT or REJECT. Then give your reasons.";

export async function verifierBrief(
  task: string,
  subject: WorkToVerify,
  viewer: WorkViewer,
  room: number,
): Promise<string> {
  const limit = Math.min(MAX_PART_LENGTH, room);
  const { diff, withheld } = await viewer.diff(limit, subject.work);
  const facts = [
    `Files changed, from the repository's root: ${listOf(subject.work.paths.map(fromRaw), MAX_NAMED)}`,
    withheld.length > 0 && `Left out of the diff, as they may hold secrets: ${listOf(withheld, MAX_NAMED)}`,
    ...describeTests(subject),
  ];
  return [
    "Another agent has made a change for the task below. Decide whether it is merged. Your directory has the files with the change made.",
    tagged("task", viewer.fit(task, limit)),
    tagged("evidence", viewer.fit(facts.filter(Boolean).join("\n"), limit)),
    tagged("diff", diff),
    `${ONLY_MATERIAL} ${ASK_FOR_VERDICT}`,
  ].join("\n\n");
}

function describeTests({ worktree, evidence }: WorkToVerify): string[] {
  const { check = "none", command, testsChanged = [] } = worktree.record.proof ?? {};
  const edited = `Existing tests that it edits or deletes: ${listOf(testsChanged, MAX_NAMED) || "none"}`;
  if (check === "none") return ["No check ran, so nothing has tested this change.", edited];
  const { oldTests, oldTestsFailure, newTestsFailedBefore } = evidence;
  const newTests = newTestsFailedBefore
    ? "failed, as tests of a real change do"
    : "passed, so they do not show the change";
  return [
    `The check (${command}) on the merged result: ${check}`,
    edited,
    `The new and changed tests, against the old code: ${newTestsFailedBefore === null ? "none, or no result" : newTests}`,
    `The tests as they were before, against the new code: ${oldTests === "passed" ? "no new failure" : (oldTests ?? "no result")}`,
    clipMiddle(oldTestsFailure ?? "", MAX_OUTPUT_LENGTH),
  ];
}
