import { test } from "vitest";
import { COVEY_ON_EACH_API, claude, claudeByWorkflow, installed } from "./agents.js";
import { AT_ONCE, CALL_MS, fanOut } from "./fan-out.js";
import { medians, NO_PEER, print, target, whole } from "./figures.js";

const ROUNDS = 5;

/** The most that each of `COVEY_ON_EACH_API` may take, as a share of what Claude Code's faster route takes. */
const ON_OTHER_APIS = { wallMs: 0.3, cpuMs: 0.25, peakMb: 0.6 };
const TARGETS = [
  ["Anthropic", { wallMs: 0.25, cpuMs: 0.18, peakMb: 0.5 }],
  ["Responses", ON_OTHER_APIS],
  ["Chat", ON_OTHER_APIS],
  ["Gemini", ON_OTHER_APIS],
];
const FIGURES = { wallMs: "wall time", cpuMs: "CPU", peakMb: "memory" };

test("128 children at once", async () => {
  const agents = [...COVEY_ON_EACH_API, ...installed(claude, claudeByWorkflow)];
  const results = await medians(ROUNDS, agents, (agent) => fanOut(agent, AT_ONCE));
  const [fastest] = results.slice(COVEY_ON_EACH_API.length).toSorted((a, b) => a.wallMs - b.wallMs);
  const verdicts = ([api, most], at) =>
    Object.entries(FIGURES).map(([figure, name]) =>
      target(`${api}: ${name}, against the faster route's`, results[at][figure] / fastest[figure], most[figure]),
    );
  print(
    `${AT_ONCE} children at once, three ${CALL_MS} ms calls each (medians of ${ROUNDS})`,
    [
      ["", "wall ms", "CPU ms", "peak MB", "child's request, bytes"],
      ...results.map((result, at) => [
        agents[at].name,
        ...[result.wallMs, result.cpuMs, result.peakMb, result.childBytes].map(whole),
      ]),
    ],
    ...(fastest ? TARGETS.flatMap(verdicts) : [NO_PEER]),
  );
});
