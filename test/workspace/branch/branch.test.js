import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { createCovey } from "../../../src/library/index.ts";
import { messageForRequest } from "../../../src/workspace/branch/message.ts";
import { createRepositoryWorld, lines } from "../../support/repository.js";
import { connectRpc } from "../../support/rpc.js";
import { bash, call, delegate, GO, hang, isolated, say } from "../../support/script.js";
import { openTerminal } from "../../support/terminal.js";
import { createWorld, KEY } from "../../support/world.js";

const LIST = { "list.txt": lines(1, 2, 3, 4, 5, 6, 7) };
const ON_BRANCH = { branch: "work" };
const write = (path, content = "x\n") => call("write", { path, content });

async function createBranchWorld(options) {
  const world = await createRepositoryWorld({ files: LIST, ...options });
  world.sh("git config user.name Ada; git config user.email ada@example.test");
  const ids = () => world.sh("git rev-list --reverse main..work").split("\n").filter(Boolean);
  return {
    ...world,
    subjects: () => ids().map((id) => world.sh(`git show -s --format=%s ${id}`)),
    /** The added lines of each commit. */
    added: () => ids().map((id) => world.sh(`git show --format= ${id}`).match(/(?<=^\+)[^+].*/gm) ?? []),
    changedFiles: () => world.sh("git diff --name-only main work").split("\n"),
    folder: () => world.events.find(({ type }) => type === "session").cwd,
    warnings: () => world.events.flatMap(({ type, text }) => (type === "warning" ? text : [])).join("\n"),
  };
}

