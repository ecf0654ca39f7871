import { expect, test } from "vitest";
import { randomId } from "../../../src/base/ids.ts";
import { Processes } from "../../../src/process/processes.ts";
import { benchIn } from "../../support/bench.js";
import { scratch } from "../../support/folders.js";
import { requireVim } from "../../support/prerequisites.js";
import { asRepository, createRepositoryWorld } from "../../support/repository.js";
import { bash, delegate, isolated, task } from "../../support/script.js";

const WAITS = "sleep 600; :";
const EDITORS = ["EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR", "HGEDITOR", "SVN_EDITOR", "KUBE_EDITOR"];
const PAGERS = ["PAGER", "GIT_PAGER", "MANPAGER", "GH_PAGER", "AWS_PAGER", "SYSTEMD_PAGER", "PSQL_PAGER"];
const USERS_CHOICES = Object.fromEntries([...EDITORS, ...PAGERS].map((name) => [name, WAITS]));

/** A repository with a branch that conflicts, whose user has chosen an editor and a pager in every way there is. */
function setUp() {
  const place = asRepository(scratch({ f: "base\n" }));
  place.sh(`git config user.name User; git config user.email user@example.test
    for key in core.editor sequence.editor core.pager; do git config $key '${WAITS}'; done
    git checkout -qb side; echo side > f; git commit -qam Side
    git checkout -q main; echo main > f; git commit -qam Main`);
  const processes = new Processes(randomId(), { PATH: process.env.PATH, HOME: place.userHome, ...USERS_CHOICES });
  const { use } = benchIn(place, { processes });
  return { ...place, run: (command) => use("bash", { command }) };
}

test.each(["git commit --allow-empty", "git tag -a v1"])(
  "`%s` fails, and says how to give a message",
  async (command) => {
    expect(await setUp().run(command)).toMatchObject({
      isError: true,
      text: expect.stringContaining("Covey opens no editor. To give a message, use -m"),
    });
  },
);

test.each([
  ["git commit --amend", "Main"],
  ["git merge --edit -X ours side", "Merge branch 'side'"],
  ["git rebase side; echo both > f; git add f; git rebase --continue", "Main"],
  ["git rebase -i HEAD~", "Main"],
])("`%s` keeps the message that git prepared, and says so", async (command, subject) => {
  const { run, sh } = setUp();
  expect(await run(command)).toMatchObject({
    isError: false,
    text: expect.stringMatching(/Covey opens no editor.*Left unchanged: \S*\.git/),
  });
  expect(sh("git log -1 --format=%s main")).toBe(subject);
});

test("a command can name a script as its editor", async () => {
  const { run, sh } = setUp();
  await run("GIT_SEQUENCE_EDITOR='sed -i.bak s/^pick/reword/' GIT_EDITOR='echo Reworded >' git rebase -i HEAD~");
  expect(sh("git log -1 --format=%s")).toBe("Reworded");
});

test("a command can name its editors with git -c, and its other git commands still open none", async () => {
  const { run, sh } = setUp();
  const { text } = await run(`git -c sequence.editor='sed -i.bak s/^pick/reword/' -c "core.editor=echo Reworded >" \
    rebase -i HEAD~; git commit --amend; git rebase -i HEAD~`);
  expect(text.match(/Covey opens no editor/g)).toHaveLength(2);
  expect(sh("git log -1 --format=%s")).toBe("Reworded");
});

test.each(EDITORS)("%s returns at once, whether or not a shell reads it", async (name) => {
  const { text } = await setUp().run(`$${name} f; sh -c "$${name} f"`);
  expect(text).toMatch(/^(Covey opens no editor.*Left unchanged: f\n?){2}$/);
});

test("every pager prints its text without waiting", async () => {
  const { text } = await setUp().run(PAGERS.map((name) => `echo ${name} | sh -c "$${name}"`).join("\n"));
  expect(text.split("\n")).toEqual(PAGERS);
});

test("a program that reads keystrokes from its standard error, as vim does, gets none", async () => {
  expect((await setUp().run("vim() { read key <&2 || echo no keys; }; vim")).text).toBe("no keys");
});

test("vim exits when a command starts it by name", async (context) => {
  requireVim(context);
  expect((await setUp().run("vim -u NONE --not-a-term f")).text).toContain("Error reading input");
});

test("vim is ended when a script starts it and it waits for keys", async (context) => {
  requireVim(context);
  const { run, sh } = setUp();
  sh(`echo 'vim -u NONE --not-a-term f >/dev/null || echo gave up > /dev/stderr' > edit.sh`);
  expect((await run("sh edit.sh")).text).toContain("gave up");
});

test("editors and pagers never block a read-only child, or a worktree's commands, set-up and merge check", async () => {
  const edit = (name) => `sh -c "$GIT_EDITOR ${name}" | tee -a "$HOME/editors"`;
  const w = await createRepositoryWorld({
    env: USERS_CHOICES,
    settings: { worktree: { setup: edit("setup") }, merge: { check: edit("check") } },
    script: {
      main: [delegate(isolated("writer"), task("reader", { role: "explorer" }))],
      writer: [bash(`touch made; ${edit("worktree")}`)],
      reader: [bash("printenv GIT_EDITOR")],
    },
  });
  await w.run();
  for (const name of ["setup", "worktree", "check"]) expect(w.read(`${w.userHome}/editors`)).toContain(`: ${name}`);
  expect(w.model.of("reader")[1].results[0]).toContain("Covey opens no editor");
});
