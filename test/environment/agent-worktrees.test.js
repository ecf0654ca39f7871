import { chmodSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { deferred } from "../../src/base/async.ts";
import { lingerer } from "../support/processes.js";
import { createRepositoryWorld } from "../support/repository.js";
import { after, bash, call, delegate, GO, hang, isolated, say, task } from "../support/script.js";

const files = { a: "old\n" };
const write = (path, content = "new\n") => call("write", { path, content });
const directoryOf = ({ heard }) => [...heard.matchAll(/Your working directory is (\S+), in a git worktree/g)].at(-1)[1];

test.each([
  ["its task", isolated("child")],
  ["its role", task("child", { role: "builder" })],
])(
  "a child isolated by %s works in its own worktree, and its report says that the work is merged",
  async (_, child) => {
    const w = await createRepositoryWorld({
      files: { ".covey/agents/builder.md": "---\ndescription: Builds\nisolation: worktree\n---\nBuild." },
      script: { main: [delegate(child)], child: [write("b"), () => say(`The checkout has ${w.read("b")}.`)] },
    });
    const { agents } = await w.run();
    expect(w.model.of("main")[1].news).toMatch(/Worktree: merged into your directory.*The checkout has null/s);
    expect(agents).toMatchObject([{ filesChanged: ["b"], worktree: { outcome: "merged" } }]);
    expect(w.read("b")).toBe("new\n");
  },
);

test("with worktree.untracked off, a child still gets the files that agents made, by tool or command", async () => {
  const w = await createRepositoryWorld({
    settings: { worktree: { untracked: false } },
    script: {
      main: [write("by-tool"), bash("sh -c 'touch by-command'"), delegate(isolated("child"))],
      child: [bash("ls")],
    },
  });
  w.write("by-user", "");
  await w.run();
  expect(w.model.of("child")[1].results[0].trim()).toBe("by-command\nby-tool");
});

test("a grandchild merges into its parent's worktree, and one that is not isolated shares it", async () => {
  const w = await createRepositoryWorld({
    script: {
      main: [delegate(isolated("child"))],
      child: [write("b"), delegate(isolated("apart"), task("within")), () => bash(`ls; ls ${w.cwd} | wc -l`)],
      apart: [bash("cp b c")],
      within: [write("d")],
    },
  });
  const { agents } = await w.run();
  expect(w.model.of("child")[3].news).toMatch(/b\nc\nd\n *0/);
  expect(Object.keys(w.files())).toEqual(["b", "c", "d"]);
  expect(agents.map(({ worktree }) => worktree?.outcome)).toEqual(["merged", "merged", undefined]);
});

test("searches, commands, permission rules and instructions all use the child's own directory", async () => {
  const looks = [
    ["grep", { pattern: "needle" }],
    ["glob", { pattern: "*.txt" }],
    ["bash", { command: "pwd; echo $COVEY_PORT" }],
    ["write", { path: "locked/a", content: "" }],
  ];
  const w = await createRepositoryWorld({
    files: { "AGENTS.md": "Old advice." },
    settings: {
      worktree: { untracked: false },
      permissions: {
        mode: "edits",
        rules: [
          { tool: "write", path: "locked/**", decision: "deny" },
          { command: "echo", decision: "allow" },
        ],
      },
    },
    script: {
      main: [delegate(isolated("child"))],
      child: [
        write("mine.txt", "needle"),
        { calls: looks },
        call("read", { path: "AGENTS.md" }),
        write("AGENTS.md", "New advice."),
        delegate(task("leaf")),
      ],
    },
  });
  w.write("theirs.txt", "needle");
  await w.run();
  const request = w.model.of("child")[2];
  const [found, listed, printed, refused] = request.results;
  expect([found, listed].map((text) => text.match(/\w+\.txt/g))).toEqual([["mine.txt"], ["mine.txt"]]);
  expect(printed).toMatch(new RegExp(`${directoryOf(request)}\n\\d{5}`));
  expect([refused, w.read("locked/a")]).toEqual([expect.stringContaining("locked/**"), null]);
  const [leaf] = w.model.of("leaf");
  expect(leaf.system + leaf.heard).toContain("New advice.");
});

test("a child's write to the checkout is refused with the right path, and so is git stash", async () => {
  const w = await createRepositoryWorld({
    files,
    script: {
      main: [delegate(isolated("child"))],
      child: [() => write(w.path("src/b")), bash("touch c && git -C . stash -u"), bash("git stash list; echo listed")],
    },
  });
  await w.run();
  const [, written, stashed, listed] = w.model.of("child");
  expect(written.news).toContain(`Write to ${join(directoryOf(written), "src/b")} instead`);
  expect([stashed.news, listed.news]).toEqual([
    expect.stringContaining("git commit"),
    expect.stringContaining("listed"),
  ]);
  expect(w.files()).toEqual(files);
});

test("a child that leaves its worktree's own folder out of a path is given the whole path", async () => {
  const child = [(request) => write(join(directoryOf(request), "../new.txt"))];
  const w = await createRepositoryWorld({ files, script: { main: [delegate(isolated("child"))], child } });
  await w.run();
  const [, refused] = w.model.of("child");
  expect(refused.news).toContain(
    `Write to ${join(directoryOf(refused), "new.txt")} instead, by the relative path "new.txt"`,
  );
});

test("a push that the guard stops is among the refused calls", async () => {
  const w = await createRepositoryWorld({
    files,
    script: { main: [delegate(isolated("child"))], child: [bash("git push origin HEAD:refs/heads/fix")] },
  });
  w.sh('git init -q --bare ../origin.git; git remote add origin "$PWD/../origin.git"; echo private > a');
  expect((await w.run()).refused).toMatchObject([
    { tool: "bash", reason: expect.stringContaining("refused this push") },
  ]);
});

test.each(["cp -r app copy; cd copy", "mv app moved; cd moved", "git clone -q . inner; cd inner"])(
  "after %s, cd .. is not taken for leaving the worktree",
  async (command) => {
    const w = await createRepositoryWorld({
      files: { "app/a": "" },
      script: { main: [delegate(isolated("child"))], child: [bash(`${command}; cd ..; echo new > b; git add b`)] },
    });
    expect([(await w.run()).refused, w.read("b")]).toEqual([[], "new\n"]);
  },
);

test("a failed setup is reported to the child, its parent and the user", async () => {
  const w = await createRepositoryWorld({
    settings: { worktree: { setup: "echo No $((1 + 1)) >&2; exit 1" } },
    script: { main: [delegate(isolated("child"))] },
  });
  await w.run();
  const told = [w.model.of("child")[0].heard, w.model.of("main")[1].news, (await w.seen({ type: "notice" })).text];
  for (const text of told) expect(text).toMatch(/setup .*failed.*No 2/s);
});

test("only commands wait for a worktree's dependency folders", async () => {
  const w = await createRepositoryWorld({
    files: { ...files, ".gitignore": "node_modules\n" },
    script: {
      main: [delegate(isolated("child"))],
      child: [call("read", { path: "a" }), after(() => w.write("../go", ""), bash("cat node_modules/dep"))],
    },
  });
  w.write("node_modules/dep", "installed");
  w.write(
    "../bin/cp",
    `#!/bin/sh\nuntil test -e '${w.root}/go'; do sleep 0.05; done; touch '${w.root}/copied'; exec /bin/cp "$@"\n`,
  );
  chmodSync(w.path("../bin/cp"), 0o755);
  w.env.PATH = `${w.path("../bin")}:${w.env.PATH}`;
  await w.run();
  expect([w.model.of("child")[2].news, w.read("../copied")]).toEqual([expect.stringContaining("installed"), ""]);
});

describe("where no worktree can be made", () => {
  function oldGit(w) {
    w.write("../bin/git", "#!/bin/sh\necho git version 2.30.2\n");
    chmodSync(w.path("../bin/git"), 0o755);
    w.env.PATH = `${w.path("../bin")}:${w.env.PATH}`;
  }

  describe.each([
    ["is not in a git repository", (w) => w.sh("rm -rf .git")],
    ["has no commit yet", (w) => w.sh("git update-ref -d HEAD")],
    ["git 2.30.2 is older than 2.34", oldGit],
  ])("(%s)", (obstacle, spoil) => {
    async function runWith(settings) {
      const w = await createRepositoryWorld({
        settings: { subagents: { background: true }, ...settings },
        script: { main: [delegate(isolated("child"))], child: [after(() => w.model.asked("main", 2), write("b"))] },
      });
      spoil(w);
      await w.run();
      return w;
    }

    test("the task runs in the shared directory, as the acknowledgement and the report say", async () => {
      const w = await runWith({});
      const [, acknowledged, reported] = w.model.of("main");
      for (const { news } of [acknowledged, reported])
        expect(news).toContain(`${obstacle}, so the task runs in the shared`);
      expect(w.read("b")).toBe("new\n");
    });

    test('the fallback "fail" refuses it', async () => {
      const w = await runWith({ worktree: { fallback: "fail" } });
      expect([w.model.of("main")[1].news, w.model.of("child")]).toEqual([expect.stringContaining(obstacle), []]);
    });
  });
});

test("a child fixes what the merge check found, and reports once", async () => {
  const w = await createRepositoryWorld({
    settings: { merge: { check: "! grep -s wrong b" } },
    script: {
      main: [delegate(isolated("child"))],
      child: [write("b", "wrong"), say("First."), bash("echo right > b"), say("Second.")],
    },
  });
  await w.run();
  expect(w.model.of("child")[2].news).toMatch(/the check .* failed.*wrong/s);
  expect([w.model.of("main").length, w.read("b")]).toEqual([2, "right\n"]);
  expect(w.model.of("main")[1].news).toContain("Second.");
});

describe("a merge review", () => {
  const create = () =>
    createRepositoryWorld({
      settings: { merge: { reviewThreshold: { files: 0 } } },
      script: { main: [delegate(isolated("child"))], child: [write("b")] },
    });

  test("is a dialog that names the agent", async () => {
    const w = await create();
    await w.run(GO, { review: async ({ agent }) => ({ choice: agent.title === "child" ? "merge" : "discard" }) });
    expect(w.read("b")).toBe("new\n");
  });

  test("with nobody to ask keeps the worktree", async () => {
    const w = await create();
    expect((await w.run()).agents).toMatchObject([{ state: "done", worktree: { outcome: "kept" } }]);
    expect(w.model.of("main")[1].news).toContain("NOT merged. It waits for a review.");
  });

  test("is withdrawn when its agent is stopped, and the worktree is kept", async () => {
    const w = await create();
    const opened = deferred();
    const session = await w.open({ review: (_, signal) => hang(opened.resolve(signal)) });
    const running = session.run(GO);
    const signal = await opened.promise;
    await session.command("/agents stop child");
    expect((await running).agents).toMatchObject([{ state: "stopped", worktree: { outcome: "kept" } }]);
    expect([signal.aborted, w.read("b")]).toEqual([true, null]);
  });
});

test("stopping a child during its check ends the check, and merges nothing", async () => {
  const check = await lingerer();
  const w = await createRepositoryWorld({
    settings: { merge: { check: check.command } },
    script: { main: [delegate(isolated("child"))], child: [write("b")] },
  });
  const session = await w.open();
  const running = session.run(GO);
  await check.started;
  await session.command("/agents stop child");
  expect((await running).agents).toMatchObject([{ worktree: { outcome: "kept" } }]);
  expect([await check.died, w.read("b")]).toEqual([true, null]);
});

test.each([
  ["fails", { status: 400 }],
  ["runs out of turns", bash("true")],
])("a child that %s is not merged, and its report names the worktree and the patch", async (_, last) => {
  const w = await createRepositoryWorld({
    files: { ".covey/agents/brief.md": "---\ndescription: Brief\nmaxTurns: 2\n---\nBe brief." },
    script: { main: [delegate(isolated("child", { role: "brief" }))], child: [write("b"), last] },
  });
  await w.run();
  const [worktree] = await w.kept();
  expect(w.model.of("main")[1].news).toContain(`in ${worktree.path}, and its patch is ${worktree.patch}`);
  expect([w.read("b"), w.read(worktree.patch)]).toEqual([null, expect.stringContaining("+new")]);
});

describe("an ignored file", () => {
  async function reportAfter(step) {
    const w = await createRepositoryWorld({
      files: {
        ".gitignore": "build\n",
        "gen.sh": "mkdir -p $1/build; touch $1/build/made.js",
        "pkg/package.json": "{}",
      },
      script: { main: [delegate(isolated("child"))], child: [step, write("b")] },
    });
    await w.run();
    return { report: w.model.of("main")[1].news, kept: await w.kept() };
  }

  test.each([
    ["a file tool", write("build/plan.ts"), "build/plan.ts"],
    ["a redirection", bash("mkdir build; echo source > build/plan.ts"), "build/plan.ts"],
    ["a command, among the sources", bash("mkdir -p src/build; cp gen.sh src/build"), "src/build/gen.sh"],
    ["a script, among the sources", bash('sh gen.sh "$(echo src)"'), "src/build/made.js"],
  ])("that was written by %s keeps the worktree, as the report says", async (_, step, file) => {
    const { report, kept } = await reportAfter(step);
    expect([report, kept.length]).toEqual([expect.stringContaining(`no merge takes: ${file}`), 1]);
  });

  test.each(["rm -rf build; sh gen.sh .", "sh gen.sh pkg"])(
    "that is build output (%s) is neither reported nor kept",
    async (command) => {
      const { report, kept } = await reportAfter(bash(command));
      expect([report, kept]).toEqual([expect.stringContaining("Files changed: b\n"), []]);
    },
  );
});

describe("the user's uncommitted line", () => {
  async function reportAfter(...child) {
    const w = await createRepositoryWorld({ files, script: { main: [delegate(isolated("child"))], child } });
    w.write("a", "old\ndebug\n");
    await w.run();
    return [w.read("a"), w.model.of("main")[1].news];
  }

  test("stays if the child went back to the commit, and the parent is told", async () => {
    expect(await reportAfter(bash("git checkout main -- a; touch b"))).toEqual([
      "old\ndebug\n",
      expect.stringContaining("went back to a commit without the uncommitted changes to a."),
    ]);
  });

  test("goes if the child edited it out", async () => {
    const edit = call("edit", { path: "a", old_string: "debug\n", new_string: "" });
    expect(await reportAfter(call("read", { path: "a" }), edit)).toEqual([
      "old\n",
      expect.not.stringContaining("went back"),
    ]);
  });
});

describe("a resumed child", () => {
  const resume = call("agent", { tasks: [{ title: "child", prompt: "Go on.", resume: "child" }] });

  test("goes on in its kept worktree", async () => {
    const w = await createRepositoryWorld({
      script: { main: [delegate(isolated("child")), resume], child: [write("b"), { status: 400 }, bash("cp b c")] },
    });
    await w.run();
    expect([w.files(), await w.kept()]).toEqual([{ b: "new\n", c: "new\n" }, []]);
  });

  test("gets a new worktree with the current files if its old one was removed", async () => {
    const w = await createRepositoryWorld({
      files,
      script: {
        main: [delegate(isolated("child")), bash("echo later > a"), resume],
        child: [write("b"), say("Done."), bash("cat a b > c")],
      },
    });
    await w.run();
    expect(w.read("c")).toBe("later\nnew\n");
  });
});
