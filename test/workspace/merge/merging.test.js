import { existsSync, statSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { testOnLinux } from "../../support/prerequisites.js";
import { filesIn, lines } from "../../support/repository.js";
import { createWorkspace } from "../../support/workspace.js";

const three = lines("one", "two", "three");

test("two edits with one unchanged line between them both land, and git's own state is untouched", async () => {
  const w = await createWorkspace({ files: { a: three, b: "1\n" } });
  w.sh("echo stashed > b; git stash -q; echo staged > b; git add b; echo unstaged > b");
  const before = w.gitState();
  const first = await w.open(`printf '${lines("ONE", "two", "three")}' > a`);
  const second = await w.open(`printf '${lines("one", "two", "THREE")}' > a; git commit -qam Committed`);
  await Promise.all([w.merge(first), w.merge(second)]);
  expect(w.files()).toEqual({ a: lines("ONE", "two", "THREE"), b: "unstaged\n" });
  expect(w.gitState()).toBe(before);
  expect(await w.listed()).toEqual([]);
});

test.each([
  ["a new file in a new folder", "mkdir -p x/y; echo new > x/y/z; touch empty"],
  ["a deletion", "rm -r a folder"],
  ["a rename", "git mv a renamed"],
  ["a rename of letter case", "git mv a A"],
  ["a binary file", String.raw`printf '\0\377\r\n\0' > a`],
  ["the executable bit", "chmod +x a; echo run > new; chmod +x new"],
  ["links", "ln -s /nowhere dangling; rm a; ln -s folder a"],
  ["CRLF and no last newline", String.raw`printf 'one\r\ntwo\r\nthree' > a`],
  [
    "odd names",
    String.raw`for name in -rf ':(top)x' '*' 'a b' '"q"' 'ü日本' $'new\nline' 'back\slash'; do echo 1 > "./$name"; done`,
  ],
  ["a file that becomes a folder", "rm a; mkdir a; echo 1 > a/inner"],
  ["a folder that becomes a file", "rm -r folder; echo 1 > folder"],
])("%s survives a merge", async (_, command) => {
  const w = await createWorkspace({ files: { a: three, "folder/b": "2\n" } });
  const worktree = await w.open(command);
  const expected = filesIn(worktree.cwd);
  expect(await w.merge(worktree)).toEqual({ kind: "done" });
  expect(w.files()).toEqual(expected);
});

testOnLinux("a name that is not UTF-8 survives a merge", async () => {
  const w = await createWorkspace();
  await w.merge(await w.open(String.raw`echo 1 > $'caf\351'`));
  expect(w.sh(String.raw`cat $'caf\351'`)).toBe("1");
});

test.each([
  ["core.autocrlf", "git config core.autocrlf true"],
  [".gitattributes", "echo '* text eol=crlf' > .gitattributes; git add .; git commit -qm Attributes"],
])("with %s, a merged file keeps its CRLF", async (_, configure) => {
  const w = await createWorkspace({ files: { a: three } });
  w.sh(`${configure}; rm a; git checkout -q a`);
  const worktree = await w.open(String.raw`printf 'ONE\r\ntwo\r\nthree\r\n' > a`);
  w.write("a", "one\r\ntwo\r\nTHREE\r\n");
  await w.merge(worktree);
  expect(w.read("a")).toBe("ONE\r\ntwo\r\nTHREE\r\n");
});

test("an edit follows a file that the user renamed meanwhile", async () => {
  const w = await createWorkspace({ files: { a: three } });
  const worktree = await w.open("echo four >> a");
  w.sh("git mv a b; git commit -qm Renamed");
  await w.merge(worktree);
  expect(w.files()).toEqual({ b: `${three}four\n` });
});

describe("whatever git's settings and index say", () => {
  const five = lines(1, 2, 3, 4, 5);

  test("a file removed only from the index is not deleted", async () => {
    const w = await createWorkspace({ files: { "build/a": "1\n" } });
    w.write("build/a", "mine\n");
    await w.merge(await w.open("git rm -qr --cached build; echo build > .gitignore"));
    expect(w.files()).toEqual({ "build/a": "mine\n", ".gitignore": "build\n" });
  });

  test.each([
    ["with its content", "mv a a.bak", { "a.bak": "1\n" }],
    ["as a copy", "cp a a.bak; rm a", { "a.bak": "1\n" }],
    ["among build output", "mkdir build; mv a build; echo made > build/other", { "build/a": "1\n" }],
    ["and edited", "mkdir -p src/build; mv a src/build; echo 2 >> src/build/a", { "src/build/a": "1\n2\n" }],
  ])("a file that was moved to an ignored path %s lands there", async (_, command, moved) => {
    const w = await createWorkspace({ files: { a: "1\n", ".gitignore": "build\n*.bak\n" } });
    await w.merge(await w.open(command));
    expect([w.files(), await w.listed()]).toEqual([{ ...moved, ".gitignore": expect.any(String) }, []]);
  });

  test("an ignored file is not taken for a deleted one by its name, or because both are empty", async () => {
    const w = await createWorkspace({ files: { "src/a": "1\n", keep: "", ".gitignore": "out\n" } });
    await w.merge(await w.open("rm src/a keep; mkdir out; echo built > out/a; touch out/log"));
    expect(Object.keys(w.files())).toEqual([".gitignore"]);
  });

  test("what the setup made stays out, even if it was committed", async () => {
    const w = await createWorkspace({ worktree: { setup: "touch generated" } });
    await w.merge(await w.open("touch a; git add -A; git commit -qm All"));
    expect([w.files(), await w.listed()]).toEqual([{ a: "" }, []]);
  });

  test("a merge driver drops no line", async () => {
    const w = await createWorkspace({ files: { a: five, ".gitattributes": "a merge=ours\n" } });
    w.sh("git config merge.ours.driver true");
    const [clean, conflicting] = [await w.open("echo 6 >> a"), await w.open("echo six >> a")];
    w.write("a", `0\n${five}`);
    await w.merge(clean);
    expect((await w.merge(conflicting)).reason).toContain("conflicts");
    expect(w.read("a")).toBe(`0\n${five}6\n`);
  });

  test("a new script is executable with core.fileMode off", async () => {
    const w = await createWorkspace();
    w.sh("git config core.fileMode false");
    await w.merge(await w.open("echo run > a; chmod +x a"));
    expect(w.files()).toEqual({ a: "+x run\n" });
  });
});

test("a private file stays private", async () => {
  const w = await createWorkspace({ files: { a: three } });
  w.sh("chmod 600 a");
  await w.merge(await w.open("echo four >> a"));
  expect(statSync(w.path("a")).mode & 0o777).toBe(0o600);
});

test.each([
  ["an untracked file", "echo mine > new", "echo theirs > new"],
  ["an ignored file", "echo new > .git/info/exclude; echo mine > new", "echo theirs > new; git add -f new"],
  ["an untracked file where a folder would go", "echo mine > new", "mkdir new; echo theirs > new/a"],
  ["an untracked folder where a file would go", "mkdir new; echo mine > new/a", "echo theirs > new"],
  ["a link to a folder outside", "mkdir ../outside; ln -s ../outside new", "mkdir new; echo theirs > new/a"],
])("%s in the way is a conflict, and nothing lands", async (_, mine, theirs) => {
  const w = await createWorkspace();
  const worktree = await w.open(`${theirs}; touch other`);
  w.sh(mine);
  const before = filesIn(w.cwd);
  const verdict = await w.merge(worktree);
  expect(verdict).toEqual({ kind: "keep", reason: expect.stringContaining("It conflicts with changes to new") });
  expect(w.files()).toEqual(before);
  expect(existsSync(w.path("../outside/a"))).toBe(false);
});

describe("what the user saves while a merge is prepared", () => {
  const savingOnce = (w, text) => {
    let hasSaved = false;
    return () => {
      if (!hasSaved) w.write("a", text);
      hasSaved = true;
    };
  };

  test("is merged with it", async () => {
    const w = await createWorkspace({ files: { a: three }, merge: { check: "true" } });
    await w.merge(await w.open("echo four >> a"), { tell: savingOnce(w, `zero\n${three}`) });
    expect(w.read("a")).toBe(`zero\n${three}four\n`);
  });

  test("wins if it conflicts", async () => {
    const w = await createWorkspace({ files: { a: three }, merge: { check: "true" } });
    await w.merge(await w.open("echo theirs > a; touch b"), { tell: savingOnce(w, "mine\n") });
    expect(w.files()).toEqual({ a: "mine\n" });
    expect(await w.listed()).toHaveLength(1);
  });

  test("is checked too, even in a file that the merge does not touch", async () => {
    const w = await createWorkspace({
      files: { a: three },
      merge: { check: "! (grep -q clash a && test -e b)", repairs: 0 },
    });
    const verdict = await w.merge(await w.open("touch b"), { tell: savingOnce(w, "clash\n") });
    expect([verdict.reason, w.files()]).toEqual([expect.stringContaining("the check"), { a: "clash\n" }]);
  });

  test("is checked too, in an ignored file that the check gets", async () => {
    const w = await createWorkspace({
      files: { ".gitignore": "a\n" },
      worktree: { include: ["a"] },
      merge: { check: 'test ! -e b || grep -q fine a && echo clash > "$HOME/../project/a"', repairs: 0 },
    });
    w.write("a", "fine\n");
    expect([(await w.merge(await w.open("touch b"))).kind, w.read("b")]).toEqual(["keep", null]);
  });

  test("does not delay the merge if it is an untracked log", async () => {
    const w = await createWorkspace({ merge: { check: 'echo line >> "$HOME/../project/server.log"' } });
    await w.merge(await w.open("touch b"));
    expect(w.files()).toEqual({ b: "", "server.log": "line\n" });
  });

  test("causes the work to be kept if it happens during every attempt", async () => {
    const w = await createWorkspace({ files: { a: three }, merge: { check: "true" } });
    const verdict = await w.merge(await w.open("echo four >> a"), { tell: () => w.write("a", `0\n${w.read("a")}`) });
    expect(verdict.reason).toContain("saved again during each of 5 attempts to merge: a.");
    expect(w.read("a")).toBe("0\n".repeat(5) + three);
  });
});

describe("the check", () => {
  test("runs on the merged result, in a scratch worktree, before the checkout changes", async () => {
    const check = 'cat mine theirs "$HOME/../project/theirs" > "$HOME/seen"; pwd > "$HOME/where"; touch litter';
    const w = await createWorkspace({ files: { mine: "old\n", theirs: "old\n" }, merge: { check } });
    const worktree = await w.open("echo new theirs > theirs");
    w.write("mine", "new mine\n");
    await w.merge(worktree);
    expect(w.read("../user/seen")).toBe(lines("new mine", "new theirs", "old"));
    expect([w.cwd, worktree.cwd]).not.toContain(w.read("../user/where").trim());
    expect(w.files()).toEqual({ mine: "new mine\n", theirs: "new theirs\n" });
  });

  test("sends a failure back with its output, merge.repairs times, and then keeps the work", async () => {
    const w = await createWorkspace({
      merge: { check: "echo Expected $((1 + 1)) >&2; test ! -e a || exit 3", repairs: 2 },
    });
    const worktree = await w.open("touch a");
    const sentBack = { kind: "send back", text: expect.stringMatching(/exit code 3.*Expected 2/s) };
    expect([await w.merge(worktree), await w.merge(worktree)]).toEqual([sentBack, sentBack]);
    expect(await w.merge(worktree)).toEqual({ kind: "keep", reason: expect.stringContaining("Expected 2") });
    expect(w.files()).toEqual({});
  });

  test("lands only one of two changes that pass alone and fail together, and shows the other both", async () => {
    const w = await createWorkspace({ merge: { check: "! (test -e a && test -e b)" } });
    const both = [await w.open("touch a"), await w.open("touch b")];
    const kinds = (await Promise.all(both.map((one) => w.merge(one)))).map(({ kind }) => kind);
    expect(kinds.toSorted()).toEqual(["done", "send back"]);
    expect(Object.keys(w.files())).toHaveLength(1);
    expect(filesIn(both[kinds.indexOf("send back")].cwd)).toEqual({ a: "", b: "" });
  });

  test("leaves a ref, and names it, if the work is thrown away after it was sent back", async () => {
    const w = await createWorkspace({ merge: { check: "test ! -e a" } });
    const worktree = await w.open("echo work > a; git add a; git commit -qm Work");
    await w.merge(worktree);
    w.sh("git reset -q --hard", worktree.cwd);
    await w.merge(worktree);
    expect(w.sh(`git show ${/refs\/covey\/\w+/.exec(w.warnings.join())}:a`)).toBe("work");
  });

  test("does not run for a worktree with no changes", async () => {
    const w = await createWorkspace({ merge: { check: "false" } });
    expect(await w.merge(await w.open())).toEqual({ kind: "done" });
  });
});
