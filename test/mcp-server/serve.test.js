import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { deferred } from "../../src/base/async.ts";
import { sessionLister } from "../support/background.js";
import { createRepositoryWorld } from "../support/repository.js";
import { bash, call, createGate, GO, hang, isolated, say, task } from "../support/script.js";
import { soon } from "../support/servers.js";
import { connect, served } from "./client.js";

const write = (path) => call("write", { path, content: "x\n" });
const has = (w, path) => existsSync(join(w.cwd, path));
const ASKING = { script: { a: [write("made"), say("Done.")] }, settings: { permissions: { mode: "ask" } } };
const FORMS = { elicitation: {} };

/** A reply that never comes, and a promise that resolves once it is asked for. */
function hanging() {
  const { promise, resolve } = deferred();
  return { reached: promise, reply: () => resolve() ?? hang() };
}

async function attach(launcher, w) {
  const client = await launcher.open({ cwd: w.cwd, resume: true }, "terminal");
  onTestFinished(() => client.disconnect());
  return client;
}

test("lists its tools with no session and no key, and a start then points to covey login", async () => {
  const { mcp, launcher } = await served({ settings: { model: "anthropic/claude-sonnet-4-5" } });
  const { tools } = await mcp.request("tools/list");
  expect([tools.map(({ name }) => name), launcher.servers]).toEqual([["start", "wait", "send", "stop"], []]);
  const failed = await mcp.tool("start", { tasks: [task("a")] });
  expect(failed).toMatchObject({ isError: true, text: expect.stringContaining("covey login") });
});

test("merges tasks' work with no call by the main agent, gives each report once, and undoes a job", async () => {
  const script = { a: [write("a.txt"), say("Made a.")], b: [write("b.txt"), say("Made b.")] };
  const { w, mcp, launcher } = await served({ script }, { create: createRepositoryWorld });
  const [a] = await mcp.start(isolated("a"));
  expect(await mcp.wait()).toMatch(/<report id=.*merged.*Made a\./s);
  expect(await mcp.wait()).not.toContain("Made a.");
  expect(await mcp.wait({ ids: [a] })).toContain("Made a.");
  await mcp.start(isolated("b", { after: [a] }));
  expect(await mcp.wait()).toContain("Made b.");
  expect([w.model.requests.length, (await launcher.listSessions(w.cwd)).length]).toEqual([4, 1]);
  await w.run("/undo", { resume: true });
  expect([has(w, "a.txt"), has(w, "b.txt")]).toEqual([true, false]);
});

test("passes on a child's question, which send answers", async () => {
  const { w, mcp } = await served({ script: { a: [call("ask", { question: "Which colour?" }), say("Painted.")] } });
  await mcp.start(task("a", { name: "painter" }));
  expect(await mcp.wait()).toMatch(/Which colour\?.*Answer with send\./s);
  expect(await mcp.wait({ seconds: 0 })).toContain("Which colour?");
  await mcp.tool("send", { to: "painter", text: "/undo @teal" });
  expect(await mcp.wait()).toContain("Painted.");
  expect(JSON.stringify(w.model.requests.at(-1))).toContain("/undo @teal");
});

