import { expect, test } from "vitest";
import { Ledger } from "../../src/store/ledger.ts";
import { delegate, GO, task } from "../support/script.js";
import { createWorld } from "../support/world.js";

const SPAN = { startedAt: 0, endedAt: 1 };
const usage = (input, costUsd) => ({ input, output: 0, cacheRead: 0, cacheWrite: 0, costUsd });

test.each([
  [
    "priced calls",
    [
      ["m", usage(10, 0.1)],
      ["m", usage(20, 0.2)],
    ],
  ],
  [
    "a call without a price",
    [
      ["m", usage(10, null)],
      ["m", usage(20, 0.2)],
    ],
  ],
  [
    "a call without tokens",
    [
      ["m", usage(0, 0.5)],
      ["m", usage(0, null)],
    ],
  ],
  [
    "an external agent's turns",
    [
      ["acp/x", usage(0, 0.1)],
      ["m", usage(5, null)],
      ["m", usage(5, 0.2)],
    ],
  ],
])("a total that is kept in memory equals the stored one after %s", async (_, calls) => {
  const w = await createWorld({ script: { main: [delegate(task("a"), task("b"))], a: [delegate(task("below"))] } });
  const session = await w.open();
  const { agents } = await session.run(GO);
  const [a, b, below] = ["a", "b", "below"].map((name) => agents.find(({ title }) => title === name).id);
  const { ledger } = session.reader.context.store;
  const stored = new Ledger(ledger.db);
  ledger.keepTotalUnder(a);
  for (const [model, used] of calls) {
    ledger.usageUnder(a);
    for (const agent of [below, b]) ledger.addModelCall(session.id, agent, model, used, SPAN);
    expect(ledger.usageUnder(a)).toEqual(stored.usageUnder(a));
  }
  ledger.updateLastModelCall(below, usage(99, 9), 2);
  expect(ledger.usageUnder(a)).toEqual(stored.usageUnder(a));
});

test("a session's cost is unknown, and not 0, after a call with neither tokens nor a price", async () => {
  const w = await createWorld();
  const session = await w.open();
  const { ledger, agents } = session.reader.context.store;
  expect(ledger.usageOfSession(session.id).costUsd).toBe(0);
  ledger.addModelCall(session.id, agents.mainOf(session.id).id, "m", usage(0, null), SPAN);
  expect(ledger.usageOfSession(session.id).costUsd).toBe(null);
});
