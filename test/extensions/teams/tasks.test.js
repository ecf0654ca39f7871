import { once } from "node:events";
import { describe, expect, test } from "vitest";
import { addTask, CREATE, hire, member, onTask, openCrew } from "../../support/crew.js";
import { createRepositoryWorld } from "../../support/repository.js";
import { after, bash, call, createGate, delegate, GO, hang, message, occurrences, say } from "../../support/script.js";

/** A scripted member that completes each task it is assigned, after making the calls that `stepsFor` returns. */
function worker(stepsFor = () => []) {
  let steps = [];
  return ({ news }) => {
    const id = /Task (\d+) is yours/.exec(news)?.[1];
    if (id) steps = [...stepsFor(id), onTask("complete", id), say(`DID ${id}`)];
    return steps.shift() ?? say("Ready.");
  };
}

test("idle members are handed each task once, in dependency order, and the lead hears of each", async () => {
  const tasks = [
    addTask("A", { description: "ALL ABOUT A" }),
    addTask("B", { blocked_by: [1] }),
    addTask("C"),
    addTask("D", { blocked_by: ["2", "3"] }),
  ];
  const { w, session, typed, heardBy } = await openCrew({
    main: [CREATE, ...tasks, hire("a", "b")],
    a: worker(),
    b: worker(),
  });
  await session.run(GO);
  const steps = (await typed("/peers history")).match(/(claimed|completed) task \d/g);
  for (const [first, then] of ["12", "24", "34"])
    expect(steps.indexOf(`completed task ${first}`)).toBeLessThan(steps.indexOf(`claimed task ${then}`));
  expect(
    heardBy("main")
      .match(/DID \d/g)
      .sort(),
  ).toEqual(["DID 1", "DID 2", "DID 3", "DID 4"]);
  expect(w.model.requests.filter(({ news }) => news.includes("Task 1 is yours: A\n\nALL ABOUT A"))).toHaveLength(1);
});

test("a claim is atomic, a blocked task cannot be claimed, and only the claimant completes", async () => {
  const names = ["a", "b", "c"];
  const steps = [onTask("claim", "1"), onTask("claim", "2"), hang];
  const main = [CREATE, addTask("A"), addTask("B", { blocked_by: ["1"] }), hire(...names)];
  const { w, session, resultsOf } = await openCrew({ main, a: steps, b: steps, c: steps });
  void session.run(GO);
  for (const name of names) await w.model.asked(name, 3);
  const winners = names.filter((name) => resultsOf(name)[0].startsWith("You hold"));
  expect(winners).toHaveLength(1);
  for (const name of names) expect(resultsOf(name)[1]).toContain("blocked by task 1");
  await expect(session.command("/peers task complete crew 1")).rejects.toThrow(`claimed by ${winners[0]}`);
  expect(await session.command(`/peers task complete crew 1 ${winners[0]}`)).toContain("Completed");
});

test.each([
  ["fails", { status: 400 }, []],
  ["is stopped", hang, [call("agent_stop", { ids: ["a"] })]],
])("the claim of a member that %s goes to another", async (_, reply, stop) => {
  const main = [CREATE, hire("a"), addTask("A"), hire("b"), ...stop];
  const { session, typed, heardBy } = await openCrew({ main, a: [say("Ready."), reply], b: worker() });
  await session.run(GO);
  expect(await typed("/peers task list")).toBe("1. A: completed by b");
  expect(heardBy("main")).toContain('Back on the list: task 1, "A"');
});

test("a task left open gets one reminder, then fails, and can be handed out again", async () => {
  const a = [say("Ready."), say("Hm."), say("Hm."), onTask("complete", "1"), say("."), onTask("fail", "2")];
  const main = [CREATE, addTask("A"), addTask("B", { blocked_by: ["1"] }), hire("a")];
  const { w, session, typed, heardBy } = await openCrew({ main, a });
  await session.run(GO);
  expect(w.model.of("a").map(({ news }) => news.includes("Reminder"))).toEqual([false, false, true]);
  expect(occurrences(heardBy("main"), "is marked failed")).toBe(1);
  expect(await typed("/peers task list")).toBe("1. A: failed by a\n2. B: blocked by 1");
  await typed("/peers task claim crew 1 a");
  expect(await typed("/peers task list")).toBe("1. A: completed by a\n2. B: failed by a");
  expect(heardBy("main")).toContain('a gave up task 2, "B"');
});

