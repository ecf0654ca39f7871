// One quick case for each fault that the soak drives at length.
import { execFileSync } from "node:child_process";
import { chmodSync, readFileSync, truncateSync } from "node:fs";
import { join, resolve } from "node:path";
import { beforeEach, describe, expect, test } from "vitest";
import { query } from "../support/history.js";
import { answerOf } from "../support/model-server.js";
import { createMounts, requireMounts } from "../support/mounts.js";
import { createRepositoryWorld, filesIn } from "../support/repository.js";
import { after, bash, call, delegate, GO, hang, isolated, say } from "../support/script.js";
import { createWorld } from "../support/world.js";

const files = { a: "old\n", b: "old\n" };

test("eight processes that start on one new user directory each merge their work", async () => {
  const names = Array.from({ length: 8 }, (_, at) => `child${at}`);
  const w = await createRepositoryWorld({
    script: Object.fromEntries(
      names.flatMap((name) => [
        [`for-${name}`, [delegate(isolated(name))]],
        [name, [bash(`touch ${name}`)]],
      ]),
    ),
  });
  const runs = await Promise.all(names.map((name) => w.cli("-p", `<<for-${name}>>`)));
  expect(runs.filter(({ code }) => code !== 0)).toEqual([]);
  expect(Object.keys(w.files())).toEqual(names);
});

describe("a crash in the middle of git's work", () => {
  /**
   * Runs the job with a fake git that kills Covey when its arguments contain `words`, and then recovers the session.
   */
  async function recoverFromCrashAt(words, child, settings) {
    const w = await createRepositoryWorld({
      files,
      settings,
      script: { main: [delegate(isolated("child"))], child: child(() => w) },
    });
    const git = execFileSync("sh", ["-c", "command -v git"], { encoding: "utf8" }).trim();
    const shim = join(w.root, "bin/git");
    // Covey may have started git through a shell.
    const covey = '$([ "$(ps -o comm= -p $PPID)" = sh ] && ps -o ppid= -p $PPID || echo $PPID)';
    w.write(shim, `#!/bin/sh\ncase "$*" in *"${words}"*) kill -9 ${covey}; exit 1;; esac\nexec ${git} "$@"\n`);
    chmodSync(shim, 0o755);
    Object.assign(w.env, { PATH: `${join(w.root, "bin")}:${process.env.PATH}`, TMPDIR: w.root });
    expect((await w.cli("-p", GO)).code).toBe(null);
    w.env.PATH = process.env.PATH;
    expect(await w.cli("-c", "--recover")).toMatchObject({ code: 0 });
    return w;
  }

  /** The user changes both files while the child changes one, so the conflict is sent back to the child. */
  const conflicting = (world) => [
    bash("echo child > a"),
    after(() => world().sh("echo user | tee a b"), say("Done.")),
    after(() => world().sh("echo later > b"), bash("echo both > a")),
  ];
  const SENDS_BACK = { merge: { onConflict: "agent" } };

  test("leaves no temporary file", async () => {
    const w = await recoverFromCrashAt("write-tree", () => [bash("echo new > a")]);
    expect([w.read("a"), w.sh(`find ${w.root} -name 'covey-git-*'`)]).toEqual(["new\n", ""]);
  });

  test("does not mistake the parent's changes, partly copied into a worktree, for the child's", async () => {
    const w = await recoverFromCrashAt("update-ref --no-deref HEAD", conflicting, SENDS_BACK);
    expect([w.files(), await w.kept()]).toEqual([{ a: "both\n", b: "later\n" }, []]);
  });

  test("leaves merged work in a ref that expires", async () => {
    const w = await recoverFromCrashAt("Removed by Covey", conflicting, SENDS_BACK);
    const refs = w.sh("git for-each-ref --format='%(subject)' refs/covey");
    expect([w.read("a"), refs]).toEqual(["both\n", "Removed by Covey: child"]);
  });
});

