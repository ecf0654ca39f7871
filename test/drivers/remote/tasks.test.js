// Remote children with a real worker's turn, in this process.
import { expect, test } from "vitest";
import { totalTokens } from "../../../src/base/usage.ts";
import { createRemoteWorld, remote } from "../../support/remote-world.js";
import { createRepositoryWorld } from "../../support/repository.js";
import { after, bash, call, createGate, delegate, GO, isolated, message, say, task } from "../../support/script.js";
import { createWorld } from "../../support/world.js";

const report = (w) => w.model.of("main").at(-1).news;

test("a remote child's work is merged, shown and undone as a local child's", async () => {
  const w = await createRemoteWorld({ script: { main: [delegate(remote("a"))], a: [bash("echo $WHERE > seen")] } });
  const session = await w.open();
  const { agents } = await session.run(GO);
  expect(agents).toMatchObject([
    { state: "done", toolCalls: 1, filesChanged: ["seen"], worktree: { outcome: "merged" } },
  ]);
  expect(totalTokens(agents[0].usage)).toBeGreaterThan(0);
  const own = w.events.filter(({ agent, type }) => agent === agents[0].id && type !== "text").map(({ type }) => type);
  expect(own).toEqual(expect.arrayContaining(["tool_call", "tool_result", "message", "merge"]));
  expect([w.read("seen"), report(w)]).toEqual(["east\n", expect.stringContaining("ANSWER(a)")]);
  await session.undo();
  await session.close();
  expect([w.files(), w.refs()]).toEqual([{}, ""]);
});

test("work that fails the check goes back to a worker, with its conversation, and is verified here", async () => {
  const w = await createRemoteWorld({
    settings: { merge: { check: "test ! -f made || test -f mended" } },
    script: {
      main: [delegate(remote("a", { verify: true }))],
      // The verifier is given the task, so it gets the last of these replies.
      a: [bash("touch made"), say("First."), bash("mv made mended"), say("Mended."), say("ACCEPT")],
    },
  });
  const { agents } = await w.run();
  expect([agents.map(({ role }) => role), w.tasks.size]).toEqual([["general-purpose", "verifier"], 2]);
  expect([agents[0].proof.check, w.files()]).toEqual(["passed", { mended: "" }]);
  expect(w.model.of("a")[2].body.messages).toHaveLength(5);
});

test("a reply that its allowance has cut off is asked for again with all the room that the budget has", async () => {
  const a = ({ cap }) => (cap < 12_000 ? { text: "Long", stop: "length" } : say("Done."));
  const w = await createRemoteWorld({
    limits: { maxOutputTokens: 12_000 },
    script: { main: [delegate(remote("a"))], a },
  });
  const { agents } = await w.run(GO, { budget: { tokens: 60_000 } });
  expect([agents[0].state, w.model.of("a").length]).toEqual(["done", 2]);
});

test("a role's attempts are each remote, and the judge is local", async () => {
  const w = await createRemoteWorld({
    files: { ".covey/agents/far.md": "---\ndescription: Far\nisolation: remote\n---\nWork." },
    script: { main: [delegate(task("a", { role: "far", attempts: 2 }))], a: Array(2).fill(bash("echo $WHERE > seen")) },
  });
  await w.run(GO, { trust: true });
  expect([w.read("seen"), w.tasks.size]).toEqual(["east\n", 2]);
});

test("a follower gets its leader's files, and a blocked child's work is kept until it is resumed", async () => {
  const w = await createRemoteWorld({
    script: {
      main: [
        delegate(remote("a", { name: "a" }), remote("b", { name: "b", after: ["a"] })),
        delegate(task("b", { resume: "b", isolation: "remote" })),
      ],
      a: [bash("echo 1 > one")],
      b: [bash("cp one two"), say("BLOCKED: no key."), bash("cp two three")],
    },
  });
  await w.run();
  expect(w.model.of("main")[1].news).toMatch(/blocked/i);
  expect(w.files()).toEqual({ one: "1\n", two: "1\n", three: "1\n" });
});

test("its question reaches its parent, and the answer reaches it", async () => {
  const w = await createRemoteWorld({
    script: {
      main: [delegate(remote("a", { name: "a" })), message("a", "Take blue.")],
      a: [call("ask", { question: "Which colour?" })],
    },
  });
  await w.run();
  expect(w.model.of("main")[1].news).toContain("Which colour?");
  expect(w.model.of("a")[1].news).toContain("Take blue.");
});

test("the session's hooks judge its calls, and with nobody there an approval is refused", async () => {
  const w = await createRemoteWorld({
    settings: {
      hooks: { PreToolUse: [{ hooks: [{ command: "! grep -q forbidden || { echo Never >&2; exit 2; }" }] }] },
      permissions: { mode: "auto", rules: [{ command: "mkdir", decision: "ask" }] },
    },
    script: { main: [delegate(remote("a"))], a: [bash("touch forbidden"), bash("mkdir x"), bash("touch fine")] },
  });
  const { refused } = await w.run();
  expect(refused.map(({ reason }) => reason)).toEqual([
    expect.stringContaining("Never"),
    expect.stringContaining("nobody"),
  ]);
  expect(w.files()).toEqual({ fine: "" });
});

