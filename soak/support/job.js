// The job that the soak interrupts: nested children, checked merges with a conflict, a failed check and a verifier, a task
// with attempts, a workflow and a team.
import { expect } from "vitest";
import { addTask, CREATE, member, onTask } from "../../test/support/crew.js";
import { answerOf } from "../../test/support/model-server.js";
import { call, createGate, delegate, isolated, occurrences, say, task } from "../../test/support/script.js";
import { scriptOf } from "../../test/support/workflow.js";
import { change, leaf, logged, startJob } from "./parts.js";
import { exactlyOnce, program, untilKnown } from "./program.js";
import { createSite } from "./site.js";

const STEPS = ["step-a", "step-b", "step-c"];
const TASKS = ["task-a", "task-b", "task-c"];
const RIVALS = ["rival-a", "rival-b"];
/** These end together, so that they are merged as a batch. The check fails on the last one's first answer. */
const BATCH = ["batch-a", "batch-b", "batch-c", "faulty"];
const PARTS = ["outer", "inner-a", "inner-b", "tried", ...RIVALS, ...BATCH, ...STEPS, ...TASKS];
/** For each agent, the agents whose answers it must receive. A workflow's result holds the answers of its steps. */
const REPORTS = {
  main: ["outer", "shared", "tried", ...BATCH, ...STEPS, ...TASKS],
  outer: ["inner-a", "inner-b"],
  shared: RIVALS,
};
export const LAST_WORDS = "All is done.";
/** The agents add to the end of the file `roll`. These lines keep that apart from the first, which the user edits. */
const ROLLS_HEAD = "first\n1\n2\n3\n4\n";
const CHECK = `echo begun >> "$SOAK_LOG.checks"; sleep 0.05; echo ended >> "$SOAK_LOG.checks"; ! grep '^<<<' roll && test ! -e broken`;

const WORKFLOW = scriptOf(`const apart = (name: string) => step(name, { isolation: "worktree" });
return [await parallel([() => apart("step-a"), () => apart("step-b")]), await apart("step-c")];`);

const hasHeardAll = ({ heard }) => REPORTS.main.every((name) => heard.includes(answerOf(name)));

function* main(agent) {
  yield* startJob("main");
  yield delegate(...BATCH.map((name) => isolated(name)));
  yield delegate(isolated("outer"), task("shared"), task("tried", { attempts: 2 }));
  const [start, status] = [{ action: "start", script: WORKFLOW }, { action: "status" }];
  yield* exactlyOnce(call("workflow", start), call("workflow", status), (news) => news.includes('"job": '));
  yield* untilKnown(() => CREATE);
  for (const subject of TASKS) {
    const creation = addTask(subject, { blocked_by: subject === TASKS.at(-1) ? ["1", "2"] : [] });
    yield* exactlyOnce(creation, onTask("list"), (news) => news.includes(subject));
  }
  yield delegate(...["ann", "bob"].map((name) => member(name, { isolation: "worktree" })));
  for (;;) yield say(hasHeardAll(agent) ? LAST_WORDS : "Waiting.");
}

function* outer() {
  yield* startJob("outer");
  yield delegate(isolated("inner-a", { verify: true }), isolated("inner-b"));
  yield* leaf("outer")();
}

function* shared() {
  yield delegate(...RIVALS.map((name) => isolated(name)));
  yield say(answerOf("shared"));
}

/** Two rivals add a line at the same place, so the later one is sent back to resolve the conflict. */
const rival = (name) =>
  function* () {
    yield* change(name);
    yield* logged(`${name}.roll`, `grep -q ${name} roll || echo ${name} >> roll`);
    for (let round = 1; /was not merged|still unresolved/.test(yield say(answerOf(name))); round++)
      yield* logged(`${name}.resolve-${round}`, "sed -i '/^[<=>]/d' roll");
  };

function* faulty() {
  yield* change("faulty");
  yield* logged("faulty.break", "touch broken");
  for (let round = 1; ; round++) {
    yield say(answerOf("faulty"));
    yield* logged(`faulty.repair-${round}`, "rm -f broken");
  }
}

