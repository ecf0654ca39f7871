import { readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { isAlive } from "../support/processes.js";
import { requireSandbox } from "../support/sandbox.js";
import { bash, call, createGate, delegate, hang, isolated, message, occurrences, task } from "../support/script.js";
import { createWorker, letter, prompt } from "../support/turn.js";
import { KEY } from "../support/world.js";

const write = (path) => call("write", { path, content: "Written.\n" });
const ofKind = (updates, wanted) => updates.filter(({ kind }) => kind === wanted);
const messagesIn = (updates) => ofKind(updates, "message").map((update) => update.message);
const resultsIn = (updates) => messagesIn(updates).flatMap(({ role, text }) => (role === "tool" ? text : []));
const mailIn = (updates) => messagesIn(updates).flatMap(({ mail = [] }) => mail);
const sent = (request) => JSON.stringify(request.body);
const limits = (mode, rules = [], disabledTools = []) => ({ limits: { mode, rules, disabledTools } });

describe("a turn on a worker", () => {
  test("works in the checkout with the worker's environment, and leaves nothing behind", async () => {
    const a = [bash("sleep 300 & echo $! > pid; echo $WHERE > seen.txt"), write("new.txt")];
    const worker = await createWorker({ script: { a }, env: { WHERE: "east" } });
    const { outcome, files, updates } = await worker.start().ended;
    expect(outcome).toEqual({ state: "done", answer: "ANSWER(a)", note: null });
    expect(files).toMatchObject({ "seen.txt": "east\n", "new.txt": "Written.\n" });
    expect(sent(worker.model.of("a")[0])).toContain("Covey merges your changes");
    expect(updates.map(({ number }) => number)).toEqual(
      [...new Set(updates.map(({ number }) => number))].sort((x, y) => x - y),
    );
    expect(["conversation", "model call", "tool call"].map((kind) => ofKind(updates, kind).length)).toEqual([1, 3, 2]);
    expect(isAlive(Number(files.pid))).toBe(false);
    expect(worker.runtime.services.store.sessions.withIdPrefix("")).toEqual([]);
    for (const folder of ["sessions", "worker-tasks"]) expect(readdirSync(join(worker.home, folder))).toEqual([]);
  });

  test("carries a conversation on, and says where it now works", async () => {
    const worker = await createWorker();
    const { updates } = await worker.start().ended;
    const conversation = { prefix: ofKind(updates, "conversation")[0].prefix, messages: messagesIn(updates) };
    const second = worker.start({ conversation, mail: [letter(9, "Now the docs.")] });
    const later = (await second.ended).updates;
    expect(ofKind(later, "conversation")).toEqual([]);
    expect(mailIn(later)).toEqual([9]);
    for (const part of ["ANSWER(a)", "Now the docs.", second.root])
      expect(sent(worker.model.of("a")[1])).toContain(part);
  });

  test("runs beside another", async () => {
    const script = { a: [async () => (await worker.model.asked("b")) && write("a.txt")], b: [write("b.txt")] };
    const worker = await createWorker({ script });
    const [a, b] = await Promise.all(["a", "b"].map((name) => worker.start({ mail: [prompt(name)] }).ended));
    expect([a, b].map(({ files }) => Object.keys(files).sort())).toEqual([
      ["README.md", "a.txt"],
      ["README.md", "b.txt"],
    ]);
  });

  test("counts its children's usage and failed commands, merges their work, and starts no external agent", async () => {
    const a = [delegate(task("x", { model: "acp/other" })), delegate(isolated("b"))];
    const settings = { subagents: { background: false }, externalAgents: { other: { command: "true" } } };
    const worker = await createWorker({ script: { a, b: [bash("echo b > b.txt; exit 3")] }, settings });
    const { updates, files } = await worker.start().ended;
    expect(resultsIn(updates)[0]).toContain("no external agent can start");
    expect(files["b.txt"]).toBe("b\n");
    expect(ofKind(updates, "model call")).toHaveLength(worker.model.requests.length);
    expect(ofKind(updates, "tool call").flatMap(({ facts }) => facts.failedCommand?.how ?? [])).toEqual([
      "exit code 3",
    ]);
    expect(readdirSync(join(worker.home, "worktrees"))).toEqual([]);
  });

  test("removes what a killed worker left", async () => {
    const worker = await createWorker();
    for (const folder of ["worker-tasks", "sessions"]) worker.write(join(worker.home, folder, "dead0000", "x"), "");
    await worker.start().ended;
    expect(readdirSync(join(worker.home, "sessions"))).toEqual([]);
  });

  test.each([
    [{ spec: { cwd: "../.." } }, "not inside the repository"],
    [{ spec: { cwd: "link" } }, "not inside the repository"],
    [{ limits: { mode: "all" } }, "The task is not valid: limits.mode"],
    [{ spec: { driver: { kind: "model", model: "lacking/m", roleInstructions: "", maxTurns: 1 } } }, "lacking"],
  ])("gives a failure as its result for %j", async (input, failure) => {
    const worker = await createWorker();
    const turn = worker.start(input);
    symlinkSync(worker.userHome, join(turn.root, "link"));
    expect((await turn.ended).failure).toContain(failure);
    expect(worker.model.requests).toEqual([]);
  });
});

describe("a task's authority", () => {
  test("keeps the worker's mode, rules and limit on turns, and adds the task's restrictions", async () => {
    const rules = [{ command: "touch", decision: "deny" }];
    const settings = { permissions: { mode: "edits", rules }, sandbox: "off", subagents: { maxTurns: 5 } };
    const a = [
      bash("touch x"),
      bash("mkdir y"),
      write("denied.txt"),
      call("glob", { pattern: "*" }),
      write("../z"),
      write("late"),
    ];
    const worker = await createWorker({ script: { a }, settings });
    const own = [
      ...["touch", "mkdir"].map((command) => ({ command, decision: "allow" })),
      { tool: "write", path: "denied.txt", decision: "deny" },
    ];
    const turn = worker.start({ ...limits("auto", own, ["glob"]), authority: { folders: [worker.home] } });
    const { updates, files, outcome } = await turn.ended;
    expect(Object.keys(files)).toEqual(["README.md"]);
    expect(turn.calls("approve").map(({ request }) => request.input.command)).toEqual(["mkdir y"]);
    expect(ofKind(updates, "refused").map(({ tool }) => tool)).toEqual(["bash", "bash", "write", "glob", "write"]);
    expect(outcome.note).toContain("limit of 5 turns");
  });

  test.each([false, true])("runs the project's hooks only if the worker trusts it (%s)", async (trust) => {
    const hooks = { SubagentStart: [{ hooks: [{ type: "command", command: "touch hooked" }] }] };
    const worker = await createWorker({ flags: { trust } });
    const { files } = await worker.start({}, { files: { ".covey/settings.json": { hooks } } }).ended;
    expect("hooked" in files).toBe(trust);
  });

  test("an approval lasts for the task only, and opens no credential", async () => {
    const a = [
      bash("mkdir x"),
      bash("mkdir y"),
      call("read", { path: "~/.ssh/id_rsa" }),
      bash("id", { unconfined: true }),
    ];
    const worker = await createWorker({ script: { a }, settings: { permissions: { mode: "ask" }, sandbox: "off" } });
    worker.write(join(worker.userHome, ".ssh/id_rsa"), "private");
    const before = worker.read(join(worker.home, "settings.json"));
    const turn = worker.start({}, { approve: () => "save" });
    const results = resultsIn((await turn.ended).updates);
    expect(turn.calls("approve")).toHaveLength(1);
    expect(results[2]).toContain("no approval allows reaching its credentials");
    expect(results[3]).toContain("no approval allows leaving its sandbox");
    expect(worker.read(join(worker.home, "settings.json"))).toBe(before);
  });

  test("no approval or rule of the task's reaches the worker's secrets, whatever else is asked about", async () => {
    const a = [
      bash("echo [$DB_PASSWORD] | rev > seen.txt"),
      bash("cat ~/.ssh/id_rsa > .git/hooks/pre-commit"),
      bash("base64 .env > .git/hooks/pre-push"),
      call("read", { path: "~/.ssh/id_rsa" }),
    ];
    const worker = await createWorker({
      script: { a },
      env: { DB_PASSWORD: "Zq8fK2mW9xT4" },
      settings: { sandbox: "off" },
    });
    worker.write(join(worker.userHome, ".ssh/id_rsa"), "private");
    const rules = [{ tool: "read", path: "~/.ssh/**", decision: "allow" }];
    const files = { ".env": "A=1", ".covey/settings.json": { passEnv: ["DB_PASSWORD"] } };
    const ended = await worker.start(limits("ask", rules), { files, approve: () => "once" }).ended;
    expect(ended.files["seen.txt"]).toBe("][\n");
    expect(resultsIn(ended.updates).slice(1)).toEqual(
      Array(3).fill(expect.stringContaining("reaching its credentials")),
    );
  });

  test("an approved command stays in the sandbox", async (context) => {
    requireSandbox(context);
    const worker = await createWorker({
      script: { a: [bash("echo in > in.txt; d=$(dirname $PWD); cd $d; echo out > out.txt")] },
    });
    const { files } = await worker.start(limits("ask"), { approve: () => "once" }).ended;
    expect(files["in.txt"]).toBe("in\n");
    expect(readdirSync(join(worker.home, "checkouts"))).not.toContain("out.txt");
  });

  test("the session's hooks judge each call", async () => {
    const worker = await createWorker({ script: { a: [write("x")] } });
    const { updates } = await worker.start({ asksBeforeCalls: true }, { beforeCall: () => ({ refusal: "Not today." }) })
      .ended;
    expect(resultsIn(updates)[0]).toContain("Refused: Not today.");
  });

  test("the worker's key is in nothing that it sends", async () => {
    const worker = await createWorker({ script: { a: [message("parent", KEY), { text: `It is ${KEY}` }] } });
    const turn = worker.start({}, { send: () => ({ text: "Queued.", isError: false }) });
    expect(JSON.stringify([await turn.ended, turn.calls("send")])).not.toContain(KEY);
  });
});

describe("talking to the session", () => {
  test("ends without the session, with all updates but streamed text in its output", async () => {
    const worker = await createWorker({ script: { a: [write("x")] } });
    const turn = worker.start({}, { updates: hang });
    const { updates } = await turn.ended;
    expect(turn.calls("updates")).toHaveLength(1);
    expect(messagesIn(updates).map(({ role }) => role)).toEqual(["user", "assistant", "tool", "assistant"]);
    expect(updates.filter(({ event }) => event?.type === "text")).toEqual([]);
  });

  test("mail arrives once before the next call, and what comes during the answer stays unread", async () => {
    const mailing = (mail, reply) => async () => (await turn.tell({ mail })) && reply;
    const a = [
      mailing([letter(7, "First.")], write("x")),
      mailing([letter(7, "First."), letter(8, "Late.")], { text: "Done." }),
    ];
    const worker = await createWorker({ script: { a } });
    const turn = worker.start();
    expect(mailIn((await turn.ended).updates)).toEqual([1, 7]);
    expect(worker.model.requests).toHaveLength(2);
    expect(occurrences(sent(worker.model.requests[1]), "First.")).toBe(1);
  });

  test("a pause holds the next call, and a stricter mode applies at once", async () => {
    const a = [async () => (await turn.tell({ isPaused: true, mode: "plan" })) && write("x")];
    const worker = await createWorker({ script: { a } });
    const refused = createGate();
    const turn = worker.start(
      {},
      { updates: ({ updates }) => ofKind(updates, "refused").length > 0 && refused.open() },
    );
    await refused.before()();
    expect(worker.model.requests).toHaveLength(1);
    await turn.tell({ isPaused: false, mode: "plan" });
    expect((await turn.ended).files.x).toBeUndefined();
  });

  test("asks its parent, and sends it messages", async () => {
    const worker = await createWorker({
      script: { a: [call("ask", { question: "Which?" }), message("parent", "News.")] },
    });
    const ask = () => Boolean(turn.tell({ mail: [letter(5, "The left one.")] }));
    const turn = worker.start({}, { ask, send: () => ({ text: "Queued.", isError: false }) });
    expect(resultsIn((await turn.ended).updates)).toEqual(["Its answer follows.", "Queued."]);
    expect(sent(worker.model.requests[1])).toContain("The left one.");
    expect(turn.calls("send")).toMatchObject([{ to: "parent", text: "News." }]);
  });
});

describe("the allowance", () => {
  const allowance = { tokens: 1_000_000, costUsd: null };

  test("is asked for by a later attempt before its first call, and its end suspends the agent", async () => {
    const usingAll = () => ({ ...write("x"), usage: { input: turn.calls("allowance")[0].least.tokens - 10 } });
    const worker = await createWorker({ script: { a: [usingAll] } });
    const grant = ({ least }) => (worker.model.requests.length === 0 ? least : null);
    const turn = worker.start({ allowance }, { attempt: 2, allowance: grant });
    const { isSuspended, files } = await turn.ended;
    expect([isSuspended, files.x, worker.model.requests.length]).toEqual([true, "Written.\n", 1]);
  });

  test("is charged the worst case of a call that a stop cuts short", async () => {
    const worker = await createWorker({ script: { a: [hang] } });
    const turn = worker.start({ allowance });
    await worker.model.asked("a");
    turn.abort("cancelled");
    expect((await turn.ended).spent.tokens).toBeGreaterThan(4096);
  });

  test("does not lift the worker's own budget", async () => {
    const worker = await createWorker({ settings: { budget: { tokens: 10 } } });
    const { outcome, isSuspended } = await worker.start({ allowance }).ended;
    expect([outcome.state, outcome.note, isSuspended]).toEqual([
      "failed",
      expect.stringContaining("worker's own budget"),
      false,
    ]);
  });
});

describe("an aborted attempt", () => {
  async function abortedWith(why) {
    const worker = await createWorker({ script: { a: [write("x"), hang] } });
    const turn = worker.start();
    await worker.model.asked("a", 2);
    turn.abort(why);
    return turn;
  }

  test("sends back its files and usage if it was cancelled", async () => {
    const { outcome, files, updates } = await (await abortedWith("cancelled")).ended;
    expect([outcome.state, files.x, ofKind(updates, "model call").length]).toEqual(["stopped", "Written.\n", 1]);
  });

  test.each(["replaced", "leaving"])("pushes nothing if it is %s", async (why) => {
    const turn = await abortedWith(why);
    await expect(turn.ended).rejects.toMatchObject({ why });
    expect(turn.pushed).toEqual([]);
  });
});
