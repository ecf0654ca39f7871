import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { testOnLinux } from "../../support/prerequisites.js";
import { createWorkspace } from "../../support/workspace.js";

const hooks = { signal: new AbortController().signal, tell() {} };
const files = { a: "1\n", ".gitignore": "*.db\n.env\ndist\n" };

describe("after a merge", () => {
  test.each([
    ["a new ignored file", "echo rows > data.db", "data.db"],
    ["a changed copy of an ignored file", "echo B=2 >> .env", ".env"],
    ["a repository of its own", "git init -q inner; touch inner/file", "inner"],
    ["a lock", 'git -C "$(git rev-parse --git-dir)/../.." worktree lock "$PWD"', "locked"],
  ])("a worktree with %s is kept and listed", async (_, command, named) => {
    const w = await createWorkspace({ files, worktree: { include: [".env"] } });
    w.write(".env", "A=1\n");
    const worktree = await w.open(`echo 2 > a; ${command}`);
    await w.merge(worktree);
    expect([w.read("a"), worktree.record.outcome]).toEqual(["2\n", "merged"]);
    expect(await w.listed()).toMatchObject([{ reason: expect.stringContaining(named) }]);
  });

  test("a worktree with only build output and untouched copies is removed", async () => {
    const w = await createWorkspace({ files, worktree: { include: [".env"] } });
    w.write(".env", "A=1\n");
    await w.merge(await w.open("echo 2 > a; mkdir dist; touch dist/out.js"));
    expect(await w.listed()).toEqual([]);
  });
});

test("a worktree whose commits cancel out is kept", async () => {
  const w = await createWorkspace({ files });
  await w.merge(await w.open("echo 2 > a; git commit -qam Try; git revert --no-edit HEAD"));
  expect(await w.listed()).toHaveLength(1);
});

test("a worktree that was deleted by hand while in use is reported as such", async () => {
  const w = await createWorkspace({ files });
  const worktree = await w.open('rm -rf "$PWD"');
  expect((await w.merge(worktree)).reason).toContain(`${worktree.cwd} was deleted`);
  expect(w.files()).toEqual(files);
});

describe("a kept worktree", () => {
  test("has a patch that git applies", async () => {
    const w = await createWorkspace({ files });
    const { record } = await w.keep(String.raw`echo 2 > a; printf '\0\1' > binary`);
    w.sh(`git apply '${record.patch}'`);
    expect(w.files()).toMatchObject({ a: "2\n", binary: "\0\u0001" });
  });

  test("is merged with the edits that were made in it since", async () => {
    const w = await createWorkspace({ files });
    const { id, cwd } = await w.keep("echo 2 > a");
    w.sh("touch later", cwd);
    await (await w.kept()).merge(id, hooks);
    expect([w.read("a"), w.read("later"), await w.listed()]).toEqual(["2\n", "", []]);
  });

  test("can still be merged when its folder was deleted by hand", async () => {
    const w = await createWorkspace({ files });
    const { id, cwd } = await w.keep("echo 2 > a");
    w.sh(`rm -rf '${cwd}'; git worktree prune; git gc -q --prune=now`);
    await (await w.kept()).merge(id, hooks);
    expect([w.read("a"), await w.listed()]).toEqual(["2\n", []]);
  });

  test("is not merged if its folder was deleted and recreated, which would delete every file", async () => {
    const w = await createWorkspace({ files });
    const { id, cwd } = await w.keep("echo 2 > a");
    w.sh(`rm -rf '${cwd}'; mkdir '${cwd}'; touch '${cwd}/editor-state'`);
    await expect((await w.kept()).merge(id, hooks)).rejects.toThrow("has no .git file");
    expect(w.files()).toEqual(files);
    w.sh(`rm -rf '${cwd}'`);
    await (await w.kept()).merge(id, hooks);
    expect(w.files()).toEqual({ ...files, a: "2\n" });
  });

  test("that has only lost its .git file is merged after the repair that Covey advises", async () => {
    const w = await createWorkspace({ files });
    const { id, cwd } = await w.keep("echo 2 > a");
    w.sh("echo 3 > a; rm .git", cwd);
    await expect((await w.kept()).merge(id, hooks)).rejects.toThrow("git worktree repair");
    w.sh("git worktree repair");
    await (await w.kept()).merge(id, hooks);
    expect(w.read("a")).toBe("3\n");
  });

  test("that the user moved with git still works after Covey has dropped its record", async () => {
    const w = await createWorkspace({ files });
    const { id, cwd } = await w.keep("echo 2 > a");
    w.sh(`git worktree move '${cwd}' ../mine`);
    await (await w.kept()).discard(id);
    await w.workspace.close();
    expect(w.sh("git -C ../mine status --short")).toBe(" M a");
  });

  test("that could not be rebased onto a conflict is merged with the user's later edits", async () => {
    const w = await createWorkspace({ files, merge: { onConflict: "agent" } });
    const worktree = await w.open('echo child > a; touch "$(git rev-parse --git-dir)/index.lock"');
    w.write("a", "user\n");
    expect((await w.merge(worktree)).reason).toContain("index.lock");
    w.sh('rm "$(git rev-parse --git-dir)/index.lock"; echo user > a; echo new > added', worktree.cwd);
    await (await w.kept()).merge(worktree.id, hooks);
    expect(w.files()).toEqual({ ...files, a: "user\n", added: "new\n" });
  });

  test("is not merged if the check fails", async () => {
    const w = await createWorkspace({ files, merge: { check: "! grep -q 2 a" } });
    const { id } = await w.keep("echo 2 > a");
    await expect((await w.kept()).merge(id, hooks)).rejects.toThrow("nothing has changed. On the merged result");
    expect(w.files()).toEqual(files);
  });

  test("points to its patch when the checkout that it came from is gone", async () => {
    const w = await createWorkspace({ files });
    w.sh("git worktree add -q ../linked");
    const worktree = await w.open("echo 2 > a", { cwd: w.path("../linked") });
    await worktree.keep("Its agent failed.");
    w.sh("git worktree remove ../linked");
    await expect((await w.kept()).merge(worktree.id, hooks)).rejects.toThrow(worktree.record.patch);
  });

  test("cannot be discarded while it is in use", async () => {
    const w = await createWorkspace({ files });
    const { id } = await w.open("echo 2 > a");
    await expect((await w.kept()).discard(id)).rejects.toThrow("in use by a running Covey");
  });
});

