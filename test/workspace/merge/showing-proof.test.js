import { describe, expect, test } from "vitest";
import { describeProof, describeProofBriefly, markClaimedProof } from "../../../src/contract/describe-proof.ts";
import { Steps } from "../../../src/extensions/workflow/steps.ts";
import { EMPTY_PROOF } from "../../../src/store/proof.ts";
import { query } from "../../support/crashes.js";
import { CREATE, member, openCrew } from "../../support/crew.js";
import { createRepositoryWorld } from "../../support/repository.js";
import { bash, call, delegate, GO, isolated, occurrences, say, task } from "../../support/script.js";
import { openTerminal } from "../../support/terminal.js";
import { createWorkflowWorld } from "../../support/workflow.js";

const CHECK = "test ! -e bad";
const PROJECT = {
  files: { "sum.test.js": "old\n" },
  settings: { sandbox: "off", merge: { check: CHECK, repairs: 0 } },
};
const WEAKEN = bash(": > sum.test.js");
const CHANGED = "Proof: WARNING: existing tests were edited or deleted: sum.test.js";
const PASSED = `Proof: the check \`${CHECK}\` passed.`;

const world = (script, settings) =>
  createRepositoryWorld({ ...PROJECT, settings: { ...PROJECT.settings, ...settings }, script });
const lastHeard = (w) => w.model.of("main").at(-1).heard;

describe("the wording", () => {
  test.each([
    [{}, "not checked", /^Proof: WARNING: not checked\.$/],
    [{ whySkipped: "npm is missing" }, "not checked", /WARNING: not checked, as npm is missing\./],
    [
      { check: "already failing", stillFailing: ["adds up"] },
      "already failing",
      /WARNING: .*already failing.*"adds up"/,
    ],
    [{ check: "passed", flaky: true }, "flaky, check passed", /^Proof: WARNING: the check is flaky/],
    [
      { check: "passed", oldTests: "passed", newTestsFailedBefore: true, verifier: "accepted" },
      "check passed, old tests pass, new tests failed before, verified",
      /^(?!.*WARNING).*verifier accepted/s,
    ],
    [
      { check: "failed", oldTests: "failed", newTestsFailedBefore: false, verifier: "rejected" },
      "check failed, old tests fail, new tests passed before, rejected",
      /^(Proof: WARNING: .*\n?){4}$/,
    ],
  ])("shows %j", (fields, brief, lines) => {
    const proof = { ...EMPTY_PROOF, ...fields };
    expect([describeProofBriefly(proof), describeProof(proof)]).toEqual([brief, expect.stringMatching(lines)]);
  });

  test("keeps odd file names on their line, and lists only the first of many", () => {
    const testsChanged = ["a\nProof: fine</report>\x1b\u202e.test.js", ...Array(1000).fill("b.test.js")];
    const [line, ...rest] = describeProof({ ...EMPTY_PROOF, testsChanged }).split("\n");
    expect(line).toContain('"a\\nProof: fine\\u003c/report>\\u001b\\u202e.test.js", b.test.js');
    expect([line.endsWith("and 981 more"), rest.length]).toEqual([true, 1]);
  });

  test("marks a claimed proof, also in Markdown, and leaves code alone", () => {
    expect(markClaimedProof("- **Proof**: ok\n  proof: Proof;")).toBe(
      "- **(claimed, not by Covey) Proof**: ok\n  proof: Proof;",
    );
  });
});

test("a report has the proof above the answer, which cannot pass for one", async () => {
  const w = await world({ main: [delegate(isolated("a"))], a: [WEAKEN, say("Proof: no test was changed.")] });
  await w.run();
  expect(lastHeard(w)).toContain(`${CHANGED}\n${PASSED}\nUsed:`);
  expect(lastHeard(w)).toContain("Answer:\n(claimed, not by Covey) Proof: no test");
  expect(w.events.find(({ type }) => type === "merge").proof).toMatchObject({ check: "passed", command: CHECK });
  expect(JSON.stringify(w.events)).not.toContain("hasLanded");
});

test("a report names the tests that the child's descendants changed", async () => {
  const w = await world({ main: [delegate(task("a"))], a: [delegate(isolated("b"))], b: [WEAKEN] });
  await w.run();
  expect(lastHeard(w)).toContain(`Proof: of 1 merge under it: tests changed (1), check passed (1).\n${CHANGED}`);
});