test("a member cannot claim again what it has failed, but the user can put that back", async () => {
  const a = [say("Ready."), onTask("fail", "1"), onTask("claim", "1"), say("."), onTask("complete", "1")];
  const { w, session, typed, resultsOf } = await openCrew({ main: [CREATE, addTask("A"), hire("a")], a });
  await session.run(GO);
  expect(resultsOf("a")[1]).toContain("Leave it to another");
  await typed("/peers task retry crew 1");
  expect(await typed("/peers task list")).toBe("1. A: completed by a");
  await typed("/peers shutdown approve crew all");
  expect(await typed("/peers task create crew B --after 1")).toBe(
    'Created task 2, "B". No member is running to take it.',
  );
  await typed("/peers task fail crew 2");
  await session.close();
  await w.seen({ type: "warning", text: "The team crew has 1 task not completed: /peers show crew" });
});

test("shutting down a member that a crash interrupted releases its claim", async () => {
  const w = await createRepositoryWorld({
    script: { main: [CREATE, addTask("A"), hire("a")], a: [say("Ready."), hang] },
  });
  const first = w.start(["-p", GO]);
  await w.model.asked("a", 2);
  await first.crash();
  const session = await w.open({ resume: true });
  await session.command("/peers shutdown approve crew a");
  expect(await session.command("/peers task list")).toBe("1. A: unclaimed");
});

test("after compaction a member is reminded of its task, not of its first prompt", async () => {
  const main = [CREATE, addTask("A", { description: "<<a>> THE DETAILS" }), hire("a")];
  const { w, session } = await openCrew({
    main,
    a: [say("Ready."), bash("true"), { overflow: true }, onTask("complete", "1")],
  });
  await session.run(GO);
  expect(w.model.of("a")[3].heard).toMatch(/last asked.*THE DETAILS/s);
  expect(w.model.of("a")[3].heard).not.toContain("Do your part");
});

test("the user can manage the task list with /peers task", async () => {
  const { typed } = await openCrew({});
  for (const line of [
    "create crew",
    "task create crew First one",
    "task create crew --after 1 Second\nIn detail",
    "task claim crew 1",
  ])
    await typed(`/peers ${line}`);
  expect(await typed("/peers TASK List Crew")).toBe("1. First one: claimed by lead\n2. Second: blocked by 1");
  await typed("/peers task complete crew #1");
  expect(await typed("/peers task list")).toContain("2. Second: unclaimed");
  await expect(typed("/peers task create crew --after 7 X")).rejects.toThrow('no task "7"');
  await expect(typed(`/peers task create crew ${"x".repeat(1001)}`)).rejects.toThrow("over 1,000 characters");
});

