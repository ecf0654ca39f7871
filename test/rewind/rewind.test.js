import { resolve } from "node:path";
import { describe, expect, test } from "vitest";
import { query } from "../support/crashes.js";
import { CREATE, hire } from "../support/crew.js";
import { jsonLines, LOG, logged, on, printing } from "../support/hooks.js";
import { APIS, answerOf } from "../support/model-server.js";
import { createRepositoryWorld } from "../support/repository.js";
import { bash, call, createGate, delegate, GO, hang, isolated, say, task } from "../support/script.js";
import { randomFrom } from "../support/simulation.js";

const write = (path, content = "x\n") => call("write", { path, content });
const inBackground = (...tasks) => call("agent", { tasks, background: true });

/** Answers "make <name>" by writing that file, and any other prompt with a word. */
function maker({ turns }) {
  const last = turns.at(-1);
  const name = last.role === "user" && /make (\w+)$/.exec(last.text)?.[1];
  return { reasoning: "Hm.", ...(name ? write(name) : say("Done.")) };
}

async function start({ prompts = [], session: sessionOptions, ...options } = {}) {
  const w = await createRepositoryWorld({ script: { main: maker }, ...options });
  const session = await w.open(sessionOptions);
  for (const prompt of prompts) await session.run(`<<main>> ${prompt}`);
  return {
    w,
    session,
    existing: (...names) => names.filter((name) => w.read(name) !== null),
    shownPrompts: () =>
      session.reader
        .entriesOf(session.reader.main.id, 0)
        .entries.flatMap(({ kind, text }) => (kind === "prompt" ? text.replace("<<main>> ", "") : [])),
    async nextRequest(prompt = "<<main>> next") {
      await session.run(prompt);
      return w.model.of("main").at(-1);
    },
  };
}

