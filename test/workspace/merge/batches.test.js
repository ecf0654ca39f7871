// SEEDS=200 makes a long run of the property test.
import { rmSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { setImmediate } from "node:timers/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import * as asyncHelpers from "../../../src/base/async.ts";
import { CommandExecutor } from "../../../src/environment/exec.ts";
import * as checkingOut from "../../../src/workspace/git/check-out-files.ts";
import { Arrivals } from "../../../src/workspace/merge/arrivals.ts";
import { Batch } from "../../../src/workspace/merge/batch.ts";
import { LookAhead } from "../../../src/workspace/merge/look-ahead.ts";
import { Worktree } from "../../../src/workspace/worktree/worktree.ts";
import { createPause } from "../../support/checkpoints.js";
import { query } from "../../support/history.js";
import { holdMerges, queueTogether, until } from "../../support/merge-queue.js";
import { createRepositoryWorld, lines } from "../../support/repository.js";
import { bash, createGate, delegate, GO, isolated } from "../../support/script.js";
import { randomFrom } from "../../support/simulation.js";
import { createWorkspace } from "../../support/workspace.js";

const { SEEDS = 3, FIRST_SEED = 1 } = process.env;

/** The check notes the files that it saw, and fails on any that is named `bad…`, and on `left` beside `right`. */
async function createCheckedWorkspace({ files, before = "" } = {}) {
  const passes = "! ls | grep -q ^bad && ! (test -e left && test -e right)";
  const check = `${before}if ${passes}; then echo pass $(ls); else echo fail $(ls); false; fi >> "$HOME/checks"`;
  const w = await createWorkspace({ files, merge: { check, repairs: 0 } });
  async function mergeTogether(...commands) {
    const worktrees = [];
    for (const command of commands) worktrees.push(await w.open(command));
    return (await Promise.all(await queueTogether(w, worktrees))).map(({ kind }) => kind);
  }
  return { ...w, mergeTogether, checks: () => w.read("../user/checks").trimEnd().split("\n") };
}

const touching = (...names) => names.map((name) => `touch ${name}`);

test("changes that wait are checked once, together", async () => {
  const w = await createCheckedWorkspace();
  expect(await w.mergeTogether(...touching("a", "b", "c"))).toEqual(["done", "done", "done"]);
  expect(w.checks()).toEqual(["pass a b c"]);
});

test("a batch waits for work that is about to join it, and not for work that comes later", async () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const [arrivals, begin] = [new Arrivals(), vi.fn()];
  arrivals.expect("near");
  const begun = arrivals.wait().then(begin);
  arrivals.expect("later");
  await vi.advanceTimersByTimeAsync(1);
  expect(begin).not.toHaveBeenCalled();
  arrivals.end("near");
  await begun;
  await Promise.all([arrivals.wait(), vi.runAllTimersAsync()]);
});

test("work that comes while a batch is being combined still joins it", async () => {
  const w = await createCheckedWorkspace();
  const [first, late] = [await w.open("touch a"), await w.open("touch b")];
  const { combine } = Batch;
  let lateVerdict;
  const spy = vi.spyOn(Batch, "combine").mockImplementationOnce(async (...request) => {
    lateVerdict = w.merge(late);
    await until(() => late.record.proof);
    return combine(...request);
  });
  onTestFinished(() => spy.mockRestore());
  await w.merge(first);
  await lateVerdict;
  expect([w.files(), w.checks()]).toEqual([{ a: "", b: "" }, ["pass a b"]]);
});

test("work lands although the user prunes git's objects during its check", async () => {
  const w = await createCheckedWorkspace({ before: 'cat "$HOME/../pause"; ' });
  const [pause, worktree] = [createPause(w), await w.open("touch a")];
  const verdict = w.merge(worktree);
  await pause.during(() => w.sh("git gc -q --prune=now"));
  await verdict;
  expect([w.files(), worktree.record.reason, worktree.record.state]).toEqual([{ a: "" }, null, "removed"]);
});

