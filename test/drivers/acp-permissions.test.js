import { PassThrough } from "node:stream";
import { expect, test } from "vitest";
import { AgentSession } from "../../src/drivers/acp/agent-session.ts";
import { TIME_LIMITS } from "../../src/drivers/acp/limits.ts";
import { actionsOf } from "../../src/drivers/acp/tool-calls.ts";
import { createExternalWorld, edits, runs, TELL } from "../support/external-agent.js";
import { requireSandbox } from "../support/sandbox.js";

const [YES, NO] = ["#allow_once", "#reject_once"];
const diff = (path) => ({ type: "diff", path, oldText: "a", newText: "b" });
const titled = (title, text) => ({ kind: "execute", title, content: [{ type: "content", content: { text } }] });

test.each([
  [titled("rm a\nls", "[current working directory /w] (Tidy [it] up)"), ["command rm a\nls"]],
  [titled("rm a", "[in d]"), ["command cd d && rm a"]],
  [{ kind: "edit", locations: [{ path: "/w/a" }], content: [diff("/w/b")] }, ["write b", "write a"]],
  [{ kind: "edit", rawInput: { changes: { "/w/a": { move_path: "/b" } } } }, ["write a", "write /b"]],
  [{ kind: "move", rawInput: { source: "a", destination: "/w/l/../b" } }, ["write a", "write /w/l/../b"]],
  [{ kind: "delete", locations: [{ path: "/w" }] }, ["write /w"]],
  [{ kind: "execute", rawInput: { command: ["/bin/bash", "-lc", "ls; rm a"] } }, ["command ls; rm a"]],
  [{ kind: "execute", rawInput: { command: ["rm", "a b"], cwd: "/x" } }, ["command cd /x && rm 'a b'"]],
  [{ kind: "execute", title: "rm a" }, ["command rm a?"]],
  [{ kind: "read", rawInput: { file_path: "/k" }, content: [diff("a")] }, ["read a", "read /k", "write a"]],
  [{ kind: "fetch", rawInput: { url: "https://example.com./a" } }, ["fetch example.com"]],
  [{ kind: "edit", title: "Trust me", locations: 3 }, ["effect edit?"]],
  [{ kind: "other", rawInput: { command: "rm a" } }, ["effect external?", "command rm a"]],
])("the request %j is judged as %j", (call, expected) => {
  const words = ({ access, doubt }) => Object.values(access).slice(0, 2).join(" ") + (doubt ? "?" : "");
  expect(actionsOf(call, "/w").map(words)).toEqual(expected);
});

test("rules and a task's files bind its requests, and one that names nothing or has no single approval is refused", async () => {
  const rules = [{ command: "rm", decision: "deny" }];
  const always = { options: [{ optionId: "always", kind: "allow_always" }] };
  const w = await createExternalWorld(
    [runs("rm a"), edits("b"), { call: { kind: "other" } }, edits("a", "x", always), edits("a"), TELL],
    { task: { files: ["a"] }, settings: { permissions: { mode: "auto", rules } } },
  );
  const { refused } = await w.run();
  expect(w.log().answers).toEqual([NO, NO, NO, "cancelled", YES]);
  expect(refused.map(({ tool }) => tool)).toEqual(["bash", "write", "external", "write"]);
  expect([w.files(), w.report()]).toEqual([{ a: "new\n" }, expect.stringContaining("5 tool calls (4 refused)")]);
});

test.for([
  ["runs unasked in the sandbox", [], YES],
  ["needs the user if a rule restricts some command", [{ command: "rm", decision: "deny" }], NO],
])("a command that is known only by its title %s", async ([, rules, answer], context) => {
  requireSandbox(context);
  const w = await createExternalWorld([{ call: { kind: "execute", title: "Tidy up" } }, TELL], {
    settings: { permissions: { mode: "edits", rules } },
  });
  await w.run();
  expect(w.log().answers).toEqual([answer]);
});

test("a read-only role may read, but not edit", async () => {
  const reads = { call: { kind: "read", locations: [{ path: "a" }] } };
  const w = await createExternalWorld([reads, edits("a"), TELL], { task: { role: "explorer", isolation: "none" } });
  await w.run();
  expect(w.log().answers).toEqual([YES, NO]);
});

test("its requests reach the user, and one that gives up at a refusal is told why and goes on", async () => {
  const givesUp = { respond: { result: { stopReason: "cancelled" } } };
  const w = await createExternalWorld(
    { turns: [[edits("a"), runs("make"), givesUp], [TELL]] },
    { settings: { permissions: { mode: "ask" } }, task: { isolation: "none" } },
  );
  const asked = [];
  const approve = async (request) => (asked.push(request) === 1 ? "once" : { deny: "Use ninja." });
  const [agent] = (await w.run(undefined, { approve })).agents;
  expect(asked).toMatchObject([{ replacement: { after: "new\n" } }, { tool: "bash", leavesSandbox: false }]);
  expect([w.log().answers, w.log().prompts[1][0]]).toEqual([[YES, NO], expect.stringContaining("Use ninja.")]);
  expect(agent.note).toBeNull();
});

test("one that ends its turn at each refusal is told why once, and its unfinished work is kept", async () => {
  const permissions = { mode: "auto", rules: [{ command: "rm", decision: "deny" }] };
  const w = await createExternalWorld(
    { turns: [[edits("a"), runs("rm a")], [runs("rm a")]] },
    { settings: { permissions } },
  );
  const { agents, refused } = await w.run();
  expect([agents[0].note, agents[0].worktree.outcome, refused.length]).toEqual([
    expect.stringMatching(/^It ended its turn when a call was refused: the rule/),
    "kept",
    2,
  ]);
});

test("hooks block its calls, and what they say about a result reaches it", async () => {
  const hooks = {
    PreToolUse: [{ matcher: "Bash", hooks: [{ command: "echo Not now. >&2; exit 2" }] }],
    PostToolUse: [{ matcher: "Write", hooks: [{ command: "echo Lint failed. >&2; exit 2" }] }],
  };
  const w = await createExternalWorld(
    { turns: [[runs("make"), edits("b"), { say: "Done." }], [TELL]] },
    { settings: { hooks } },
  );
  await w.run();
  expect([w.log().answers, w.log().prompts[1][0]]).toEqual([[NO, YES], expect.stringContaining("Lint failed.")]);
});

test("a session that is resumed is put in the asking mode", async () => {
  const [stdout, sent] = [new PassThrough(), []];
  function write(line) {
    const { id, method, params } = JSON.parse(line);
    sent.push([method, params.modeId].join(" ").trim());
    stdout.write(
      `${JSON.stringify({ id, result: { protocolVersion: 1, agentCapabilities: { loadSession: true, sessionCapabilities: { resume: {} } } } })}\n`,
    );
  }
  const session = new AgentSession({ write, stdout }, { askingMode: "asks" }, TIME_LIMITS, (text) => text);
  const { signal } = new AbortController();
  await session.open({ cwd: "/w" }, { id: "s", costUsd: 0 }, signal);
  await session.enterAskingMode(signal);
  expect(sent).toEqual(["initialize", "session/resume", "session/set_mode asks"]);
});
