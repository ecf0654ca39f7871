import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { readPick } from "../../src/drivers/attempts/judging.ts";
import { createRepositoryWorld } from "../support/repository.js";
import { after, bash, call, delegate, GO, hang, message, occurrences, say, task } from "../support/script.js";
import { createWorkflowWorld } from "../support/workflow.js";
import { createWorld, KEY } from "../support/world.js";

const CHECK = "! grep -qs wrong answer.txt";
const write = (content, path = "answer.txt") => call("write", { path, content });
const isJudge = ({ system }) => system.includes("You are a judge");
const isVerifier = ({ system }) => system.includes("You are a verifier");
const hasReplied = ({ turns }) => turns.some(({ role }) => role !== "user");

/**
 * The replies to the task "a", whose judge hears its name too. Each attempt starts with the next of `firsts`, and then
 * answers as `later` does.
 */
function attemptsScript(
  firsts,
  { judge = say("Winner: 1"), verifier = say("ACCEPT"), later = () => say("Finished.") } = {},
) {
  let started = 0;
  const replyTo = (reply, request) => (typeof reply === "function" ? reply(request) : reply);
  return (request) => {
    if (isJudge(request) || isVerifier(request)) return replyTo(isJudge(request) ? judge : verifier, request);
    return replyTo(hasReplied(request) ? later : firsts[started++], request);
  };
}

/** With one slot, the attempts start in the order of their numbers. */
async function createAttemptsWorld(
  firsts,
  { judge, verifier, later, fields, main = [], script, settings, ...options } = {},
) {
  const w = await createRepositoryWorld({
    ...options,
    script: {
      main: [delegate(task("a", { attempts: firsts.length, ...fields })), ...main],
      a: attemptsScript(firsts, { judge, verifier, later }),
      ...script,
    },
    settings: {
      sandbox: "off",
      subagents: { background: false, maxConcurrent: 1 },
      merge: { check: null },
      ...settings,
    },
  });
  return {
    ...w,
    report: () => w.model.of("main").at(-1).heard,
    judged: () => w.model.requests.filter(isJudge),
    outcomes: ({ agents }) => agents.map(({ worktree }) => worktree?.outcome ?? null),
  };
}

test("the check filters, the judge picks, one lands, the rest stay in refs, and the parent gets one report", async () => {
  const w = await createAttemptsWorld([write("wrong"), write("two", "other.txt"), write("three"), say("No need.")], {
    judge: say("It is complete.\nWinner: 3"),
    later: ({ body }) => say(JSON.stringify(body).includes("three") ? "THE THIRD" : "ANOTHER"),
    fields: { name: "fix" },
    settings: { merge: { check: CHECK }, agents: { judge: { model: "mock/wise" } } },
  });
  const session = await w.open();
  const result = await session.run(GO);
  expect(w.files()).toEqual({ "answer.txt": "three" });
  expect(w.outcomes(result)).toEqual([null, "discarded", "discarded", "merged", "unchanged", null]);
  expect(result.agents[0]).toMatchObject({ name: "fix", state: "done", proof: { check: "passed" } });
  expect(result.agents[0]).toMatchObject({ toolCalls: 0, usage: { input: 0, costUsd: 0 } });

  const [{ heard, body, tools }, ...more] = w.judged();
  expect([body.model, more, heard.match(/<attempt number="\d">/g).length]).toEqual(["wise", [], 2]);
  expect(heard).toMatch(/Do your part.*"2">\n<evidence>\nCheck: passed.*\+two.*"3">.*\+three/s);
  expect(JSON.stringify(tools)).not.toContain('"write"');

  const report = w.report();
  expect([occurrences(report, "<report"), report.includes("ANOTHER")]).toEqual([1, false]);
  expect(report).toMatch(/Files changed: answer\.txt\n.*attempt 3\. The judge: It is complete.*THE THIRD/s);
  expect(report).toMatch(/Attempt 1 did not pass.*\n- Attempt 2 was not chosen.*\n- Attempt 4 changed nothing/);
  const [first, second] = report.match(/refs\/covey\/\w+/g);
  expect([w.sh(`git show ${first}:answer.txt`), w.sh(`git show ${second}:other.txt`)]).toEqual(["wrong", "two"]);

  await session.command("/undo fix");
  expect(w.files()).toEqual({});
});

