// What print mode, RPC and the library tell of merges and changes.
import { describe, expect, onTestFinished, test } from "vitest";
import { createCovey } from "../../src/library/index.ts";
import { createCheckpointWorld, write } from "../support/checkpoints.js";
import { CREATE, member } from "../support/crew.js";
import { createRepositoryWorld } from "../support/repository.js";
import { connectRpc } from "../support/rpc.js";
import { after, bash, call, delegate, GO, isolated, say } from "../support/script.js";
import { createWorkflowWorld } from "../support/workflow.js";

const NOTHING = { files: [], uncertain: [] };
const stat = (path, status, added, removed) => ({ path, status, added, removed });
const OF_CHILD = [stat("gone", "deleted", 0, 1), stat("list", "modified", 2, 1)];
const OF_RUN = [...OF_CHILD, stat("own", "added", 1, 0)];

const createJob = () =>
  createRepositoryWorld({
    files: { list: "1\n2\n", gone: "x\n" },
    script: {
      main: [write("own", "main\n"), delegate(isolated("a", { name: "ann" })), say("The answer.")],
      a: [bash("rm gone; printf '1\\ntwo\\n3\\n' > list")],
    },
  });

const writeInWorktree = ({ heard }) => write(`${/Its path is (\S+)/.exec(heard)[1]}/new`, "x\n");

describe("a merge", () => {
  test("is printed with its files, and the run's changes are summed up before the last line", async () => {
    const w = await createJob();
    const { stdout, stderr } = await w.cli("-p", GO);
    expect(stdout).toBe("The answer.\n");
    expect(stderr).toContain("[a] merged 2 files, +2 -2\n    D gone  +0 -1\n    M list  +2 -1\n");
    expect(stderr).toMatch(
      /covey: this run changed 3 files, \+3 -2\n( {2}.*\n){2} {2}A own {2}\+1 -0\ncovey: done\..*\n$/,
    );
    expect(stderr).not.toContain("The answer.");
  });

  test("is data in stream-json, as the summary is", async () => {
    const w = await createJob();
    const { stdout } = await w.cli("-p", GO, "--output-format", "stream-json");
    const events = stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    const { agents, changes } = events.at(-1);
    expect(events).toContainEqual({
      type: "merge",
      agent: agents[0].id,
      files: OF_CHILD,
      into: null,
      isPartial: false,
      proof: agents[0].proof,
    });
    expect(events).toContainEqual({ type: "changes", files: OF_RUN, uncertain: [] });
    expect(changes).toEqual({ files: OF_RUN, uncertain: [] });
  });

  test("of many files lists the first, and an odd name stays on its line", async () => {
    const a = [bash("for n in {10..39}; do echo x > f$n; done; echo x > $'a\\n\\033[2J'")];
    const w = await createRepositoryWorld({ script: { main: [delegate(isolated("a"))], a } });
    const { stderr } = await w.cli("-p", GO);
    expect(stderr).toContain("merged 31 files, +31 -0\n    A a\\n\\u001b[2J  +1 -0\n");
    expect(stderr).toContain("    A f18  +1 -0\n    and 21 more\n");
  });

  test.each([
    ["a teammate", [CREATE, delegate(member("a", { isolation: "worktree" }))]],
    ["exit_worktree", [call("enter_worktree"), writeInWorktree, call("exit_worktree", { action: "merge" })]],
  ])("by %s is an event too", async (_, main) => {
    const w = await createRepositoryWorld({ script: { main, a: [write("new", "x\n")] } });
    const files = [stat("new", "added", 1, 0)];
    expect((await w.run()).changes.files).toEqual(files);
    expect(w.events.filter(({ type }) => type === "merge")).toMatchObject([{ files }]);
  });

  test("by a workflow's step is printed, and summed up", async () => {
    const w = await createWorkflowWorld('await step("a", { isolation: "worktree" }); return 1;', {
      script: { a: [write("new", "x\n")] },
    });
    const { stderr } = await w.workflow("run", "job");
    expect(stderr).toContain("[a] merged 1 file, +1 -0\n    A new  +1 -0\n");
    expect(stderr).toContain("covey: this run changed 1 file, +1 -0\n");
  });

  test("that is partial says so, and lists only what landed", async () => {
    const collide = after(() => w.write("a", "user\n"), bash("echo child | tee a b"));
    const w = await createRepositoryWorld({
      files: { a: "old\n" },
      settings: { merge: { onConflict: "review" } },
      script: { main: [delegate(isolated("a"))], a: [collide] },
    });
    await w.run(GO, { review: async () => ({ choice: "partial" }) });
    const { files, isPartial } = await w.seen({ type: "merge" });
    expect([isPartial, files.map(({ path }) => path)]).toEqual([true, ["a.rej", "b"]]);
  });
});

