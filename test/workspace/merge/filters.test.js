import { statSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { filesIn, lines } from "../../support/repository.js";
import { createWorkspace } from "../../support/workspace.js";

const hooks = { signal: new AbortController().signal, tell() {} };
const code = lines(1, 2, 3, 4, 5, 6);
const prepend = (line, file) => `printf '%s\\n' '${line}' | cat - ${file} > tmp; mv tmp ${file}`;

/** Git does not see the lines of a notebook that start with OUT. */
async function withStripper(options) {
  const w = await createWorkspace({ files: { "a.nb": code, ".gitattributes": "*.nb filter=strip\n" }, ...options });
  w.sh("git config filter.strip.clean 'sed /^OUT/d'; git config filter.strip.smudge cat");
  return w;
}

describe("the user's content that a clean filter hides", () => {
  test.each([
    ["an edit", "echo 7 >> a.nb", "a.nb", `${code}7\n`],
    ["a rename", "mkdir x; mv a.nb x/b.nb", "x/b.nb", code],
    ["a rename with an edit", "git mv a.nb b.nb; echo 7 >> b.nb", "b.nb", `${code}7\n`],
    ["a rename out of the filter's reach", "mv a.nb b.txt", "b.txt", code],
    ["the agent's own hidden lines", "echo OUT agent >> a.nb", "a.nb", `${code}OUT agent\n`],
    ["those, and a rename", "mv a.nb b.nb; echo OUT agent >> b.nb", "b.nb", `${code}OUT agent\n`],
  ])("survives %s", async (_, command, file, rest) => {
    const w = await withStripper();
    w.write("a.nb", `OUT user\n${code}`);
    await w.merge(await w.open(command));
    expect(w.files()).toEqual({ ".gitattributes": expect.any(String), [file]: `OUT user\n${rest}` });
    expect(await w.listed()).toEqual([]);
  });

  test.each([
    ["delete", "rm a.nb"],
    ["delete", "rm a.nb; ln -s other a.nb"],
    ["delete", "rm a.nb; echo unlike > b.nb"],
    ["overwrite", "echo unlike > a.nb"],
    ["overwrite", prepend("OUT agent", "a.nb")],
  ])("blocks a merge that would %s it (%s)", async (verb, command) => {
    const w = await withStripper();
    w.write("a.nb", `OUT user\n${code}`);
    const before = w.files();
    expect((await w.merge(await w.open(command))).reason).toContain(`${verb} a part of a.nb that a git filter hides`);
    expect(w.files()).toEqual(before);
  });

  test("survives with CRLF that git normalises", async () => {
    const w = await withStripper();
    const crlf = (text) => text.replaceAll("\n", "\r\n");
    w.sh("git config core.autocrlf input");
    w.write("a.nb", crlf(`OUT user\n${code}`));
    await w.merge(await w.open("echo 7 >> a.nb; echo OUT agent >> a.nb"));
    expect(w.read("a.nb")).toBe(crlf(`OUT user\n${code}7\nOUT agent\n`));
  });
});

describe("the agent's content that a clean filter hides", () => {
  test.each([
    ["in a new file", "echo OUT agent > b.nb", "b.nb", "OUT agent\n"],
    ["beside an edit", "echo 7 >> a.nb; echo OUT agent >> a.nb", "a.nb", `${code}7\nOUT agent\n`],
    ["as its only change", "echo OUT agent >> a.nb", "a.nb", `${code}OUT agent\n`],
    ["after git add", "echo OUT agent >> a.nb; git add -A", "a.nb", `${code}OUT agent\n`],
  ])("lands %s, and the next task does not find it in the folder", async (_, command, file, content) => {
    const w = await withStripper();
    const worktree = await w.open(command);
    await w.merge(worktree);
    expect([w.read(file), worktree.record.outcome, await w.listed()]).toEqual([content, "merged", []]);
    const next = await w.open();
    expect([next.cwd, JSON.stringify(filesIn(next.cwd))]).toEqual([worktree.cwd, expect.not.stringContaining("OUT")]);
  });

  test("follows a file that the user renamed and edited meanwhile", async () => {
    const w = await withStripper();
    const worktree = await w.open("echo OUT agent >> a.nb");
    w.sh(`mv a.nb b.nb; ${prepend(0, "b.nb")}`);
    await w.merge(worktree);
    expect(w.read("b.nb")).toBe(`0\n${code}OUT agent\n`);
  });

  test("is kept if the user has deleted the file", async () => {
    const w = await withStripper();
    const worktree = await w.open("echo OUT agent >> a.nb");
    w.sh("rm a.nb");
    expect((await w.merge(worktree)).reason).toContain("that file is gone");
    expect(w.read(worktree.record.patch)).toContain("+OUT agent");
  });

  test("is still there when the agent is sent back", async () => {
    const w = await withStripper({ merge: { check: "test ! -e b || test -e mended" } });
    const worktree = await w.open("echo OUT agent >> a.nb; touch b");
    w.sh(prepend(0, "a.nb"));
    expect((await w.merge(worktree)).kind).toBe("send back");
    w.run(worktree, "touch mended");
    await w.merge(worktree);
    expect(w.read("a.nb")).toBe(`0\n${code}OUT agent\n`);
  });

  test("replaces what the same agent's earlier turn left there", async () => {
    const w = await withStripper();
    const worktree = await w.open("echo OUT first >> a.nb");
    await w.workspace.merge(worktree, { ...hooks, concerns: [] });
    w.run(worktree, "perl -pi -e s/first/second/ a.nb");
    await w.merge(worktree);
    expect(w.read("a.nb")).toBe(`${code}OUT second\n`);
  });

  test("is in its ref after a discard, and comes back", async () => {
    const w = await withStripper();
    const { id } = await w.keep("echo OUT agent >> a.nb");
    await (await w.kept()).discard(id);
    expect(w.sh(`git show refs/covey/${id}:a.nb`)).toContain("OUT agent");
    await (await w.kept()).merge(id, hooks);
    expect(w.read("a.nb")).toBe(`${code}OUT agent\n`);
  });
});

test("a file that an agent puts under an encrypting filter lands as plain text", async () => {
  const w = await createWorkspace({ files: { ".gitattributes": "" } });
  w.sh("git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'");
  await w.merge(await w.open("echo 'secret filter=rot' > .gitattributes; echo plum > secret"));
  expect(w.read("secret")).toBe("plum\n");
});

describe("permissions", () => {
  const modeOf = (w, path) => (statSync(w.path(path)).mode & 0o777).toString(8);

  test.each([
    ["a new private file", "umask 077; echo key > new", "new", "600"],
    ["a new private script", "echo run > new; chmod 700 new", "new", "700"],
    ["a file for the group", "echo key > new; chmod 640 new", "new", "640"],
    ["a read-only file", "echo key > new; chmod 400 new", "new", "400"],
    ["a private folder", "mkdir -m 700 keys; echo key > keys/new", "keys", "700"],
    ["an edited file made private", "echo more >> a; chmod 600 a", "a", "600"],
    ["a file that was only made private", "chmod 600 a", "a", "600"],
    ["the user's private file, renamed", "mv mine moved", "moved", "600"],
  ])("of %s are kept", async (_, command, path, mode) => {
    const w = await createWorkspace({ files: { a: code, mine: "mine\n" } });
    w.sh("chmod 600 mine");
    await w.merge(await w.open(command));
    expect([modeOf(w, path), await w.listed()]).toEqual([mode, []]);
  });

  test("survive when the work is sent back or discarded", async () => {
    const w = await createWorkspace({ files: { a: code }, merge: { check: "! grep -qx 7 a || test -e mended" } });
    const worktree = await w.open("echo 7 >> a; chmod 600 a");
    w.sh(prepend(0, "a"));
    await w.merge(worktree);
    await worktree.discard();
    w.write("mended", "");
    await (await w.kept()).merge(worktree.id, hooks);
    expect([w.read("a"), modeOf(w, "a")]).toEqual([`0\n${code}7\n`, "600"]);
  });

  test("that a discarded task set do not reach the next one", async () => {
    const w = await createWorkspace({ files: { a: code } });
    const before = modeOf(w, "a");
    await (await w.open("chmod 600 a; git status")).discard();
    await w.workspace.close();
    await w.merge(await w.open("echo 7 >> a"));
    expect(modeOf(w, "a")).toBe(before);
  });
});
