import { once } from "node:events";
import { readdirSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { APIS, answerOf } from "../support/model-server.js";
import { testOnLinux } from "../support/prerequisites.js";
import { lingerer } from "../support/processes.js";
import { after, bash, call, delegate, GO, hang, occurrences, say, task } from "../support/script.js";
import { createWorld, KEY } from "../support/world.js";

test.each(APIS)("an explorer and a reviewer work while the main agent fixes the build (%s)", async (api) => {
  const onceFixed = (reply) => after(() => w.model.asked("main", 5), reply);
  const w = await createWorld({
    api,
    files: { "build.sh": "exit 1\n", "login.js": "login()", "retry.js": "retry()" },
    script: {
      main: [
        delegate(task("map", { role: "explorer" }), task("audit", { role: "reviewer" })),
        bash("sh build.sh"),
        call("edit", { path: "build.sh", old_string: "1", new_string: "0" }),
        bash("sh build.sh"),
        say("Fixed; waiting."),
      ],
      map: [call("grep", { pattern: "login" }), onceFixed(say(answerOf("map")))],
      audit: [call("read", { path: "retry.js" }), onceFixed(say(answerOf("audit")))],
    },
  });
  const { code, stdout, stderr } = await w.cli("-p", GO);
  expect({ code, stdout }).toEqual({ code: 0, stdout: `${answerOf("main")}\n` });
  for (const line of [
    "[map] grep login",
    "[main] bash: [exit code 1]",
    "[main] Fixed; waiting.",
    "[audit] done",
    "covey: done. 2 agents",
  ]) {
    expect(stderr).toContain(line);
  }
  expect(["map", "audit"].map((name) => occurrences(w.model.of("main").at(-1).heard, answerOf(name)))).toEqual([1, 1]);
  expect(w.read("build.sh")).toBe("exit 0\n");
  expect(readdirSync(w.cwd).sort()).toEqual([".git", "build.sh", "login.js", "retry.js"]);
});

describe("output formats", () => {
  const script = {
    main: [delegate(task("child", { name: "kid", role: "coder" }))],
    child: [call("write", { path: "a/b.txt", content: "" })],
  };

  test("json prints one object", async () => {
    const w = await createWorld({ script });
    const usage = { input: expect.any(Number), output: 20, cacheRead: 0, cacheWrite: 0, costUsd: expect.any(Number) };
    const ids = { id: expect.any(String), parent: expect.any(String) };
    expect(JSON.parse((await w.cli("-p", GO, "--output-format", "json")).stdout)).toEqual({
      status: "done",
      text: answerOf("main"),
      error: null,
      recoverable: false,
      refused: [],
      changes: { files: [{ path: "a/b.txt", status: "added", added: 0, removed: 0 }], uncertain: [] },
      session: expect.any(String),
      usage: { ...w.model.billed, costUsd: expect.any(Number) },
      agents: [
        {
          ...ids,
          name: "kid",
          title: "child",
          role: "coder",
          model: "mock/m",
          state: "done",
          note: null,
          usage,
          toolCalls: 1,
          filesChanged: ["a/b.txt"],
          delayedMessages: 0,
          worktree: null,
          proof: null,
        },
      ],
    });
  });

  test("stream-json prints one event per line, and ends with the result", async () => {
    const w = await createWorld({ script });
    const events = (await w.cli("-p", GO, "--output-format", "stream-json")).stdout
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(new Set(events.map(({ type }) => type))).toEqual(
      new Set(["session", "agent", "tool_call", "tool_result", "changes", "text", "message", "result"]),
    );
    expect(events.at(-1)).toMatchObject({
      type: "result",
      status: "done",
      session: events[0].session,
      agents: [{ title: "child" }],
    });
  });

  test("a long answer is not truncated", async () => {
    const text = "0123456789".repeat(30_000);
    const w = await createWorld({ script: { main: [say(text)] } });
    expect((await w.cli("-p", GO)).stdout === `${text}\n`).toBe(true);
  });

  test("control characters in a model's text are escaped", async () => {
    const text = "a\u001b]0;title\u0007\u009b2J\rb\u202e";
    const w = await createWorld({
      script: { main: ({ step }) => (step % 2 ? say(text) : { text, ...bash(`: ${text}`) }) },
    });
    const [plain, json] = [await w.cli("-p", GO), await w.cli("-p", GO, "--output-format", "json")];
    expect(plain.stdout + plain.stderr + json.stdout).toMatch(/^[ -~\n]+$/);
    expect(JSON.parse(json.stdout).text).toBe(text);
  });
});

describe("exit codes", () => {
  test("1 when the key is rejected, without printing it", async () => {
    const w = await createWorld({ script: { main: { status: 401, message: `Bad key ${KEY}` } } });
    const { code, stdout, stderr } = await w.cli("-p", GO, "--output-format", "json");
    expect([code, JSON.parse(stdout).status]).toEqual([1, "failed"]);
    expect(stderr).toContain("Bad key [key hidden] (check MOCK_KEY)");
    expect(stdout + stderr).not.toContain(KEY);
  });

  test("0 when a child fails or a call is refused, both of which it shows", async () => {
    const w = await createWorld({
      script: { main: [delegate(task("bad")), bash("make > ../log")], bad: [{ status: 400 }] },
    });
    const { code, stderr } = await w.cli("-p", "--permission-mode", "Edits", GO);
    expect(code).toBe(0);
    expect(stderr).toMatch(/\[main] bash: Refused: .*--permission-mode auto/);
    expect(stderr).toContain("1 agent (1 unfinished)");
  });

  test.each([
    [["-p", GO, "--nonsense"], "unknown option"],
    [["-p", GO, "--effort", "extreme"], "Use one of none, minimal"],
    [["-p", GO, "--settings", '{"subagents":{"maxDepth":-1}}'], "subagents.maxDepth"],
    [["-p", GO, "-C", "absent"], "absent is not a directory"],
    [["-p", GO, "-c"], "There is no session in"],
    [["-p", " "], "The prompt is empty"],
    [["-p", "trust"], "is a command. Leave out -p, or say it in more words"],
    [["-p", "wait", "for", "me"], "is a command. Leave out -p, or put the whole prompt in quotes"],
    [["stop", "the", "server"], "If it is a prompt, put it in quotes"],
    [["pane", "of", "glass"], "Add -p"],
    [[GO], "Add -p"],
  ])("2 for %j", async (args, error) => {
    const w = await createWorld();
    expect(await w.cli(...args)).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining(error) });
    expect(w.model.requests).toEqual([]);
  });
});