test("a merge whose staging fails goes on only when nothing writes to its folder, which the next one uses", async () => {
  const w = await createWorkspace();
  const worktree = await w.open("touch a");
  const [writing, written] = [vi.spyOn(checkingOut, "checkOutFiles"), vi.fn()];
  const goOn = vi.spyOn(Batch.prototype, "isOutOfDate");
  onTestFinished(() => {
    for (const spy of [writing, goOn]) spy.mockRestore();
  });
  writing.mockImplementationOnce(() => setImmediate().then(written)).mockRejectedValueOnce(new Error("No filter."));
  expect((await w.merge(worktree)).reason).toContain("No filter.");
  expect(written).toHaveBeenCalledBefore(goOn);
});

describe("work that comes during a check", () => {
  /** Queues `second` while the check of `first` waits, and lets that go on once `second` has been merged ahead. */
  async function mergeBehind(first, second, meanwhile = () => {}) {
    const w = await createCheckedWorkspace({ before: 'test -e "$HOME/../go" || cat "$HOME/../pause"; ' });
    const [pause, worktrees] = [createPause(w), [await w.open(first), await w.open(second)]];
    const add = vi.spyOn(LookAhead.prototype, "add");
    onTestFinished(() => add.mockRestore());
    const verdicts = [w.merge(worktrees[0])];
    await pause.during(async () => {
      verdicts.push(w.merge(worktrees[1]));
      await until(() => add.mock.calls[0]?.[0].mergedAhead);
      w.write(resolve(w.root, "go"), "");
      meanwhile(w);
    });
    return { ...w, verdicts: (await Promise.all(verdicts)).map(({ kind }) => kind), request: add.mock.calls[0][0] };
  }

  test("is merged meanwhile, and not again, but is still checked", async () => {
    const check = vi.spyOn(Batch.prototype, "check");
    onTestFinished(() => check.mockRestore());
    const w = await mergeBehind("touch a", "touch b");
    expect(check.mock.contexts[1].steps[0].plan.changes).toBe(w.request.mergedAhead.changes);
    expect([w.files(), w.checks()]).toEqual([{ a: "", b: "" }, ["pass a", "pass a b"]]);
  });

  test("takes nothing along from a batch that fails", async () => {
    const w = await mergeBehind("touch bad", "touch b");
    expect([w.verdicts, w.files(), w.checks().at(-1)]).toEqual([["keep", "done"], { b: "" }, "pass b"]);
  });

  test("is merged with what the user saved meanwhile", async () => {
    const w = await mergeBehind("touch a", "touch b", ({ sh }) => sh("touch mine"));
    expect([w.files(), w.checks().at(-1)]).toEqual([{ a: "", b: "", mine: "" }, "pass a b mine"]);
  });

  test("has its check started before the landed worktrees are cleared away", async () => {
    const events = [];
    const { exec } = CommandExecutor.prototype;
    const { settle } = Worktree.prototype;
    const spies = [
      vi.spyOn(CommandExecutor.prototype, "exec").mockImplementation(function (...args) {
        events.push("check");
        return exec.apply(this, args);
      }),
      vi.spyOn(Worktree.prototype, "settle").mockImplementation(function (...args) {
        events.push("clear");
        return settle.apply(this, args);
      }),
      // The limit on the wait must not end it on a slow machine.
      vi.spyOn(asyncHelpers, "waitAtMost").mockImplementation((_, work) => work),
    ];
    onTestFinished(() => {
      for (const spy of spies) spy.mockRestore();
    });
    await mergeBehind("touch a", "touch b");
    expect(events).toEqual(["check", "check", "clear", "clear"]);
  });
});

test("a batch that fails is halved, and only the guilty change goes back", async () => {
  const w = await createCheckedWorkspace();
  expect(await w.mergeTogether(...touching("a", "b", "bad", "c"))).toEqual(["done", "done", "keep", "done"]);
  expect(w.checks()).toEqual(["fail a b bad c", "pass", "pass a b", "fail a b bad", "fail a b bad", "pass a b c"]);
});