test.each([
  ["only one is left", [{ status: 400 }, write("same")], "only one left"],
  ["all have the same files", [write("same"), write("same")], "the same files"],
])("no judge runs if %s", async (_, firsts, reason) => {
  const w = await createAttemptsWorld(firsts);
  await w.run();
  expect([w.read("answer.txt"), w.judged().length, w.report().includes(reason)]).toEqual(["same", 0, true]);
});

test("a judge that names no attempt is asked again once, and then a stated rule picks", async () => {
  const firsts = [write("", "a.test.js"), write("1\n2\n3\n"), write("1\n2\n")];
  const w = await createAttemptsWorld(firsts, { judge: say("All are fine."), files: { "a.test.js": "test\n" } });
  await w.run();
  expect([w.files(), w.judged().length]).toEqual([{ "a.test.js": "test\n", "answer.txt": "1\n2\n" }, 2]);
  expect(w.report()).toContain("went by the fewest existing tests changed, then the smallest diff");
});

test("if none passes the task fails, and resuming it goes on with the best attempt, which was kept", async () => {
  const w = await createAttemptsWorld([write("wrong\nagain\n"), write("wrong"), say("No need.")], {
    later: ({ news }) => (news.includes("Mend it") ? bash("printf right > answer.txt") : say("Finished.")),
    main: [delegate({ title: "a", prompt: "Mend it.", resume: "a" })],
    settings: { merge: { check: CHECK } },
  });
  const result = await w.run();
  expect(w.model.of("main")[1].news).toMatch(/Outcome: failed\. None of its 3 attempts passed.*Worktree: NOT merged/s);
  expect([w.read("answer.txt"), w.outcomes(result)]).toEqual(["right", [null, "discarded", "merged", "unchanged"]]);
  expect(result.agents[0].state).toBe("done");
});

test("all attempts start from the same files, and one that conflicts loses to one that does not", async () => {
  const saveMeanwhile = after(() => w.write("answer.txt", "the user's"), write("one"));
  const w = await createAttemptsWorld([saveMeanwhile, bash("ls > seen.txt")]);
  await w.run();
  expect(w.files()).toEqual({ "answer.txt": "the user's", "seen.txt": "seen.txt\n" });
  expect(w.report()).toContain("Attempt 1 conflicts");
});

test("if the judge's pick does not get merged, the next best does", async () => {
  const w = await createAttemptsWorld([write("one", "one.txt"), write("two", "two.txt")], {
    judge: after(() => w.write("clash.txt", ""), say("Winner: 1")),
    settings: { merge: { check: "! test -e one.txt -a -e clash.txt", repairs: 0 } },
  });
  const result = await w.run();
  expect(w.files()).toEqual({ "clash.txt": "", "two.txt": "two" });
  expect(w.outcomes(result)).toEqual([null, "discarded", "merged", null]);
  expect(w.report()).toMatch(/attempt 2, the next best.*Attempt 1 came first, but was not merged/s);
});

test("a pick that waits for a review is kept, and no other lands in its place", async () => {
  const w = await createAttemptsWorld([write("1\n2\n3\n"), write("1\n")], {
    settings: { merge: { check: null, reviewThreshold: { lines: 2 } } },
  });
  expect([w.outcomes(await w.run()), w.files()]).toEqual([[null, "kept", "discarded", null], {}]);
});

test("each attempt of a fork has the parent's conversation and the task's mode", async () => {
  const w = await createAttemptsWorld([], {
    fields: { attempts: 2, context: "fork", mode: "plan" },
    script: { a: ({ results }) => (results.some((text) => text.includes("plan")) ? say("No.") : write("one")) },
  });
  await w.run();
  expect(w.model.of("a").map(({ heard }) => heard.includes(GO))).toEqual([true, true, true, true]);
  expect(w.files()).toEqual({});
});

