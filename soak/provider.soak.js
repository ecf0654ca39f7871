import { expect, test } from "vitest";
import { APIS } from "../test/support/model-server.js";
import { GO } from "../test/support/script.js";
import { randomFor } from "./support/chance.js";
import { createJob } from "./support/job.js";
import { tallyOf } from "./support/tally.js";

const BOUND_MS = 240_000;
const FAILURES = {
  429: () => ({ status: 429, headers: { "retry-after": "1" } }),
  529: () => ({ status: 529 }),
  reset: (reply) => ({ ...reply, breaks: "reset" }),
  stall: (reply) => ({ ...reply, breaks: "stall" }),
  "truncated stream": (reply) => ({ ...reply, breaks: "truncate" }),
};
const tally = tallyOf("A failing provider");

async function runOn(api) {
  const random = randomFor(api);
  const kinds = Object.keys(FAILURES);
  let failures = 0;
  function spoil(reply) {
    tally("calls");
    if (random() >= 1 / 5) return reply;
    const kind = kinds[failures++ % kinds.length];
    tally(`calls that failed: ${kind}`);
    return FAILURES[kind](reply);
  }
  const job = await createJob({ api, spoil, provider: { idleTimeoutMs: 3000 } });
  await job.expectDone(await job.cli("-p", GO, "--output-format", "json"));
  expect(failures, `Failures on ${api}`).toBeGreaterThan(0);
  tally("runs in which every child finished");
}

test("every child finishes when one call in five fails, on each API", { timeout: BOUND_MS }, async () => {
  await Promise.all(APIS.map(runOn));
});
