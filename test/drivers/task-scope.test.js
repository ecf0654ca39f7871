import { join } from "node:path";
import { expect, test } from "vitest";
import { scratch } from "../support/folders.js";
import { createRepositoryWorld } from "../support/repository.js";
import { bash, call, delegate, isolated, say, task } from "../support/script.js";
import { createWorld } from "../support/world.js";

const write = (path) => ["write", { path, content: "new\n" }];
const calls = (...all) => ({ calls: all });
const REFUSED = /^Refused: .* is outside the files that your task may change: docs.*in your answer/s;
const refusals = ({ results }) => results.map((text) => REFUSED.test(text));

test("a child is told its files, and file tools refuse others, also through links", async () => {
  const edit = ["edit", { path: "src/a", old_string: "old", new_string: "new" }];
  const notebook = ["notebook_edit", { path: "n.ipynb", action: "delete", cell: 1 }];
  const strays = [write("b"), edit, notebook, write("docs/../c"), write("docs/link/d")];
  const w = await createRepositoryWorld({
    files: { "src/a": "old\n", "docs/keep": "" },
    script: {
      main: [delegate(task("child", { files: ["docs"] }))],
      child: [calls(write("docs/a"), ...strays), calls(write(join(scratch().cwd, "notes")))],
    },
  });
  w.sh("ln -s ../src docs/link; git add -A; git commit -qm Link");
  const { agents, refused } = await w.run();
  const [first, second, last] = w.model.of("child");
  expect(first.heard).toContain("You may change only these files, by tool or by command: docs.");
  expect(refusals(second)).toEqual([false, true, true, true, true, true]);
  expect(last.results[0]).toMatch(/^Created/);
  expect([refused.length, agents[0].worktree.outcome, w.read("docs/a")]).toEqual([5, "merged", "new\n"]);
});

test("descendants and a resumed agent stay inside the files", async () => {
  const w = await createWorld({
    settings: { subagents: { background: false } },
    script: {
      main: [
        delegate(task("child", { name: "c", files: ["docs"], isolation: "none" })),
        delegate(task("child", { resume: "c", files: ["**"] })),
      ],
      child: [delegate(task("plain"), task("wide", { files: ["**/*.md"] })), say("Done."), calls(write("c"))],
      plain: [calls(write("docs/a"), write("a"))],
      wide: [calls(write("docs/b.md"), write("b.md"), write("docs/b"))],
    },
  });
  await w.run();
  const last = (name) => refusals(w.model.of(name).at(-1));
  expect(["plain", "wide", "child"].map(last)).toEqual([[false, true], [false, true, true], [true]]);
  expect(w.model.of("main")[2].news).toContain("Earlier limits still hold: it may change docs, and of those only **.");
});

test("a bad pattern starts no task", async () => {
  const w = await createWorld({ script: { main: [delegate(task("a"), task("b", { files: ["../x"] }))] } });
  expect((await w.run()).agents).toEqual([]);
  expect(w.model.of("main")[1].news).toContain('"../x", which is outside the project');
});

test("work that strays is sent back, then kept unchecked with a proof, and the user can merge it", async () => {
  const w = await createRepositoryWorld({
    files: { "docs/out": "1\n", in: "2\n", "gone.test.js": "3\n", mode: "4\n", private: "5\n" },
    settings: { merge: { repairs: 1, check: "test ! -e added" } },
    script: {
      main: [delegate(task("child", { files: ["docs/**"] }))],
      child: [bash("touch added; mv docs/out out; mv in docs; rm gone.test.js; chmod +x mode; chmod 600 private")],
    },
  });
  const { agents } = await w.run();
  expect(w.model.of("child")).toHaveLength(3);
  expect(w.model.of("child")[2].news).toContain("It changes added, gone.test.js, in, mode, out, private, outside");
  const [{ worktree, proof }] = agents;
  expect([worktree.outcome, w.read("added")]).toEqual(["kept", null]);
  expect(proof).toMatchObject({ check: "none", testsChanged: ["gone.test.js"] });
  w.configure({});
  await w.cli("worktrees", "merge", worktree.id);
  expect(w.read("added")).toBe("");
});

test("work lands once the child has taken its strays back as advised, and the user's own edits stay", async () => {
  const restore = ({ news }) => bash(`${/git restore \S+/.exec(news)[0]} -- a`);
  const w = await createRepositoryWorld({
    files: { a: "old\n" },
    script: {
      main: [delegate(isolated("child", { files: ["b"] }))],
      child: [bash("echo stray > a; touch b"), say("Done."), restore],
    },
  });
  w.write("a", "the user's\n");
  await w.run();
  expect(w.files()).toEqual({ a: "the user's\n", b: "" });
});

test("an absolute path in the parent's worktree names the same file for its child", async () => {
  const nested = ({ heard }) => delegate(task("inner", { files: [`${/directory is (\S+),/.exec(heard)[1]}/docs`] }));
  const w = await createRepositoryWorld({
    script: { main: [delegate(isolated("child"))], child: [nested], inner: [calls(write("docs/a"), write("b"))] },
  });
  await w.run();
  expect(w.files()).toEqual({ "docs/a": "new\n" });
});

test("where no worktree can be made, the report names what commands changed outside the files", async () => {
  const w = await createWorld({
    settings: { subagents: { background: false } },
    script: {
      main: [delegate(task("child", { files: ["a"] }))],
      child: [bash("touch a stray undone"), bash("rm undone")],
    },
  });
  await w.run();
  expect(w.model.of("main")[1].news).toMatch(/Changed outside its "files".*: stray\n/);
});

test("overlapping files are pointed out to the parent, in a bounded text", async () => {
  const scoped = (name, glob) => task(name, { files: [glob], isolation: "none" });
  const many = Array.from({ length: 13 }, (_, at) => scoped(`t${at}`, `src/${at}.ts`));
  const w = await createWorld({
    script: { main: [call("agent", { tasks: [scoped("all", "src"), scoped("apart", "docs"), ...many] })] },
  });
  await w.run();
  const [result] = w.model.of("main")[1].results;
  expect(result).toMatch(/"t0".*Its files overlap with those of \w+ "all" \(src\/0.ts and src\)/);
  expect(result).not.toMatch(/"apart".*overlap/);
  expect(result.match(/overlap with those/g)).toHaveLength(10);
  expect(result).toContain("Further overlaps are not listed.");
});

test("the lead hears what a teammate without a worktree changed outside its files", async () => {
  const mate = task("mate", { team: "t", name: "m", files: ["a"], isolation: "none" });
  const w = await createWorld({
    settings: { subagents: { background: false } },
    script: { main: [call("team_create", { name: "t" }), delegate(mate)], mate: [bash("touch a stray")] },
  });
  await w.run();
  expect(w.model.of("main").at(-1).heard).toMatch(/Changed outside its "files".*: stray/);
});