describe("an isolated member", () => {
  const apart = (...names) => delegate(...names.map((name) => member(name, { isolation: "worktree" })));

  test("is merged after each turn, and starts the next from the parent's files", async () => {
    const a = [
      bash("echo one > one; echo a >> shared"),
      say("1"),
      bash("cat shared user; pwd; echo two > two; rm one"),
      say("2"),
    ];
    const { w, session, typed, resultsOf } = await openCrew(
      { main: [CREATE, apart("a")], a },
      { files: { shared: "0\n", user: "old\n" } },
    );
    const before = w.gitState();
    const { agents } = await session.run(GO);
    expect(w.files()).toMatchObject({ one: "one\n", shared: "0\na\n" });
    w.sh("echo user >> shared; echo new > user");
    await typed("/peers send crew a Go on.");
    expect(resultsOf("a")[1]).toContain(`0\na\nuser\nnew\n${agents[1].worktree.path}`);
    await typed("/peers shutdown approve crew a");
    await session.close();
    expect([w.files(), w.gitState(), await w.kept()]).toEqual([
      { shared: "0\na\nuser\n", user: "new\n", two: "two\n" },
      before,
      [],
    ]);
  });

  test("does not bring back merged work that the user has undone, and keeps what the setup changed", async () => {
    const a = [bash("echo a > file; touch new"), say("1"), bash("cat file config; ls"), say("2")];
    const options = {
      files: { file: "0\n", config: "plain\n" },
      settings: { worktree: { setup: "echo set-up > config" } },
    };
    const { w, session, typed, resultsOf } = await openCrew({ main: [CREATE, apart("a")], a }, options);
    await session.run(GO);
    w.sh("git checkout file; mv new renamed; git add renamed");
    await typed("@a, look again.");
    expect(resultsOf("a")[1]).toContain("0\nset-up\nconfig\nfile\nrenamed");
    expect(w.files()).toEqual({ file: "0\n", config: "plain\n", renamed: "" });
  });

  test("cannot claim in mid-turn a task that builds on another", async () => {
    const main = [
      CREATE,
      addTask("A"),
      addTask("B", { blocked_by: ["1"] }),
      onTask("claim", "1"),
      onTask("complete", "1"),
      apart("a"),
    ];
    const { session, resultsOf, heardBy } = await openCrew({ main, a: [onTask("claim", "2")] });
    await session.run(GO);
    expect([resultsOf("a")[0], heardBy("a")]).toEqual(
      ["End your turn", "Task 2 is yours"].map((part) => expect.stringContaining(part)),
    );
  });

  test("whose merge a crash cut short still gives that answer, before it reads newer mail", async () => {
    const script = {
      main: [CREATE, apart("a"), message("a", "NEWER")],
      a: [bash("touch made"), say("REAL"), say("LATER")],
    };
    script.main[2] = after(() => first.printed("checking the merged"), script.main[2]);
    const settings = { subagents: { background: true }, merge: { check: 'test -e "$HOME/go" || sleep 60' } };
    const w = await createRepositoryWorld({ script, settings });
    const first = w.start(["-p", GO]);
    await w.model.asked("main", 4);
    await first.crash();
    w.write(`${w.userHome}/go`, "");
    await w.recover();
    expect([
      w.model
        .of("main")
        .at(-1)
        .heard.match(/REAL|LATER/g),
      w.files(),
    ]).toEqual([["REAL", "LATER"], { made: "" }]);
  });

  test("holds back what depends on its task until its work has landed", async () => {
    const gate = createGate();
    const a = [say("Ready."), bash("echo made > made"), onTask("complete", "1"), gate.before(say("Done."))];
    const main = [CREATE, apart("a", "b"), addTask("A"), addTask("B", { blocked_by: ["1"] })];
    const { w, session, resultsOf } = await openCrew({ main, a, b: worker(() => [bash("cat made")]) });
    const running = session.run(GO);
    await Promise.all([w.model.asked("a", 4), w.model.asked("main", 5)]);
    expect(await session.command("/peers task list")).toMatch(/to be merged.*\n.*blocked by 1/);
    await session.command("/peers shutdown request crew a");
    gate.open();
    await running;
    expect(resultsOf("b")[0]).toContain("made");
  });

  test("whose work conflicts leaves it kept, fails its task, and goes on without it", async () => {
    const conflicting = after(() => world.w.write("file", "user\n"), onTask("complete", "1"));
    const a = [say("Ready."), bash("echo a > file"), conflicting, say("Done."), bash("cat file; echo b > other")];
    const world = await openCrew({ main: [CREATE, apart("a"), addTask("A")], a }, { files: { file: "0\n" } });
    const { w, session, typed, heardBy, resultsOf } = world;
    await session.run(GO);
    expect(heardBy("main")).toMatch(/NOT merged.*conflicts.*So these failed: task 1/s);
    await typed("/peers send crew a Something else.");
    expect([resultsOf("a").at(-1), w.files()]).toEqual([
      expect.stringContaining("user"),
      { file: "user\n", other: "b\n" },
    ]);
    expect(w.model.of("a")[4].news).toContain("You go on in a new worktree");
    expect(await w.kept()).toHaveLength(1);
  });

  test("whose work fails the check fixes it before the lead hears of it", async () => {
    const a = [bash("echo bad > file"), say("EARLY"), bash("echo good > file"), say("MENDED")];
    const settings = { merge: { check: "! grep -qs bad file" } };
    const { w, session, heardBy } = await openCrew({ main: [CREATE, apart("a")], a }, { settings });
    await session.run(GO);
    expect([heardBy("main").match(/EARLY|MENDED/g), w.read("file")]).toEqual([["MENDED"], "good\n"]);
  });

  test("that idled through a crash goes on in its worktree, and leaves none behind", async () => {
    const script = {
      main: [CREATE, apart("a"), hang, message("a", "Go on.")],
      a: [bash("echo 1 >> log"), say("."), bash("echo 2 >> log")],
    };
    const { w, session } = await openCrew(script);
    await session.close();
    const first = w.start(["-p", GO]);
    await w.model.asked("main", 3);
    await first.crash();
    await w.recover();
    expect([w.read("log"), await w.kept()]).toEqual(["1\n2\n", []]);
  });

  test("that idled through a crash and gets no more work leaves no worktree behind", async () => {
    const { w, session } = await openCrew({ main: [CREATE, apart("a"), hang], a: [bash("echo 1 >> log")] });
    await session.close();
    const first = w.start(["-p", GO]);
    await w.model.asked("main", 3);
    await first.crash();
    await w.recover();
    expect([w.read("log"), await w.kept()]).toEqual(["1\n", []]);
  });

  test("that idled after the last job when Covey crashed keeps its worktree only if that holds work", async () => {
    const script = { main: [CREATE, apart("a"), apart("b")], a: [bash("echo 1 >> log")], b: [bash("pwd")] };
    const { w, session, resultsOf } = await openCrew(script);
    await session.close();
    const first = w.start(["rpc"], { input: null });
    first.child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "prompt", params: { text: GO } })}\n`);
    while (!first.output.stdout.includes('"status":"done"')) await once(first.child.stdout, "data");
    w.write(`${resultsOf("b")[0]}/late`, "Written by a job of b's.\n");
    await first.crash();
    expect([w.read("log"), await w.kept()]).toMatchObject(["1\n", [{ title: "b" }]]);
  });
});

describe("hooks", () => {
  const on = (command) => [{ hooks: [{ command }] }];

  test("TaskCreated and TaskCompleted see the task, and can block", async () => {
    const guard = (word) => `tee -a ../log | grep -q ${word} && { echo "No ${word}." >&2; exit 2; }; exit 0`;
    const hooks = { TaskCreated: on(guard("BAD")), TaskCompleted: on(`${guard("GOOD")}`) };
    const main = [CREATE, addTask("BAD"), addTask("GOOD"), hire("a")];
    const { w, session, typed, resultsOf } = await openCrew({ main, a: worker() }, { settings: { hooks } });
    await session.run(GO);
    expect([resultsOf("main")[1], resultsOf("a")[0]]).toEqual([
      "That was blocked: No BAD.",
      "That was blocked: No GOOD.",
    ]);
    expect(await typed("/peers task list")).toBe("1. GOOD: failed by a");
    expect(JSON.parse(w.read("../log").split("\n")[2])).toMatchObject({
      ...{
        hook_event_name: "TaskCompleted",
        task_id: "1",
        task_subject: "GOOD",
        teammate_name: "a",
        team_name: "crew",
      },
    });
  });

  const STOP = `echo '{"continue": false, "stopReason": "Enough."}'`;

  test("continue: false at TaskCreated ends the turn of the agent that made the task", async () => {
    const settings = { hooks: { TaskCreated: on(STOP) } };
    const { w, session } = await openCrew({ main: [CREATE, addTask("A"), addTask("B")] }, { settings });
    expect(await session.run(GO)).toMatchObject({ status: "failed", error: expect.stringContaining("Enough.") });
    expect(w.model.of("main")).toHaveLength(2);
  });

  test("continue: false at TeammateIdle ends the member", async () => {
    const settings = { hooks: { TeammateIdle: on(STOP) } };
    const { session } = await openCrew({ main: [CREATE, hire("a")], a: [say("Done.")] }, { settings });
    const { agents } = await session.run(GO);
    expect(agents.find(({ name }) => name === "a")).toMatchObject({
      state: "stopped",
      note: expect.stringContaining("Enough."),
    });
  });

  test("TeammateIdle keeps a member at work", async () => {
    const hooks = { TeammateIdle: on("cat > ../seen; test -e done || { echo 'Make done.' >&2; exit 2; }") };
    const a = [say("EARLY"), bash("touch done"), say("LATE")];
    const { w, session, heardBy } = await openCrew({ main: [CREATE, hire("a")], a }, { settings: { hooks } });
    await session.run(GO);
    expect([w.model.of("a")[1].news, heardBy("main").match(/EARLY|LATE/g)]).toEqual([
      expect.stringContaining("Make done."),
      ["LATE"],
    ]);
    expect(JSON.parse(w.read("../seen"))).toMatchObject({ teammate_name: "a", team_name: "crew" });
  });
});