describe("a damaged database", () => {
  async function crashed() {
    const w = await createWorld({ script: { main: [hang] } });
    const run = w.start(["-p", GO]);
    await w.model.asked("main");
    await run.crash();
    return { w, path: join(w.home, "covey.db") };
  }
  const damaged = (path) => expect.stringMatching(new RegExp(`${path} is damaged .*move it away`));

  test("is reported in print mode and by doctor, even where SQLite's own check passes", async () => {
    const { w, path } = await crashed();
    query(w, "UPDATE agents SET spec = substr(spec, 2)");
    expect(await w.cli("-c", "--recover")).toMatchObject({ code: 1, stderr: damaged(path) });
    expect(await w.cli("doctor")).toMatchObject({ code: 1, stdout: damaged(path) });
  });

  test("that is empty is not mistaken for a new database, which would delete its write-ahead log", async () => {
    const { w, path } = await crashed();
    const log = readFileSync(`${path}-wal`);
    truncateSync(path);
    expect(await w.cli("-p", GO)).toMatchObject({ code: 1, stderr: damaged(path) });
    expect(readFileSync(`${path}-wal`).equals(log)).toBe(true);
  });
});

test.each([
  ["recovery", ["--recover"]],
  ["the next prompt", ["-p", "Go on."]],
])("%s deletes the temporary file of a write that a crash cut short", async (_, args) => {
  const w = await createWorld({
    env: { NODE_OPTIONS: `--require "${resolve("test/support/crash-in-write.cjs")}"` },
    script: { main: [call("write", { path: "written", content: "new" })] },
  });
  await w.cli("-p", GO);
  expect(Object.keys(filesIn(w.cwd))).toEqual([expect.stringMatching(/^\.covey-/)]);
  await w.cli("-c", ...args);
  expect(filesIn(w.cwd)).toEqual({});
});

describe("a disk", () => {
  beforeEach(({ skip, task }) => requireMounts({ skip, task }));

  /** The child changes a file, and then the disk fills. */
  async function struck(folderOf) {
    const w = await createRepositoryWorld({
      files,
      script: {
        main: [delegate(isolated("child"))],
        child: [bash("echo new > a"), after(() => w.model.of("child").length === 2 && disk.fill(), say("Done."))],
      },
    });
    const mounts = await createMounts(w);
    const disk = mounts.smallDisk(folderOf(w));
    const covey = (...args) => w.start(args, mounts).ended;
    return { w, disk, covey, read: (name) => w.read(mounts.inside(w.path(name))) };
  }

  test("that holds the user directory is reported when it fills, and the work goes on once there is room", async () => {
    const { w, disk, covey, read } = await struck(({ home }) => home);
    const advice = expect.stringMatching(/is full\. Free some space\. "covey -c --recover"/);
    expect(await covey("-p", GO)).toMatchObject({ code: 1, stderr: advice });
    disk.free();
    expect(await covey("-c", "--recover")).toMatchObject({ code: 0, stdout: `${answerOf("main")}\n` });
    expect([read("a"), w.model.rejected]).toEqual(["new\n", []]);
  });

  test("that is too full for a merge gets none of it, and the work is kept", async () => {
    const { disk, covey, read } = await struck(({ cwd }) => cwd);
    expect((await covey("-p", GO)).stderr).toMatch(/\[child\] .*is full\. Free some space.*not merged: "child"/s);
    const [{ id, reason }] = JSON.parse((await covey("worktrees", "--json")).stdout);
    expect([reason, read("a")]).toEqual([expect.stringContaining("is full. Free some space."), "old\n"]);
    disk.free();
    expect([(await covey("worktrees", "merge", id)).code, read("a")]).toEqual([0, "new\n"]);
  });

  test("that is read-only is reported before any model is called", async () => {
    const w = await createWorld();
    const mounts = await createMounts(w);
    mounts.readOnly(w.home);
    const advice = expect.stringContaining(`${w.home} is read-only. Make it writable, or set COVEY_HOME`);
    expect(await w.start(["-p", GO], mounts).ended).toMatchObject({ code: 1, stderr: advice });
    expect(w.model.requests).toEqual([]);
  });

  test("that has become read-only fails doctor's check", async () => {
    const w = await createWorld();
    await w.cli("-p", GO);
    const mounts = await createMounts(w);
    mounts.readOnly(w.home);
    expect(await w.start(["doctor"], mounts).ended).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("is read-only"),
    });
  });
});