/** The attempts run the same commands, so their lines in the log name their worktrees. */
function* tried() {
  yield* change("tried", "tried.$PWD");
  yield say(answerOf("tried"));
}

function* teammate(agent) {
  for (let done = 0; ; ) {
    const [, id, part] = [...agent.heard.matchAll(/Task (\d+) is yours: (\S+)/g)][done] ?? [];
    if (part) {
      done++;
      yield* change(part);
      yield* untilKnown(() => onTask("complete", id));
    }
    yield say(part ? answerOf(part) : "Ready.");
  }
}

const AGENTS = {
  ...Object.fromEntries([...REPORTS.outer, ...BATCH, ...STEPS].map((name) => [name, leaf(name)])),
  ...Object.fromEntries(RIVALS.map((name) => [name, rival(name)])),
  ...{ main, outer, shared, faulty, tried, ann: teammate, bob: teammate },
};

/** A judge and a verifier hear the name of the agent whose work they assess. */
function verdictFor({ system }) {
  if (system.includes("You are a judge")) return say("Winner: 1");
  return system.includes("You are a verifier") ? say("ACCEPT") : null;
}

/** `spoil` may replace a model's reply with a failure. With `gathers`, the batch's answers wait for each other. */
export async function createJob({ spoil = (reply) => reply, gathers, settings, ...options } = {}) {
  const [answered, gate] = [new Set(), createGate()];
  let awaited = null;
  const answering = (steps) => async (request) => {
    if (awaited && --awaited.requests === 0) awaited.resolve();
    const reply = verdictFor(request) ?? program(steps)(request);
    if (!gathers || !BATCH.includes(request.agent) || reply.calls) return spoil(reply);
    if (answered.add(request.agent).size === BATCH.length) gate.open();
    return gate.before(reply)();
  };
  const site = await createSite({
    ...options,
    parts: PARTS,
    files: { roll: ROLLS_HEAD },
    script: Object.fromEntries(Object.entries(AGENTS).map(([name, steps]) => [name, answering(steps)])),
    settings: {
      ...settings,
      subagents: { background: true },
      extensions: { workflow: { enabled: "always" } },
      merge: { onConflict: "agent", check: CHECK },
    },
  });
  const checkLogFile = `${site.env.SOAK_LOG}.checks`;
  site.write(checkLogFile, "");

  /** Checks that the job is complete, given the last process's exit code and output. */
  async function expectDone({ code, stdout, stderr }) {
    expect(code, stderr).toBe(0);
    const { text, agents } = JSON.parse(stdout.trimEnd().split("\n").at(-1));
    for (const [parent, children] of Object.entries(REPORTS)) {
      const { heard } = site.model.of(parent).at(-1);
      const times = Object.fromEntries(children.map((child) => [child, occurrences(heard, answerOf(child))]));
      expect(times, `Reports to ${parent}, who heard:\n${heard}`).toEqual(
        Object.fromEntries(children.map((child) => [child, 1])),
      );
    }
    expect(text).toBe(LAST_WORDS);
    const titles = agents.map(({ title }) => title);
    expect(titles, "Each agent was started once").toEqual([...new Set(titles)]);
    expect(agents.filter(({ state }) => state === "failed")).toEqual([]);
    expect(site.read("roll").replace(ROLLS_HEAD, "").split("\n").sort()).toEqual(["", ...RIVALS]);
    await site.expectAllMerged({ roll: site.read("roll") });
  }
  /** The job cannot end before this holds. */
  const hasAllReports = () => site.model.of("main").some(hasHeardAll);
  return {
    ...site,
    rollsHead: ROLLS_HEAD,
    checkLogFile,
    checkLog: () => site.read(checkLogFile) ?? "",
    afterRequests(requests, resolve) {
      awaited = { requests, resolve };
    },
    expectNothingUnchecked: () => expect(site.read("broken"), "Work that fails the check has landed").toBeNull(),
    expectDone,
    hasAllReports,
  };
}
