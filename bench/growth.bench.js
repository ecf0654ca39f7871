import { afterAll, test } from "vitest";
import { print, target, whole } from "./figures.js";
import { AGENT_CASES } from "./growth/agents.js";
import { STORED_CASES } from "./growth/stored.js";

const MAX_RATIO = 1.5;
/** Two equal runs can differ by this much, so a smaller cost at the usual size counts as this. */
const NOISE_MS = 30;

const results = [];

for (const { things, size, run } of [...AGENT_CASES, ...STORED_CASES])
  test(things[0], async () => {
    const timesAt = async (items) => [await run(items)].flat();
    const [empty, usual, large] = [await timesAt(0), await timesAt(size), await timesAt(10 * size)];
    for (const [at, thing] of things.entries()) {
      const [usualMs, largeMs] = [usual, large].map((times) => Math.max(0, times[at] - empty[at]));
      results.push({ thing, size, usualMs, largeMs, ratio: largeMs / 10 / Math.max(usualMs, NOISE_MS) });
    }
  });

afterAll(() =>
  print(
    "CPU at the usual size and at ten times it (without that of an empty run)",
    [
      ["", "1x", "ms at 1x", "ms at 10x", "ratio for each item"],
      ...results.map(({ thing, size, usualMs, largeMs, ratio }) => [
        thing,
        ...[size, usualMs, largeMs].map(whole),
        ratio.toFixed(2),
      ]),
    ],
    ...results.map(({ thing, ratio }) => target(`CPU for each item at 10x, against 1x, of ${thing}`, ratio, MAX_RATIO)),
  ),
);