test("where every change is bad, the checks grow no faster than the changes", async () => {
  const w = await createCheckedWorkspace();
  const names = Array.from({ length: 8 }, (_, n) => `bad${n}`);
  expect(new Set(await w.mergeTogether(...touching(...names)))).toEqual(new Set(["keep"]));
  expect(w.checks().length).toBeLessThanOrEqual(3 * names.length);
});

test("a change that conflicts only with a guilty one lands", async () => {
  const w = await createCheckedWorkspace({ files: { a: "old\n" } });
  expect(await w.mergeTogether("echo first > a; touch bad", "echo second > a")).toEqual(["keep", "done"]);
  expect(w.files()).toEqual({ a: "second\n" });
});

test("changes to one file in one batch keep the user's line ends and permissions, also through a rename", async () => {
  const w = await createCheckedWorkspace({
    files: { ".gitattributes": "* text=auto\n", a: lines(1, 2, 3, 4, 5, 6, 7) },
  });
  w.sh("sed -i 's/$/\\r/' a; chmod 600 a");
  await w.mergeTogether("sed -i s/1/one/ a", "mkdir to; mv a to/b", "sed -i s/7/seven/ a");
  expect(w.read("to/b")).toBe("one\r\n2\r\n3\r\n4\r\n5\r\n6\r\nseven\r\n");
  expect([w.read("a"), statSync(w.path("to/b")).mode & 0o777, w.checks()]).toEqual([null, 0o600, ["pass to"]]);
});

test("when one agent is stopped during the check, the others' work is checked again without it", async () => {
  const w = await createCheckedWorkspace({ before: 'test ! -e stopped || cat "$HOME/../pause"; ' });
  const pause = createPause(w);
  const [other, stopped] = [await w.open("touch other"), await w.open("touch stopped")];
  const stop = new AbortController();
  const verdicts = await queueTogether(w, [other, stopped], (made) =>
    made === stopped ? { signal: stop.signal } : {},
  );
  await pause.during(async () => {
    stop.abort(new Error("Stopped."));
    await expect(verdicts[1]).rejects.toThrow("Stopped.");
  });
  await verdicts[0];
  expect([w.files(), w.checks()]).toEqual([{ other: "" }, ["pass other"]]);
});

test("a merge that still waits for its turn can be stopped at once", async () => {
  const w = await createCheckedWorkspace();
  const [first, second] = [await w.open("touch a"), await w.open("touch b")];
  const [lock, stop] = [await holdMerges(w), new AbortController()];
  const verdicts = [w.merge(first), w.merge(second, { signal: stop.signal })];
  await until(() => first.record.proof && second.record.proof);
  stop.abort(new Error("Stopped."));
  await expect(verdicts[1]).rejects.toThrow("Stopped.");
  lock.release();
  await verdicts[0];
  expect(w.files()).toEqual({ a: "" });
});

test("a merge that is stopped just before it joins the queue does not wait for its turn", async () => {
  const w = await createCheckedWorkspace();
  const [first, second] = [await w.open("touch a"), await w.open("touch b")];
  const [lock, stop] = [await holdMerges(w), new AbortController()];
  const verdict = w.merge(first);
  await until(() => first.record.proof);
  second.addToProof = () => stop.abort(new Error("Stopped."));
  await expect(w.merge(second, { signal: stop.signal })).rejects.toThrow("Stopped.");
  lock.release();
  await verdict;
});

test("a change that keeps the check from being set up holds back no other", async () => {
  const w = await createCheckedWorkspace();
  const { check } = Batch.prototype;
  const spy = vi.spyOn(Batch.prototype, "check").mockImplementation(function (...args) {
    const isBroken = this.requests.some(({ work }) => work.paths.includes("broken"));
    return isBroken ? Promise.reject(new Error("No checkout.")) : check.apply(this, args);
  });
  onTestFinished(() => spy.mockRestore());
  expect(await w.mergeTogether(...touching("broken", "a"))).toEqual(["keep", "done"]);
});

const seeds = Array.from({ length: Number(SEEDS) }, (_, n) => Number(FIRST_SEED) + n);

