// Cases in which agents work together. Each takes a size, and returns the CPU time of each thing that it measures.
import { join } from "node:path";
import { expect } from "vitest";
import { addTask, CREATE, hire, onTask } from "../../test/support/crew.js";
import { bash, call, createGate, delegate, message, occurrences, say, task } from "../../test/support/script.js";
import { inReplies, newProject, numbersTo } from "./project.js";

const MEMBERS = ["ann", "bob", "cat", "dan"];

const callsFor = (size, replyOf) => numbersTo(size).flatMap((n) => replyOf(n).calls);

/** An agent that only answers, and counts how often it is told `part`. */
function counterOf(part) {
  const counter = (news) => {
    counter.total += occurrences(news, part);
  };
  return Object.assign(counter, { total: 0 });
}

async function teamTasks(size, blockersOf) {
  const completed = counterOf("Completed task");
  const member = (news) => {
    completed(news);
    const [, id] = /Task (\d+) is yours/.exec(news) ?? [];
    return id && onTask("complete", id);
  };
  const tasks = callsFor(size, (n) => addTask(`Part ${n}`, { blocked_by: blockersOf(n) }));
  const project = await newProject({ main: [CREATE, ...inReplies(tasks, 100), hire(...MEMBERS)], others: member });
  const cpuMs = await project.prompt();
  expect(completed.total).toBe(size);
  return cpuMs;
}

async function teamMembers(size) {
  const heard = counterOf("Do your part.");
  const names = numbersTo(size + 1).map((n) => `member-${n}`);
  const cpuMs = await (await newProject({ main: [CREATE, hire(...names)], others: heard })).prompt();
  expect(heard.total).toBe(size + 1);
  return cpuMs;
}

async function teamMail(size, to) {
  const heard = counterOf("Letter number");
  const letters = inReplies(callsFor(size, (n) => message(to, `Letter number ${n}.`)));
  const project = await newProject({ main: [CREATE, hire(...MEMBERS)], ann: letters, bob: heard });
  const cpuMs = await project.prompt();
  expect(heard.total).toBe(size);
  return cpuMs;
}

/** The children read nothing until all has been sent. */
async function mailToChildren(size, children) {
  const [heard, gate] = [counterOf("Letter number"), createGate()];
  const tasks = numbersTo(children).map((n) => task(`child-${n}`, { name: `child-${n}` }));
  const letters = callsFor(size, (n) => message(`child-${1 + (n % children)}`, `Letter number ${n}.`));
  const project = await newProject({
    main: [delegate(...tasks), ...inReplies(letters), () => gate.open()],
    others: (news) => gate.before(heard(news))(),
  });
  const cpuMs = await project.prompt();
  expect(heard.total).toBe(size);
  return cpuMs;
}

async function board(size) {
  const heard = counterOf("Finding number");
  const members = ["ann", "bob"].map((name) => ({ name, brief: `<<${name}>> Do your part.` }));
  const write = (n) => call("board", { action: "write", key: `key-${n}`, value: `Finding number ${n}.` });
  const read = call("board", { action: "read", key: `key-${size}` });
  const project = await newProject({
    main: [call("swarm", { action: "start", goal: "Find out.", members })],
    ann: [...inReplies(callsFor(size, write)), read, heard],
  });
  const cpuMs = await project.prompt();
  expect(heard.total).toBe(Math.min(size, 1));
  return cpuMs;
}

async function workflow(size, body, settings) {
  const project = await newProject({}, settings);
  const script = `export const meta = { name: "job", description: "A job" };
const steps = Array.from({ length: ${size} }, (_, n) => () => agent("<<step-" + n + ">> Do your part."));
${body}`;
  project.write(join(project.home, "workflows/job.ts"), script);
  const times = [];
  for (const args of [["run", "job"], ["resume"]]) {
    times.push(await project.covey("workflow", ...args));
    expect([JSON.parse(project.printed()).length, project.model.requests]).toEqual([size, size]);
  }
  return times;
}

async function chainOfChildren(size) {
  const heard = counterOf("Do your part.");
  const tasks = numbersTo(size + 1).map((n) =>
    task(`c${n}`, { name: `c${n}`, ...(n > 1 && { after: [`c${n - 1}`] }) }),
  );
  const project = await newProject({ main: [delegate(...tasks)], others: heard });
  const cpuMs = await project.prompt();
  expect(heard.total).toBe(size + 1);
  return cpuMs;
}

/** The main agent makes the calls, and must be told `result` once for each. */
async function toolCalls(size, callOf, result, settings) {
  const heard = counterOf(result);
  const replies = inReplies(callsFor(size, callOf));
  const main = (news) => {
    heard(news);
    return replies.shift() ?? say("Done.");
  };
  const cpuMs = await (await newProject({ main }, settings)).prompt();
  expect(heard.total).toBe(size);
  return cpuMs;
}

const todo = (n) => call("todo", { items: [{ text: `Part ${n}`, status: "doing" }] });
const IN_SEQUENCE = "const all = []; for (const step of steps) all.push(await step()); return all;";
const HOOKS = { hooks: { PreToolUse: [{ hooks: [{ type: "command", command: "true" }] }] } };

export const AGENT_CASES = [
  { things: ["team tasks, independent"], size: 100, run: (size) => teamTasks(size, () => []) },
  { things: ["team tasks, in a chain"], size: 100, run: (size) => teamTasks(size, (n) => (n > 1 ? [n - 1] : [])) },
  { things: ["team members"], size: 8, run: teamMembers },
  { things: ["mail between members"], size: 100, run: (size) => teamMail(size, "bob") },
  { things: ["mail to all members"], size: 100, run: (size) => teamMail(size, "all") },
  { things: ["mail unread by one child"], size: 100, run: (size) => mailToChildren(size, 1) },
  { things: ["mail to as many children"], size: 50, run: (size) => mailToChildren(size, size + 1) },
  { things: ["board entries"], size: 200, run: board },
  {
    things: ["workflow steps, parallel", "workflow steps, parallel, resumed"],
    size: 100,
    run: (size) => workflow(size, "return parallel(steps);"),
  },
  {
    things: ["workflow steps, in sequence under a budget", "workflow steps, in sequence, resumed"],
    size: 100,
    run: (size) => workflow(size, IN_SEQUENCE, { budget: { tokens: 1_000_000_000 } }),
  },
  { things: ["children in an `after` chain"], size: 50, run: chainOfChildren },
  { things: ["calls with a hook"], size: 30, run: (size) => toolCalls(size, todo, "[>] Part", HOOKS) },
  {
    things: ["background jobs"],
    size: 10,
    run: (size) => toolCalls(size, (n) => bash(`echo ${n}`, { background: true }), "Started"),
  },
];