describe("commits", () => {
  test("each child and the prompt get a commit of their own, and the checkout stays as it was", async () => {
    const world = await createBranchWorld({
      script: {
        main: [bash("sed -i s/7/seven/ list.txt"), delegate(isolated("a"), isolated("b")), say("All renamed.")],
        a: [bash("sed -i s/1/one/ list.txt"), say("Spelled out the first.")],
        b: [bash("sed -i s/4/four/ list.txt")],
      },
    });
    world.sh("echo stashed >> list.txt; git stash -q; echo mine >> list.txt; git add .; echo draft > draft.txt");
    const [files, state] = [world.files(), world.gitState()];
    const { branch } = await world.run(GO, ON_BRANCH);

    expect([world.added().slice(0, 2).sort(), world.added()[2]]).toEqual([[["four"], ["one"]], ["seven"]]);
    expect(branch.commits.map(({ subject }) => subject)).toEqual(world.subjects());
    expect(world.sh("git log --format=%B --grep=Spelled work")).toBe(
      "a\n\n<<a>> Do your part.\n\nSpelled out the first.",
    );
    expect(world.sh("git log -1 --format='%an %ce %B' work")).toBe(
      "Ada ada@example.test <<main>> Do the job\n\nAll renamed.",
    );
    expect([world.files(), world.gitState().replace(/\n {2}work .*/, "")]).toEqual([files, state]);
    expect([existsSync(world.folder()), world.warnings()]).toEqual([false, ""]);
    world.sh("git stash -q; git switch work");
  });

  test("uncommitted lines that a child builds on are committed before it", async () => {
    const world = await createBranchWorld({
      script: { main: [write("new.txt", "first\n"), delegate(isolated("a"))], a: [bash("echo second >> new.txt")] },
    });
    await world.run(GO, ON_BRANCH);
    expect(world.added()).toEqual([["first"], ["second"]]);
  });

  test("an agent's own commit and tag stay, and no empty commit follows", async () => {
    const world = await createBranchWorld({
      script: {
        main: [bash("echo x > x; git add x; git stash -q; git stash pop -q; git commit -qm Mine; git tag v1")],
      },
    });
    await world.run(GO, ON_BRANCH);
    expect([world.subjects(), world.sh("git tag --points-at work")]).toEqual([["Mine"], "v1"]);
  });

  test("/undo and /redo become commits, also in a reopened session", async () => {
    const world = await createBranchWorld({ script: { main: [bash("sed -i s/1/one/ list.txt"), write("new.txt")] } });
    await world.run(GO, ON_BRANCH);
    await world.run("/undo", { resume: true });
    expect(world.changedFiles()).toEqual([""]);
    await world.run("/cost", { resume: true });
    await world.run("/redo", { resume: true });
    expect(world.subjects().slice(1)).toEqual(["Undo", "Redo"].map((verb) => `${verb} the prompt "${GO}"`));
    expect(world.changedFiles()).toEqual(["list.txt", "new.txt"]);
  });

  test("a rewind that stops agents has its commit at once", async () => {
    const world = await createBranchWorld({
      script: { main: [write("new.txt"), delegate(isolated("a"))], a: [write("a"), hang] },
    });
    const session = await world.open(ON_BRANCH);
    const running = session.run(GO);
    await world.seen({ type: "tool_result", tool: "write" }, 2);
    await Promise.all([session.command("/rewind"), running]);
    expect(world.subjects()).toEqual(["<<main>> Do the job", `Undo the prompt "${GO}"`]);
  });

  test.each([
    ["* text=auto", "a\r\n"],
    ["* text eol=crlf", "a\n"],
  ])("a reopened session undoes a file whose line endings git converts: %s", async (attributes, content) => {
    const world = await createBranchWorld({
      files: { ".gitattributes": attributes },
      script: { main: [write("new.txt", content)] },
    });
    await world.run(GO, ON_BRANCH);
    await world.run("/undo", { resume: true });
    expect([world.changedFiles(), existsSync(world.folder())]).toEqual([[""], false]);
  });

  test("changes inside a submodule are named, and outlast a prune", async () => {
    const init = bash("git -c protocol.file.allow=always submodule update --init");
    const world = await createBranchWorld({ script: { main: [init, write("lib/new.txt")] } });
    world.sh(
      "git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm Lib",
    );
    await world.run(GO, ON_BRANCH);
    expect(world.warnings()).toMatch(/has empty submodules.*changed files in the submodule lib/s);
    await world.cli("prune", "--older-than", "0");
    expect(existsSync(join(world.folder(), "lib/new.txt"))).toBe(true);
  });

  test("an interrupted prompt is committed", async () => {
    const world = await createBranchWorld({ script: { main: [write("new.txt"), hang] } });
    const session = await world.open(ON_BRANCH);
    const running = session.run(GO);
    await world.seen({ type: "tool_result" });
    session.interrupt();
    expect((await running).branch.commits).toHaveLength(1);
  });

  test.each([[["worktrees"]], [["-c", "-p", "/cost"]]])(
    "after a crash, covey %j commits what was left",
    async (args) => {
      const world = await createBranchWorld({ script: { main: [write("new.txt"), hang] } });
      const run = world.start(["-p", "--branch", "work", GO]);
      await world.model.asked("main", 2);
      await run.crash();
      expect((await world.cli("prune", "--older-than", "0")).stdout).toContain("may hold work");
      expect((await world.cli(...args)).code).toBe(0);
      expect(world.subjects()).toEqual(["<<main>> Do the job"]);
      world.sh("git switch work");
    },
  );

  test("a child whose merge had landed at a crash still gets its own commit", async () => {
    const world = await createBranchWorld({
      script: { main: [write("own"), delegate(isolated("a"))], a: [write("a")] },
    });
    const [signer, pidFile] = [join(world.userHome, "sign"), join(world.userHome, "pid")];
    world.write(signer, `#!/bin/sh\nkill -9 $(cat ${pidFile})`);
    world.sh(`chmod +x ${signer}; git config commit.gpgSign true; git config gpg.program ${signer}`);
    const run = world.start(["-p", "--trust", "--branch", "work", GO]);
    world.write(pidFile, String(run.child.pid));
    await run.ended;
    world.sh("git config commit.gpgSign false");
    await world.run("/cost", { resume: true });
    expect(world.subjects()).toEqual(["a", "<<main>> Do the job"]);
  });

  test("a worktree that is deleted during a run commits no deletions", async () => {
    const remove = () => {
      world.sh(`rm -r ${world.folder()}`);
      return write("new.txt");
    };
    const world = await createBranchWorld({ script: { main: [remove] } });
    await world.run(GO, ON_BRANCH);
    expect([world.subjects(), world.warnings()]).toEqual([[], expect.stringContaining("It was deleted")]);
  });

  test("a secret stays out even in a large file", async () => {
    const main = [bash(`seq 200000 > dump.txt; echo ${KEY} >> dump.txt; touch small.txt`)];
    const world = await createBranchWorld({ files: LIST, script: { main } });
    await world.run(`${GO} With ${KEY}`, ON_BRANCH);
    expect(world.changedFiles()).toEqual(["small.txt"]);
  });

  test("secrets and build output stay out, and sources with the same names go in", async () => {
    const junk = "mkdir -p dist node_modules/p; echo x | tee dist/a.js node_modules/p/i.js run.log .env build/new.sh";
    const world = await createBranchWorld({
      files: { ...LIST, "build/old.sh": "x\n" },
      script: {
        main: [bash(junk), bash(`echo ${KEY} >> list.txt`), write("target/notes.md"), delegate(isolated("a"))],
        a: [bash("echo x | tee .env.local .env.example")],
      },
    });
    await world.run(`${GO} With ${KEY}`, ON_BRANCH);
    expect(world.changedFiles()).toEqual([".env.example", "build/new.sh", "target/notes.md"]);
    expect(world.sh("git log work")).not.toContain(KEY);
    expect(world.warnings()).toContain("Not committed: .env, .env.local, list.txt");
    expect(existsSync(join(world.folder(), ".env"))).toBe(true);

    await world.cli("prune", "--older-than", "0");
    expect(existsSync(world.folder())).toBe(false);
    expect(world.sh("git worktree list")).not.toContain(world.folder());
    expect(world.subjects()).toHaveLength(2);
  });

  test("commits are signed as configured, by a trusted program only, and run no hook", async () => {
    const world = await createBranchWorld({ script: { main: [write("a"), say("."), write("b")] } });
    const signer = join(world.userHome, "sign");
    const signature = "-----BEGIN PGP SIGNATURE-----\\nx\\n-----END PGP SIGNATURE-----\\n";
    world.write(
      signer,
      `#!/bin/sh\ncat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; printf -- '${signature}'`,
    );
    world.write(join(world.cwd, ".git/hooks/pre-commit"), "#!/bin/sh\nexit 1");
    world.sh(
      `chmod +x ${signer} .git/hooks/pre-commit; git config commit.gpgSign true; git config gpg.program ${signer}`,
    );
    await world.run(GO, ON_BRANCH);
    expect([world.sh("git cat-file commit work").includes("gpgsig"), world.warnings()]).toEqual([
      false,
      expect.stringContaining("not signed"),
    ]);
    await world.run("More.", { resume: true, trust: true });
    expect(world.sh("git cat-file commit work")).toContain("gpgsig");
  });

  test("a message has a short subject and a wrapped body without control characters", () => {
    const text = `fix the login redirect for expired sessions. ${"Keep the rest as it is. ".repeat(5)}\r\nThanks\0`;
    const [subject, , ...body] = messageForRequest({ text, isCommand: false }, "Done.").split("\n");
    expect(subject).toBe("Fix the login redirect for expired sessions");
    expect(body.filter((line) => line.length > 72 || /\p{Cc}/u.test(line))).toEqual([]);
    expect(messageForRequest({ text: "word ".repeat(40), isCommand: false })).toMatch(/^.{60,71}…\n/);
  });
});

