import { once } from "node:events";
import { expect, test } from "vitest";
import { createExternalWorld, edits, outside, runs, TASK, TELL } from "../support/external-agent.js";
import { requireSandbox } from "../support/sandbox.js";
import { delegate, GO, occurrences, say } from "../support/script.js";

const SHARED = { isolation: "none" };
const CODEX_ERROR = { _meta: { codex: { threadStatus: { type: "systemError" } } } };
const stops = (stopReason, usage) => ({ respond: { result: { stopReason, usage } } });

test("its work is merged, and its text, calls and usage are shown, stored and reported, without secrets", async () => {
  const secret = "s3cr3t-9f27c41be0d85a63";
  const failing = { status: "completed", rawOutput: { output: `No ${secret}`, exit_code: 2 } };
  const w = await createExternalWorld(
    [
      { say: "Looking." },
      edits("a"),
      runs("make", { result: failing, writes: { untold: "" }, cost: 0.25 }),
      { say: `Done ${secret.slice(0, 9)}` },
      {
        say: secret.slice(9),
        cost: 0.5,
        ...stops("end_turn", { inputTokens: 90, outputTokens: 10, totalTokens: 100 }),
      },
    ],
    { env: { API_TOKEN: secret } },
  );
  const session = await w.open();
  const [agent] = (await session.run(GO)).agents;
  expect(w.files()).toEqual({ a: "new\n", untold: "" });
  expect(agent).toMatchObject({ state: "done", filesChanged: ["a", "untold"], usage: { input: 90, costUsd: 0.5 } });
  expect(w.report()).toMatch(/`make` \(exit code 2\).*2 tool calls.*Answer:\nDone \[secret:\w+\]\n/s);
  const events = w.events.filter((event) => event.agent === agent.id);
  expect(events.find(({ type }) => type === "tool_call")).toMatchObject({ input: { path: "a", content: "new\n" } });
  expect(events.find(({ type }) => type === "usage").usage.costUsd).toBe(0.25);
  expect(events.some(({ type }) => type === "text")).toBe(true);
  const { entries } = session.reader.entriesOf(agent.id, 0);
  expect(entries.map(({ kind }) => kind)).toEqual(["prompt", "reply", "call", "result", "call", "result", "reply"]);
  expect(JSON.stringify([w.events, entries])).not.toContain(secret.slice(0, 9));
});

