import { mkdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { processesIn } from "../../../src/process/process-scan.ts";
import { layoutIn, layoutOf } from "../../../src/workspace/pool/dependencies/layout.ts";
import { WorktreeFolder } from "../../../src/workspace/pool/folder.ts";
import { createPause } from "../../support/checkpoints.js";
import { until } from "../../support/merge-queue.js";
import { filesIn } from "../../support/repository.js";
import { createWorkspace } from "../../support/workspace.js";

/** A repository with enough files for its spares to be sealed. */
async function createLargeWorkspace() {
  const many = Array.from({ length: 500 }, (_, n) => [`many/${n}`, ""]);
  const files = { ...Object.fromEntries(many), ".gitignore": "*.log\n", a: "1\n", b: "2\n", "deep/er/c": "3\n" };
  const w = await createWorkspace({ files });
  const first = await w.open();
  await w.merge(first);
  return { ...w, spare: first.cwd };
}

/** Opens a worktree, and also returns the git commands that this took. */
async function openTraced(w) {
  w.env.GIT_TRACE2_EVENT = join(w.root, "trace");
  writeFileSync(w.env.GIT_TRACE2_EVENT, "");
  const worktree = await w.open();
  const commands = [...w.read("../trace").matchAll(/"event":"cmd_name".*?"name":"([\w-]+)"/g)].map(([, name]) => name);
  delete w.env.GIT_TRACE2_EVENT;
  return { worktree, commands };
}

/** Prepares as a new session does, without its delay. */
function prepareNow({ workspace }, cwd, prepareMore = async () => {}) {
  vi.useFakeTimers({ toFake: ["setTimeout"] });
  workspace.prepareSoon(cwd, prepareMore);
  vi.runOnlyPendingTimers().useRealTimers();
}

/** Makes the next git command that has this word wait. */
function pauseGitAt(w, word) {
  const [pause, bin] = [createPause(w), join(w.root, "bin")];
  const script = `case "$*" in *${word}*) rm "$0"; ${pause.wait};; esac; PATH='${w.env.PATH}' exec git "$@"`;
  mkdirSync(bin, { recursive: true });
  writeFileSync(join(bin, "git"), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  w.env.PATH = `${bin}:${w.env.PATH}`;
  return pause;
}

test("a warm start has the user's files, whatever has changed since the last one", async () => {
  const w = await createLargeWorkspace();
  for (const change of [
    "true",
    "echo 9 > a; git add a; echo 8 > a; chmod +x b; mkdir new; echo new > 'new/[*]'",
    "rm -r deep; rm b; ln -s a b",
    "rm -r new a; echo file > new; mkdir a; echo inside > a/a",
    "for n in {1..60}; do echo $n > many/$n; done; mv many/99 many/moved",
  ]) {
    w.sh(change);
    const before = w.gitState();
    const worktree = await w.open();
    expect([worktree.cwd, filesIn(worktree.cwd), w.gitState()]).toEqual([w.spare, w.files(), before]);
    expect(w.sh("git status --short --branch; find . -type d -empty", worktree.cwd)).toBe("## HEAD (no branch)");
    await w.merge(worktree);
  }
});

test("a warm start finds the links, manifests and Python files that came or went, whatever became of the spare's outline", async () => {
  const w = await createLargeWorkspace();
  const outline = join(w.store.folders.get(w.spare).gitDir, "covey/outline");
  const inOrder = (layout) => ({ ...layout, folders: [...layout.folders], manifests: [...layout.manifests] });
  for (const change of [
    "mkdir -p z/pkg; touch z/pkg/__init__.py z/main.py; echo {} > z/package.json; ln -s a link",
    "rm -r z/pkg link; touch z/pkg link; echo '{ }' > z/package.json; echo {} > package.json",
    `rm z/main.py; sed -i.old 's/"deep"/"other"/' ${outline}`,
    `truncate -s 9 ${outline}`,
    `rm ${outline}; mkfifo ${outline}`,
  ]) {
    w.sh(change);
    const worktree = await w.open();
    const { folder } = worktree;
    expect(inOrder(await layoutIn(folder, "HEAD"))).toEqual(inOrder(await layoutOf(folder.git, "HEAD")));
    await w.merge(worktree);
  }
});

test("a spare whose commit could not be made, after its files were written, serves the next start", async () => {
  const w = await createLargeWorkspace();
  w.sh("echo changed > a; mv b moved");
  w.env.GIT_AUTHOR_DATE = "no date";
  await expect(w.open()).rejects.toThrow("commit-tree");
  await w.workspace.close();
  delete w.env.GIT_AUTHOR_DATE;
  w.sh("git checkout -q .; rm moved");
  const worktree = await w.open();
  expect([worktree.cwd, filesIn(worktree.cwd), w.warnings]).toEqual([w.spare, w.files(), []]);
});

test("a spare outlasts a start whose snapshot fails", async () => {
  const w = await createLargeWorkspace();
  w.sh("echo changed > a; mv .git/index ..; echo damaged > .git/index");
  await expect(w.open()).rejects.toThrow("index");
  await w.workspace.close();
  w.sh("mv ../index .git");
  const worktree = await w.open();
  expect([worktree.cwd, filesIn(worktree.cwd), w.warnings]).toEqual([w.spare, w.files(), []]);
});

test("a warm start does not search the spare for new files, and writes only those that differ", async () => {
  const w = await createLargeWorkspace();
  w.sh("echo 2 > a; touch new");
  const changedAt = () => statSync(join(w.spare, "b")).ctimeMs;
  const before = changedAt();
  const { commands } = await openTraced(w);
  for (const command of ["status", "ls-tree"]) expect(commands).not.toContain(command);
  expect(commands.length).toBeLessThanOrEqual(14);
  expect(changedAt()).toBe(before);
});

test.each([
  ["an edit of the same size", "echo 9 > a"],
  ["a new ignored file", "touch deep/er/notes.log"],
  ["a staged change", "git update-index --chmod=+x a"],
  ["a commit", "git commit -qm Mine --allow-empty"],
])("a large spare with %s is kept, and not reused", async (_, change) => {
  const w = await createLargeWorkspace();
  w.sh(change, w.spare);
  expect(filesIn((await w.open()).cwd)).toEqual(w.files());
  expect(await w.listed()).toMatchObject([{ path: w.spare }]);
});

test("a large spare is reused after someone has looked at it, or its seal was cut short", async () => {
  const w = await createLargeWorkspace();
  for (const change of ["touch a; git status", 'truncate -s 9 "$(git rev-parse --git-dir)/covey/seal"']) {
    w.sh(change, w.spare);
    const worktree = await w.open();
    expect(worktree.cwd).toBe(w.spare);
    await w.merge(worktree);
  }
});

test("a spare's files follow a change of .gitattributes", async () => {
  const w = await createWorkspace({ files: { a: "1\n" } });
  await w.merge(await w.open());
  w.sh("echo 'a text eol=crlf' > .gitattributes");
  expect(filesIn((await w.open()).cwd).a).toBe("1\r\n");
});

test("a start waits for the folder that is returning to the pool, and a second one gets a new folder", async () => {
  const w = await createWorkspace({ files: { a: "1\n" } });
  const first = await w.open();
  await first.discard();
  const next = await Promise.all([w.open(), w.open()]);
  expect(next.filter(({ cwd }) => cwd === first.cwd)).toHaveLength(1);
});

test("a session finds the repository ahead of its first child only where a large spare waits", async () => {
  for (const [w, isPrepared] of [
    [await createLargeWorkspace(), true],
    [await createWorkspace({ files: { a: "" } }), false],
  ]) {
    await w.merge(await w.open());
    w.env.GIT_TRACE2_EVENT = join(w.root, "trace");
    writeFileSync(w.env.GIT_TRACE2_EVENT, "");
    w.sh("mkdir sub");
    const prepareMore = vi.fn();
    prepareNow(w, join(w.cwd, "sub"), prepareMore);
    if (isPrepared) await until(() => w.read("../trace").includes("diff-files"));
    await w.workspace.close();
    for (const step of ["--show-toplevel", "ls-files", "diff-files"])
      expect(w.read("../trace").includes(step)).toBe(isPrepared);
    expect(prepareMore).toHaveBeenCalledTimes(Number(isPrepared));
  }
});

test("a start that comes while the spare is scanned ahead still gets it", async () => {
  const w = await createLargeWorkspace();
  const pause = pauseGitAt(w, "diff-files");
  prepareNow(w, w.cwd);
  let opening;
  await pause.during(async () => {
    const claim = vi.spyOn(WorktreeFolder, "claim");
    onTestFinished(() => claim.mockRestore());
    opening = w.open();
    await until(() => claim.mock.calls.length > 0);
  });
  expect((await opening).cwd).toBe(w.spare);
});

test("a session that ends does not wait for its scans ahead, and leaves the spare fit for use", async () => {
  const w = await createLargeWorkspace();
  const { PATH } = w.env;
  for (const word of ["--others", "diff-files"]) {
    const pause = pauseGitAt(w, word);
    prepareNow(w, w.cwd);
    await pause.during(() => w.workspace.close());
    w.env.PATH = PATH;
  }
  await until(() => processesIn(w.spare).length === 0);
  expect([(await w.open()).cwd, w.warnings]).toEqual([w.spare, []]);
});

test("of many worktrees that end together, only as many are cleaned as the pool keeps", async () => {
  const w = await createWorkspace();
  const worktrees = [];
  for (let n = 0; n < 7; n++) worktrees.push(await w.open());
  const checkOut = vi.spyOn(WorktreeFolder.prototype, "checkOut");
  onTestFinished(() => checkOut.mockRestore());
  await Promise.all(worktrees.map((worktree) => worktree.discard()));
  await w.workspace.close();
  expect([checkOut.mock.calls.length, w.store.folders.all().length]).toEqual([4, 4]);
});
