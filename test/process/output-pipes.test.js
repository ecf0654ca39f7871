import { expect, onTestFinished, test, vi } from "vitest";
import { benchIn } from "../support/bench.js";
import { scratch } from "../support/folders.js";
import { requireSandbox } from "../support/sandbox.js";
import { bash } from "../support/script.js";
import { createWorld } from "../support/world.js";

const BY_NAME = "echo a; echo b > /dev/stderr; echo c > /dev/stdout; echo d | tee /dev/stderr";

test("every command can write to /dev/stdout and /dev/stderr, in order", async () => {
  const { text } = benchIn(scratch());
  // More commands than one batch of pipes serves.
  for (let run = 0; run < 18; run++) expect(await text("bash", { command: BY_NAME })).toBe("a\nb\nc\nd\nd");
});

test("so can a command in the sandbox, unasked, and a hook", async (context) => {
  requireSandbox(context);
  const hooks = { PostToolUse: [{ hooks: [{ command: "echo Mind the gap > /dev/stderr; exit 2" }] }] };
  const w = await createWorld({
    settings: { hooks, permissions: { mode: "edits" } },
    script: { main: [bash(BY_NAME)] },
  });
  await w.run();
  expect(w.model.requests[1].results[0]).toMatch(/^a\nb\nc\nd\nd\n.*Mind the gap/s);
});

test("so can a command when the temporary folder is missing", async () => {
  const { text } = benchIn(scratch());
  vi.stubEnv("TMPDIR", "/nonexistent/covey");
  onTestFinished(() => vi.unstubAllEnvs());
  expect(await text("bash", { command: BY_NAME })).toBe("a\nb\nc\nd\nd");
});
