import { test } from "vitest";
import { claude, claudeByWorkflow, covey, coveyOverResponses, installed } from "./agents.js";
import { AT_ONCE, CALL_MS, fanOut } from "./fan-out.js";
import { medians, NO_PEER, print, target, whole } from "./figures.js";

const ROUNDS = 5;

test("128 children at once", async () => {
  const agents = [covey, coveyOverResponses, ...installed(claude, claudeByWorkflow)];
  const results = await medians(ROUNDS, agents, (agent) => fanOut(agent, AT_ONCE));
  const [ours, , ...peers] = results;
  const [fastest] = peers.toSorted((a, b) => a.wallMs - b.wallMs);
  const against = (figure) => ours[figure] / fastest[figure];
  print(
    `${AT_ONCE} children at once, three ${CALL_MS} ms calls each (medians of ${ROUNDS})`,
    [
      ["", "wall ms", "CPU ms", "peak MB", "child's request, bytes"],
      ...results.map((result, at) => [
        agents[at].name,
        ...[result.wallMs, result.cpuMs, result.peakMb, result.childBytes].map(whole),
      ]),
    ],
    ...(fastest
      ? [
          target("Wall time, against the faster route's", against("wallMs"), 1 / 3),
          target("CPU, against the faster route's", against("cpuMs"), 1 / 4),
          target("Memory, against the faster route's", against("peakMb"), 1),
        ]
      : [NO_PEER]),
  );
});