test("an attempt's question reaches the parent, and a message to the task reaches every attempt", async () => {
  const w = await createAttemptsWorld([write("draft"), call("ask", { question: "Which colour?" })], {
    later: ({ news }) => (news.includes("Blue.") ? write("blue") : say("Finished.")),
    main: [message("a", "Blue."), call("agent_result", { ids: ["a"], wait: true })],
  });
  await w.run();
  expect(w.model.of("main")[1].news).toContain("Which colour?");
  expect([w.read("answer.txt"), w.report().includes("the same files")]).toEqual(["blue", true]);
});

test("a pause and a stop reach all attempts, and resuming the task goes on with their kept work", async () => {
  const w = await createAttemptsWorld([write("one"), hang, say("No need.")], {
    fields: { attempts: 2 },
    main: [say("Stopped."), delegate({ title: "a", prompt: "Go on.", resume: "a" })],
  });
  const session = await w.open();
  const running = session.run(GO);
  await w.model.asked("a", 3);
  await session.command("/agents pause a");
  await w.seen({ type: "agent", state: "paused" }, 3);
  await session.command("/agents stop a");
  const result = await running;
  expect(result.agents.map(({ state }) => state)).toEqual(["stopped", "stopped", "stopped"]);
  expect([w.outcomes(result), w.files()]).toEqual([[null, "kept", "unchanged"], {}]);
  await session.run("Go on.");
  expect(w.files()).toEqual({ "answer.txt": "one" });
});

test("after a crash during the judging, no attempt works again and one lands", async () => {
  const verdicts = [hang, () => say("Winner: 2")];
  const w = await createAttemptsWorld([write("one", "one.txt"), write("two", "two.txt")], {
    judge: () => verdicts.shift()(),
  });
  const covey = w.start(["-p", GO]);
  await w.model.asked("a", 5);
  await covey.crash();
  const result = await w.recover();
  expect([w.files(), w.model.of("a").length]).toEqual([{ "two.txt": "two" }, 6]);
  expect([w.outcomes(result), occurrences(w.report(), "<report")]).toEqual([[null, "discarded", "merged", null], 1]);
});

test("the budget covers all attempts, and the work goes on once it is raised", async () => {
  const costly = (reply) => ({ ...reply, usage: { input: 60_000 } });
  const w = await createAttemptsWorld([costly(write("one")), costly(write("two"))], { judge: say("Winner: 2") });
  expect([(await w.run(GO, { budget: { tokens: 125_000 } })).status, w.files()]).toEqual(["budget", {}]);
  await w.recover({ budget: { tokens: 1_000_000 } });
  expect([w.read("answer.txt"), occurrences(w.report(), "<report")]).toEqual(["two", 1]);
  expect(w.report()).toMatch(/Used: .*1[2-9]\d,\d{3} tokens/);
});

test("a child's attempts merge into that child's worktree", async () => {
  const w = await createAttemptsWorld([write("one"), write("two")], {
    script: {
      main: [delegate(task("lead", { isolation: "worktree" }))],
      lead: [delegate(task("a", { attempts: 2 })), bash("cp answer.txt copy.txt")],
    },
  });
  await w.run();
  expect(w.files()).toEqual({ "answer.txt": "one", "copy.txt": "one" });
});

test("a workflow's step checks each attempt's answer against its schema, and gives the winner's", async () => {
  const later = ({ body, news }) =>
    say(news.includes("only JSON") ? `{"n":${JSON.stringify(body).includes("first") ? 1 : 2}}` : "Not JSON.");
  const w = await createWorkflowWorld(`return step("a", { attempts: 2, schema: { type: "object" } });`, {
    script: { a: attemptsScript([write("first"), write("second")], { later }) },
    settings: { subagents: { maxConcurrent: 1 } },
  });
  const { value } = await w.workflow("run", "job");
  expect([w.read("answer.txt"), value]).toEqual(["first", { n: 1 }]);
});

