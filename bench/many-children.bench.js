import { test } from "vitest";
import { covey } from "./agents.js";
import { AT_ONCE, fanOut } from "./fan-out.js";
import { medians, print, target, whole } from "./figures.js";

const ROUNDS = 5;

test("1,000 children", async () => {
  const sizes = [0, 100, 1000];
  const [none, ...results] = await medians(ROUNDS, sizes, (children) => fanOut(covey, children));
  const each = results.map(({ cpuMs }, at) => (cpuMs - none.cpuMs) / sizes[at + 1]);
  print(
    `More children, ${AT_ONCE} at once (medians of ${ROUNDS}; CPU for each leaves out that of a run with none)`,
    [
      ["children", "wall ms", "CPU ms", "CPU ms for each", "peak MB"],
      ...results.map((result, at) => [
        ...[sizes[at + 1], result.wallMs, result.cpuMs].map(whole),
        each[at].toFixed(1),
        whole(result.peakMb),
      ]),
    ],
    target("CPU for each child at 1,000, against that at 100", each[1] / each[0], 1.3),
    target("Peak MB at 1,000", results[1].peakMb, 400),
  );
});

test("children that print a lot", async () => {
  const steps = [["bash", { command: "yes 'A line of a long build log.' | head -c 5000000" }]];
  const env = { NODE_OPTIONS: "--max-old-space-size=512" };
  const rows = [];
  // Memory has levelled off if more children take no more of it.
  for (const children of [200, 400, 800]) {
    const { wallMs, peakMb } = await fanOut(covey, children, { steps, env });
    rows.push([children, wallMs, peakMb].map(whole));
  }
  print(`Children that each print 5 MB, ${AT_ONCE} at once, in a 512 MB heap`, [
    ["children", "wall ms", "peak MB"],
    ...rows,
  ]);
});
