import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { deferred } from "../../src/base/async.ts";
import { openEditor, startEditor } from "../support/acp.js";
import { bash, call, delegate, GO, hang, say, task } from "../support/script.js";
import { everything, unruly } from "../support/servers.js";
import { createWorld } from "../support/world.js";

const write = (path, content = "x") => call("write", { path, content });
const isMethod = (method) => (message) => message.method === method;

test("sessions work at once, each in its own directory and under the flags", async () => {
  const w = await createWorld({ script: { main: [write("one")], b: [write("two")] } });
  w.write("../other/.git/HEAD", "");
  const editor = await openEditor(w, { flags: { mode: "ask" } });
  const [first, second] = await Promise.all([editor.open(), editor.open({ cwd: w.path("../other") })]);
  await Promise.all([editor.prompt(first, GO), editor.prompt(second, "<<b>> Go.")]);
  expect([w.read("one"), w.read("../other/two"), w.read("two")]).toEqual(["x", "x", null]);
  expect(
    editor
      .asked()
      .map(({ sessionId }) => sessionId)
      .sort(),
  ).toEqual([first, second].sort());
  const listed = async (params) => (await editor.call("session/list", params)).sessions;
  expect(await listed({ cwd: w.cwd })).toMatchObject([{ sessionId: first, cwd: w.cwd, title: GO }]);
  expect([(await listed({})).length, await listed({ cwd: w.path("gone") })]).toEqual([2, []]);
});

test("the list comes in pages", async () => {
  const w = await createWorld();
  const editor = await openEditor(w);
  const id = await editor.open();
  await editor.prompt(id, GO);
  const [{ usedAt }] = await editor.launcher.pageOfSessions({ limit: 1 });
  expect(await editor.launcher.pageOfSessions({ after: { usedAt, id }, limit: 1 })).toEqual([]);
  expect(await editor.launcher.pageOfSessions({ after: { usedAt, id: "~" }, limit: 1 })).toHaveLength(1);

  const all = Array.from({ length: 70 }, (_, at) => ({ id: `s${at}`, cwd: w.cwd, usedAt: 100 - at, firstPrompt: "" }));
  editor.launcher.pageOfSessions = async ({ after, limit }) =>
    all.filter((session) => !after || session.usedAt < after.usedAt).slice(0, limit);
  const first = await editor.call("session/list", {});
  const second = await editor.call("session/list", { cursor: first.nextCursor });
  expect([...first.sessions, ...second.sessions].map(({ sessionId }) => sessionId)).toEqual(all.map(({ id }) => id));
  expect(second.nextCursor).toBeUndefined();
});

test("load replays the conversation, resume does not, and both go on with it", async () => {
  const main = [write("a"), delegate(task("kid")), say("First."), say("Second.")];
  const w = await createWorld({ script: { main }, settings: { subagents: { background: "never" } } });
  const { session } = await w.run();
  const editor = await openEditor(w);
  await editor.load(session);
  expect([editor.updates("user_message_chunk")[0].content.text, editor.text()]).toEqual([GO, "First."]);
  expect(editor.toolCalls().map(({ title, status }) => `${title} ${status}`)).toEqual([
    "write a completed",
    "agent kid completed",
    "kid (general-purpose) completed",
  ]);
  await editor.call("session/close", { sessionId: session });
  await expect(editor.prompt(session, "Hi.")).rejects.toMatchObject({ code: -32002 });

  const later = await openEditor(w);
  await later.load(session, "session/resume");
  await later.prompt(session, "More.");
  expect([later.text(), later.toolCalls()]).toEqual(["Second.", []]);
});

test("a session that was closed elsewhere is opened again by a prompt, in the mode that it had", async () => {
  const w = await createWorld({ script: { main: [say("One."), write("made")] } });
  const editor = await openEditor(w, { pick: () => "deny" });
  const sessionId = await editor.open();
  await editor.call("session/set_mode", { sessionId, modeId: "ask" });
  await editor.prompt(sessionId, GO);
  await editor.launcher.clients[0].close();
  await editor.call("session/list", {});
  expect([await editor.prompt(sessionId, "More."), editor.asked().length, w.read("made")]).toEqual([
    "end_turn",
    1,
    null,
  ]);
});