describe("the summary of a run", () => {
  test("has only that run's net changes, and a run without any has no event", async () => {
    const w = await createCheckpointWorld();
    await w.prompt(write("a", "1\n"));
    const second = await w.prompt(write("b", "1\n"), bash("echo 2 > b; echo x > temp"), bash("rm temp"));
    expect(second.changes).toEqual({ files: [stat("b", "added", 1, 0)], uncertain: [] });
    w.write("a", "the user's\n");
    expect((await w.prompt(bash("ls"))).changes).toEqual(NOTHING);
    expect((await (await w.session()).run("/undo")).changes).toEqual(NOTHING);
    expect(w.events.filter(({ type }) => type === "changes")).toHaveLength(2);
  });

  test("keeps apart a file whose author cannot be known", async () => {
    const w = await createCheckpointWorld();
    w.write("../saved", "user\n");
    await w.prompt(bash("ls"));
    const { files, uncertain } = (await w.prompt(bash("echo x > made; mv ../saved ."))).changes;
    expect([files, uncertain]).toEqual([[stat("made", "added", 1, 0)], [stat("saved", "added", 1, 0)]]);
  });

  test("is shared by prompts that overlap", async () => {
    const w = await createCheckpointWorld();
    await w.session();
    const [first, second] = await Promise.all([w.prompt(write("a", "1\n")), w.prompt()]);
    expect([first.changes.files.length, second.changes]).toEqual([1, first.changes]);
    expect(w.events.filter(({ type }) => type === "changes")).toHaveLength(1);
  });
});

describe("diff, undo and redo", () => {
  test("work in print mode with no key and no model call, and one that fails exits with 2", async () => {
    const w = await createJob();
    const before = w.files();
    await w.run();
    const [changed, requests] = [w.files(), w.model.requests.length];
    delete w.env.MOCK_KEY;
    const slash = (line) => w.cli("-c", "-p", line);
    expect((await slash("/diff ann")).stdout).toContain("-2\n+two\n+3\n");
    for (const line of ["/redo", "/diff nobody", "/undo nobody"]) expect((await slash(line)).code).toBe(2);
    const undone = await slash("/undo");
    expect([undone.code, w.files(), undone.stderr.includes("this run")]).toEqual([0, before, false]);
    expect([(await slash("/redo")).code, w.files(), w.model.requests.length]).toEqual([0, changed, requests]);
    expect([(await slash("/rewind")).code, w.files()]).toEqual([0, before]);
  });

  async function expectTypedCalls(w, calls) {
    expect((await calls.changes()).files).toMatchObject(OF_RUN);
    expect((await calls.changes("ann")).files[1].patch).toContain("+two\n");
    expect(await calls.undo({ agent: "ann" })).toMatchObject({ files: ["gone", "list"], uncertain: [] });
    expect(w.files()).toEqual({ list: "1\n2\n", gone: "x\n", own: "main\n" });
    expect((await calls.redo()).files).toEqual(["gone", "list"]);
    await expect(calls.redo()).rejects.toThrow("nothing to redo");
    await expect(calls.undo({ agnet: "ann" })).rejects.toThrow("agnet");
    await expect(calls.undo({ agent: "" })).rejects.toThrow("id or name");
    expect(await calls.command("/diff")).toContain("+main\n");
    await calls.command("/undo");
    expect(w.files()).toEqual({ list: "1\n2\n", gone: "x\n" });
  }

  test("work over RPC", async () => {
    const w = await createJob();
    const rpc = connectRpc(w);
    expect((await rpc.call("prompt", { text: GO })).changes.files).toEqual(OF_RUN);
    expect((await rpc.next(({ params }) => params?.type === "merge")).params.files).toEqual(OF_CHILD);
    await expectTypedCalls(w, {
      changes: (agent) => rpc.call("changes", { agent }),
      undo: (options) => rpc.call("undo", options),
      redo: () => rpc.call("redo"),
      command: async (line) => (await rpc.call("command", { line })).text,
    });
  });

  test("work on a branch, where the typed calls commit, and the trace has the diff", async () => {
    const w = await createJob();
    const session = await w.open({ branch: "work" });
    const onBranch = () => w.sh("git diff --name-only main work");
    expect((await session.run(GO)).changes.files).toEqual(OF_RUN);
    await session.undo({ agent: "ann" });
    expect(onBranch()).toBe("own");
    await session.redo();
    expect(onBranch()).toBe("gone\nlist\nown");
    await session.close();
    await w.cli("trace", "-o", "../page.html");
    expect(w.read("../page.html")).toContain("Changed 2 files, +2 -2");
  });

  test("work from the library", async () => {
    const w = await createJob();
    const covey = await createCovey({ home: w.home, env: w.env });
    onTestFinished(() => covey.close());
    const session = await covey.openSession({ cwd: w.cwd });
    expect((await session.run(GO)).changes.files).toEqual(OF_RUN);
    await expectTypedCalls(w, session);
    await session.close();
    await expect(session.redo()).rejects.toThrow("closed");
  });
});