describe("the conversation", () => {
  test.each(APIS)("is sent to %s exactly as it was before the prompt, also after a restart", async (api) => {
    const { w, session, existing, nextRequest } = await start({ api, prompts: ["make a", "make b", "make c"] });
    const original = w.model.of("main")[2].body;
    expect(await session.command("/rewind 2")).toMatch(/Restored 2 files: b, c\.[\s\S]*was:\n<<main>> make b$/);
    expect(existing("a", "b", "c")).toEqual(["a"]);
    await nextRequest("<<main>> make b");
    expect(w.model.of("main")[6].body).toEqual(original);

    await session.command("/rewind");
    await session.close();
    await w.run("<<main>> make b", { resume: true });
    expect(w.model.of("main")[8].body).toEqual(original);
  });

  test("can go back to before the first prompt, and keeps the session's context but not the prompt's", async () => {
    const context = (hookEventName, additionalContext) =>
      on(printing({ hookSpecificOutput: { hookEventName, additionalContext } }));
    const hooks = {
      SessionStart: context("SessionStart", "START"),
      UserPromptSubmit: context("UserPromptSubmit", "EACH"),
    };
    const { w, session, nextRequest, shownPrompts } = await start({ settings: { hooks }, prompts: ["hello"] });
    await session.command("/rewind");
    expect([shownPrompts(), session.reader.totals().contextTokens]).toEqual([[], 0]);
    const { body, heard } = await nextRequest("<<main>> hello");
    expect(heard).toMatch(/START[\s\S]*EACH/);
    expect(body).toEqual(w.model.of("main")[0].body);
  });

  test("goes back across a compaction, and a later compaction knows nothing of the rewound prompt", async () => {
    const script = { main: maker, summary: say("<<main>> NOTES") };
    const { w, session, nextRequest, shownPrompts } = await start({ script, prompts: ["one", "two"] });
    for (const line of ["/compact", "three", "/rewind"]) await session.run(line);
    expect((await nextRequest()).heard).toMatch(/NOTES[\s\S]*two\n\n<<main>> next$/);
    await session.command("/rewind 2");
    expect(shownPrompts()).toEqual(["one"]);
    await session.run("/compact");
    expect(w.model.of("summary")).toHaveLength(2);
    expect((await nextRequest()).heard).not.toContain("two");
  });

  test("keeps the step and the other prompt that came before a steering prompt", async () => {
    const gate = createGate();
    const script = { main: [gate.before(write("a")), write("b"), say("Done.")] };
    const { w, session, existing, nextRequest, shownPrompts } = await start({ script });
    const running = session.run("<<main>> go");
    await w.model.asked("main");
    for (const prompt of ["EARLIER", "LATER"]) await session.send(prompt);
    gate.open();
    await running;
    await session.command("/rewind");
    expect([existing("a", "b"), shownPrompts()]).toEqual([["a"], ["go", "EARLIER"]]);
    expect((await nextRequest("LATER")).body).toEqual(w.model.of("main")[1].body);
    await session.command("/rewind 2");
    expect((await nextRequest()).heard).not.toMatch(/EARLIER|LATER/);
  });

  test("counts a prompt that is still unread, and has it again after a return", async () => {
    const { w, session, shownPrompts } = await start({ script: { main: [hang] } });
    const running = session.run("<<main>> go");
    await w.model.asked("main");
    await session.send("unread");
    expect(await session.run("/rewind")).toMatchObject({ status: "done", text: expect.stringMatching(/unread$/) });
    expect([(await running).status, shownPrompts()]).toEqual(["interrupted", ["go"]]);
    await session.run("/redo");
    expect([shownPrompts(), w.model.requests.length]).toEqual([["go", "unread"], 1]);
  });

  test("takes a prompt that is sent during the rewind after it", async () => {
    const { session, shownPrompts } = await start({ prompts: ["one", "make b"] });
    await Promise.all([session.command("/rewind"), session.run("three")]);
    expect(shownPrompts()).toEqual(["one", "three"]);
  });

  test("announces plan mode only as it is now", async () => {
    const { session, nextRequest } = await start({ prompts: ["one"] });
    for (const line of ["/permissions plan", "two", "/rewind", "/permissions auto"]) await session.run(line);
    expect((await nextRequest()).heard).not.toContain("Plan mode");
  });

  test("forgets the files that were read in the rewound part", async () => {
    const script = { main: [call("read", { path: "old" }), say("Read."), write("old", "new\n")] };
    const { w, session, nextRequest } = await start({ script, files: { old: "old\n" }, prompts: ["one"] });
    await session.command("/rewind");
    await nextRequest();
    expect(w.read("old")).toBe("old\n");
  });

  test("still tells of an undo of an earlier prompt, but not of the rewound one", async () => {
    const { session, nextRequest } = await start({ prompts: ["make a", "make b"] });
    for (const line of ["/undo", "/undo", "/rewind"]) await session.run(line);
    const { heard } = await nextRequest();
    expect(heard).toMatch(/undid .*make a/);
    expect(heard).not.toContain("make b");
  });

  test("is what the context figure, hooks and the trace show, while the cost stays", async () => {
    const { w, session } = await start({ settings: { hooks: { Stop: on(LOG) } }, prompts: ["one"] });
    const { contextTokens } = session.reader.totals();
    await session.run("REWOUND");
    const { usage } = session.reader.totals();
    await session.command("/rewind");
    expect(session.reader.totals()).toMatchObject({ contextTokens, usage });
    await session.run("three");
    const lines = jsonLines(w.read(logged(w).at(-1).transcript_path));
    expect(lines.flatMap(({ type, message }) => (type === "user" ? message.content : []))).toEqual([
      "<<main>> one",
      "three",
    ]);
    await session.close();
    const page = w.read((await w.cli("trace")).stdout.match(/\/\S+\.html/)[0]);
    expect([page.includes("three"), page.includes("REWOUND")]).toEqual([true, false]);
  });
});

