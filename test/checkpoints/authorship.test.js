import { describe, expect, test, vi } from "vitest";
import { attribute } from "../../src/checkpoints/record/attribution.ts";
import { authorshipBy } from "../../src/checkpoints/record/authorship.ts";
import { CommandSampler } from "../../src/checkpoints/record/command-sampler.ts";
import { targetsOf } from "../../src/checkpoints/record/command-targets.ts";
import { Processes } from "../../src/process/processes.ts";
import { readWriteActivity } from "../../src/process/write-activity.ts";
import { createCheckpointWorld, createPause, edit } from "../support/checkpoints.js";
import { scratch } from "../support/folders.js";
import { testOnLinux } from "../support/prerequisites.js";
import { bash } from "../support/script.js";

const files = { a: "a\n", b: "b\n" };

/** Waits on the clock itself, since the verdict depends on how far apart things happen. */
const untilLater = (ms) => {
  const time = Date.now() + ms;
  return vi.waitUntil(() => Date.now() > time, { timeout: 60_000 });
};

describe("while a command runs", () => {
  test("a file that the user saves is not the agent's, if the command names all that it changes", async () => {
    const w = await createCheckpointWorld({ files });
    const pause = createPause(w);
    await Promise.all([w.prompt(bash(`${pause.wait}; echo agent > a`)), pause.during(() => w.write("b", "mine\n"))]);
    expect(await w.command("/diff")).not.toContain("mine");
    expect(await w.command("/undo")).not.toContain("Left alone");
    expect(w.files()).toEqual({ ...files, b: "mine\n" });
  });

  test("a change whose author cannot be known is named, and left alone unless the user asks", async () => {
    const w = await createCheckpointWorld({ files });
    const pause = createPause(w);
    w.write("../script.sh", pause.wait);
    const saving = pause.during(async () => {
      await untilLater(1100);
      w.sh("rm b");
      await untilLater(1100);
    });
    await Promise.all([w.prompt(edit("a", "a", "agent"), bash("sh ../script.sh")), saving]);

    expect(await w.command("/diff")).toMatch(/\+agent.*author cannot be known.*\n# -b/s);
    expect(await w.command("/undo")).toContain("the author cannot be known: b changed while `sh ../script.sh` ran");
    expect(w.files()).toEqual({ a: "a\n" });
    await expect(w.command("/undo")).rejects.toThrow("nothing to undo");
    await w.command("/undo --uncertain");
    expect(w.files()).toEqual(files);
  });

  test("timing is no evidence for a file that the user has saved during this prompt", async () => {
    const w = await createCheckpointWorld({ files });
    w.write("../script.sh", "echo more >> a; echo more >> b");
    const saveAndRun = () => w.write("b", "mine\n") ?? bash("sh ../script.sh");
    await w.prompt(bash("touch c"), edit("a", "a", "agent"), saveAndRun);
    expect(await w.command("/undo")).toContain("the author cannot be known: b changed");
    expect(w.files()).toEqual({ a: "a\n", b: "mine\nmore\n" });
  });

  test("a file that it has made, and that the user then edits, is left alone", async () => {
    const w = await createCheckpointWorld({ files });
    const pause = createPause(w);
    const saving = pause.during(async () => {
      await untilLater(800);
      w.write("made", "agent\nmine\n");
    });
    const command = `echo agent > made; (sleep 0.8; echo slow) > report & ${pause.wait}; wait`;
    await Promise.all([w.prompt(bash(command)), saving]);
    await w.command("/undo");
    expect(w.files()).toEqual({ ...files, made: "agent\nmine\n" });
  });

  test("an undo that collides with an uncertain change, as a slow formatter's, says how to go on", async () => {
    const w = await createCheckpointWorld({ files });
    w.write("../format.sh", `node -e "while (performance.now() < 2100);"; echo formatted > a`);
    await w.prompt(edit("a", "a", "agent"), bash("sh ../format.sh"));
    await expect(w.command("/undo")).rejects.toThrow(/collides.* a changed while `sh .*add --uncertain/);
    await w.command("/undo --uncertain");
    expect(w.files()).toEqual(files);
  });

  test("another session's edits, commands and undos are not the agent's", async () => {
    const w = await createCheckpointWorld({
      files,
      script: { other: [edit("a", "a", "other"), bash("echo other > b")] },
    });
    const pause = createPause(w);
    w.write("../script.sh", pause.wait);
    const other = await w.open();
    await Promise.all([w.prompt(bash("sh ../script.sh")), pause.during(() => other.run("<<other>> Go."))]);
    await expect(w.command("/undo --uncertain")).rejects.toThrow("nothing to undo");

    await Promise.all([w.prompt(bash("sh ../script.sh")), pause.during(() => other.command("/undo"))]);
    await expect(w.command("/undo --uncertain")).rejects.toThrow("nothing to undo");
    expect(w.files()).toEqual(files);
  });

  test("a save that makes a watcher print is not the agent's, even after the watcher is stopped", async () => {
    const w = await createCheckpointWorld({ files });
    const [first, second] = [createPause(w, "first"), createPause(w, "second")];
    w.write("../watch.sh", `${first.wait}; echo reloading; ${second.wait}; sleep 600`);
    await w.prompt(bash("sh ../watch.sh", { background: true }));
    await first.during(async () => {
      await untilLater(2100);
      w.write("a", "mine\n");
    });
    await second.during(() => {});
    await w.reopen();
    expect(await w.command("/undo")).toContain("the author cannot be known: a changed");
    expect(w.read("a")).toBe("mine\n");
  });

  test("a background command's changes so far are in the diff, and later commands keep their own", async () => {
    const w = await createCheckpointWorld({ files });
    const pause = createPause(w);
    await w.prompt(bash(`rm a; ${pause.wait}`, { background: true }));
    await pause.during(async () => {
      expect(await w.command("/diff")).toContain("-a");
      await w.prompt(bash("rm b"));
      await w.command("/undo");
    });
    expect(w.files()).toEqual({ b: "b\n" });
  });
});

test("a file that a command moves in from elsewhere is not deleted by an undo", async () => {
  const w = await createCheckpointWorld({ files });
  w.write("../download", "the only copy\n");
  await untilLater(50);
  await w.prompt(bash("mv ../download kept"));
  expect(await w.command("/undo")).toContain("kept changed while");
  expect(w.read("kept")).toBe("the only copy\n");
});

describe("the verdict on a change", () => {
  const version = (id) => ({ id, size: 1, permissions: 0o644, isLink: false });
  const written = (path, at) => ({
    path,
    before: version("old"),
    after: version("new"),
    modifiedAt: at,
    changedAt: at,
  });
  const deleted = (path, at) => ({ path, before: version("old"), after: null, modifiedAt: at });
  const record = (command, writing, more) => ({
    ...{ agent: "ann", startedAt: 1000, seenAt: writing.at(-1)[1], writing, disputed: [] },
    ...{ hasFinished: true, ...more },
    targets: targetsOf(command, { root: "/project", cwd: "/project" }, { userHome: "/home/user", env: {} }),
  });
  const QUICK = [[1000, 1100]];
  const MOSTLY_ASLEEP = [QUICK[0], [9000, 9100]];
  const BUSY = [[1000, 9100]];

  test.each([
    ["make", QUICK, written("a", 1050), "by timing"],
    ["make", QUICK, deleted("a", 1050), "by timing"],
    ["make", QUICK, written("a", 1150), "unknown"],
    ["make", QUICK, written("a", 900), "unknown"],
    ["make", MOSTLY_ASLEEP, written("a", 9050), "by timing"],
    ["make", MOSTLY_ASLEEP, written("a", 5000), "unknown"],
    ["make", MOSTLY_ASLEEP, deleted("a", 5000), "unknown"],
    ["npm test", BUSY, written("a", 5000), "unknown"],
    ["pytest a", BUSY, written("a", 5000), "unknown"],
    ["npm install left-pad", BUSY, written("package-lock.json", 5000), "known"],
    ["cd src && sed -i s/a/b/ a && npm test", BUSY, written("src/a", 5000), "known"],
    ["sed -i s/a/b/ a; sleep 8", MOSTLY_ASLEEP, written("a", 5000), "unknown"],
    ["rm -r src; npm test", BUSY, deleted("src/deep/a", 1010), "known"],
    ["cp /tmp/x src; npm test", BUSY, written("src/a", 5000), "unknown"],
    ["sleep 8; echo > a", MOSTLY_ASLEEP, written("b", 9050), null],
    ["echo > $(cat name)", QUICK, written("b", 1050), "by timing"],
  ])("%s, writing in %j: %j is %s", (command, writing, change, verdict) => {
    expect(authorshipBy(record(command, writing))(change)).toBe(verdict);
  });

  test.each(["npm run dev", "npm install && npm run dev"])(
    "%s, which runs on, has only its first changes",
    (command) => {
      const judge = authorshipBy(record(command, MOSTLY_ASLEEP, { hasFinished: false }));
      expect(judge(written("package.json", 1050))).not.toBe("unknown");
      expect(judge(written("package.json", 9050))).toBe("unknown");
    },
  );

  test("goes to the command that names the file, and is unknown between two agents' scripts", () => {
    const commands = [record("make", QUICK), record("make; echo > a", QUICK, { agent: "bob" })];
    const found = attribute([written("a", 1050), written("b", 1050)], commands, []);
    expect(found).toMatchObject([{ command: { agent: "bob" }, authorship: "known" }, { authorship: "unknown" }]);
  });

  test("overrules another session's guess, and leaves two guesses unknown", () => {
    const changes = [written("a", 1050), written("b", 1050)];
    const theirs = { number: 1, authorship: "by timing", files: changes };
    expect(attribute(changes, [record("make; echo > a", QUICK)], [theirs])).toMatchObject([
      { authorship: "known", disputes: theirs },
      { authorship: "unknown", disputes: theirs },
    ]);
  });
});

describe("on Linux", () => {
  function startScript(place, script) {
    const group = new Processes("sampled", { PATH: process.env.PATH }).start("bash", ["-c", script], place.cwd);
    group.stdout.resume();
    group.stderr.resume();
    return group;
  }
  const untilAsleep = (pid) =>
    vi.waitUntil(() => {
      const activity = readWriteActivity([pid]);
      return activity?.isRunning === false && String(activity.writes);
    }, 60_000);

  testOnLinux("a command's activity changes when a descendant writes, and not while it sleeps", async () => {
    const place = scratch();
    const [first, second] = [createPause(place, "first"), createPause(place, "second")];
    const group = startScript(place, `${first.wait}; sh -c 'echo x > file'; ${second.wait}`);
    const readings = [];
    const read = async () => readings.push(await untilAsleep(group.pid));
    await first.during(() => read().then(read));
    await second.during(read);
    await group.ended;
    expect([readings[0] === readings[1], readings[1] === readings[2]]).toEqual([true, false]);
  });

  testOnLinux("a save while a short script computes, and writes nothing, is not the agent's", async () => {
    const place = scratch(files);
    const targets = { written: [], removed: [], isComplete: false };
    const record = { targets, startedAt: Date.now(), seenAt: Date.now(), writing: [], disputed: [] };
    const sampler = new CommandSampler(record, place.cwd, () => {});
    const group = startScript(place, "until test -e stop; do :; done");
    sampler.follow(group.pid);
    const [from] = await vi.waitUntil(() => record.computing?.find(([from, to]) => to - from > 150), 60_000);
    place.write("stop", "");
    await group.ended;
    sampler.stop();
    const judge = authorshipBy({ ...record, hasFinished: true, writing: [[from, from + 200]] });
    const version = (id) => ({ id, size: 1 });
    expect(judge({ path: "a", before: version("old"), after: version("new"), modifiedAt: from + 10 })).toBe("unknown");
  });

  testOnLinux("a named file that the user saves while the command sleeps is disputed", async () => {
    const place = scratch(files);
    const pause = createPause(place);
    const record = {
      targets: { written: ["a", "b"] },
      startedAt: Date.now(),
      seenAt: Date.now(),
      writing: [],
      disputed: [],
    };
    const sampler = new CommandSampler(record, place.cwd, () => {});
    const group = startScript(place, `${pause.wait}; echo agent >> a; echo agent >> b`);
    sampler.follow(group.pid);
    await pause.during(async () => {
      await vi.waitUntil(() => !sampler.sample() && Date.now() - (record.writing.at(-1)?.[1] ?? 0) > 100, 60_000);
      place.write("a", "mine\n");
      sampler.sample();
    });
    await group.ended;
    sampler.stop();
    expect(record.disputed).toEqual(["a"]);
  });
});
