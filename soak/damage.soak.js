import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, renameSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, test } from "vitest";
import { createMounts } from "../test/support/mounts.js";
import { filesIn } from "../test/support/repository.js";
import { randomFor } from "./support/chance.js";
import { createErrand, expectClear, FULL, RECOVER, START } from "./support/errand.js";
import { tallyOf } from "./support/tally.js";

const PAGE = 4096;
const tally = tallyOf("Damage");
afterEach(({ task }) => tally(`${task.suite.name}: cases that ${task.result.state === "fail" ? "failed" : "passed"}`));

/** The returned `covey` runs in the test's private mount namespace. */
async function mounted(options) {
  const errand = await createErrand(options);
  const mounts = await createMounts(errand);
  return { errand, mounts, covey: (...args) => errand.start(args, mounts).ended };
}

describe("a full disk", () => {
  test("under the user directory, between a crash and the recovery", async () => {
    const { errand, mounts, covey } = await mounted();
    await errand.crash();
    const disk = mounts.smallDisk(errand.home);
    disk.fill();
    expectClear((await covey(...RECOVER)).stderr, ...FULL);
    disk.free();
    disk.end();
    await errand.finish();
  });

  test("under the repository, at each step of a merge", async () => {
    const { errand, mounts, covey } = await mounted();
    const disk = mounts.smallDisk(errand.cwd);
    const files = () => {
      const { ".filler": _, ...rest } = filesIn(mounts.inside(errand.cwd));
      return rest;
    };
    errand.before("one", 1, () => disk.fill());
    const before = files();
    expectClear((await covey(...START)).stderr, ...FULL);
    const [{ id }] = JSON.parse((await covey("worktrees", "--json")).stdout);
    let hasFailedInLanding = false;
    // With a little more room each time, the merge gets a little further.
    for (let pages = 0; ; pages++) {
      expect(files()).toEqual(before);
      disk.fill(pages * PAGE);
      const { code, stderr } = await covey("worktrees", "merge", id);
      if (code === 0) break;
      expectClear(stderr, ...FULL);
      hasFailedInLanding ||= stderr.includes("No file was written");
      tally("a full disk: merges that it stopped");
    }
    expect(hasFailedInLanding).toBe(true);
    disk.free();
    disk.end();
    await errand.finish();
  });
});

describe("a read-only home", () => {
  test.each([
    ["with no user directory", (errand) => Object.assign(errand.env, { COVEY_HOME: join(errand.userHome, "new") })],
    ["with no database", () => {}],
    ["after a run", (errand) => errand.cli(...START)],
    ["after a crash", (errand) => errand.crash()],
  ])("%s", async (_, prepare) => {
    const { errand, mounts, covey } = await mounted();
    await prepare(errand);
    const [files, requests] = [errand.files(), errand.model.requests.length];
    mounts.readOnly(errand.userHome);
    for (const args of [["-p", "Hello"], ["doctor"]]) {
      const { code, stdout, stderr } = await covey(...args, "--settings", join(errand.home, "settings.json"));
      expectClear(stdout + stderr, errand.userHome, /is read-only/, /COVEY_HOME/);
      expect([code, stdout + stderr]).toEqual([1, expect.not.stringContaining("damaged")]);
    }
    expect([errand.files(), errand.model.requests.length]).toEqual([files, requests]);
    delete errand.env.COVEY_HOME;
    await errand.finish();
  });
});

