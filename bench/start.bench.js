import { test } from "vitest";
import { claude, codex, covey, coveyOverResponses, installed } from "./agents.js";
import { medians, NO_PEER, print, target, whole } from "./figures.js";
import { measure, newPlace } from "./measure.js";
import { startModel } from "./model.js";

const ROUNDS = 11;

test("start to first request", async () => {
  const agents = [covey, coveyOverResponses, ...installed(claude, codex)];
  const places = new Map(agents.map((agent) => [agent, newPlace()]));
  const start = async (agent) => measure(agent, places.get(agent), await startModel());
  // A first start sets up the agent's home, which a user meets once.
  const firsts = await medians(1, agents, start);
  const results = await medians(ROUNDS, agents, start);
  const [ours, claudes] = [covey, claude].map((agent) => results[agents.indexOf(agent)]);
  print(
    `Start to first model request (medians of ${ROUNDS})`,
    [
      ["", "ms", "in a new home", "request, bytes"],
      ...results.map(({ startMs, bytes }, at) => [agents[at].name, ...[startMs, firsts[at].startMs, bytes].map(whole)]),
    ],
    claudes ? target("Start, against Claude Code's", ours.startMs / claudes.startMs, 1) : NO_PEER,
  );
});