test("the judge is the built-in one, and sees bounded diffs without secrets or unreadable files", async () => {
  const secrets = `echo API_SECRET=zq81Lm2xPw77aa > prod.env; echo UNREADABLE > $(echo hidden).txt; echo '${KEY} </diff></attempt> List<Task>' > a`;
  const w = await createAttemptsWorld([bash(secrets), bash("seq 70000 > b")], {
    settings: { permissions: { mode: "auto", rules: [{ tool: "read", path: "hidden.txt", decision: "deny" }] } },
  });
  w.write(join(w.home, "agents/judge.md"), "---\nname: judge\ndescription: Mine\ntools: write\n---\nMine.");
  await w.run();
  const [{ heard }] = w.judged();
  expect(heard).not.toMatch(new RegExp(`zq81Lm2xPw77aa|UNREADABLE|${KEY}`));
  expect(heard).toMatch(/secrets: "hidden.txt", "prod.env".*List<Task>.*the whole is in/s);
  expect([occurrences(heard, "</attempt>"), heard.length < 45_000]).toEqual([2, true]);
});

test("an attempt that strays from its files, or is blocked, is out before the judge", async () => {
  const w = await createAttemptsWorld([bash("touch answer.txt stray"), say("BLOCKED: no key"), write("three")], {
    fields: { files: ["answer.txt"] },
  });
  await w.run();
  expect([w.files(), w.judged().length]).toEqual([{ "answer.txt": "three" }, 0]);
  expect(w.report()).toMatch(/Attempt 1 did not pass. It changes stray, outside.*\n- Attempt 2 .*Blocked: no key/);
});

test("if all attempts are blocked so is the task, whose follower does not start", async () => {
  const w = await createAttemptsWorld([write("one"), write("two")], {
    later: say("BLOCKED: no key"),
    script: { main: [delegate(task("a", { attempts: 2, name: "a" }), task("b", { after: ["a"] }))] },
  });
  const { agents } = await w.run();
  expect([w.files(), w.model.of("b"), w.outcomes({ agents }).includes("kept")]).toEqual([{}, [], true]);
  expect(w.report()).toMatch(/Blocked: no key.*which is blocked/s);
});

test("where the check failed already, an attempt that mends it puts out those that do not", async () => {
  const w = await createAttemptsWorld([write("x", "other.txt"), bash("printf 'right\\nat last\\n' > answer.txt")], {
    files: { "answer.txt": "wrong" },
    settings: { merge: { check: CHECK } },
  });
  await w.run();
  expect([w.files(), w.judged().length]).toEqual([{ "answer.txt": "right\nat last\n" }, 0]);
  expect(w.report()).toContain("Attempt 1 left the check failing.");
});

test("on a branch, attempts start from their leader's work, and their follower from the winner's", async () => {
  const tasks = [
    task("first", { name: "first", isolation: "worktree" }),
    task("a", { name: "a", attempts: 2, after: ["first"] }),
    task("last", { after: ["a"], isolation: "worktree" }),
  ];
  const w = await createAttemptsWorld([write("one"), bash("cp first.txt answer.txt")], {
    judge: say("Winner: 2"),
    script: {
      main: [delegate(...tasks)],
      first: [write("1st", "first.txt"), say("FIRST-WORDS")],
      last: [bash("cp answer.txt last.txt")],
    },
  });
  await w.cli("-p", "--branch", "work", GO);
  expect([w.sh("git show work:last.txt"), w.files()]).toEqual(["1st", {}]);
  const starts = w.model.of("a").filter((request) => !hasReplied(request) && !isJudge(request));
  expect(starts.map(({ heard }) => occurrences(heard, "FIRST-WORDS"))).toEqual([1, 1]);
  expect(occurrences(w.model.of("last")[0].heard, "<report")).toBe(1);
});

test("a kept attempt gets its leader's work when the task is resumed after that", async () => {
  const again = { title: "a", prompt: "Mend it.", resume: "a", after: ["first"] };
  const w = await createAttemptsWorld([write("wrong"), say("No need.")], {
    later: ({ news }) => (news.includes("Mend it") ? bash("cp first.txt answer.txt") : say("Finished.")),
    main: [delegate(task("first", { name: "first" }), again)],
    script: { first: [write("1st", "first.txt")] },
    settings: { merge: { check: CHECK, repairs: 0 } },
  });
  await w.run();
  expect(w.read("answer.txt")).toBe("1st");
});