test("most of a budget is usable, running out suspends, and recovery repeats nothing", async () => {
  const steps = Array.from({ length: 8 }, (_, at) => ({
    ...bash(`echo ${at} >> log`),
    usage: { input: 9000, output: 1000 },
  }));
  const w = await createRemoteWorld({ script: { main: [delegate(remote("a"))], a: steps } });
  const { usage, agents } = await w.run(GO, { budget: { tokens: 60_000 } });
  expect(agents[0].state).toBe("stopped");
  expect(totalTokens(usage)).toBeGreaterThan(40_000);
  expect(totalTokens(usage)).toBeLessThanOrEqual(60_000);
  await w.recover({ budget: { tokens: 500_000 } });
  expect(w.read("log")).toBe("0\n1\n2\n3\n4\n5\n6\n7\n");
});

test("the worker resolves the model, and must read the mail", async () => {
  const w = await createRemoteWorld({
    isManual: true,
    script: { main: [delegate(remote("a", { model: "far/big" }))] },
  });
  const ended = w.run();
  const { input, finish } = await w.nextTask();
  expect(input.spec.driver).toMatchObject({ kind: "model", model: "far/big" });
  await finish("Done.");
  expect((await ended).agents[0].note).toContain("without reading its mail");
});

test("what cannot be remote is refused before anything starts", async () => {
  const cases = [{ model: "acp/claude" }, { context: "fork" }, { team: "crew", name: "ann" }];
  const main = cases.map((rest) => delegate(remote("a", rest)));
  const w = await createRemoteWorld({ isManual: true, script: { main } });
  const session = await w.open();
  await session.command("/peers create crew");
  await session.run(GO);
  const results = w.model.of("main").flatMap((request) => request.results);
  expect(results).toEqual(
    [/external agent/, /cannot take your conversation/, /cannot be remote/].map((text) => expect.stringMatching(text)),
  );
  expect(w.tasks.size).toBe(0);
});

test("without a git remote, the model is not offered remote, and is told of the setting", async () => {
  const w = await createRepositoryWorld({ script: { main: [delegate(remote("a"))] } });
  expect((await w.run()).agents).toEqual([]);
  expect(JSON.stringify(w.model.of("main")[0].body.tools)).not.toContain('"remote"');
  expect(report(w)).toContain("remote.gitRemote");
});

test("where no worktree can be made, a remote task does not run here", async () => {
  const w = await createWorld({
    settings: { remote: { gitRemote: "origin" } },
    script: { main: [delegate(remote("a"))] },
  });
  expect((await w.run()).agents).toEqual([]);
  expect(report(w)).toContain("A remote task needs a worktree");
});

test("a conflict goes back to the worker, and a file outside the task's files is not merged", async () => {
  const w = await createRemoteWorld({
    files: { a: "old\n" },
    settings: { merge: { onConflict: "agent" } },
    script: {
      main: [delegate(remote("a"), remote("b", { files: ["b"] }), isolated("c"))],
      c: [after(() => w.model.asked("a"), bash("echo mine > a"))],
      a: [
        bash("echo theirs > a"),
        after(() => w.seen({ type: "merge" }), say("First.")),
        bash("grep -c '<<<<' a; echo both > a"),
      ],
      b: [bash("touch stray")],
    },
  });
  await w.run();
  expect([w.model.of("a")[3].results[0], w.files()]).toEqual([expect.stringMatching(/^1/), { a: "both\n" }]);
});

test("a workflow's step can be remote, and the workflow's own budget binds it", async () => {
  const script =
    'export const meta = { name: "job", description: "A job" };\nawait agent("<<a>> Go.", { isolation: "remote" });';
  const w = await createRemoteWorld({
    settings: { extensions: { workflow: { enabled: "always", budget: { tokens: 30_000 } } } },
    script: {
      main: [call("workflow", { action: "start", script })],
      a: ({ step }) => ({ ...bash(`echo ${step}`), usage: { input: 4000, output: 1000 } }),
    },
  });
  const [group] = (await w.run()).agents;
  expect(group).toMatchObject({ state: "stopped", note: expect.stringContaining("budget is spent") });
  expect(w.tasks.size).toBe(1);
  expect(w.model.of("a").length).toBeGreaterThan(2);
  expect(w.model.of("a").length).toBeLessThanOrEqual(6);
});

test("an outage on a worker pauses the work, and recovery repeats nothing", async () => {
  let isDown = true;
  const a = ({ step }) => (step === 0 ? bash("echo 1 >> log") : isDown ? { status: 503 } : say("Done."));
  const w = await createRemoteWorld({ script: { main: [delegate(remote("a"))], a } });
  expect((await w.run()).agents[0]).toMatchObject({ state: "paused", note: expect.stringContaining("worker east") });
  isDown = false;
  await w.recover();
  expect(w.read("log")).toBe("1\n");
});

test("tasks that wait for the budget hold none of it, so all finish although few calls fit at once", async () => {
  const names = ["a", "b", "c", "d"];
  const gate = createGate();
  const usage = { input: 10, output: 10 };
  const steps = [gate.before({ ...bash("seq 4000"), usage }), { ...say("Done."), usage }];
  const w = await createRemoteWorld({
    script: {
      main: [delegate(...names.map((name) => remote(name)))],
      ...Object.fromEntries(names.map((name) => [name, steps])),
    },
  });
  const ended = w.run(GO, { budget: { tokens: 32_000 } });
  await Promise.any(names.map((name) => w.model.asked(name)));
  gate.open();
  expect((await ended).agents.map(({ state }) => state)).toEqual(names.map(() => "done"));
});