test("the task comes first and alone, and rework goes to the same session", async () => {
  const w = await createExternalWorld(
    { turns: [[edits("a")], [edits("mended"), TELL]] },
    { task: { role: "coder" }, settings: { merge: { check: "grep -q old a || test -f mended" } } },
  );
  const [agent] = (await w.run()).agents;
  const { prompts, methods } = w.log();
  expect(prompts[0]).toEqual([TASK, expect.stringMatching(/not part of the task.*# Your role.*BLOCKED:/s)]);
  expect(prompts[1].join()).toMatch(/test -f mended/);
  expect(methods).toEqual(["initialize", "session/new", "session/prompt", "session/prompt"]);
  expect([agent.worktree.outcome, agent.usage.costUsd]).toEqual(["merged", null]);
});

test("a pause holds its next request, and a message follows its turn exactly once", async () => {
  const w = await createExternalWorld(
    { turns: [[runs("make"), edits("a"), { say: "First." }], [TELL]] },
    { task: SHARED, settings: { permissions: { mode: "auto", rules: [{ command: "make", decision: "ask" }] } } },
  );
  const approve = () => session.command("/agents pause x").then(() => "once");
  const session = await w.open({ approve });
  const running = session.run(GO);
  await w.seen({ type: "tool_call", tool: "write" });
  await session.command("/agents message x Mind the tabs.");
  expect(w.read("a")).toBe("old\n");
  await session.command("/agents resume x");
  await running;
  expect(w.log().prompts.map((blocks) => occurrences(blocks.join(), "Mind the tabs."))).toEqual([0, 1]);
  expect(w.report()).toContain("Answer:\nFirst.");
});

test("a stop ends one that ignores the cancel, and a resume restarts it with a note of its work", async () => {
  const w = await createExternalWorld(
    { turns: [[edits("half"), { say: "Halfway." }, { cost: 1, hang: "deaf" }]], again: [[{ cost: 1 }, TELL]] },
    { main: [delegate(outside({ resume: "x", prompt: "Finish." }))], acpLimits: { cancel: 10 } },
  );
  const session = await w.open();
  const running = session.run(GO);
  await w.seen({ type: "usage" });
  await session.command("/agents stop x");
  await running;
  await session.run("Go on.");
  expect(w.log().prompts).toEqual([["Finish.", expect.stringMatching(/files: half\..*> Mend the parser.*> Halfway/s)]]);
  expect(w.read("half")).toBe("new\n");
});

test.each([
  ["loads its session", { loadSession: true }, {}, "session/load"],
  ["restarts it", { loadSession: true }, { "session/load": { error: { code: -32002 } } }, "session/new"],
])("recovery from a crash %s", async (_, can, start, method) => {
  const turns = [[edits("half"), runs("make", { result: null, cost: 1, hang: true })]];
  const w = await createExternalWorld({ can, start, turns, again: [[{ cost: 0.5 }, TELL]] });
  const covey = w.start(["-p", "--output-format", "stream-json", GO]);
  while (!covey.output.stdout.includes('"type":"usage"')) await once(covey.child.stdout, "data");
  await covey.crash();
  const [agent] = (await w.recover()).agents;
  const { methods, prompts } = w.log();
  expect(methods.at(-2)).toBe(method);
  expect(prompts[0].join()).toMatch(
    method === "session/new" ? /^Mend the parser.*files: half/s : /^\s*<covey.*interrupted/s,
  );
  expect([w.read("half"), agent.usage.costUsd]).toEqual(["new\n", 1.5]);
  expect(w.events).toContainEqual(
    expect.objectContaining({ tool: "bash", text: expect.stringMatching(/interrupted/) }),
  );
  expect(JSON.stringify(w.events)).not.toContain("A replay.");
});

test("its report says what the sandbox blocked", async (context) => {
  requireSandbox(context);
  const result = { status: "failed", rawOutput: "touch: cannot touch '/opt/x/y': Read-only file system" };
  const w = await createExternalWorld([runs("touch /opt/x/y", { asks: false, result }), { say: "Done." }]);
  await w.run();
  expect(w.report()).toMatch(/^Sandbox: Writing to \/opt\/x\/y was blocked.*rule .* would allow it/m);
});

test("it can make the attempts at a task", async () => {
  const script = { main: [delegate(outside({ attempts: 2 }))] };
  const w = await createExternalWorld([edits("a"), { say: "Done." }], { script });
  await w.run();
  expect(w.files()).toEqual({ a: "new\n" });
});

test("without a worktree, an undo takes back what it changed, asked or not", async () => {
  const w = await createExternalWorld([edits("a"), { writes: { unasked: "text" } }], {
    task: SHARED,
    main: [say("Ok.")],
  });
  const session = await w.open();
  await session.run(GO);
  await session.undo();
  expect(w.files()).toEqual({ a: "old\n" });
});

test.each([
  ["crashes", { exit: 3 }, "failed", /ended before it had answered. It exited with 3/],
  ["prints noise", { print: "Update available!\n", hang: true }, "failed", /printed noise.*Update available!/],
  ["tells of an error only in its status", { info: CODEX_ERROR }, "failed", /with an error/],
  ["says that it is blocked", { say: "BLOCKED: no key" }, "stopped", /^Blocked: no key/],
])("one that %s has its work kept", async (_, step, state, note) => {
  const w = await createExternalWorld([edits("a"), step]);
  const [agent] = (await w.run()).agents;
  expect(agent).toMatchObject({ state, note: expect.stringMatching(note), worktree: { outcome: "kept" } });
  expect(w.read("a")).toBe("old\n");
});

test.each([
  ["exits with 0", [{ exit: 0 }], "failed", /exited with 0/],
  ["never starts", { start: { initialize: null } }, "failed", /did not answer "initialize"/, { start: 20 }],
  ["prints a banner first", { banner: "Welcome!\n", turns: [] }, "done", /^$/, { banner: 60_000 }],
  ["prints only a banner", { banner: "Hi\n", start: { initialize: null } }, "failed", /noise.*: Hi/, { banner: 1 }],
  ["goes silent", [{ hang: true }], "failed", /seems to hang/, { silence: 20 }],
  ["prints an endless line", [{ print: "x", times: 33e6, hang: true }], "failed", /a line of over 32 MB/],
  ["speaks version 2", { start: { initialize: { result: { protocolVersion: 2 } } } }, "failed", /speaks version 2/],
  ["is not logged in", { start: { "session/new": { error: { code: -32000 } } } }, "failed", /needs a log-in\. Run /],
  ["declines", [stops("refusal")], "failed", /declined/],
  ["is cut off", [stops("max_tokens")], "stopped", /cut off/],
  ["passes max_turns", [runs("ls"), runs("ls"), runs("ls"), { hang: true }], "stopped", /limit of 2 turns/],
])("the report of one that %s says so", async (_, script, state, note, acpLimits) => {
  const w = await createExternalWorld(script, { task: { ...SHARED, max_turns: 2 }, acpLimits });
  const [agent] = (await w.run()).agents;
  expect([agent.state, agent.note ?? ""]).toEqual([state, expect.stringMatching(note)]);
});
