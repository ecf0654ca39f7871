// What the judge is told, and how its answer is read.
import { listOf } from "../../base/text.ts";
import { ONLY_MATERIAL, tagged, type WorkViewer } from "../inspectors/material.ts";
import type { Finished } from "./ranking.ts";

const MAX_TASK_LENGTH = 20_000;
/** Shared equally among the attempts. */
const MAX_DIFFS_LENGTH = 80_000;
const MAX_NAMED = 20;

export interface Entry extends Finished {
  viewer: WorkViewer;
}

export const askForPick = (numbers: readonly number[]): string =>
  `End your answer with the line "Winner: <number>", where the number is one of ${numbers.join(", ")}.`;

export const numberOf = ({ agent }: Finished): number => agent.spec.attempt ?? 0;

export async function judgeBrief(task: string, entries: readonly Entry[], room: number): Promise<string> {
  const [first] = entries;
  if (!first) throw new Error("No attempt was left to judge.");
  const share = Math.floor(Math.min(MAX_DIFFS_LENGTH, room) / entries.length);
  return [
    `Pick the best of these attempts at one task. ${ONLY_MATERIAL}`,
    tagged("task", first.viewer.fit(task, Math.min(MAX_TASK_LENGTH, room))),
    ...(await Promise.all(entries.map((entry) => describeEntry(entry, share)))),
    askForPick(entries.map(numberOf)),
  ].join("\n\n");
}

async function describeEntry(entry: Entry, limit: number): Promise<string> {
  const { proof, trial, viewer } = entry;
  const { diff, withheld } = await viewer.diff(limit);
  const check = trial.result === "conflict" ? "not run, as it conflicts with other changes" : (proof?.check ?? "none");
  // Quoted, so that a name with a line break cannot pass for another fact.
  const namesOf = (names: readonly string[] = []) =>
    listOf(
      names.map((name) => JSON.stringify(name)),
      MAX_NAMED,
    );
  const facts = [
    `Check: ${check}${proof?.flaky ? " (flaky)" : ""}`,
    proof?.stillFailing?.length && `Tests that still fail: ${namesOf(proof.stillFailing)}`,
    `Existing tests edited or deleted: ${namesOf(proof?.testsChanged) || "none"}`,
    `Lines changed: ${trial.size}`,
    withheld.length > 0 && `Left out of the diff, as they may hold secrets: ${namesOf(withheld)}`,
  ];
  const evidence = tagged("evidence", viewer.fit(facts.filter(Boolean).join("\n"), limit));
  return `<attempt number="${numberOf(entry)}">\n${evidence}\n${tagged("diff", diff)}\n</attempt>`;
}

const VERDICT_LINE =
  /^[\s*_#`{"]*(?:the )?(?:winner|pick|choice|best|verdict)\b(?:\W|_|is|attempt|number){0,20}(\d+)/gim;
const VERDICT_IN_TEXT =
  /\b(?:winner|pick|choose|chose)\b(?:[ :*"#]|is|attempt){1,20}(\d+)|\battempt[ #]{0,2}(\d+)\**(?: wins| is (?:the )?(?:best|winner))/gi;

/** The number that the judge picked, or `null` unless its answer clearly names one of `numbers`. */
export function readPick(answer: string, numbers: readonly number[]): number | null {
  // A line that is quoted from a diff is not the judge's own.
  const own = answer.replace(/^[ \t]*(?:[+>]|-(?! )).*$/gm, "");
  const found = (pattern: RegExp) => [...own.matchAll(pattern)].map(([, first, second]) => Number(first ?? second));
  const only = (all: number[]) => (new Set(all).size === 1 ? all[0] : undefined);
  const pick =
    found(VERDICT_LINE).at(-1) ??
    only(found(VERDICT_IN_TEXT)) ??
    only(found(/^[ *#]*(\d+)[ *.]*$/gm)) ??
    only(found(/\battempt[ #]{0,2}(\d+)/gi));
  return pick !== undefined && numbers.includes(pick) ? pick : null;
}
