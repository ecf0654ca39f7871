import { expect, test } from "vitest";
import { APIS } from "../test/support/model-server.js";
import { spend } from "../test/support/spending.js";
import { print, target } from "./figures.js";

const tokens = (amount) => ({ budget: { tokens: amount } });
const cents = (amount) => ({ budget: { costUsd: amount / 100 } });
const eight = { ...tokens(200_000), children: 8 };
const MIXED = ["image", "small", "small", "small"];

const SHAPES = {
  "1 agent, 20k": tokens(20_000),
  "1 agent, 200k": tokens(200_000),
  "1 agent, 5 cents": cents(5),
  "1 agent, 10 cents, cached": { ...cents(10), cached: true },
  "3 children, 15k": { ...tokens(15_000), children: 3 },
  "3 children, 20k": { ...tokens(20_000), children: 3 },
  "8 children, 30k": { ...eight, ...tokens(30_000) },
  ...Object.fromEntries(APIS.map((api) => [`8 children, 200k, ${api}`, { ...eight, api }])),
  "8 children, 10 cents, cached": { ...eight, ...cents(10), cached: true },
  "128 children, 1M": { ...tokens(1_000_000), children: 128 },
  "128 children of one call, 40k": { ...tokens(40_000), children: 128, work: "once" },
  "3 children with 3 each, 150k": { ...tokens(150_000), children: 3, grandchildren: 3 },
  "A workflow's own 20k": { ...tokens(20_000), children: 20, group: "workflow", work: "once" },
  "A swarm's own 60k": { ...tokens(60_000), children: 4, group: "swarm" },
  "Large results, 1 agent, 25k": { ...tokens(25_000), work: "large" },
  "Large results, 1 agent, 100k": { ...tokens(100_000), work: "large" },
  "Large results in Chinese, 1 agent, 32k": { ...tokens(32_000), work: "chinese" },
  "Large results, 1 agent, 20 cents, cached": { ...cents(20), work: "large", cached: true },
  "Large results, 8 children, 60k": { ...eight, ...tokens(60_000), work: "large" },
  "Large results, 8 children, 200k": { ...eight, work: "large" },
  "Large results, 8 children, 30 cents, cached": { ...eight, ...cents(30), work: "large", cached: true },
  "Images, 1 agent, 100k": { ...tokens(100_000), work: "image" },
  "Images, 1 child of 4, 60k": { ...tokens(60_000), children: 4, work: MIXED },
  "Compaction, 150k": { ...tokens(150_000), work: "large", limits: { contextWindow: 40_000, maxOutputTokens: 4096 } },
  "Every third call a 429": { ...eight, fault: [429, 3] },
  "Every fifth stream cut, anthropic": { ...eight, fault: ["cut", 5] },
  "Every fifth stream cut, gemini": { ...eight, api: "gemini", fault: ["cut", 5] },
  "Every fifth stream cut, openai-responses": { ...eight, api: "openai-responses", fault: ["cut", 5] },
  "Stopped with 1 call in flight, 100k": { ...tokens(100_000), halt: ["stop", 3] },
  "Crashed with 8 calls in flight, 400k": { ...eight, ...tokens(400_000), halt: ["crash", 20] },
};

const PROVIDERS = {
  "3.5 bytes a token": { billing: "realistic", counts: true },
  "the same, no counting route": { billing: "realistic" },
  "4 bytes a token, images too": { billing: "quarter" },
  "2,000 a call": { billing: "fixed" },
  "1 byte a token, whole cap": { billing: "worst" },
};

const rows = [];

test.each(Object.keys(SHAPES))("%s", async (name) => {
  const shares = [];
  for (const provider of Object.values(PROVIDERS)) {
    // This provider spends the budget before the halt is due.
    if (SHAPES[name].halt && provider.billing === "worst") continue;
    const { isSpent, share } = await spend({ ...SHAPES[name], ...provider });
    expect(isSpent).toBe(true);
    expect(share).toBeLessThanOrEqual(1);
    shares.push(share);
  }
  rows.push({ name, shares });
});

test("the usable share of a budget", () => {
  const leftOver = (at) => 1 - Math.min(...rows.map(({ shares }) => shares[at] ?? 1));
  print(
    "The share of a budget that the provider had billed when the work stopped",
    [
      ["", ...Object.keys(PROVIDERS)],
      ...rows.map(({ name, shares }) => [name, ...shares.map((share) => `${Math.floor(100 * share)} %`)]),
    ],
    ...Object.keys(PROVIDERS).map((provider, at) => target(`The most left over, ${provider}`, leftOver(at), 0.2)),
  );
});