describe.each(["SIGINT", "SIGTERM"])("%s", (signal) => {
  test("stops everything, leaves no process behind and exits 130, and the session goes on afterwards", async () => {
    const processes = await Promise.all([lingerer(), lingerer({ ignoresSigterm: true }), lingerer()]);
    const [job, stubborn, nested] = processes;
    const w = await createWorld({
      settings: { subagents: { maxConcurrent: 2 } },
      script: {
        main: [
          bash(job.command, { background: true }),
          delegate(task("busy"), task("talking"), task("queued")),
          bash(stubborn.command),
        ],
        busy: [bash(`(${nested.command} &); sleep 600`)],
        talking: [hang],
      },
    });
    const { child, ended } = w.start(["-p", "--output-format", "json", GO]);
    await Promise.all([w.model.asked("talking"), ...processes.map(({ started }) => started)]);
    child.kill(signal);
    const { code, stdout } = await ended;
    await Promise.all(processes.map(({ died }) => died));

    expect(code).toBe(130);
    expect(JSON.parse(stdout)).toMatchObject({ status: "interrupted", agents: Array(3).fill({ state: "stopped" }) });
    expect(w.model.of("queued")).toEqual([]);
    expect((await w.cli("-p", "-c", "Go on.")).code).toBe(0);
    expect(occurrences(w.model.of("main").at(-1).heard, "Outcome: stopped")).toBe(3);
  });
});

testOnLinux("ends even a daemon that left its process group", async () => {
  const daemon = await lingerer();
  const start = bash(`setsid ${daemon.command} >/dev/null 2>&1 & until [ -e up ]; do :; done`);
  const w = await createWorld({ script: { main: [start] } });
  void daemon.started.then(() => w.write("up", ""));
  await w.cli("-p", GO);
  expect(await daemon.died).toBe(true);
});

test("stops when nobody reads its output any more", async () => {
  const w = await createWorld({ script: { main: call("glob", { pattern: "*" }) } });
  const { child, ended } = w.start(["-p", "--output-format", "stream-json", GO]);
  await once(child.stdout, "data");
  child.stdout.destroy();
  expect((await ended).code).toBe(130);
});

test("shows the main agent's failed turn even if a child's report lets it go on, and tells the model too", async () => {
  const main = [delegate(task("child")), { status: 400, message: "Hiccup." }];
  const w = await createWorld({
    script: { main, child: [after(() => w.model.asked("main", 2).then(({ closed }) => closed), bash("true"))] },
  });
  const { code, stderr } = await w.cli("-p", GO);
  expect([code, stderr]).toEqual([
    0,
    expect.stringContaining("[main] its turn ended early: mock answered 400: Hiccup."),
  ]);
  expect(w.model.of("main").at(-1).heard).toContain("cut short by an error");
});