test("a session that a later editor opens keeps a stricter mode, and not a looser one", async () => {
  const w = await createWorld();
  const first = await openEditor(w);
  const [strict, loose] = [await first.open(), await first.open()];
  await first.call("session/set_mode", { sessionId: strict, modeId: "plan" });
  await first.call("session/set_mode", { sessionId: loose, modeId: "auto" });
  await first.close();
  const later = await openEditor(w, { flags: { mode: "edits" } });
  const opened = [await later.load(strict, "session/resume"), await later.load(loose)];
  expect(opened.map(({ modes }) => modes.currentModeId)).toEqual(["plan", "edits"]);
});

test("a session that a process holds without a socket is refused", async () => {
  const w = await createWorld();
  const { id } = await w.open();
  await expect((await openEditor(w)).load(id)).rejects.toThrow("is open in another Covey");
});

test("a spent budget is an error that says what to do, and the work can be recovered after a load", async () => {
  const w = await createWorld({ script: { main: [say("Paid for.")] } });
  const editor = await openEditor(w, { flags: { budget: { tokens: 10 } } });
  const id = await editor.open();
  await expect(editor.prompt(id, GO)).rejects.toThrow(/budget.*\/agents recover/s);
  await editor.close();
  const later = await openEditor(w);
  await later.load(id);
  await later.prompt(id, "/budget tokens none");
  expect(later.text()).toContain("/agents recover");
  expect(await later.prompt(id, "/agents recover")).toBe("end_turn");
  expect(later.text()).toContain("Paid for.");
});

test("modes, models and effort are offered and set, and a command's change is sent", async () => {
  const w = await createWorld();
  w.configure({ providers: { mock: { ...w.mock, models: { ...w.mock.models, n: w.mock.models.m } } } });
  const editor = await openEditor(w);
  const { sessionId, modes, configOptions } = await editor.call("session/new", { cwd: w.cwd, mcpServers: [] });
  expect(modes.availableModes.map(({ id }) => id)).toEqual(["plan", "ask", "edits", "auto"]);
  expect(configOptions[1].options.map(({ value }) => value)).toContain("mock/n");
  const set = (configId, value) => editor.call("session/set_config_option", { sessionId, configId, value });
  await editor.call("session/set_mode", { sessionId, modeId: "ask" });
  await set("model", "mock/n");
  const valuesOf = (answer) => answer.configOptions.map(({ currentValue }) => currentValue);
  expect(valuesOf(await set("effort", "high"))).toEqual(["ask", "mock/n", "high"]);
  for (const wrong of [
    ["mode", "x"],
    ["effort", "x"],
    ["x", "x"],
    ["model", "nobody/x"],
  ])
    await expect(set(...wrong)).rejects.toMatchObject({ code: -32602 });
  await editor.prompt(sessionId, "/permissions plan");
  expect(editor.updates("current_mode_update").at(-1).currentModeId).toBe("plan");
  await editor.prompt(sessionId, GO);
  expect(w.model.requests[0].body.model).toBe("n");
});

test.each([
  ["no model is set", { model: undefined, providers: {} }],
  ["the model has no key", {}],
])("if %s, the editor is told to log in", async (_, settings) => {
  const editor = await openEditor(await createWorld({ settings, env: { MOCK_KEY: undefined } }));
  await expect(editor.open()).rejects.toMatchObject({ code: -32000, message: expect.stringContaining("covey login") });
  expect(await editor.call("authenticate", { methodId: editor.info.authMethods[0].id })).toEqual({});
});

test("an untrusted project is told of, and does not block the editor's servers, whose secrets are not stored", async () => {
  const token = "tok-9f8a7b6c5d4e3f2a1b0c";
  const files = { ".mcp.json": { mcpServers: { theirs: unruly() } } };
  const w = await createWorld({ files, script: { main: [call("mcp__mine__get-env")] } });
  const editor = await openEditor(w);
  const id = await editor.open({
    mcpServers: [{ name: "mine", ...everything(), env: [{ name: "MY_TOKEN", value: token }] }],
  });
  await editor.prompt(id, GO);
  expect(editor.text()).toMatch(/ignored mcpServers.*covey trust/);
  expect(JSON.stringify(editor.toolCalls())).toContain("MY_TOKEN");
  await editor.close();
  const stored = ["covey.db", "covey.db-wal"].map((name) => w.read(`${w.home}/${name}`, "latin1"));
  expect(JSON.stringify([stored, editor.heard, w.model.requests.map(({ body }) => body)])).not.toContain(token);
});