test.each(seeds)("whatever lands has passed in exactly that combination (seed %i)", async (seed) => {
  const random = randomFrom(seed);
  const names = ["left", "right", ...[0, 1, 2, 3].map((n) => `${random.next() < 0.3 ? "bad" : "good"}${n}`)]
    .map((name) => [random.next(), name])
    .sort(([a], [b]) => a - b)
    .map(([, name]) => name);
  const w = await createCheckedWorkspace();
  const states = [];
  const durably = w.store.durableTransaction.bind(w.store);
  w.store.durableTransaction = (work) => {
    durably(work);
    states.push(["pass", ...Object.keys(w.files()).sort()].join(" "));
  };
  await w.mergeTogether(...touching(...names));
  expect(["pass", ...w.checks()]).toEqual(expect.arrayContaining(states));
  const firstOfPair = names.find((name) => name === "left" || name === "right");
  const innocent = names.filter((name) => name.startsWith("good") || name === firstOfPair);
  expect(Object.keys(w.files()).sort()).toEqual(innocent.sort());
});

describe("in a session", () => {
  const files = { list: lines(1, 2, 3, 4, 5, 6, 7), other: "old\n" };
  const merged = { list: lines("one", 2, 3, 4, 5, 6, "seven"), other: "new\n" };
  const script = {
    main: [delegate(isolated("first"), isolated("second"))],
    first: [bash("sed -i s/1/one/ list")],
    second: [bash("sed -i s/7/seven/ list; echo new > other")],
  };
  const settings = { merge: { check: "true" } };

  const proofsIn = (w) => query(w, "SELECT id FROM worktrees WHERE body -> 'proof' IS NOT NULL").length;

  async function inOneBatch(w, run) {
    const lock = await holdMerges(w);
    const running = run();
    await w.model.asked("first", 2);
    await until(() => proofsIn(w) === 2);
    lock.release();
    return running;
  }

  test("each change of a batch can be undone by itself", async () => {
    const w = await createRepositoryWorld({ files, script, settings });
    const session = await w.open();
    await inOneBatch(w, () => session.run(GO));
    expect(w.files()).toEqual(merged);
    await session.command("/undo first");
    expect(w.files()).toEqual({ ...merged, list: lines(1, 2, 3, 4, 5, 6, "seven") });
  });

  test("each change of a batch gets a commit of its own on the session's branch", async () => {
    const queued = createGate();
    const w = await createRepositoryWorld({
      files,
      settings: { merge: { check: 'cat "$HOME/../pause"' }, sandbox: "off" },
      script: {
        main: [delegate(isolated("opener"), isolated("first"), isolated("second"))],
        opener: [bash("touch opening")],
        first: [queued.before(script.first[0])],
        second: [queued.before(script.second[0])],
      },
    });
    w.sh("git config user.name User; git config user.email user@example.test");
    const firstCheck = createPause(w);
    const running = w.run(GO, { branch: "work" });
    await firstCheck.during(async () => {
      queued.open();
      await until(() => proofsIn(w) === 3);
      rmSync(`${w.root}/pause`);
      w.write("../pause", "");
    });
    const { branch } = await running;
    expect(branch.commits.map(({ subject }) => subject).sort()).toEqual(["first", "opener", "second"]);
    expect(w.sh("git show work:list")).toBe(merged.list.trimEnd());
  });

  test("a batch that a crash cut short is finished whole, with its proofs", async () => {
    const env = { NODE_OPTIONS: `--require "${resolve("test/support/fail-in-landing.cjs")}"`, LANDING_FAULT: "crash" };
    const w = await createRepositoryWorld({ files, script, settings, env });
    await inOneBatch(w, () => w.cli("-p", GO));
    delete w.env.NODE_OPTIONS;
    expect(w.files()).not.toEqual(merged);
    const { agents } = JSON.parse((await w.cli("-c", "--recover", "--output-format", "json")).stdout);
    const landed = { state: "done", worktree: { outcome: "merged" }, proof: { check: "passed" } };
    expect([w.files(), agents]).toMatchObject([merged, [landed, landed]]);
  });
});
