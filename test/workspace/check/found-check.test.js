import { expect, test } from "vitest";
import { createRepositoryWorld } from "../../support/repository.js";
import { requireSandbox } from "../../support/sandbox.js";
import { call, delegate, GO, isolated, say } from "../../support/script.js";
import { createWorkspace } from "../../support/workspace.js";

const makefile = (recipe) => ({ Makefile: `test:\n\t${recipe}\n` });
const GUARDED = makefile("test ! -e bad");

/** Merges what the command does, and returns the verdict's kind and the proof of the check. */
async function outcomeOf(w, command) {
  const made = await w.open(command);
  const { kind } = await w.merge(made, { mayFailAlready: true });
  return [kind, w.store.worktrees.get(made.id).proof.check];
}

/** Each child writes a file of its own name. */
function worldWith(names, settings, files = GUARDED) {
  const children = names.map((name) => [name, [call("write", { path: name, content: "" }), say("Done.")]]);
  const script = { main: [delegate(...names.map((name) => isolated(name))), say("Done.")] };
  return createRepositoryWorld({
    files,
    script: { ...script, ...Object.fromEntries(children) },
    settings: { merge: { repairs: 0 }, ...settings },
  });
}

const checksOf = ({ agents }) => agents.flatMap(({ proof }) => proof?.check ?? []);
const skipNotices = ({ events }) => events.filter(({ text }) => text?.includes("check was skipped"));

test("the first tests are checked too, and the check is chosen from the files before the merge", async () => {
  const w = await createWorkspace({ files: { a: "" } });
  expect(await outcomeOf(w, "printf 'test:\\n\\ttest -n \"$$CI\" -a ! -e bad\\n' > Makefile")).toEqual([
    "done",
    "passed",
  ]);
  expect(await outcomeOf(w, "touch bad")).toEqual(["send back", "failed"]);
  const told = [];
  await w.merge(await w.open("rm Makefile"), { tell: (text) => told.push(text) });
  expect(told.join()).toContain("make test");
});

test("a found check that takes too long is skipped, and not run again", async () => {
  const w = await createWorkspace({ files: makefile("tail -f /dev/null"), foundCheckLimitMs: 1 });
  expect(await outcomeOf(w, "touch a")).toEqual(["done", "none"]);
  const scratchFolders = w.store.folders.all().length;
  // These hold every spare worktree, so a check would have to make another.
  const held = [];
  while (held.length < scratchFolders) held.push(await w.open("touch b"));
  await w.merge(held[0]);
  expect(w.store.folders.all()).toHaveLength(scratchFolders);
  expect(w.warnings).toEqual([expect.stringMatching(/skipped, as `make test --keep-going` takes over/)]);
});

test("a found check that cannot run is skipped, which is said once, until it can", async () => {
  const w = await createWorkspace({ files: makefile("./tool") });
  for (const name of ["a", "b"]) expect(await outcomeOf(w, `touch ${name}`)).toEqual(["done", "none"]);
  expect(await outcomeOf(w, "echo '#!/bin/sh' > tool; chmod +x tool")).toEqual(["done", "passed"]);
  expect(w.warnings).toEqual([expect.stringContaining("a program that it needs is not installed")]);
});

test("work that keeps a found check from running goes back", async () => {
  const w = await createWorkspace({ files: makefile("test ! -e bad || ./tool") });
  expect([await outcomeOf(w, "touch bad"), w.warnings]).toEqual([["send back", "failed"], []]);
});

test("one project's tests guard the merge although another's cannot run", async () => {
  const w = await createWorkspace({ files: { "a/Makefile": "test:\n\t./tool\n", "b/Makefile": GUARDED.Makefile } });
  expect(await outcomeOf(w, "touch b/bad")).toEqual(["send back", "failed"]);
});