describe("the sweep of idle worktrees", () => {
  const announcement = [expect.stringContaining("It will be removed a day or more after this notice")];
  const removal = [expect.stringContaining("was removed")];

  test("warns after seven idle days, removes the worktree a day later, and names the ref that holds its work", async () => {
    const w = await createWorkspace({ files });
    const { id, cwd } = await w.keep("echo 2 > a; git commit -qam Committed; echo 3 > b");
    expect(await w.sweepAfter(6.9)).toEqual([]);
    expect(await w.sweepAfter(30)).toEqual([expect.stringContaining(`refs/covey/${id}`)]);
    expect(await w.sweepAfter(0.9)).toEqual([]);
    expect(await w.listed()).toMatchObject([{ reason: announcement[0] }]);
    expect(await w.sweepAfter(0.2)).toEqual(removal);
    expect([await w.listed(), existsSync(join(cwd, "b"))]).toEqual([[], false]);
    w.sh("git gc -q --prune=now");
    expect(w.sh(`git show refs/covey/${id}:b; git log --format=%s refs/covey/${id}`)).toMatch(/^3\n.*Committed/s);
  });

  test.each([
    ["Keep", async (w, { id }) => (await w.kept()).keep(id)],
    ["an edit", (w, { cwd }) => w.sh("echo 3 > a", cwd)],
  ])("restarts the idle period after %s", async (_, touch) => {
    const w = await createWorkspace({ files });
    const worktree = await w.keep("echo 2 > a");
    expect(await w.sweepAfter(7)).toEqual(announcement);
    await touch(w, worktree);
    expect([await w.sweepAfter(2), await w.sweepAfter(4), await w.sweepAfter(4)]).toEqual([[], [], announcement]);
  });

  test.each([
    ["holds an ignored file", "echo rows > data.db"],
    ["is locked", 'git -C "$(git rev-parse --git-dir)/../.." worktree lock "$PWD"'],
    ["git cannot read", "echo broken > $(git rev-parse --git-dir)/index"],
  ])("keeps a worktree that %s", async (_, command) => {
    const w = await createWorkspace({ files });
    const { cwd } = await w.keep("echo 2 > a");
    await w.sweepAfter(7);
    w.sh(command, cwd);
    expect([await w.sweepAfter(7), await w.sweepAfter(7)]).toEqual([[], []]);
    expect([w.read(join(cwd, "a")), (await w.listed()).length]).toEqual(["2\n", 1]);
  });

  test("keeps a worktree that an agent is using", async () => {
    const w = await createWorkspace({ files });
    const { cwd } = await w.open("echo 2 > a");
    expect([await w.sweepAfter(7), await w.sweepAfter(7), w.read(join(cwd, "a"))]).toEqual([[], [], "2\n"]);
  });

  testOnLinux("keeps a worktree that is another program's working directory", async () => {
    const w = await createWorkspace({ files });
    const { cwd } = await w.keep("echo 2 > a");
    const shell = spawn("cat", { cwd });
    onTestFinished(() => shell.kill());
    expect([await w.sweepAfter(7), await w.sweepAfter(7)]).toEqual([[], []]);
    shell.kill();
    await once(shell, "close");
    expect([await w.sweepAfter(0), await w.sweepAfter(1)]).toEqual([announcement, removal]);
  });

  test("leaves other repositories' worktrees alone", async () => {
    const w = await createWorkspace({ files });
    w.sh("git clone -q . ../other");
    await (await w.open("touch b", { cwd: w.path("../other") })).keep("Its agent failed.");
    expect(await w.sweepAfter(30)).toEqual([]);
  });
});