describe("a damaged database", () => {
  const noise = randomFor("noise");
  const overwrite = (path, at, length) => {
    const bytes = readFileSync(path);
    bytes.set(
      Array.from({ length }, () => noise() * 256),
      at,
    );
    writeFileSync(path, bytes);
  };
  /**
   * Runs the SQL in a separate process, whose exit is sure to close the database. The write-ahead log is moved into the
   * file.
   */
  function query(path, sql) {
    const script = `const db = new (require("@photostructure/sqlite").DatabaseSync)(process.argv[1]);
      const row = db.prepare(process.argv[2]).all()[0];
      db.exec("PRAGMA wal_checkpoint(TRUNCATE)");
      JSON.stringify(row ?? null)`;
    return JSON.parse(execFileSync(process.execPath, ["-p", script, path, sql]));
  }
  const page = (table) => (path) => {
    const { rootpage } = query(path, `SELECT rootpage FROM sqlite_schema WHERE name = '${table}'`);
    const { page_size: size } = query(path, "PRAGMA page_size");
    overwrite(path, (rootpage - 1) * size, size);
  };
  const row = (table, column) => (path) => query(path, `UPDATE ${table} SET ${column} = substr(${column}, 2)`);

  test.each([
    ["a garbage header", (path) => overwrite(path, 0, 100)],
    ["cut in half", (path) => truncateSync(path, statSync(path).size / 2)],
    ...["agents", "mail", "messages", "worktrees"].map((table) => [`a page of ${table}`, page(table)]),
    ...["sessions choices", "agents spec", "worktrees body", "folders body"].map((place) => [
      `a row's ${place}`,
      row(...place.split(" ")),
    ]),
  ])("%s", async (_, damage) => {
    const errand = await createErrand();
    const path = join(errand.home, "covey.db");
    await errand.crash();
    query(path, "PRAGMA user_version");
    const [copy, { ino }] = [readFileSync(path), statSync(path)];
    damage(path);
    const [damaged, files] = [readFileSync(path), errand.files()];

    const doctor = await errand.cli("doctor");
    expectClear(doctor.stdout, path, /is damaged/, /move it away/i);
    expect([doctor.code, readFileSync(path).equals(damaged)]).toEqual([1, true]);
    const { code, stderr } = await errand.cli(...RECOVER);
    expectClear(stderr, path, /is damaged/, /move it away/i);
    expect([code, statSync(path).ino, errand.files()], stderr).toEqual([1, ino, files]);
    expect(statSync(path).size).toBeGreaterThanOrEqual(damaged.length);

    for (const suffix of ["-wal", "-shm"]) rmSync(path + suffix, { force: true });
    writeFileSync(path, copy);
    await errand.finish();
  });

  test("a conversation's row", async () => {
    const errand = await createErrand();
    const path = join(errand.home, "covey.db");
    await errand.crash();
    row("messages", "body")(path);
    const files = errand.files();
    expectClear((await errand.cli(...RECOVER)).stderr, /conversation \d+ is damaged/, /covey doctor/);
    expectClear((await errand.cli("doctor")).stdout, path, /is damaged/);
    expect([errand.files(), errand.read(join(errand.worktreeOf("two"), "two/edited-0"))]).toEqual([files, "two\n"]);
  });

  test("emptied, beside the log that a crash left", async () => {
    const errand = await createErrand();
    const path = join(errand.home, "covey.db");
    await errand.crash();
    const [copy, log] = [readFileSync(path), readFileSync(`${path}-wal`)];
    truncateSync(path);
    expectClear((await errand.cli(...RECOVER)).stderr, path, /is damaged/);
    expect([statSync(path).size, readFileSync(`${path}-wal`).equals(log)]).toEqual([0, true]);
    writeFileSync(path, copy);
    await errand.finish();
  });

  test("moved away as advised", async () => {
    const errand = await createErrand();
    await errand.crash();
    const worktree = errand.worktreeOf("two");
    for (const name of ["covey.db", "covey.db-wal", "covey.db-shm"])
      renameSync(join(errand.home, name), join(errand.root, name));
    const work = filesIn(worktree);
    expect((await errand.cli(...START)).code).toBe(0);
    expect([errand.partsThatAre("after"), filesIn(worktree)]).toEqual([errand.parts, work]);
  });
});

describe("a worktree deleted by hand", () => {
  const DELETED = /worktree \S+ was deleted/;
  const WAYS = [
    ["rm", (errand, path) => void errand.sh(`rm -rf ${path}`)],
    ["git worktree remove", (errand, path) => void errand.sh(`git worktree remove --force ${path}`)],
  ];

  describe.each(WAYS)("with %s", (_, remove) => {
    test.each([
      ["its agent's command", 1],
      ["its agent's write", 2],
      ["its agent's answer", 3],
    ])("before %s", async (_, step) => {
      const errand = await createErrand();
      errand.before("two", step, () => remove(errand, errand.worktreeOf("two")));
      const { code, stderr } = await errand.cli(...START);
      expect([code, errand.partsThatAre("after"), errand.partsThatAre("before")]).toEqual([
        0,
        ["one", "three"],
        ["two"],
      ]);
      for (const text of [stderr, errand.model.of("main").at(-1).heard]) expectClear(text, DELETED, /resume/i);
      await errand.finish();
    });

    test("while it is kept", async () => {
      const errand = await createErrand();
      errand.before("two", 3, () => ({ status: 400 }));
      await errand.cli(...START);
      const [{ id, path }] = await errand.kept();
      remove(errand, path);
      expectClear((await errand.cli("worktrees")).stdout, DELETED, /merge/);
      expect((await errand.cli("worktrees", "merge", id)).code).toBe(0);
      await errand.expectAllMerged();
    });

    test("while it is spare", async () => {
      const errand = await createErrand();
      for (const part of errand.parts) errand.before(part, 1, () => ({ status: 400 }));
      await errand.cli(...START);
      for (const path of new Set(errand.parts.map(errand.worktreeOf))) remove(errand, path);
      await errand.finish();
      const listed = errand.sh("git worktree list --porcelain").match(/(?<=^worktree ).*/gm);
      expect(listed.filter((path) => !existsSync(path))).toEqual([]);
    });

    test.each([
      ["", async () => {}],
      [", after another start", (errand) => errand.kept()],
    ])("between a crash and the recovery%s", async (_, meanwhile) => {
      const errand = await createErrand();
      await errand.crash();
      await meanwhile(errand);
      remove(errand, errand.worktreeOf("two"));
      expectClear((await errand.cli(...RECOVER)).stderr, DELETED);
      expect(errand.partsThatAre("after")).toEqual(errand.parts);
      await errand.finish();
    });
  });
});