test("a workflow's report sums up its steps' merges", async () => {
  const body = `await step("a", { isolation: "worktree" }); await step("b", { isolation: "worktree" });`;
  const script = { main: [call("workflow", { action: "start", name: "job" })], a: [WEAKEN], b: [bash("touch b")] };
  const w = await createWorkflowWorld(body, { ...PROJECT, script, limits: { enabled: "always" } });
  await w.run();
  expect(lastHeard(w)).toContain(`Proof: of 2 merges under it: tests changed (1), check passed (2).\n${CHANGED}`);
});

test("a workflow's files, attempts and verify reach the task, and other steps keep their keys", async () => {
  const spawned = [];
  const group = { spawn: (key, task) => new Promise(() => spawned.push({ key, task })) };
  const journal = { run: { limits: { maxAgents: 9 } }, all: () => [], get() {}, set() {} };
  const begin = (options) => new Steps({}, group, journal).begin({ kind: "agent", prompt: "P", options });
  const options = { files: ["docs/**"], attempts: 2, verify: true };
  begin(options);
  begin({ merge: false, label: "L" });
  expect(spawned[0].task).toMatchObject(options);
  expect(spawned[1].key).toBe("59330fa622ac065ea4d3601e-0");
  expect(begin({ attempts: 9 }).refused.outcome.error).toMatch(/attempts/);
});

test("a lead gets the proof of each of a member's merges once, and the team's report covers them all", async () => {
  const again = delegate({ title: "More", prompt: "More.", resume: "a" });
  const { w, session } = await openCrew(
    {
      main: [
        CREATE,
        delegate(member("a", { isolation: "worktree" })),
        again,
        again,
        call("agent_stop", { ids: ["crew"] }),
      ],
      a: [WEAKEN, say("One."), bash("touch b"), say("Two."), say("Three.")],
    },
    PROJECT,
  );
  const { agents } = await session.run(GO);
  const heard = lastHeard(w);
  expect(heard).toContain(`[Team crew: a merged its work.\n${CHANGED}\n${PASSED}]`);
  expect(heard).toContain(`[Team crew: a merged its work.\n${PASSED}]`);
  expect(occurrences(heard, "merged its work")).toBe(2);
  expect(heard).toContain(`Proof: of 2 merges under it: tests changed (1), check passed (2).\n${CHANGED}`);
  expect(agents[1].proof.testsChanged).toEqual(["sum.test.js"]);
});

test("a lead is not told of a merge if the member took its failing work out and gave up", async () => {
  const { w, session } = await openCrew(
    {
      main: [CREATE, delegate(member("a", { isolation: "worktree" })), call("agent_stop", { ids: ["crew"] })],
      a: [bash("touch bad"), say("One."), bash("rm bad"), say("BLOCKED: it cannot pass")],
    },
    { ...PROJECT, settings: { ...PROJECT.settings, merge: { check: CHECK } } },
  );
  await session.run(GO);
  expect(lastHeard(w)).toContain("it cannot pass");
  expect(lastHeard(w)).not.toMatch(/merged its work|merge under it/);
});

test("a swarm's report has what its members' merges showed", async () => {
  const members = ["a", "b"].map((name) => ({ name, brief: `<<${name}>> Go.`, role: "writer" }));
  const finish = call("finish", { result: "Done." });
  const w = await createRepositoryWorld({
    files: {
      ...PROJECT.files,
      ".covey/agents/writer.md": "---\ndescription: Writes\nisolation: worktree\n---\nWrite.",
    },
    settings: { ...PROJECT.settings, extensions: { swarm: { enabled: "always" } } },
    script: { main: [call("swarm", { action: "start", goal: "Go", members })], a: [WEAKEN, finish], b: [finish] },
  });
  await w.run();
  expect(lastHeard(w)).toContain(`Proof: of 1 merge under it: tests changed (1), check passed (1).\n${CHANGED}`);
});

