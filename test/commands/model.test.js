import { expect, test } from "vitest";
import { serve } from "../support/http.js";
import { delegate, GO, say, task } from "../support/script.js";
import { openTerminal } from "../support/terminal.js";
import { createWorld } from "../support/world.js";

const KEYS = { ANTHROPIC_API_KEY: "dummy-anthropic-1", DEEPSEEK_API_KEY: "dummy-deepseek-1" };

test("/model lists the models of every provider that has a key, with prices", async () => {
  const w = await createWorld({ env: KEYS, routes: { "/v1/models": () => ({ data: [{ id: "served" }] }) } });
  const unlisted = { api: "openai-chat", baseUrl: w.mock.baseUrl };
  w.configure({
    providers: { mock: w.mock, unlisted, keyless: { ...w.mock, apiKeyEnv: "UNSET" } },
    modelAliases: { gpt: "openai/gpt-6.2-sol" },
  });
  const text = (await (await w.open()).command("/model")).replace(/ +/g, " ");
  for (const line of [
    "mock/m $1 in, $5 out",
    "unlisted/served price unknown",
    "anthropic/claude-opus-5-6 $4 in, $20 out",
    "anthropic/claude-haiku-5-5 $0.1 in, $0.5 out",
    "deepseek/deepseek-flash $",
  ])
    expect(text).toContain(line);
  expect(text).not.toMatch(/openai\/|keyless|ollama/);
});

test("/model asks a server for its models in the way of its API", async () => {
  const { url } = await serve(({ url: path, headers }, response) => {
    const list = headers["anthropic-version"] ? { data: [{ id: "one" }] } : { models: [{ name: "models/two" }] };
    response.writeHead(path.endsWith("/models") ? 200 : 404).end(JSON.stringify(list));
  });
  const w = await createWorld();
  w.configure({
    providers: { mock: w.mock, a: { api: "anthropic", baseUrl: url }, g: { api: "gemini", baseUrl: url } },
  });
  expect(await (await w.open()).command("/model")).toMatch(/a\/one .*g\/two /s);
});

test("the model picker shows the prices", async () => {
  const t = await openTerminal(await createWorld({ env: KEYS }));
  await t.submit("/model");
  await t.shows(/mock\/m \(in use\) +\$1 in, \$5 out/, /anthropic\/claude-sonnet-5-6 +\$2 in, \$10 out/);
});

test("/effort sets the effort of the next turn, of new children and of the reopened session", async () => {
  const w = await createWorld({ script: { main: [delegate(task("child"))] }, settings: { effort: "low" } });
  const session = await w.open();
  expect(await session.command("/effort")).toContain("The effort is low.");
  await expect(session.command("/effort huge")).rejects.toThrow('"huge" is not an effort. Use /effort none|');
  expect(await session.command("/effort HIGH")).toBe("The effort is high.");
  await session.run(GO);
  await session.close();
  const reopened = await w.open({ resume: true });
  await reopened.run(GO);
  expect(w.model.of("child")).toHaveLength(1);
  expect(new Set(w.model.requests.map(({ effort }) => effort))).toEqual(new Set(["high"]));
  expect(await reopened.command("/effort default")).toBe("The effort is low.");
});

test("/clear keeps the effort that /effort chose", async () => {
  const w = await createWorld();
  const t = await openTerminal(w);
  await t.submit("/effort max");
  await t.shows("The effort is max");
  await t.submit("/clear");
  await t.hides("The effort is max");
  await t.submit(GO);
  expect((await w.model.asked("main")).effort).toBe("max");
});

test.each([
  ["an answer", say("The old answer.")],
  ["a failure", { status: 400 }],
])("a run of /model or /effort gives the command's output, and not %s of an earlier turn", async (_, reply) => {
  const session = await (await createWorld({ script: { main: reply } })).open();
  await session.run(GO);
  expect(await session.run("/model mock/m")).toMatchObject({ status: "done", text: "The model is mock/m." });
  expect(await session.run("/effort high")).toMatchObject({ status: "done", text: "The effort is high." });
});