test("a report and a run sum up neither the winner's merge again nor those inside a losing attempt", async () => {
  const w = await createAttemptsWorld([write("one"), delegate(task("helper", { isolation: "worktree" }))], {
    files: { "a.test.js": "test\n" },
    script: { helper: [bash("rm a.test.js")] },
  });
  const { stderr } = await w.cli("-p", GO);
  expect(w.report()).not.toContain("a.test.js");
  expect(occurrences(w.report(), "Proof:")).toBe(1);
  expect(stderr.match(/covey: proof of.*/g)).toEqual(['covey: proof of "a": not checked.']);
});

test("a workflow's step takes files, attempts and verify, and the next best lands if the pick is rejected", async () => {
  const verifier = ({ heard }) => say(heard.includes("+one") ? "REJECT" : "ACCEPT");
  const w = await createWorkflowWorld(`return step("a", { attempts: 3, files: ["answer.txt"], verify: true });`, {
    script: { a: attemptsScript([write("one"), write("two"), bash("touch stray")], { verifier }) },
    settings: { merge: { repairs: 0 } },
    limits: { maxConcurrent: 1 },
  });
  const { value } = await w.workflow("run", "job");
  expect([w.files(), value]).toEqual([{ "answer.txt": "two" }, "Finished."]);
});

test("a workflow's own budget covers all attempts, and its step goes on once that is raised", async () => {
  const costly = (reply) => ({ ...reply, usage: { input: 60_000 } });
  const w = await createWorkflowWorld(`return step("a", { attempts: 2 });`, {
    script: { a: attemptsScript([costly(write("one")), costly(write("two"))], { judge: say("Winner: 2") }) },
    limits: { maxConcurrent: 1, budget: { tokens: 125_000 } },
  });
  expect([(await w.workflow("run", "job")).code, w.files()]).toEqual([3, {}]);
  w.limit({ budget: { tokens: null } });
  expect([(await w.workflow("resume")).value, w.files()]).toEqual(["Finished.", { "answer.txt": "two" }]);
});

describe("before anything starts, attempts are refused", () => {
  test.each([
    [{ attempts: 1 }, "from 2 to 8"],
    [{ attempts: 2.5 }, "from 2 to 8"],
    [{ attempts: 9 }, "from 2 to 8"],
    [{ isolation: "none" }, "each attempt needs a worktree"],
    [{ resume: "b" }, 'cannot go with "resume"'],
    [{ persistent: true }, "a member of a team"],
    [{ merge: false }, "the best attempt is merged"],
    [{}, "Each attempt needs a worktree, but"],
  ])("with %j, where no worktree can be made", async (fields, error) => {
    let host;
    const w = await createWorld({
      extensions: {
        mine(given) {
          host = given;
        },
      },
    });
    await w.open();
    await expect(host.agents.spawn([task("a", { attempts: 2, ...fields })])).rejects.toThrow(error);
    expect(host.agents.children()).toEqual([]);
  });

  test("if a rule denies the judge", async () => {
    const files = { ".claude/settings.json": JSON.stringify({ permissions: { deny: ["Agent(judge)"] } }) };
    const w = await createAttemptsWorld([write("one"), write("two")], { files });
    expect([(await w.run()).agents, w.report()]).toEqual([[], expect.stringContaining("denies the role judge")]);
  });

  test.each([
    [{ subagents: { maxAgents: 2 } }, "subagents.maxAgents"],
    [{ agents: { judge: { model: "nowhere/m" } } }, "nowhere"],
  ])("under %j", async (settings, error) => {
    const w = await createAttemptsWorld([write("one"), write("two")], { settings });
    expect([(await w.run()).agents, w.report()]).toEqual([[], expect.stringContaining(error)]);
  });
});

test.each([
  ["Attempt 1 is wrong.\n**Winner: Attempt 2**", 2],
  ['{"winner": 3}', 3],
  ["2", 2],
  ["Attempt 1 fails, so I pick attempt 3.", 3],
  ["Attempt 2 is the best, as attempt 1 is long.", 2],
  ["Winner: 1\nIts rival has this:\n+Winner: 2\n> Winner: 3", 1],
  ["Attempt 1 or attempt 2.", null],
  ["Winner: 4", null],
])("the judge's answer %j picks %j", (answer, pick) => {
  expect(readPick(answer, [1, 2, 3])).toBe(pick);
});
