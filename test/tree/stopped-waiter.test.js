import { expect, test } from "vitest";
import { createWorld } from "../support/world.js";

test("an agent that has ended cannot wait, and what it would have waited for may still fail", async () => {
  const { tree } = (await (await createWorld()).open()).parts;
  // An unhandled rejection fails the run.
  await expect(tree.waitFor("gone", Promise.reject(new Error("Aborted.")))).rejects.toThrow("has ended");
});