describe("the worktree", () => {
  test("it has dependencies, included files and the setup's changes, and commits none", async () => {
    const check = "cat node_modules/p/i.js local.cfg made.txt && grep -q set-up list.txt";
    const world = await createBranchWorld({
      settings: { worktree: { include: ["local.cfg"], setup: "echo x > made.txt; sed -i s/7/set-up/ list.txt" } },
      script: {
        main: [bash(`${check} && test -n "$COVEY_PORT" && sed -i s/1/one/ list.txt`), delegate(isolated("a"))],
        a: [bash(`${check} && sed -i s/4/four/ list.txt`)],
      },
    });
    world.sh("mkdir -p node_modules/p; echo x | tee node_modules/p/i.js local.cfg");
    await world.run(GO, ON_BRANCH);
    expect([world.added(), existsSync(world.folder())]).toEqual([[["four"], ["one"]], false]);
  });

  test("in the default mode agents edit it from a subfolder, under the checkout's rules, but not the checkout", async () => {
    const toCheckout = () => write(join(world.cwd, "list.txt"));
    const world = await createBranchWorld({
      files: { ...LIST, "app/a.txt": "a\n" },
      settings: { permissions: {} },
      script: {
        main: [write("b.txt"), toCheckout, write("no.txt"), write("../.mcp.json"), delegate(isolated("a"))],
        a: [write("c.txt"), toCheckout, write("no.txt")],
      },
    });
    world.write(join(world.cwd, ".claude/settings.local.json"), { permissions: { deny: ["Edit(app/no.txt)"] } });
    world.write(join(world.cwd, "AGENTS.md"), "An untracked instruction.");
    const { refused } = await world.run(GO, { ...ON_BRANCH, cwd: join(world.cwd, "app"), trust: true });
    expect(world.changedFiles()).toEqual(["app/b.txt", "app/c.txt"]);
    expect([refused.length, readFileSync(join(world.cwd, "list.txt"), "utf8")]).toEqual([5, LIST["list.txt"]]);
    expect(JSON.stringify(world.model.requests[0])).toMatch(/An untracked instruction/);
    expect(JSON.stringify(world.model.requests[0])).toMatch(/on the branch work/);
  });

  test.each(["kept", "discarded"])("a child's %s work can be merged later, as a commit", async (state) => {
    const world = await createBranchWorld({
      settings: { merge: { reviewThreshold: { files: 1 } } },
      script: { main: [delegate(isolated("a"))], a: [bash("echo x | tee a b")] },
    });
    await world.run(GO, ON_BRANCH);
    const [{ id }] = await world.kept();
    if (state === "discarded") await world.cli("worktrees", "discard", id).then(world.kept);
    expect(existsSync(world.folder())).toBe(state === "kept");
    expect((await world.cli("worktrees", "merge", id)).stdout).toContain("into the branch work");
    expect([world.subjects(), world.files(), existsSync(world.folder())]).toEqual([["a"], LIST, false]);
  });
});