describe("running work", () => {
  test("is stopped, and its reports neither wake the agent nor reach it", async () => {
    const script = {
      main: [say("One."), CREATE, hire("ann"), inBackground(isolated("slow")), hang],
      slow: [write("unmerged"), hang],
    };
    const { w, session, nextRequest } = await start({ script, prompts: ["one"] });
    const running = session.run("two");
    await Promise.all([w.model.asked("slow", 2), w.model.asked("main", 5)]);
    await session.run("/rewind");
    await running;
    expect(session.reader.agents().filter(({ hasEnded }) => !hasEnded)).toEqual([]);
    expect([w.model.of("main").length, w.read("unmerged")]).toEqual([5, null]);
    expect((await nextRequest("two")).body).toEqual(w.model.of("main")[1].body);
  });

  test("of the rewound part frees its names, is not listed to the agent, and is known again after a return", async () => {
    const results = (...ids) => call("agent_result", { ids });
    const work = [CREATE, hire("ann"), delegate(task("solo")), results("solo"), results()];
    const steps = [...work];
    const main = () => steps.shift() ?? say("Done.");
    const { w, session, nextRequest } = await start({ script: { main }, prompts: ["one"] });
    const rewound = session.reader.agents().map(({ id }) => id);
    await session.command("/rewind");
    steps.push(...work);
    const { heard } = await nextRequest();
    expect(heard).not.toMatch(new RegExp([...rewound, "exists already", "Use its id"].join("|")));
    expect(w.model.of("ann").at(-1).turns).toHaveLength(1);
    await session.command("/redo");
    steps.push(results("solo"));
    expect((await nextRequest()).results.at(-1)).toContain(rewound.at(-1));
  });

  test("of a workflow is stopped too", async () => {
    const files = {
      "flow.js":
        'export const meta = { name: "flow", description: "d", phases: ["p"] };\nawait agent("<<step>> Work.");',
    };
    const { w, session, nextRequest } = await start({ script: { step: hang }, files, prompts: ["one"] });
    await session.command("/workflow ./flow.js");
    await w.model.asked("step");
    await session.run("/rewind");
    expect(session.reader.agents().map(({ state }) => state)).toEqual(["stopped", "stopped"]);
    expect((await nextRequest("<<main>> one")).body).toEqual(w.model.of("main")[0].body);
  });

  test("that a crash interrupted is ended, and not mentioned again", async () => {
    const script = { main: [say("One."), inBackground(task("slow")), say("Waiting.")], slow: hang };
    const w = await createRepositoryWorld({ script });
    await w.run(GO);
    const covey = w.start(["-c", "-p", "two"]);
    await Promise.all([w.model.asked("slow"), w.model.asked("main", 3)]);
    await covey.crash();
    expect((await w.cli("-c", "-p", "/rewind")).code).toBe(0);
    await w.recover();
    await w.run("two", { resume: true });
    expect(w.model.of("main")[3].body).toEqual(w.model.of("main")[1].body);
    expect(w.model.of("slow")).toHaveLength(1);
  });

  test("of an earlier prompt is reported with the next prompt, and its merge stays", async () => {
    const gate = createGate();
    const script = { main: [inBackground(isolated("early"))], early: [gate.before(write("early"))] };
    const { w, session, nextRequest } = await start({ script });
    const running = session.run(GO);
    await w.model.asked("main", 2);
    await session.send("REWOUND");
    await w.model.asked("main", 3);
    gate.open();
    await running;
    await session.run("/rewind");
    expect([w.model.of("main").length, w.read("early")]).toEqual([4, "x\n"]);
    const { heard } = await nextRequest();
    expect([heard.includes(answerOf("early")), heard.includes("REWOUND")]).toEqual([true, false]);
  });

  test("includes the rewound prompts' background commands, but no earlier one's", async () => {
    const serve = (seconds) => [bash(`sleep ${seconds}`, { background: true }), say("Started.")];
    const { session } = await start({ script: { main: [...serve(600), ...serve(700)] }, prompts: ["one", "two"] });
    await session.command("/rewind");
    const endings = session.scope.mainJobs.map(({ ending }) => ending);
    expect(endings).toEqual([null, "stopped by the user's rewind"]);
  });

  test.each(["0", "-1", "1.5", "two", "1 2", "2", "9".repeat(30), "--return", "--return2", "--nope"])(
    "goes on after the error for /rewind %s",
    async (argument) => {
      const { w, session } = await start({ script: { main: [hang] } });
      await session.send(GO);
      await w.model.asked("main");
      await expect(session.command(`/rewind ${argument}`)).rejects.toThrow(
        /Use \/rewind|only 1 prompt|nothing to return/,
      );
      expect(session.reader.main.state).toBe("working");
    },
  );
});

describe("the files", () => {
  test("and the conversation stay as they are after a collision, which names the file", async () => {
    const { w, session, existing, shownPrompts } = await start({ prompts: ["make a", "make b"] });
    w.write("a", "mine\n");
    await expect(session.command("/rewind 2")).rejects.toThrow(/Nothing was changed.* to a\./);
    expect([existing("a", "b"), shownPrompts()]).toEqual([
      ["a", "b"],
      ["make a", "make b"],
    ]);
  });

  test("that collide are found before any work is stopped", async () => {
    const script = { main: [write("a"), inBackground(task("slow"))], slow: [hang] };
    const { w, session } = await start({ script });
    void session.run(GO).catch(() => {});
    await w.model.asked("slow");
    w.write("a", "mine\n");
    await expect(session.command("/rewind")).rejects.toThrow(/Nothing was changed.* to a\./);
    expect(await session.command("/agents")).toMatch(/slow.*working/);
    await session.close();
  });

  test("of unknown authorship are left alone and named, as is what cannot be taken back", async () => {
    const { w, session, existing } = await start({ prompts: ["make a", "make b", "make c"] });
    const { checkpoints } = session.parts.store;
    const [{ number: _, revertedBy: __, ...first }, b] = checkpoints.inSession(session.id);
    checkpoints.dispute(b, new Set(["b"]));
    checkpoints.add({ ...first, files: [], irreversible: ["the push to origin"] });
    expect(await session.command("/rewind 3")).toMatch(
      /Left alone.*: b changed[\s\S]*taken back:\n- the push to origin/,
    );
    expect(existing("a", "b", "c")).toEqual(["b"]);
    await session.command("/undo --uncertain");
    expect(w.read("b")).toBe(null);
    await session.command("/rewind --return");
    expect(existing("a", "b", "c")).toEqual(["a", "b", "c"]);
  });

  test("are counted for each prompt", async () => {
    const { session } = await start({ prompts: ["make a", "hello", "make b", "make c"] });
    await session.command("/rewind");
    expect(await session.command("/rewind --list")).toMatch(
      /1 +1 file +.*make b\n.*2 +1 file +.*hello\n.*3 +2 files +.*make a\n\/rewind --return 1 +.*make c$/,
    );
  });

  test("and the conversation both move after a crash in the middle", async () => {
    const { w, session } = await start({ prompts: ["make a", "make b", "make c"] });
    await session.command("/rewind 3");
    await session.close();
    const fault = {
      NODE_OPTIONS: `--require "${resolve("test/support/fail-in-landing.cjs")}"`,
      LANDING_FAULT: "crash",
    };
    Object.assign(w.env, fault);
    await w.cli("-c", "-p", "/redo");
    delete w.env.NODE_OPTIONS;
    expect(["a", "c"].map((name) => w.read(name))).toEqual(["x\n", null]);
    await w.run("<<main>> next", { resume: true });
    expect([w.read("c"), w.model.of("main").at(-1).heard]).toEqual(["x\n", expect.stringContaining("make c")]);
  });
});

