import { resolve } from "node:path";
import { beforeEach, describe, expect, test } from "vitest";
import { requireGitTool } from "../../support/prerequisites.js";
import { createRepositoryWorld } from "../../support/repository.js";
import { bash, delegate, GO, isolated } from "../../support/script.js";
import { createWorkspace } from "../../support/workspace.js";

const TRACK = "git lfs install; git lfs track '*.bin'; echo old content > old.bin; git add -A; git commit -qm LFS";
const binaries = (w) => Object.fromEntries(Object.entries(w.files()).filter(([name]) => name.endsWith(".bin")));

describe("with Git LFS", () => {
  beforeEach(({ skip, task }) => requireGitTool({ skip, task }, "lfs"));

  test.each([
    ["as installed", ":"],
    ["with --skip-smudge", "git lfs install --skip-smudge"],
    ["with lfs.fetchexclude", "git config lfs.fetchexclude '*'"],
    ["with GIT_LFS_SKIP_SMUDGE", ":", { GIT_LFS_SKIP_SMUDGE: "1" }],
    ["with lfs.storage", "git config lfs.storage elsewhere"],
  ])("%s, the agent, the check and the user get content", async (_, configure, env) => {
    const w = await createWorkspace({
      merge: { check: "grep -q 'new content' new.bin && grep -q 'old content' moved.bin" },
    });
    w.sh(`${TRACK}; echo 1 > edited.bin; git add -A; git commit -qm More; ${configure}`);
    Object.assign(w.env, env);
    const worktree = await w.open('test -z "$(git status --short)"; cat old.bin > seen; mv old.bin moved.bin');
    w.run(worktree, "echo new content > new.bin; echo 2 >> edited.bin");
    expect(await w.merge(worktree)).toEqual({ kind: "done" });
    expect(binaries(w)).toEqual({ "moved.bin": "old content\n", "new.bin": "new content\n", "edited.bin": "1\n2\n" });
    expect([w.read("seen"), await w.listed()]).toEqual(["old content\n", []]);
  });

  test("a file that the agent begins to track lands as content", async () => {
    const w = await createWorkspace({ files: { ".gitattributes": "" } });
    w.sh("git lfs install");
    await w.merge(await w.open("git lfs track '*.bin'; echo new content > new.bin"));
    expect(w.read("new.bin")).toBe("new content\n");
  });

  test("a file that only looks like an LFS pointer is left unchanged", async () => {
    const w = await createWorkspace();
    w.sh(TRACK);
    await w.merge(await w.open("git show HEAD:old.bin > fixture.txt"));
    expect(w.read("fixture.txt")).toMatch(/^version https/);
  });

  describe("in a clone that has only pointers", () => {
    async function withPointers() {
      const w = await createWorkspace();
      w.sh(`${TRACK}; git init -q --bare ../origin.git; git remote add origin "file://${w.root}/origin.git"; git push -q origin main
        git lfs install --skip-smudge; rm -rf old.bin .git/lfs/objects; git checkout -q old.bin`);
      return w;
    }

    test("a renamed file is downloaded", async () => {
      const w = await withPointers();
      await w.merge(await w.open("mv old.bin moved.bin"));
      expect(binaries(w)).toEqual({ "moved.bin": "old content\n" });
    });

    test("without the LFS server, a pointer can be renamed, but a new pointer does not land", async () => {
      const w = await withPointers();
      w.sh("rm -rf ../origin.git");
      expect((await w.merge(await w.open("cp old.bin copy.bin"))).reason).toContain(
        "could not get the content of copy.bin",
      );
      await w.merge(await w.open("mv old.bin moved.bin"));
      expect(binaries(w)).toEqual({ "moved.bin": expect.stringMatching(/^version https/) });
    });
  });

  test("an agent that is sent back gets LFS content, not pointers", async () => {
    const w = await createWorkspace({ merge: { check: "test ! -e a" } });
    w.sh(TRACK);
    const worktree = await w.open("touch a");
    w.write("old.bin", "newer content\n");
    await w.merge(worktree);
    expect(w.run(worktree, "cat old.bin; git status --short")).toBe("newer content\nA  a");
  });

  test("a submodule's files are there as content, and changes to them land", async () => {
    const w = await createWorkspace();
    w.sh(`git init -q ../lib; cd ../lib; ${TRACK}; echo 1 > edited.bin; git add -A; git commit -qm More`);
    w.sh(`git submodule add -q "file://${w.root}/lib" lib; git commit -qm Submodule`);
    await w.merge(await w.open("cat lib/old.bin > seen; echo 2 >> lib/edited.bin"));
    expect([w.read("seen"), w.read("lib/edited.bin"), await w.listed()]).toEqual(["old content\n", "1\n2\n", []]);
  });

  test("a file of 100 MB is merged in under 250 MB of memory, and can be taken back", async () => {
    const w = await createRepositoryWorld({
      env: { NODE_OPTIONS: `--require "${resolve("test/support/peak-memory.cjs")}"` },
      script: { main: [delegate(isolated("child"))], child: [bash("echo end >> large.bin")] },
    });
    w.sh(`head -c 100000000 /dev/zero > large.bin; ${TRACK}`);
    const { stderr } = await w.cli("-p", GO);
    expect(w.sh("wc -c < large.bin").trim()).toBe("100000004");
    expect(Number(/Peak: (\d+) kB/.exec(stderr)[1])).toBeLessThan(250_000);
    await w.cli("-c", "-p", "/undo");
    expect(w.sh("wc -c < large.bin").trim()).toBe("100000000");
  });
});