describe("opening", () => {
  test.each([
    ["main", "already exists"],
    ["main/x", "beside main"],
    ...["-x", "a..b", "a b", "", "HEAD", "@{-1}"].map((name) => [name, "not a valid name"]),
  ])("the name %j is refused before anything is made", async (name, error) => {
    const world = await createBranchWorld();
    const { code, stderr } = await world.cli("-p", `--branch=${name}`, GO);
    expect([code, stderr, existsSync(join(world.home, "worktrees"))]).toEqual([
      2,
      expect.stringContaining(error),
      false,
    ]);
  });

  test("it needs a repository with a commit", async () => {
    await expect((await createWorld()).run(GO, ON_BRANCH)).rejects.toThrow(/--branch needs/);
    await expect((await createBranchWorld({ commits: false })).run(GO, ON_BRANCH)).rejects.toThrow(/no commit yet/);
  });

  test("a session without a prompt leaves no branch", async () => {
    const world = await createBranchWorld();
    await (await world.open(ON_BRANCH)).close();
    expect(world.sh("git branch")).toBe("* main");
  });

  test.each([
    ["removed", "true"],
    ["kept", "echo x > .env"],
  ])("with its folder %s, a session follows a branch that was moved, checked out or deleted", async (_, command) => {
    const world = await createBranchWorld({
      script: { main: [bash(`${command}; echo a > a`), say("."), bash("cp user b"), say("."), bash("cp b c")] },
    });
    await world.run(GO, ON_BRANCH);
    await expect(world.run("More.", { resume: true, branch: "other" })).rejects.toThrow("on the branch work");
    world.sh("git switch work; echo user > user; git add .; git commit -qm User");
    await expect(world.run("More.", { resume: true })).rejects.toThrow(`checked out in ${world.cwd}`);
    world.sh("git switch main");
    await world.run("Second.", { resume: true, ...ON_BRANCH });
    world.sh("git branch -D work");
    await world.run("Third.", { resume: true });
    expect([world.subjects().slice(1), world.changedFiles()]).toEqual([
      ["User", "Second", "Third"],
      ["a", "b", "c", "user"],
    ]);
    world.sh("git switch work");
  });

  test("a session follows its project to a new place", async () => {
    const world = await createBranchWorld({ script: { main: [bash("echo x | tee a .env"), say("."), write("b")] } });
    await world.run(GO, ON_BRANCH);
    world.sh(`mv ${world.cwd} ${world.cwd}-moved`);
    const { branch } = await world.run("More.", { resume: true, cwd: `${world.cwd}-moved` });
    expect(branch.commits).toHaveLength(2);
  });
});

