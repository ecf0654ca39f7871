// A small job into which a test injects a fault at a chosen step, and the user's steps to finish it once the cause is
// removed.
import { expect } from "vitest";
import { answerOf } from "../../test/support/model-server.js";
import { delegate, GO, hang, isolated, say } from "../../test/support/script.js";
import { change } from "./parts.js";
import { program } from "./program.js";
import { createSite } from "./site.js";

const PARTS = ["one", "two", "three"];
const GO_ON = "Resume what failed.";
export const START = ["-p", GO];
export const RECOVER = ["-c", "--recover"];
export const FULL = [/disk .*is full/, /Free some space/];

/** The report of an agent that failed may quote its answer too. */
const isReportedDone = (heard, name) =>
  heard.split("<report").some((report) => report.includes(answerOf(name)) && !report.includes("failed"));

function* main(agent) {
  yield delegate(...PARTS.map((name) => isolated(name, { name })));
  for (;;) {
    const isAsked = (yield say("Over.")).includes(GO_ON);
    const failed = PARTS.filter((name) => !isReportedDone(agent.heard, name));
    if (isAsked && failed.length > 0)
      yield delegate(...failed.map((name) => ({ title: name, prompt: "Go on.", resume: name })));
  }
}

/** A child's script. The child redoes its change only if it is told to. */
const child = (part) =>
  function* (agent) {
    for (let known = 0; ; ) {
      yield* change(part, `${part}.${known}`);
      const losses = () => agent.heard.split("Your earlier worktree").length - 1;
      while (losses() === known) yield say(answerOf(part));
      known = losses();
    }
  };

/** `errand.before(agent, step, act)` acts once, when the agent makes that request. What `act` returns is the reply. */
export async function createErrand(options) {
  const acts = [];
  const answering = (steps) => async (request) => {
    const at = acts.findIndex(({ agent, step }) => agent === request.agent && step === request.step + 1);
    return (at >= 0 && (await acts.splice(at, 1)[0].act(request))) || program(steps)(request);
  };
  const agents = [["main", main], ...PARTS.map((part) => [part, child(part)])];
  const script = Object.fromEntries(agents.map(([name, steps]) => [name, answering(steps)]));
  const site = await createSite({ ...options, parts: PARTS, script });
  const before = (agent, step, act) => void acts.push({ agent, step, act });

  /** Kills Covey when the agent "two" has made half of its change. */
  async function crash() {
    before("two", 2, hang);
    const covey = site.start(START);
    await site.model.asked("two", 2);
    await covey.crash();
  }

  /** Finishes the job by doing only what Covey's messages advise, and checks that nothing is missing. */
  async function finish() {
    const advised = async (...args) => {
      const { code, stderr } = await site.cli(...args);
      expect(code, `covey ${args.join(" ")}: ${stderr}`).toBe(0);
    };
    const { code, stderr } = await site.cli(...RECOVER);
    // The fault may have come before the prompt was stored.
    if (site.model.requests.length === 0) await advised(...START);
    else expect(code, stderr).toBe(0);
    await advised("-c", "-p", GO_ON);
    for (const { id } of await site.kept()) await advised("worktrees", "merge", id);
    await site.expectAllMerged();
  }

  const worktreeOf = (part) =>
    [
      ...site.model
        .of(part)
        .at(-1)
        .heard.matchAll(/working directory is (\S+), in/g),
    ].at(-1)[1];
  return { ...site, before, crash, finish, worktreeOf };
}

/** Expects an error message that names the cause, says what to do, and shows no stack trace. */
export function expectClear(text, ...parts) {
  for (const part of parts) expect(text).toMatch(part);
  expect(text).not.toMatch(/^\s+at .*:\d+/m);
}
