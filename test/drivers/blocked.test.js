import { expect, test } from "vitest";
import { blockedOutcome } from "../../src/drivers/blocked.ts";
import { Progress } from "../../src/print/progress.ts";
import { tracePage } from "../../src/trace/page.ts";
import { addTask, CREATE, member, onTask, openCrew } from "../support/crew.js";
import { createRepositoryWorld } from "../support/repository.js";
import { after, call, delegate, GO, isolated, say, task } from "../support/script.js";
import { openTerminal } from "../support/terminal.js";
import { createWorkflowWorld } from "../support/workflow.js";
import { createWorld } from "../support/world.js";

const write = (path) => call("write", { path, content: "x" });
const BLOCKED = say("BLOCKED: no key\nI tried everything.");

test.each([
  "BLOCKED: no key",
  "\n**Blocked:** no key",
  "**BLOCKED**: no key",
  "## Blocked\n\nno key",
  "blocked - no key",
  "BLOCKED—no key",
  "I tried both ways.\n\n**BLOCKED:** no key",
])("%j says that a child is blocked", (answer) => {
  expect(blockedOutcome(answer)).toMatchObject({ answer, note: "Blocked: no key", isBlocked: true });
});

test.each([
  "Blocked requests are now retried.",
  "Blocked-by links work.",
  "blocked.ts is new.",
  "Done. BLOCKED: none",
  "Done.\nBLOCKED: none",
  "It logs:\n```\nBLOCKED: 10.0.0.1\n```",
])("%j does not", (answer) => expect(blockedOutcome(answer)).toBe(null));

test("a blocked child is reported as such, and its work is kept until it is resumed", async () => {
  const w = await createRepositoryWorld({
    script: {
      main: [delegate(isolated("a"))],
      next: [delegate({ title: "a", prompt: "Here is the key.", resume: "a" })],
      a: [write("half.txt"), BLOCKED],
    },
  });
  const session = await w.open();
  const [agent] = (await session.run(GO)).agents;
  expect(agent).toMatchObject({ state: "stopped", isBlocked: true, note: "Blocked: no key", proof: null });
  expect(w.model.of("main").at(-1).heard).toMatch(
    /Outcome: blocked\. no key.*NOT merged\. Its agent said that it is blocked/s,
  );
  expect(w.files()).not.toHaveProperty(["half.txt"]);

  const lines = [];
  new Progress((line) => lines.push(line)).show(w.events.findLast(({ id }) => id === agent.id));
  expect(lines).toEqual(["[a] blocked: no key"]);
  const traced = { ...agent, depth: 1, timeline: [], entries: [], changes: { files: [], uncertain: [] } };
  expect(tracePage({ session: "s", cwd: w.cwd, usage: agent.usage, agents: [traced] })).toContain(">blocked<");

  const [resumed] = (await session.run("<<next>> Go on.")).agents;
  expect([resumed.state, resumed.isBlocked, w.files()["half.txt"]]).toEqual(["done", undefined, "x"]);
});

test("the terminal says so in the tree and above the report", async () => {
  const w = await createWorld({ script: { main: [delegate(task("a"))], a: [BLOCKED] } });
  const t = await openTerminal(w);
  await t.submit(GO);
  await t.shows("1 blocked", "BLOCKED: no key");
  expect(t.snapshot().match(/■ blocked a/g)).toHaveLength(2);
});

test("the main agent is never blocked, nor a child that has yet to hear from its own", async () => {
  const w = await createWorld({
    settings: { subagents: { background: false } },
    script: {
      main: [delegate(task("mid")), BLOCKED],
      mid: [call("agent", { tasks: [task("leaf")], background: true }), say("Blocked: waiting for leaf")],
      leaf: [after(() => w.seen({ type: "agent", title: "mid", state: "idle" }), say("Here."))],
    },
  });
  expect(await w.run()).toMatchObject({ status: "done", agents: [{ state: "done" }, { state: "done" }] });
});

test("a workflow's step throws, and is not sent back to fit its schema", async () => {
  const body = 'return step("a", { schema: { type: "object" } }).catch((error) => error.message);';
  const w = await createWorkflowWorld(body, { script: { a: [BLOCKED] } });
  expect((await w.workflow("run", "job")).value).toContain("Blocked: no key");
  expect(w.askedSoFar()).toEqual(["a"]);
});

test("a teammate's task fails and its work is kept, and it goes on with the next", async () => {
  const { w, session, typed, heardBy, stateOf } = await openCrew({
    main: [CREATE, addTask("A"), addTask("B"), delegate(member("a", { isolation: "worktree" }))],
    a: [
      say("Ready."),
      write("half.txt"),
      onTask("complete", "1"),
      BLOCKED,
      write("whole.txt"),
      onTask("complete", "2"),
    ],
  });
  await session.run(GO);
  expect(await typed("/peers history")).toMatch(/failed task 1.*as it is blocked.*completed task 2/s);
  expect(heardBy("main")).toMatch(/a is blocked.*NOT merged.*no key/s);
  expect([Object.keys(w.files()), stateOf("a")]).toEqual([["whole.txt"], "idle"]);
});

test("a swarm that falls quiet with a blocked member is not reported as done", async () => {
  const members = ["a", "b"].map((name) => ({ name, brief: `<<${name}>> Do your part.` }));
  const { session, heardBy } = await openCrew(
    {
      main: [call("swarm", { action: "start", goal: "Find the bug", members })],
      a: [BLOCKED],
      b: [call("finish", { result: "Found." })],
    },
    { settings: { extensions: { swarm: { enabled: "always" } } } },
  );
  await session.run(GO);
  expect(heardBy("main")).toMatch(/Outcome: stopped.*Blocked: a\..*no key/s);
});