describe("fronts", () => {
  const script = { main: [write("a")], next: [bash("cp a b")] };

  test("print mode names the branch, its commits and the next step, and the trace finds the session", async () => {
    const world = await createBranchWorld({ script });
    const { stderr } = await world.cli("-p", "--branch", "work", GO);
    expect(stderr).toMatch(/The branch work has 1 commit:\n {2}\w{7} <<main>> Do the job\nNext: git switch work/);
    expect((await world.cli("trace", "--output", join(world.userHome, "trace.html"))).code).toBe(0);
  });

  test("over RPC, a new session stays on the branch, and the earlier one can be resumed", async () => {
    const world = await createBranchWorld({ script });
    const rpc = connectRpc(world, "--branch", "work");
    const { session } = await rpc.call("prompt", { text: GO });
    await rpc.call("session.switch", {});
    expect((await rpc.call("prompt", { text: "<<next>> Copy." })).branch.commits).toHaveLength(2);
    expect(await rpc.call("session.list")).toHaveLength(2);
    await rpc.call("session.switch", { id: session });
    expect((await rpc.close()).code).toBe(0);
    world.sh("git switch work");
  });

  test("after a switch to a branch, no earlier agent or entered worktree reaches the checkout", async () => {
    const world = await createBranchWorld({
      script: {
        first: [say("Ready.")],
        main: [delegate(isolated("a", { name: "ann" })), call("enter_worktree", {})],
        next: [
          delegate({ resume: "ann", title: "b", prompt: "<<b>> More." }),
          call("exit_worktree", { action: "merge" }),
        ],
        b: [write("b")],
      },
    });
    const { session } = await world.run("<<first>> Wait.", ON_BRANCH);
    const rpc = connectRpc(world);
    await rpc.call("prompt", { text: GO });
    await rpc.call("session.switch", { id: session });
    await rpc.call("prompt", { text: "<<next>> Go on." });
    await rpc.close();
    expect(world.files()).toEqual(LIST);
    expect(JSON.stringify(world.model.requests.at(-1))).toMatch(/worked on another branch.*no worktree to exit/);
  });

  test("in the terminal, /clear stays on the branch", async () => {
    const world = await createBranchWorld({ script });
    const terminal = await openTerminal(world, { session: ON_BRANCH });
    await terminal.shows("committed on the branch work");
    await terminal.app.session.client.run(GO);
    await terminal.submit("/clear");
    await world.seen({ type: "session" }, 2);
    await terminal.hides("Do the job");
    await terminal.app.session.client.run("<<next>> Copy.");
    terminal.app.detach();
    await terminal.ended;
    expect((await terminal.app.session.client.branchSummary()).commits).toHaveLength(2);
    expect([world.changedFiles(), world.files()]).toEqual([["a", "b"], LIST]);
  });

  test("the library takes a branch", async () => {
    const world = await createBranchWorld({ script });
    const covey = await createCovey({ env: world.env });
    onTestFinished(() => covey.close());
    expect((await covey.run(GO, { cwd: world.cwd, ...ON_BRANCH })).branch.name).toBe("work");
    expect(world.changedFiles()).toEqual(["a"]);
  });
});