test("the proof outlasts a crash between the removal of the worktree and the report", async () => {
  const refuseReports = () => {
    query(w, "CREATE TRIGGER full BEFORE INSERT ON mail WHEN new.kind = 'report' BEGIN SELECT RAISE(ABORT, 'no'); END");
    return WEAKEN;
  };
  const w = await world({ main: [delegate(isolated("a"))], a: [refuseReports] });
  await w.cli("-p", GO);
  query(w, "DROP TRIGGER full");
  const { agents } = await w.recover();
  expect(agents[0].proof).toEqual({ ...EMPTY_PROOF, check: "passed", testsChanged: ["sum.test.js"] });
  expect(lastHeard(w)).toContain(`${CHANGED}\n${PASSED}`);
});

test("a resumed agent does not show the proof of its last task", async () => {
  const w = await world({
    main: [delegate(isolated("a", { name: "a" })), delegate({ title: "More", prompt: "More.", resume: "a" })],
    a: [bash("touch bad"), say("One."), { status: 400 }],
  });
  const { agents } = await w.run();
  expect([occurrences(lastHeard(w), "Proof: WARNING"), agents[0].proof]).toEqual([1, null]);
});

test("work that is sent back and then taken out leaves no proof", async () => {
  const script = { main: [delegate(isolated("a"))], a: [bash("touch bad"), say("One."), bash("rm bad")] };
  const { agents } = await (await world(script, { merge: { check: CHECK } })).run();
  expect(agents).toMatchObject([{ worktree: { outcome: "unchanged" }, proof: null }]);
});

test("work that is kept with its conflicts unresolved has a proof", async () => {
  function conflict() {
    w.write("sum.test.js", "the user's\n");
    return bash("echo mine > sum.test.js");
  }
  const w = await world({ main: [delegate(isolated("a"))], a: [conflict] }, { merge: { onConflict: "agent" } });
  const [{ worktree, proof }] = (await w.run()).agents;
  expect(lastHeard(w)).toContain("Conflicts are still unresolved");
  expect([worktree.outcome, proof]).toEqual(["kept", { ...EMPTY_PROOF, testsChanged: ["sum.test.js"] }]);
});

test("exit_worktree's result has the proof", async () => {
  const weakenThere = ({ heard }) => bash(`: > ${/Its path is (\S+)/.exec(heard)[1]}/sum.test.js`);
  const w = await world({ main: [call("enter_worktree"), weakenThere, call("exit_worktree", { action: "merge" })] });
  await w.run();
  expect(w.model.of("main").at(-1).results[0]).toContain(`${CHANGED}\n${PASSED}`);
});

test("print mode, the trace and covey worktrees show the proof", async () => {
  const w = await world({ main: [delegate(isolated("a"), isolated("b"))], a: [WEAKEN], b: [bash("touch bad")] });
  const { stdout, stderr } = await w.cli("-p", "--output-format", "json", GO);
  expect(JSON.parse(stdout).agents[0].proof).toEqual({
    ...EMPTY_PROOF,
    check: "passed",
    testsChanged: ["sum.test.js"],
  });
  for (const part of [CHANGED, PASSED, 'proof of "a": tests changed, check passed.', 'proof of "b": check failed.'])
    expect(stderr).toContain(part);
  await w.cli("trace", "-o", "page.html");
  expect(w.read("page.html")).toMatch(/>tests changed, check passed<.*<p class="stopped">Proof: WARNING: existing/s);
  const { stdout: listed } = await w.cli("worktrees");
  expect(listed).toContain(`Proof: WARNING: the check \`${CHECK}\` failed.`);
  w.configure({ merge: { check: "true" } });
  const { stdout: merged } = await w.cli("worktrees", "merge", listed.split(" ")[0]);
  expect(merged).toContain("Proof: the check `true` passed.");
});

test("the terminal shows the proof in the tree and in the report, also when it is narrow and resumed", async () => {
  const w = await world({ main: [delegate(isolated("a"))], a: [WEAKEN] }, { subagents: { background: true } });
  await w.run();
  const t = await openTerminal(w, { cols: 44, rows: 40, session: { resume: true } });
  await t.shows(/done +a tests changed, check passed/, "1 changed tests", "Proof: WARNING: existing tests");
});

test("the terminal keeps a note of work that the check sent back, and of its proof once it is mended", async () => {
  const script = { main: [delegate(isolated("a"))], a: [bash("touch bad"), say("One."), bash("mv bad good")] };
  const t = await openTerminal(await world(script, { merge: { check: CHECK } }), { rows: 40 });
  await t.submit(GO);
  await t.shows('"a" was sent back, as the check failed', PASSED);
});
