// The limits of docs/limits.md. Those of files and of the pipe are tested with what reads them.
import { readFileSync, statSync } from "node:fs";
import { expect, test } from "vitest";
import { describeLimit, LIMITS } from "../../src/base/limits.ts";
import { TaskList } from "../../src/extensions/teams/task-list.ts";
import { addTask, CREATE, hire, openCrew } from "../support/crew.js";
import { answerOf } from "../support/model-server.js";
import { connectRpc } from "../support/rpc.js";
import { call, delegate, GO, hang, message, task } from "../support/script.js";
import { openTerminal } from "../support/terminal.js";
import { scriptOf } from "../support/workflow.js";
import { createWorld } from "../support/world.js";

const over = ({ max }) => "x".repeat(max + 1);
const many = (length, make) => Array.from({ length }, (_, at) => make(at));
const together = (...replies) => ({ calls: replies.flatMap(({ calls }) => calls) });
const containing = (...parts) => parts.map((part) => expect.stringContaining(part));

const PROMPT_REFUSED = "The prompt is over 10 MB. Save it to a file";
const MESSAGE_REFUSED = "The message is over 100,000 characters. Save it to a file";
/** So that no oversized call is compacted away. */
const ROOMY = { contextWindow: 100_000_000 };

async function openWithHost(options) {
  const given = {};
  const mine = (host) => Object.assign(given, { host });
  const w = await createWorld({ ...options, extensions: { mine } });
  return { w, session: await w.open(), ...given };
}

test("a prompt over the byte limit is refused at every entry point, and the session goes on", async () => {
  const { w, session, host } = await openWithHost();
  const long = "é".repeat(LIMITS.prompt.max / 2 + 1);
  for (const wayIn of [
    () => session.run(long),
    () => session.send(long),
    () => session.command(`/fork ${long}`),
    () => session.command(`/agents message 1 ${long}`),
    () => host.prompt(long),
    () => host.agents.spawn([task("a"), task("b", { prompt: long })]),
  ])
    await expect(wayIn()).rejects.toThrow(PROMPT_REFUSED);
  expect(await session.run(GO)).toMatchObject({ text: answerOf("main"), agents: [] });
  expect(w.model.requests).toHaveLength(1);
});

test("RPC refuses a prompt with the reason, and takes the next", async () => {
  const rpc = connectRpc(await createWorld());
  await expect(rpc.call("prompt", { text: over(LIMITS.prompt) })).rejects.toThrow(PROMPT_REFUSED);
  expect((await rpc.call("prompt", { text: GO })).text).toBe(answerOf("main"));
  await rpc.close();
});

test("an extension's role has the same size limit as a role file", async () => {
  const mine = (host) => host.addRole({ name: "poet", description: "Rhymes", instructions: over(LIMITS.role) });
  const w = await createWorld({ extensions: { mine } });
  await w.open();
  expect((await w.seen({ type: "warning" })).text).toContain("The role is over 0.2 MB");
});

test("the terminal keeps a refused prompt in the composer", async () => {
  const w = await createWorld();
  const t = await openTerminal(w);
  await t.submit("語".repeat(LIMITS.prompt.max / 3 + 1));
  expect(await t.shows("The prompt is over 10 MB")).toContain("› [paste #1");
});

test("a swarm with an oversized brief is refused before the user is asked", async () => {
  const members = [over(LIMITS.prompt), "Short."].map((brief, at) => ({ name: `m${at}`, brief }));
  const w = await createWorld({ script: { main: [call("swarm", { action: "start", goal: "Go", members })] } });
  const session = await w.open({ confirm: () => expect.unreachable() });
  void session.run(GO);
  expect((await w.seen({ type: "tool_result" })).text).toContain(PROMPT_REFUSED);
});

test("an agent call may hold 1,000 tasks, and none starts past the limit", async () => {
  const tasks = many(LIMITS.tasksAtOnce.max + 1, () => task("a"));
  const script = { main: [call("agent", { tasks }), call("agent", { tasks: tasks.slice(0, 1000) })], a: hang };
  const w = await createWorld({ script, settings: { subagents: { maxAgents: 20_000 } }, limits: ROOMY });
  void (await w.open()).run(GO);
  expect((await w.model.asked("main", 2)).news).toContain("The call has over 10,000 tasks. None started.");
  expect((await w.model.asked("main", 3)).news).toContain("Started 1,000 agents");
});

