import { readFileSync } from "node:fs";
import { expect, test, vi } from "vitest";
import * as z from "zod";
import { prepareChecks } from "../../../src/agent/calls/check-call.ts";
import { lazySchema } from "../../../src/base/lazy-schema.ts";
import { serve } from "../../support/http.js";
import { call, say } from "../../support/script.js";
import { createWorld } from "../../support/world.js";

test("runs the read-only calls of a reply in parallel, and gives their results in order", async () => {
  // The server answers neither request until both have arrived, and then answers the last request first.
  const held = [];
  const { url } = await serve((request, response) => {
    if (held.unshift(() => response.end(request.url)) === 2) for (const answer of held) answer();
  });
  const w = await createWorld({
    script: { main: [{ calls: ["/a", "/b"].map((path) => ["web_fetch", { url: url + path }]) }] },
  });
  await w.run();
  expect(w.model.requests[1].results).toEqual(["/a", "/b"]);
});

test("runs a call that may write after the calls before it, and before the calls after it", async () => {
  const cat = ["bash", { command: "cat f" }];
  const calls = [cat, ["read", { path: "f" }], ["bash", { command: "echo new > f" }], cat];
  const w = await createWorld({ files: { f: "old" }, script: { main: [{ calls }] } });
  await w.run();
  const order = w.events.flatMap(({ type }) => type.match(/^tool_(\w+)/)?.[1] ?? []);
  expect(order.join(" ")).toBe("call call result result call result call result");
  expect(w.model.requests[1].results).toEqual(["old", "1\told", "[no output]", "new"]);
});

test.each([
  [call("peruse", { path: "f" }), /no tool named "peruse". Your tools: read, write/],
  [call("read", { where: "f" }), /Wrong arguments for read.*"where".*at path/s],
  [call("read", { path: "f", limit: "ten" }), /expected number.*at limit/s],
  [call("read", '{"path": "f'), /not a valid JSON object/],
  [call("read", "[]"), /not a valid JSON object/],
  [call("read", { path: "absent" }), /absent does not exist/],
  [call("bash", { command: "x".repeat(120_001) }), /Write a script file/],
])("gives the model an error that it can act on (%#)", async (reply, error) => {
  const w = await createWorld({ script: { main: [reply] } });
  expect((await w.run()).status).toBe("done");
  expect(w.model.requests[1].turns.at(-1)).toMatchObject({ isError: true, text: expect.stringMatching(error) });
});

test("takes null for a parameter that is left out", async () => {
  const w = await createWorld({
    files: { f: "x" },
    script: { main: [call("read", { path: "f", offset: null, limit: null })] },
  });
  await w.run();
  expect(w.model.requests[1].news).toBe("1\tx");
});

test("clips any tool's long result, and saves the whole", async () => {
  const w = await createWorld({
    files: { f: `${"needle ".repeat(20)}\n`.repeat(1000) },
    script: { main: [call("grep", { pattern: "needle" })] },
  });
  await w.run();
  const { news } = w.model.requests[1];
  expect(news.length).toBeLessThan(31_000);
  expect(readFileSync(news.match(/the whole is in (\S+)/)[1], "utf8").split("\n")).toHaveLength(1000);
});

test("asks once more after an empty reply, and does not count a second empty reply as success", async () => {
  const w = await createWorld({ script: { main: [say(" "), say("Here."), {}, { reasoning: "Hm." }] } });
  expect(await w.run()).toMatchObject({ status: "done", text: "Here." });
  expect(await w.run("More.", { resume: true })).toMatchObject({
    status: "failed",
    error: "The model ended without an answer.",
  });
});

test("preparing for the first calls builds Covey's schemas, and runs no code in an extension's", () => {
  const [build, refine] = [vi.fn(() => z.object({})), vi.fn()];
  prepareChecks([{ parameters: z.object({}).refine(refine) }, { parameters: lazySchema(build) }]);
  expect([build.mock.calls.length, refine.mock.calls.length]).toEqual([1, 0]);
});