test("pages a long answer, and bounds a result", async () => {
  const long = [say(`${"x ".repeat(9000)}THE END`)];
  const { mcp } = await served({ script: { a: long, b: long, c: long } });
  const [a] = await mcp.start(task("a"), task("b"), task("c"));
  expect(await mcp.wait()).toMatch(/Read on with wait \{.*1 more did not fit/s);
  expect((await mcp.wait()).match(/<report/g)).toHaveLength(1);
  expect(await mcp.wait({ ids: [a], offset: 16_000 })).toContain("THE END");
});

test("ends a wait in time whatever it asks for, sends progress, and loses no report to a cancelled one", async () => {
  const gate = createGate();
  const script = { a: [gate.before(say("Late."))] };
  const { mcp, another } = await served({ script });
  const ids = await mcp.start(task("a"));
  const hasty = await another({ times: { callMs: 50, graceMs: 20_000, progressMs: 10 } });
  const { text } = await hasty.tool("wait", { ids, seconds: 9999 }, { _meta: { progressToken: "p" } });
  expect(text).toContain("Not ended yet");
  expect(hasty.notifications[1]).toMatchObject({ params: { progressToken: "p", progress: 2 } });
  void mcp.wait();
  mcp.cancelLast();
  await mcp.request("ping");
  gate.open();
  expect(await mcp.wait()).toContain("Late.");
});

test("returns from a slow start, and a later wait has its outcome", async () => {
  const { mcp } = await served(
    { script: { a: [say("Done.")] } },
    { times: { callMs: 0, graceMs: 20_000, progressMs: 1000 } },
  );
  expect((await mcp.tool("start", { tasks: [task("a")] })).text).toContain("goes on");
  await soon(() => mcp.wait()).toContain("Started 1 agent");
});

test("goes on when the client leaves, takes a user's prompt, and lets a later server stop and read it", async () => {
  const { w, mcp, launcher, another } = await served({ script: { a: [hang], main: [say("Here.")] } });
  const ids = await mcp.start(task("a"));
  await mcp.leave();
  expect(await launcher.listLiveSessions()).toMatchObject([{ title: "Tasks over MCP: a", state: "working" }]);
  const [terminal, later] = [await attach(launcher, w), await another()];
  expect(await later.wait()).toContain(ids[0]);
  expect((await later.tool("stop", { ids })).text).toContain("is stopped");
  expect((await terminal.run(GO)).text).toBe("Here.");
  expect(JSON.stringify(w.model.requests.at(-1))).toContain("stopped by its parent");
  expect(await later.wait()).toContain("stopped by its parent");
});

test("refuses fields that it does not know, and a looser mode changes nothing", async () => {
  const { w, mcp, launcher } = await served(ASKING);
  for (const field of ["folders", "extraTools", "cwd", "settings"])
    expect(await mcp.tool("start", { tasks: [task("a", { [field]: ["/"] })] })).toMatchObject({ isError: true });
  const [id] = await mcp.start(task("a", { mode: "auto" }));
  const request = /covey answer (\w+) allow/.exec(await mcp.wait())[1];
  expect((await mcp.tool("send", { to: id, text: "allow" })).text).toContain("answers no request");
  expect(has(w, "made")).toBe(false);
  await (await attach(launcher, w)).answer(request, "once");
  expect([await mcp.wait(), has(w, "made")]).toEqual([expect.stringContaining("Done."), true]);
});

test("puts an extension's question about a call to the user, not to the client", async () => {
  const extensions = {
    guard: (host) => host.at("toolCall", ({ tool }) => (tool === "bash" ? { ask: "It is risky." } : {})),
  };
  const { mcp } = await served({ script: { a: [bash("true")] }, extensions });
  await mcp.start(task("a"));
  expect(await mcp.wait()).toContain("covey answer");
});

test("starts no role that a rule wants approved", async () => {
  const { mcp } = await served({ settings: { permissions: { rules: [{ tool: "agent", decision: "ask" }] } } });
  await expect(mcp.start(task("a"))).rejects.toThrow("only the user approve");
});

const hookOnAgent = (command) => ({
  hooks: { PreToolUse: [{ matcher: "agent", hooks: [{ type: "command", command }] }] },
});
const printing = (output) =>
  `echo '${JSON.stringify({ hookSpecificOutput: { hookEventName: "PreToolUse", ...output } })}'`;

test.each([
  ["blocks", "grep -q '<<a>>' && echo Not today. >&2 && exit 2", "Not today."],
  ["wants approved", printing({ permissionDecision: "ask" }), "only the user approve"],
  ["makes invalid", printing({ updatedInput: { tasks: "none" } }), "invalid"],
])("starts nothing that a hook on agent %s", async (_, command, reason) => {
  const { w, mcp } = await served({ settings: hookOnAgent(command) });
  await expect(mcp.start(task("a"))).rejects.toThrow(reason);
  expect(w.model.requests).toEqual([]);
});

test("starts the tasks as a hook on agent has rewritten them", async () => {
  const { mcp } = await served({ settings: hookOnAgent(printing({ updatedInput: { tasks: [task("b")] } })) });
  await mcp.start(task("a"));
  expect(await mcp.wait()).toContain("ANSWER(b)");
});

test("neither steers nor follows an agent of a session that allows more than this server", async () => {
  const { mcp, another } = await served({ script: { a: [hang] } });
  const [to] = await mcp.start(task("a"));
  for (const [flags, reason] of [
    [{ mode: "ask" }, "auto mode"],
    [{ settings: JSON.stringify({ tools: { disabled: ["bash"] } }) }, "other --settings"],
    [{ budget: { costUsd: 1 } }, "larger budget"],
  ]) {
    const strict = await another({ flags });
    const refused = { isError: true, text: expect.stringContaining(reason) };
    expect(await strict.tool("send", { to, text: "Go." })).toMatchObject(refused);
    await expect(strict.start(task("b", { after: [to] }))).rejects.toThrow(reason);
  }
  expect((await (await another()).tool("send", { to, text: "Go." })).text).toContain("Queued");
});

test("says that work goes to a branch, and not to the client's files", async () => {
  const { mcp } = await served({}, { create: createRepositoryWorld, flags: { branch: "feat" } });
  const { text, structuredContent } = await mcp.tool("start", { tasks: [task("a")] });
  for (const said of [text, structuredContent.note]) expect(said).toContain("committed to the branch feat");
});

test.each([
  [{ action: "accept", content: { answer: "allow" } }, true],
  [{ action: "decline" }, false],
])("asks the user with a form: %j", async (reply, isMade) => {
  const { w, mcp } = await served(ASKING, { capabilities: FORMS, onForm: () => reply });
  await mcp.start(task("a"));
  expect([await mcp.wait(), has(w, "made")]).toEqual([expect.stringContaining("Done."), isMade]);
});

test("asks with a form as the call's result, where the client has no handshake", async () => {
  const { w, mcp } = await served(ASKING, { capabilities: FORMS, isModern: true });
  await mcp.start(task("a"));
  const [key] = Object.keys((await mcp.tool("wait")).inputRequests);
  const inputResponses = { [key]: { action: "accept", content: { answer: "allow" } } };
  expect([(await mcp.tool("wait", {}, { inputResponses })).text, has(w, "made")]).toEqual([
    expect.stringContaining("Done."),
    true,
  ]);
});

test("says when the budget has suspended the work", async () => {
  const { mcp } = await served({ script: { a: [say("Done.")] } }, { flags: { budget: { tokens: 10 } } });
  await mcp.start(task("a"));
  expect(await mcp.wait()).toMatch(/interrupted.*budget is spent/s);
});

test("the built command carries work on after it and the session's process were killed", async () => {
  const first = hanging();
  const { w } = await served({ script: { a: [first.reply, say("Recovered.")] } });
  async function startServer() {
    const server = w.start(["mcp", "serve"], { input: null });
    return { ...server, ...(await connect(server.child.stdin, server.child.stdout)) };
  }
  const [killed, list] = [await startServer(), await sessionLister(w)];
  const ids = await killed.start(task("a"));
  await Promise.all([first.reached, killed.crash()]);
  process.kill((await list())[0].pid, "SIGKILL");
  await soon(list).toMatchObject([{ state: "interrupted" }]);
  const later = await startServer();
  expect(await later.wait({ ids })).toContain("Recovered.");
  later.child.stdin.end();
  expect(await later.ended).toMatchObject({ code: 0, stderr: "" });
});

test("a nested server cannot add work to a session around it, which would lift the limit on depth", async () => {
  const { mcp, another } = await served({ script: { a: [hang] } });
  const [id] = await mcp.start(task("a"));
  const nested = await another({ flags: { depth: 1 } });
  await expect(nested.start(task("b", { after: [id] }))).rejects.toThrow("less deeply nested");
  expect((await nested.tool("send", { to: id, text: "More." })).text).toContain("less deeply nested");
});
