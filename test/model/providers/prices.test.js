import { calcPrice, findProvider } from "@pydantic/genai-prices";
import { expect, onTestFinished, test, vi } from "vitest";
import { describeUsage } from "../../../src/base/usage.ts";
import { lookUpListing } from "../../../src/model/providers/prices.ts";
import { KNOWN_PROVIDERS, Providers, splitRef } from "../../../src/model/providers/providers.ts";
import { chatChunk } from "../../support/dialects/chat.js";
import { data } from "../../support/dialects/shared.js";
import { delegate, GO, task } from "../../support/script.js";
import { createWorld } from "../../support/world.js";

const listingFor = (name, id, { api = "openai-chat", models = {} } = {}) => lookUpListing({ name, api, models }, id);
const tokens = (some) => ({ input: 0, output: 0, cacheRead: 0, cacheWrite: 0, ...some });

test("a cost that the provider reports overrides the price table", async () => {
  const w = await createWorld({ api: "openai-chat", script: { main: [{ text: "Hi.", usage: { cost: 0.4321 } }] } });
  expect((await w.run()).usage.costUsd).toBe(0.4321);
});

test.each([
  [
    "the upstream's cost and the fee",
    { cost: 0.25, is_byok: true, cost_details: { upstream_inference_cost: 1.5 } },
    1.75,
  ],
  ["the table's price if the upstream's is missing", { cost: 0, is_byok: true }, 1],
  ["only the cost, on OpenRouter's key", { cost: 2, is_byok: false, cost_details: { upstream_inference_cost: 2 } }, 2],
])("OpenRouter with the user's own key: the budget is charged %s", async (_, billing, dollars) => {
  const usage = { prompt_tokens: 1e6, completion_tokens: 0, ...billing };
  const raw = chatChunk({ content: "Hi." }, "stop") + data({ id: "c", choices: [], usage });
  const w = await createWorld({ api: "openai-chat", script: { main: [{ raw }] } });
  const session = await w.open({ budget: { costUsd: 10 } });
  expect((await session.run(GO)).usage.costUsd).toBe(dollars);
  expect(await session.command("/budget")).toContain(`$${(10 - dollars).toFixed(2)}`);
});

test("an unknown price stays unknown, and makes the tree's total unknown", async () => {
  const w = await createWorld({
    script: { main: [delegate(task("priced"), task("unpriced", { model: "mock/mystery" }))] },
  });
  const { usage, agents } = await w.run();
  expect(agents.map((agent) => agent.usage.costUsd)).toEqual([expect.any(Number), null]);
  expect(usage).toEqual({ ...w.model.billed, costUsd: null });
  expect(w.model.of("main").at(-1).heard).toContain("cost unknown");
});

test("an unknown or tiny cost is never printed as zero", async () => {
  const w = await createWorld();
  expect((await w.cli("-p", "-m", "mock/mystery", GO)).stderr).toMatch(/tokens, cost unknown/);
  expect(describeUsage({ ...tokens({ input: 1 }), costUsd: 0.000001 })).toBe("1 token, under $0.0001");
});

test("prices a model from the price package, with a separate rate for cache reads", async () => {
  const { costOf, contextWindow } = await listingFor("openai", "gpt-4o");
  expect(costOf(tokens({ input: 1e6, cacheRead: 1e6, output: 1e6 }))).toBeCloseTo(2.5 + 1.25 + 10);
  expect(contextWindow).toBe(128_000);
});

test.each(["anthropic", "openai", "google", "deepseek", "openrouter"])(
  "every model of %s costs what the price package quotes",
  async (providerId) => {
    const usage = { input_tokens: 7000, output_tokens: 300, cache_read_tokens: 4000, cache_write_tokens: 2000 };
    for (const { id } of findProvider({ providerId }).models) {
      const quoted = calcPrice(usage, id, { providerId })?.total_price;
      const { costOf } = await listingFor(providerId, id);
      if (quoted)
        expect(costOf({ input: 1000, output: 300, cacheRead: 4000, cacheWrite: 2000 }), id).toBeCloseTo(quoted, 9);
    }
  },
);

test("a price that changes with the hour or with the prompt's size is followed", async () => {
  const { costOf } = await listingFor("deepseek", "deepseek-v4-pro-0813");
  onTestFinished(() => vi.useRealTimers());
  const costs = ["00:59:59", "01:00:00"].map((time) => {
    vi.setSystemTime(`2026-12-01T${time}Z`);
    return costOf(tokens({ input: 1e6 }));
  });
  expect(costs).toEqual([0.66, 1.32]);
  const haiku = await listingFor("anthropic", "claude-haiku-5-5");
  expect(haiku.costOf(tokens({ input: 1e6 })) / haiku.costOf(tokens({ input: 1e3 }))).toBeCloseTo(5000);
});

test.each(["deepseek-v4-pro", "deepseek-flash"])("%s costs what the package quotes at every hour", async (id) => {
  const { costOf, contextWindow } = await listingFor("deepseek", id);
  const usage = { input_tokens: 3e6, output_tokens: 1e6, cache_read_tokens: 2e6 };
  onTestFinished(() => vi.useRealTimers());
  for (let hour = 0; hour < 24; hour++) {
    vi.setSystemTime(Date.UTC(2026, 11, 1, hour, 30));
    const { total_price: quoted, model } = calcPrice(usage, id, { providerId: "deepseek" });
    expect(costOf(tokens({ input: 1e6, output: 1e6, cacheRead: 2e6 }))).toBeCloseTo(quoted, 9);
    expect(contextWindow).toBe(model.context_window);
  }
});

test("no provider's default model loads the price package", async () => {
  vi.resetModules();
  vi.doMock("@pydantic/genai-prices", () => ({}));
  onTestFinished(() => vi.doUnmock("@pydantic/genai-prices"));
  const prices = await import("../../../src/model/providers/prices.ts");
  for (const { name, keyVariable } of KNOWN_PROVIDERS.filter(({ keyVariable }) => keyVariable)) {
    const providers = new Providers({}, { [keyVariable]: "dummy" });
    const { contextWindow } = await prices.lookUpListing(providers.get(name), splitRef(providers.defaultModel)[1]);
    expect(contextWindow).toBeGreaterThan(0);
  }
});

test("charges GPT's long-context rate above 272,000 tokens", async () => {
  const { costOf } = await listingFor("openai", "gpt-6.2-sol");
  expect(costOf(tokens({ input: 200_000, output: 1000 }))).toBeCloseTo(0.41);
  expect(costOf(tokens({ input: 300_000, output: 1000 }))).toBeCloseTo(1.215);
});

test("a gateway to a vendor's API gets that vendor's prices, and a Chat server gets none", async () => {
  const used = tokens({ input: 1e6 });
  expect((await listingFor("gateway", "claude-sonnet-5-6", { api: "anthropic" })).costOf(used)).toBe(2);
  expect((await listingFor("ollama", "gpt-4o")).costOf(used)).toBeNull();
});

test("the settings override the tables, and cached tokens without a price cost as much as input", async () => {
  const models = { "gpt-4o": { contextWindow: 8000, price: { input: 7, output: 9 } } };
  const own = await listingFor("openai", "gpt-4o", { models });
  expect(own.costOf(tokens({ cacheRead: 1e6 }))).toBe(7);
});