describe("a return", () => {
  test("restores the conversation and the files, one rewind at a time, and /undo then works as before", async () => {
    const { session, existing, shownPrompts } = await start({ prompts: ["make a", "make b"] });
    for (const line of ["/rewind", "/rewind", "/redo"]) await session.command(line);
    expect([existing("a", "b"), shownPrompts()]).toEqual([["a"], ["make a"]]);
    await session.command("/redo");
    expect([existing("a", "b"), shownPrompts()]).toEqual([
      ["a", "b"],
      ["make a", "make b"],
    ]);
    await expect(session.command("/redo")).rejects.toThrow("nothing to redo");
    await session.command("/undo");
    expect(existing("a", "b")).toEqual(["a"]);
  });

  test("keeps the newer part in turn, and the user's edits", async () => {
    const { w, session, existing, nextRequest, shownPrompts } = await start({ prompts: ["make a", "make b"] });
    for (const line of ["/rewind", "make c"]) await session.run(line);
    w.write("mine", "mine\n");
    expect(await session.command("/redo")).toContain("/redo returns to the part that you have left");
    expect([existing("b", "c", "mine"), shownPrompts()]).toEqual([
      ["b", "mine"],
      ["make a", "make b"],
    ]);
    expect(await session.command("/diff")).not.toContain("b/c");
    await session.command("/redo");
    expect(existing("b", "c", "mine")).toEqual(["c", "mine"]);
    expect((await nextRequest()).heard).not.toContain("make b");
  });

  test.each([1, 2, 3])("and any rewinds leave exactly the files of the prompts in effect (seed %i)", async (seed) => {
    const random = randomFrom(seed);
    const { session, existing, shownPrompts } = await start();
    const names = [];
    for (let step = 0; step < 30; step++) {
      const n = 1 + random.below(2);
      const line = random.pick([null, null, `/rewind ${n}`, "/redo", `/rewind --return ${n}`]);
      if (line) await session.command(line).catch(({ message }) => expect(message).toMatch(/nothing to|only \d/));
      else await session.run(`<<main>> make ${names[names.push(`f${step}`) - 1]}`);
      expect(existing(...names).map((name) => `make ${name}`)).toEqual(shownPrompts());
    }
    // Every prompt is in effect, or in a part that can be returned to.
    const reached = new Set(shownPrompts());
    const parts = (await session.command("/rewind --list")).split("--return").length - 1;
    for (let visit = 0; visit < parts; visit++) {
      await session.command(
        `/rewind --return ${(await session.command("/rewind --list")).split("--return").length - 1}`,
      );
      for (const prompt of shownPrompts()) reached.add(prompt);
    }
    expect(reached.size).toBe(names.length);
  });
});

test("print mode rewinds the last prompt, fails for a bad number, and prune removes it all", async () => {
  const { w, session } = await start({ prompts: ["make a", "make b"] });
  await session.close();
  expect(await w.cli("-c", "-p", "/rewind")).toMatchObject({ code: 0, stdout: expect.stringMatching(/make b\n$/) });
  expect(await w.cli("-c", "-p", "/rewind 2")).toMatchObject({ code: 2, stderr: expect.stringContaining("only 1") });
  await w.cli("prune", "--older-than", "0");
  for (const table of ["conversations", "messages", "checkpoints"])
    expect(query(w, `SELECT 1 FROM ${table}`)).toEqual([]);
});