test("the editor's HTTP server gets its headers, with no variable expanded", async () => {
  const seen = deferred();
  const server = createServer((request, response) => {
    seen.resolve(request.headers.authorization);
    response.writeHead(500).end();
  }).listen(0, "127.0.0.1");
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, "listening");
  const w = await createWorld();
  const editor = await openEditor(w);
  const url = `http://127.0.0.1:${server.address().port}/mcp`;
  const value = `Bearer $& \${HOME} $\${UNSET:-x}`;
  await editor.open({
    mcpServers: [{ type: "http", name: "web", url, headers: [{ name: "Authorization", value }] }],
  });
  expect(await seen.promise).toBe(value);
});

async function worldThatAsksAtStart() {
  const answer = deferred();
  const asks = (host) => host.at("sessionStart", () => host.confirm("Start the database?", "").then(answer.resolve));
  return { w: await createWorld({ extensions: { asks } }), answer: answer.promise };
}

test("what holds up a session's opening is asked in a form", async () => {
  const { w, answer } = await worldThatAsksAtStart();
  const editor = await openEditor(w, { capabilities: { elicitation: { form: {} } } });
  const opening = editor.open();
  const { id, params } = await editor.next(isMethod("elicitation/create"));
  editor.send({ id, result: { action: "accept" } });
  await opening;
  expect([params.message, await answer]).toEqual(["Start the database?", true]);
});

test("without forms, it is declined with a warning that quotes it", async () => {
  const { w, answer } = await worldThatAsksAtStart();
  const editor = await openEditor(w);
  await editor.prompt(await editor.open(), GO);
  expect([await answer, editor.text()]).toEqual([false, expect.stringMatching(/declined.*Start the database/)]);
});

test("bad messages get errors, and the server goes on", async () => {
  const w = await createWorld();
  const editor = await openEditor(w);
  const sessionId = await editor.open();
  for (const line of ["{", "[]", "null", '{"id":{}}']) editor.write(line);
  editor.send({ method: "session/cancel", params: { sessionId: "none" } });
  const codeOf = (method, params) => editor.call(method, params).catch(({ code }) => code);
  const codes = await Promise.all([
    codeOf("constructor", {}),
    codeOf("session/new", { cwd: "relative" }),
    codeOf("session/new", { cwd: w.path("gone") }),
    codeOf("session/new", { cwd: w.cwd, mcpServers: [{ name: "x" }] }),
    codeOf("session/list", { cursor: "?" }),
    codeOf("session/load", { cwd: w.root, sessionId }),
    codeOf("session/prompt", { sessionId, prompt: [{ type: "audio", data: "" }] }),
    codeOf("session/prompt", { sessionId, prompt: [{ type: "text", text: " " }] }),
    codeOf("session/load", { cwd: w.cwd, sessionId: "zzz" }),
  ]);
  expect(codes).toEqual([-32601, ...Array(7).fill(-32602), -32002]);
  expect(editor.heard.filter(({ id }) => id === null).map(({ error }) => error.code)).toEqual([
    -32700, -32600, -32600, -32600,
  ]);
  expect(await editor.prompt(sessionId, GO)).toBe("end_turn");
});

test("the command prints only the protocol, and work outlasts the editor, with its request shown again", async () => {
  const w = await createWorld({ script: { main: [bash("touch made"), say("Made."), hang] } });
  w.write(
    `${w.home}/extensions/noisy.js`,
    'export default () => { console.log("noise"); process.stdout.write("noise"); };',
  );
  const flags = ["--permission-mode", "ask"];
  const first = await startEditor(w, { flags, pick() {} });
  const id = await first.open();
  void first.prompt(id, GO).catch(() => {});
  await first.next(isMethod("session/request_permission"));
  const { code, stdout, stderr } = await first.close();
  expect([code, stdout.includes("noise")]).toEqual([0, false]);
  expect(stderr).toContain(`covey attach ${id}`);

  const second = await startEditor(w, { flags });
  await second.load(id);
  await second.next(({ params }) => params?.update?.content?.text?.includes("Made."));
  expect([w.read("made"), second.toolCalls().map(({ status }) => status)]).toEqual(["", ["completed"]]);
  await second.load(id);
  await second.call("session/close", { sessionId: id });
  expect((await second.close()).stderr).toBe("");
});
