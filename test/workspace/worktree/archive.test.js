import { rmSync, statSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { filesIn } from "../../support/repository.js";
import { createWorkspace } from "../../support/workspace.js";

const hooks = { signal: new AbortController().signal, tell() {} };
const files = { a: "1\n", ".gitignore": "*.db\n.env\n" };
const WORK = "echo committed > a; git commit -qam Committed; echo uncommitted > b";
const refsIn = (w) => w.sh("git for-each-ref --format='%(refname)' refs/covey");

const ENDS = {
  merged: async (w) => {
    const worktree = await w.open(WORK);
    await w.merge(worktree);
    w.sh("git checkout -q a; rm b");
    return worktree;
  },
  discarded: async (w) => {
    const worktree = await w.keep(WORK);
    await (await w.kept()).discard(worktree.id);
    return worktree;
  },
  "discarded in a review": async (w) => {
    const worktree = await w.open(WORK);
    w.write("b", "mine\n");
    await w.merge(worktree, { review: async () => ({ choice: "discard" }) });
    w.sh("rm b");
    return worktree;
  },
  swept: async (w) => {
    const worktree = await w.keep(WORK);
    await w.sweepAfter(7);
    await w.sweepAfter(1);
    return worktree;
  },
};

describe.each(Object.entries(ENDS))("work that was %s", (_, end) => {
  test("stays in its ref for 30 days, after which the ref is deleted", async () => {
    const w = await createWorkspace({ files });
    const { id } = await end(w);
    await w.sweepAfter(29.9);
    w.sh("git reflog expire --expire=now --all; git gc -q --prune=now");
    expect(w.sh(`git log --format=%s refs/covey/${id}`)).toContain("Committed");
    expect(w.sh(`git log --oneline -Suncommitted refs/covey/${id}`)).not.toBe("");
    await w.sweepAfter(1.1);
    expect([refsIn(w), await (await w.kept()).listRemoved()]).toEqual(["", []]);
  });

  test("can be read, restored with its commits, and merged", async () => {
    const w = await createWorkspace({ files });
    const { id } = await end(w);
    await w.workspace.close();
    w.sh("git reflog expire --expire=now --all; git gc -q --prune=now");
    const kept = await w.kept();
    expect(await kept.listRemoved()).toMatchObject([{ id, title: "A task" }]);
    expect(String(await kept.diff(id))).toMatch(/\+committed.*\+uncommitted/s);
    await kept.restore(id.slice(0, 4), hooks.signal);
    const [{ path }] = await w.listed();
    expect([w.sh("git log -1 --format=%s", path), await kept.listRemoved()]).toEqual(["Committed", []]);
    await kept.merge(id, hooks);
    expect(w.files()).toEqual({ ...files, a: "committed\n", b: "uncommitted\n" });
  });
});

test("a restored worktree's ref does not expire, not even for another user directory", async () => {
  const w = await createWorkspace({ files });
  const { id } = await ENDS.discarded(w);
  await (await w.kept()).restore(id, hooks.signal);
  expect(w.sh(`git log -1 --format=%s refs/covey/${id}`)).toBe("Kept by Covey: A task");
});

test("refs expire at any start of Covey, without a new worktree", async () => {
  const w = await createWorkspace({ files });
  await ENDS.discarded(w);
  w.passDays(31);
  await w.workspace.recover();
  await w.workspace.close();
  expect(refsIn(w)).toBe("");
});

test("a ref expires even if its record is gone", async () => {
  const w = await createWorkspace({ files });
  const { id } = await ENDS.discarded(w);
  w.sh(`git update-ref refs/covey/unknown refs/covey/${id}; git update-ref refs/covey/users-own HEAD`);
  await w.sweepAfter(31);
  expect(refsIn(w)).toBe("refs/covey/users-own");
});

test("a worktree that never held work leaves no ref", async () => {
  const w = await createWorkspace({ files });
  w.write("a", "dirty\n");
  await w.merge(await w.open());
  expect(refsIn(w)).toBe("");
});

test("a discard keeps the agent's ignored files too, and its changes to a copy of the user's", async () => {
  const w = await createWorkspace({ files, worktree: { include: [".env", "same.db"] } });
  w.write(".env", "A=secret\n");
  w.write("same.db", "mine\n");
  const { id } = await w.keep("echo rows > data.db; ln -s data.db link.db; echo B=2 >> .env");
  const kept = await w.kept();
  await kept.discard(id);
  expect(w.sh("git log --all --text --oneline -Ssecret")).toBe("");
  expect(w.sh(`git diff --name-only HEAD refs/covey/${id}`)).toBe(".env.encrypted\ndata.db\nlink.db");
  expect(w.sh(`git show refs/covey/${id}:data.db`)).toBe("rows");
  await kept.restore(id, hooks.signal);
  expect(filesIn((await w.listed())[0].path)).toEqual({
    ...files,
    ...{ "data.db": "rows\n", "link.db": "-> data.db", "same.db": "mine\n", ".env": "A=secret\nB=2\n" },
  });
});

test("a mirror of the repository gets no secret of a discarded worktree's ignored files, and a restore gets all", async () => {
  const [known, own] = ["dummy-7c1e9b42f6a0d358", "dummy-05d8a3f7c2b9e614"];
  const w = await createWorkspace({ files });
  w.secrets.add({ value: known, before: "" });
  const { id } = await w.keep(
    `mkdir web; echo API_TOKEN=${own} > web/.env; chmod 600 web/.env; echo ${known} > copy.db`,
  );
  const kept = await w.kept();
  await kept.discard(id);
  w.sh("git init -q --bare ../mirror; git push -q --mirror ../mirror");
  expect(w.sh("git -C ../mirror cat-file --batch-all-objects --batch")).not.toContain("dummy-");
  await kept.restore(id, hooks.signal);
  const { path } = (await w.listed())[0];
  expect(filesIn(path)).toEqual({ ...files, "web/.env": `API_TOKEN=${own}\n`, "copy.db": `${known}\n` });
  expect(statSync(`${path}/web/.env`).mode & 0o777).toBe(0o600);
});

test("an encrypted file is named and left out if the key has changed", async () => {
  const w = await createWorkspace({ files });
  const { id } = await w.keep("echo 2 > a; echo API_TOKEN=dummy-05d8a3f7c2b9e614 > .env");
  const kept = await w.kept();
  await kept.discard(id);
  rmSync(`${w.home}/keys/checkpoints`);
  await kept.restore(id, hooks.signal);
  expect(filesIn((await w.listed())[0].path)).toEqual({ ...files, a: "2\n" });
  expect(w.warnings).toContainEqual(expect.stringContaining(".env was not restored"));
});

test("the ref of a worktree that merged several turns holds each turn's work", async () => {
  const w = await createWorkspace({ files });
  const worktree = await w.open("echo first-turn > b");
  await w.workspace.merge(worktree, { ...hooks, concerns: [], review: async () => null });
  w.sh("rm b");
  await w.workspace.updateToTarget(worktree);
  w.run(worktree, "echo second-turn > c");
  await w.merge(worktree);
  for (const text of ["first-turn", "second-turn"])
    expect(w.sh(`git log --oneline -S${text} refs/covey/${worktree.id}`)).not.toBe("");
});

test("a worktree whose ref cannot be written is not discarded", async () => {
  const w = await createWorkspace({ files });
  const { id, cwd } = await w.keep("echo 2 > a");
  w.sh(`touch .git/refs/covey/${id}.lock`);
  await expect((await w.kept()).discard(id)).rejects.toThrow("update-ref");
  expect([filesIn(cwd).a, (await w.listed()).length]).toEqual(["2\n", 1]);
});

test("a ref written by format 1's sweep does not expire, and can be restored", async () => {
  const w = await createWorkspace({ files });
  const worktree = await w.keep(WORK);
  worktree.update({ state: "removed", outcome: "discarded", lastWork: undefined, origin: undefined });
  await w.sweepAfter(100);
  const kept = await w.kept();
  expect(await kept.listRemoved()).toMatchObject([{ id: worktree.id, expires: null }]);
  await kept.merge(worktree.id, hooks);
  expect(w.read("b")).toBe("uncommitted\n");
});
