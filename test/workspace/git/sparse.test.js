import { describe, expect, test } from "vitest";
import { filesIn } from "../../support/repository.js";
import { createWorkspace } from "../../support/workspace.js";

const hooks = { signal: new AbortController().signal, tell() {} };

describe.each(["--no-sparse-index", "--sparse-index"])("outside a sparse checkout (%s)", (flag) => {
  async function sparse(options) {
    const w = await createWorkspace({ files: { "in/a": "1\n", "out/b": "1\n", "out/c": "1\n" }, ...options });
    w.sh(`git sparse-checkout init --cone ${flag}; git sparse-checkout set in`);
    return w;
  }

  test("an edit and a new file are checked, land and are reported, and nothing is deleted", async () => {
    const w = await sparse({ merge: { check: "grep -q 2 out/b && test -e far/new" } });
    const before = w.gitState();
    await w.merge(await w.open("mkdir -p out far; echo 2 > out/b; touch far/new"));
    expect([w.files(), w.gitState()]).toEqual([{ "in/a": "1\n", "out/b": "2\n", "far/new": "" }, before]);
    expect(w.warnings).toEqual([
      expect.stringContaining("outside the sparse checkout, which are now on the disk: out/b"),
    ]);
  });

  test("the user's uncommitted changes are checked out in the worktree", async () => {
    const w = await sparse();
    w.sh("mkdir out far; echo mine | tee out/b far/new");
    expect(w.run(await w.open(), "cat out/b far/new")).toBe("mine\nmine");
  });

  test.each(["rm out/b", "mv out/b in/b"])("%s is kept until the user checks the folder out", async (command) => {
    const w = await sparse();
    const worktree = await w.open(`if ! test -d out; then git sparse-checkout add out; fi; ${command}`);
    expect((await w.merge(worktree)).reason).toContain("deletes or moves files outside the sparse checkout: out/b");
    w.sh("git sparse-checkout add out");
    await (await w.kept()).merge(worktree.id, hooks);
    expect([w.read("out/b"), w.read("out/c")]).toEqual([null, "1\n"]);
  });
});

test("a checkout that becomes sparse while a spare waits gets the same worktree as without one", async () => {
  const filesAfter = async (prepare) => {
    const w = await createWorkspace({ files: { "in/a": "1\n", "out/b": "1\n" } });
    await prepare(w);
    w.sh("git sparse-checkout init --cone; git sparse-checkout set in");
    return filesIn((await w.open()).cwd);
  };
  // Before 2.36, git makes no new worktree sparse.
  expect(await filesAfter(async (w) => w.merge(await w.open()))).toEqual(await filesAfter(() => {}));
});
