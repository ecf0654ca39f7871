import { expect, test } from "vitest";
import { covey } from "./agents.js";
import { medians, print, target, whole } from "./figures.js";
import { measure, newPlace } from "./measure.js";
import { briefOf, startModel } from "./model.js";

const ROUNDS = 5;
const CHILDREN = 32;
const CALL_MS = 200;
const CHECK = "sleep 2";

/** Each child writes a file of its own in a worktree. A measurement counts only if every file has landed. */
async function mergeAll({ check, atOnce }) {
  const place = newPlace();
  const tasks = Array.from({ length: CHILDREN }, (_, child) => ({
    title: `Part ${child}`,
    prompt: briefOf(child),
    isolation: "worktree",
  }));
  const model = await startModel({
    opening: [["agent", { tasks }]],
    steps: [(child) => ["write", { path: `part-${child}.txt`, content: "Done.\n" }]],
    childDelayMs: CALL_MS,
  });
  const args = ["--settings", JSON.stringify({ merge: { check } })];
  const figures = await measure(covey, place, model, { atOnce, args });
  expect(Object.keys(place.files()).filter((name) => name.startsWith("part-"))).toHaveLength(CHILDREN);
  return figures;
}

test.each([4, CHILDREN])("merges with and without a check, %i children at once", async (atOnce) => {
  const cases = [null, CHECK].map((check) => ({ check, atOnce }));
  const [without, checked] = await medians(ROUNDS, cases, mergeAll);
  print(
    `${CHILDREN} isolated children, ${atOnce} at once, two ${CALL_MS} ms calls each (medians of ${ROUNDS})`,
    [
      ["check", "wall ms", "CPU ms"],
      ["none", whole(without.wallMs), whole(without.cpuMs)],
      [CHECK, whole(checked.wallMs), whole(checked.cpuMs)],
    ],
    target("With the check, against none", checked.wallMs / without.wallMs, 1.8),
  );
});