test("messages, questions and to-do lists are refused past their limits, and pass at them", async () => {
  const todo = (length) => call("todo", { items: many(length, () => ({ text: "Do", status: "pending" })) });
  const long = over(LIMITS.message);
  const a = [
    together(message("parent", long), call("ask", { question: "Which?", options: [long] }), todo(1001)),
    together(message("parent", long.slice(1)), todo(1000)),
  ];
  const script = { main: [call("ask", { question: long }), delegate(task("a"))], a };
  const w = await createWorld({ script, limits: ROOMY });
  await w.run();
  expect(w.model.of("main")[1].results).toEqual(containing(MESSAGE_REFUSED));
  expect(w.model.of("a").flatMap(({ results }) => results)).toEqual(
    containing(MESSAGE_REFUSED, MESSAGE_REFUSED, "The list has over 1,000 items", "Queued", "[ ] Do"),
  );
});

test("a team limits its mail and its tasks, and the user's mail may be as long as a prompt", async () => {
  const long = over(LIMITS.message);
  const refused = [
    message("a", long),
    addTask(over(LIMITS.taskSubject)),
    addTask("Fix", { description: over(LIMITS.taskDescription) }),
  ];
  const script = { main: [CREATE, hire("a"), together(...refused)] };
  const { session, typed, resultsOf, heardBy } = await openCrew(script, { limits: ROOMY });
  await session.run(GO);
  expect(resultsOf("main").slice(2)).toEqual(
    containing(MESSAGE_REFUSED, "The subject is over 1,000 characters", "The description is over 100,000 characters"),
  );
  await typed(`@a ${long}`);
  expect(heardBy("a")).toContain(long);
});

test("a team's task list accepts tasks up to its limit, and no more", () => {
  const index = { length: 999, ready: [], held: [] };
  const records = { get: () => index };
  const draft = () => new TaskList(records, "team").draft({ subject: "Fix", description: "", blockedBy: [] });
  expect(draft().id).toBe("1000");
  index.length++;
  expect(draft).toThrow("The team would have over 1,000 tasks");
});

test("a workflow's inline script, its args and its steps' prompts are limited", async () => {
  const start = (script, args) => call("workflow", { action: "start", script, args });
  const catches = `return agent("é".repeat(${LIMITS.prompt.max / 2 + 1})).catch((error) => error.message);`;
  const floods = `return "x".repeat(${LIMITS.scriptOutput.max});`;
  const calls = [
    start(over(LIMITS.script)),
    start(scriptOf(""), over(LIMITS.scriptArgs)),
    start(scriptOf(catches)),
    start(scriptOf(floods)),
  ];
  const settings = { subagents: { background: "never" }, extensions: { workflow: { enabled: "always" } } };
  const w = await createWorld({ script: { main: [together(...calls)] }, settings, limits: ROOMY });
  await w.run();
  expect(w.model.of("main")[1].results).toEqual(
    containing("The script is over 0.2 MB", "The args are over 1 MB", PROMPT_REFUSED, "over 10,000,000 characters"),
  );
});

/** The result that the model gets from an extension's tool, and the file that it names. */
async function resultOfTool(run) {
  const tool = { name: "mine", description: "Mine.", parameters: { type: "object" }, run };
  const w = await createWorld({ script: { main: [call("mine")] }, extensions: { mine: (host) => host.addTool(tool) } });
  await w.run();
  const [text] = w.model.of("main")[1].results;
  return { text, savedAt: /the whole is in (\S+)/.exec(text)[1] };
}

test("a result is saved up to the limit, and the model is told that the rest is gone", async () => {
  const { text, savedAt } = await resultOfTool(() => "x".repeat(LIMITS.toolResult.max + 1000));
  expect(text.length).toBeLessThan(31_000);
  expect(text.slice(-100)).toContain("The result was over 100,000,000 characters. The rest was dropped.");
  expect(statSync(savedAt).size).toBeLessThan(LIMITS.toolResult.max + 1000);
});

test("a report in a long result stays whole, and the text around it is clipped and saved", async () => {
  const filler = "x".repeat(100_000);
  const { text, savedAt } = await resultOfTool(async (_, caller) => {
    const [{ id }] = await caller.spawn([task("a")]);
    await caller.wait([id]);
    return filler + caller.takeReports([id]) + filler;
  });
  expect(text.length).toBeLessThan(61_000);
  expect(text).toContain(answerOf("a"));
  expect(readFileSync(savedAt, "utf8")).toBe(filler);
});

test("the manual states each limit as its refusal does", () => {
  const manual = readFileSync("docs/limits.md", "utf8");
  for (const limit of Object.values(LIMITS)) expect(manual).toContain(/over (\S+ \w+)/.exec(describeLimit(limit))[1]);
});
