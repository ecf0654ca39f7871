// SEEDS=500 makes a long run, and FIRST_SEED picks where it starts.
import { expect, test } from "vitest";
import { APIS } from "../support/model-server.js";
import { randomFrom } from "../support/simulation.js";
import { spend } from "../support/spending.js";

const { SEEDS = 16, FIRST_SEED = 1 } = process.env;
const seeds = Array.from({ length: Number(SEEDS) }, (_, n) => Number(FIRST_SEED) + n);

function shapeOf(seed) {
  const { below, pick } = randomFrom(seed);
  const billing = pick(["worst", "worst", "worst", "realistic", "fixed"]);
  const size = 5000 + below(billing === "worst" ? 150_000 : 30_000);
  const group = pick([undefined, undefined, "workflow", "swarm"]);
  return {
    billing,
    group,
    budget: pick([{ tokens: size }, { costUsd: size / 1e6 }]),
    api: pick(APIS),
    children: below(5) + (group ? 2 : 0),
    grandchildren: group ? 0 : pick([0, 0, 2]),
    work: [0, 1, 2].map(() => pick(["small", "small", "large", "chinese", "image"])),
    cached: pick([true, false]),
    counts: pick([true, false]),
    fault: pick([undefined, ["cut", 3 + below(4)], [429, 4], [529, 4]]),
    limits: pick([{}, { maxOutputTokens: 500 }, { contextWindow: 24_000, maxOutputTokens: 2000 }]),
  };
}

test.each(seeds)(
  "a budget is never passed, whatever the tree and the provider's way of counting (seed %i)",
  async (seed) => {
    const shape = shapeOf(seed);
    const { share } = await spend(shape);
    expect(share, JSON.stringify(shape)).toBeLessThanOrEqual(1);
  },
);