test.each([
  ["cannot run", "./tool"],
  ["fail already", "false"],
])("work that keeps one project's tests from running goes back although another's %s", async (_, recipe) => {
  const files = { "a/Makefile": makefile(recipe).Makefile, "b/Makefile": makefile("test ! -e bad || ./tool").Makefile };
  expect(await outcomeOf(await createWorkspace({ files }), "touch b/bad")).toEqual(["send back", "failed"]);
});

test("work that mends one project's tests lands although another's cannot run", async () => {
  const files = { "a/Makefile": makefile("./tool").Makefile, "b/Makefile": makefile("test -e mended").Makefile };
  expect(await outcomeOf(await createWorkspace({ files }), "touch b/mended")).toEqual(["done", "none"]);
});

test.each([
  ["false", "send back", "failed"],
  ["./tool", "done", "none"],
])("a project's first tests are not compared with a run from before them: %s", async (recipe, ...outcome) => {
  const w = await createWorkspace({ files: { a: "" } });
  expect(await outcomeOf(w, `printf 'test:\\n\\t${recipe}\\n' > Makefile`)).toEqual(outcome);
});

test("a make target that runs nothing, as a folder has its name, has not passed", async () => {
  const w = await createWorkspace({ files: { ...GUARDED, "test/a": "" } });
  expect(await outcomeOf(w, "touch bad")).toEqual(["done", "none"]);
});

test("a check's leftovers do not keep its worktree from being reused", async () => {
  const w = await createWorkspace({ files: makefile("mkdir target; touch target/a; echo >> Makefile") });
  await outcomeOf(w, "touch a");
  const roots = () => w.store.folders.all().map(({ root }) => root);
  const first = roots();
  await outcomeOf(w, "touch b");
  expect([first.length, roots().sort()]).toEqual([2, first.sort()]);
});

test("a found check runs confined and unasked, and covey worktrees merge runs it too", async (context) => {
  requireSandbox(context);
  const w = await worldWith(["bad"], { permissions: { mode: "edits" } }, makefile("touch ~/escaped; test ! -e bad"));
  expect(checksOf(await w.run())).toEqual(["failed"]);
  const [{ id }] = await w.kept();
  const { code, stdout, stderr } = await w.cli("worktrees", "merge", id);
  expect([code, stdout + stderr]).toEqual([1, expect.stringContaining("`make test --keep-going` failed")]);
  expect(w.sh("ls ~")).not.toContain("escaped");
});

test.each([
  ["once", "passed", 0],
  ["deny", "none", 1],
])("with no sandbox, the answer %j to one question holds for all merges", async (answer, check, notices) => {
  const w = await worldWith(["a", "b"], { sandbox: "off", permissions: { mode: "edits" } });
  const asked = [];
  const result = await w.run(GO, { approve: async ({ input }) => asked.push(input.command) && answer });
  expect([asked, checksOf(result)]).toEqual([["make test --keep-going"], [check, check]]);
  expect(skipNotices(w)).toHaveLength(notices);
});

test.each(["ask", "deny"])("a found check is skipped under a rule to %s, with nobody to ask", async (decision) => {
  const w = await worldWith(["bad"], { permissions: { mode: "auto", rules: [{ command: "make", decision }] } });
  expect([checksOf(await w.run()), w.read("bad")]).toEqual([["none"], ""]);
  expect(skipNotices(w)[0].text).toMatch(/was not allowed to run: the rule/);
});

test("null switches the check off, also after an earlier layer has set one", async () => {
  const files = { ...GUARDED, ".covey/settings.json": '{ "merge": { "check": null } }' };
  const w = await worldWith(["bad"], { merge: { check: "false" } }, files);
  expect([checksOf(await w.run(GO, { trust: true })), w.read("bad")]).toEqual([["none"], ""]);
});

test("covey doctor names the found check", async () => {
  const w = await worldWith([], { sandbox: "off" });
  expect((await w.cli("doctor")).stdout).toMatch(/Check +ok +make test --keep-going, found in the project/);
});
