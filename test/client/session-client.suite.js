// What every implementation of SessionClient and SessionLauncher must do.
import { existsSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { optionsForSwitch } from "../../src/client/session-launcher.ts";
import { Roster } from "../../src/tui/roster.ts";
import { answerOf } from "../support/model-server.js";
import { createRepositoryWorld } from "../support/repository.js";
import { bash, call, createGate, delegate, GO, hang, isolated, say, task } from "../support/script.js";
import { createWorld } from "../support/world.js";

const ASK_MODE = { permissions: { mode: "ask" } };

/** Reads the events after that number until one fits, or else until the session has closed. */
async function readEvents(client, after, fits = () => false) {
  const all = [];
  for (;;) {
    const events = await client.events(all.at(-1)?.number ?? after);
    all.push(...events);
    if (events.length === 0 || events.some(fits)) return all;
  }
}

const firstEvent = async (client, fits, after = 0) => (await readEvents(client, after, fits)).find(fits);
const nextRequest = async (client, after) =>
  (await firstEvent(client, ({ type }) => type === "request", after)).request;
const sessionEventsIn = (events) => events.flatMap(({ type, event }) => (type === "session" ? event : []));
const failure = (kind, part = "") => ({ details: { kind }, message: expect.stringContaining(part) });

/** `createLauncher` takes a world from test/support/world.js, and resolves with a launcher for its user directory. */
export function describeSessionClient(createLauncher) {
  async function start(worldOptions, { front = "terminal", create = createWorld, ...options } = {}) {
    const w = await create(worldOptions);
    const launcher = await createLauncher(w);
    async function open(more) {
      const client = await launcher.open({ cwd: w.cwd, ...more }, front);
      onTestFinished(() => client.close().then(client.disconnect, client.disconnect));
      return client;
    }
    return { w, launcher, open, client: await open(options) };
  }

  test("after a rewind, the next page of the transcript replaces the earlier ones", async () => {
    const { client } = await start({ script: { main: [say("One."), say("Two.")] } });
    for (const prompt of [GO, "Second"]) await client.run(prompt);
    const { main } = await client.summary();
    const { cursor } = await client.transcript(main.id, 0);
    expect((await client.command("/rewind")).action).toMatchObject({ kind: "pickRewind", prompts: { length: 2 } });
    expect((await client.command("/rewind 1")).action).toEqual({ kind: "rewound", prompt: "Second" });

    const page = await client.transcript(main.id, cursor);
    expect(page).toMatchObject({ isReplacement: true, entries: [{ text: GO }, { text: "One." }] });
    const next = await client.transcript(main.id, page.cursor);
    expect([next.entries, next.isReplacement]).toEqual([[], undefined]);
  });

  describe("events", () => {
    test("reach several readers in the same order, numbered from 1 with no gap, and end when the session closes", async () => {
      const { client } = await start({ script: { main: [delegate(task("a"), task("b"))] } });
      const readers = [readEvents(client, 0), readEvents(client, 0)];
      expect(await client.run(GO)).toMatchObject({ status: "done", text: answerOf("main") });
      await client.close();
      const [first, second] = await Promise.all(readers);
      expect(second).toEqual(first);
      expect(first.map(({ number }) => number)).toEqual(first.map((_, index) => index + 1));
      expect(first).toContainEqual({ type: "closing", number: expect.any(Number) });
      expect(sessionEventsIn(first)).toContainEqual(expect.objectContaining({ type: "message", text: answerOf("a") }));
      expect(await client.latestEventNumber()).toBe(first.length);
    });

    test("after a snapshot turn it into any later snapshot", async () => {
      const gate = createGate();
      const script = { main: [delegate(task("a"))], a: [gate.before(bash("true"))] };
      const { w, client } = await start({ script });
      const running = client.run(GO);
      await w.model.asked("a");
      const early = await client.snapshot();
      gate.open();
      await running;
      await client.setMode("plan");
      const late = await client.snapshot();
      await client.close();

      const events = (await readEvents(client, early.eventNumber)).filter(({ number }) => number <= late.eventNumber);
      const roster = new Roster(early, () => false);
      for (const event of events) roster.apply(event);
      expect(events[0].number).toBe(early.eventNumber + 1);
      expect([early.agents, late.agents]).toMatchObject([[{ state: "working" }], [{ state: "done" }]]);
      expect([roster.main, roster.children]).toEqual([late.main, late.agents]);
      for (const [id, { usage }] of Object.entries(late.figures)) expect(roster.figuresOf(id).usage).toEqual(usage);
      expect(events.findLast(({ type }) => type === "figures").totals).toEqual({ ...late.totals, mode: "plan" });
    });

    test("are dropped in the end, and a reader that is too far behind is told to take a snapshot", async () => {
      const big = { text: "x".repeat(1_000_000), usage: { input: 10 }, ...call("glob", { pattern: "*" }) };
      const { client } = await start({ script: { main: [big, big, big] }, limits: { contextWindow: 10_000_000 } });
      await client.run(GO);
      await expect(client.events(0)).rejects.toMatchObject(failure("lagged"));
      const { eventNumber } = await client.snapshot();
      await client.close();
      expect((await client.events(eventNumber))[0].number).toBe(eventNumber + 1);
    });

    test("cannot be read from a number that has not been reached", async () => {
      const { client } = await start();
      await expect(client.events(1000)).rejects.toMatchObject(failure("usage", "no event 1000"));
    });
  });

  test("a snapshot holds the text that is still streaming, until the turn ends", async () => {
    const { client } = await start({ script: { main: [{ text: "Half a thought", breaks: "stall" }] } });
    const running = client.run(GO);
    await firstEvent(client, ({ event }) => event?.type === "text" && event.text.endsWith("t"));
    const { main, activities, eventNumber } = await client.snapshot();
    await client.interrupt();
    expect((await running).status).toBe("interrupted");
    expect((await client.snapshot()).activities).toEqual({});
    await client.close();
    const rest = sessionEventsIn(await readEvents(client, eventNumber)).filter(({ type }) => type === "text");
    expect(activities[main.id].reply.text).not.toBe("");
    expect(activities[main.id].reply.text + rest.map(({ text }) => text).join("")).toBe("Half a thought");
  });

  describe("a request", () => {
    test("is in the snapshot, and the first answer wins", async () => {
      const { w, client } = await start({ script: { main: [bash("touch x")] }, settings: ASK_MODE });
      const running = client.run(GO);
      const request = await nextRequest(client);
      expect(request).toMatchObject({ kind: "approve", params: { tool: "bash", command: "touch x" } });
      expect((await client.snapshot()).requests).toEqual([request]);
      const answers = [client.answer(request.id, "once"), client.answer(request.id, "deny")];
      expect(await Promise.all(answers)).toEqual([true, false]);
      await running;
      expect([existsSync(w.path("x")), (await client.snapshot()).requests]).toEqual([true, []]);
      const ended = await firstEvent(client, ({ type }) => type === "requestEnded");
      expect(ended).toMatchObject({ id: request.id, reason: "answered" });
    });

    test("stays open after an answer of the wrong kind, and is declined by null", async () => {
      const { w, client } = await start({ script: { main: [bash("touch x")] }, settings: ASK_MODE });
      const running = client.run(GO);
      const { id } = await nextRequest(client);
      await expect(client.answer(id, true)).rejects.toMatchObject(failure("usage", "stays open"));
      expect(await client.answer(id, null)).toBe(true);
      expect([(await running).refused.length, existsSync(w.path("x"))]).toEqual([1, false]);
    });

    test("is withdrawn by an event when its agent is interrupted", async () => {
      const { client } = await start({ script: { main: [call("ask", { question: "Which?", options: ["A"] })] } });
      const running = client.run(GO);
      const { id, params } = await nextRequest(client);
      expect(params).toMatchObject({ question: "Which?", options: ["A"] });
      await client.interrupt();
      const ended = await firstEvent(client, ({ type }) => type === "requestEnded");
      expect([ended, await client.answer(id, "A")]).toMatchObject([{ id, reason: "withdrawn" }, false]);
      await running;
    });

    test("can be answered while the session opens", async () => {
      let answer;
      const mine = (host) =>
        host.at("sessionStart", async () => {
          answer = await host.confirm("Ready?", "");
        });
      const { client } = await start({ extensions: { mine } });
      await client.answer((await nextRequest(client)).id, true);
      await client.opened();
      expect(answer).toBe(true);
    });

    test("is declined, and so is every later one, once nobody answers any more", async () => {
      const { client } = await start({ script: { main: [bash("touch x"), bash("touch y")] }, settings: ASK_MODE });
      const running = client.run(GO);
      await nextRequest(client);
      await client.stopAnswering();
      expect((await running).refused).toHaveLength(2);
    });

    test("is never made of an unattended front", async () => {
      const { client } = await start(
        { script: { main: [bash("touch x")] }, settings: ASK_MODE },
        { front: "unattended" },
      );
      expect((await client.run(GO)).refused).toMatchObject([{ reason: expect.stringContaining("nobody is here") }]);
    });
  });

  describe("actions", () => {
    test("steer a turn, and an interrupt gives back what was not read", async () => {
      const { w, client } = await start({ script: { main: [hang] } });
      const running = client.run(GO);
      await w.model.asked("main");
      await client.steer("Later.");
      const page = await client.transcript((await client.summary()).main.id, 0);
      expect(page).toMatchObject({ entries: [{ kind: "prompt", text: GO }], unread: ["Later."] });
      expect([await client.interrupt(), (await running).status]).toEqual([["Later."], "interrupted"]);
    });

    test("start a job without waiting for it, and wait for its result at any time", async () => {
      const gate = createGate();
      const { client } = await start({ script: { main: [gate.before(say("Late."))] } });
      expect([await client.start(GO), (await client.summary()).isQuiet]).toEqual(["", false]);
      const waiting = client.wait();
      gate.open();
      expect(await waiting).toMatchObject({ status: "done", text: "Late." });
      expect(await client.start("/cost")).toContain("main");
      expect(await client.wait()).toEqual(await waiting);
    });

    test("detach from an idle session, which closes it", async () => {
      const { launcher, client } = await start();
      expect([await client.isAttached(), await client.arrive(), await client.detach()]).toEqual([false, null, false]);
      expect(await launcher.listLiveSessions()).toEqual([]);
    });

    test("find, message and stop an agent", async () => {
      const { w, client } = await start({ script: { main: [delegate(task("a", { name: "ann" }))], a: [hang] } });
      const running = client.run(GO);
      await w.model.asked("a");
      const id = await client.findAgent("ann");
      expect(await client.messageAgent("ann", "Hurry.")).toBe('Sent to "a".');
      const { cursor } = await client.transcript(id, 0);
      expect(await client.transcript(id, cursor)).toMatchObject({ entries: [], cursor, unread: ["Hurry."] });
      expect(await client.stopAgent(id)).toBe('Stopped "a".');
      await running;
      expect(await client.listAgents()).toMatchObject([{ id, state: "stopped" }]);
    });

    test("cancel the whole tree's work, and go on at the next prompt", async () => {
      const script = { main: [delegate(task("a")), say("Again.")], a: [hang] };
      const { w, client } = await start({ script, settings: { subagents: { background: "never" } } });
      const running = client.run(GO);
      await w.model.asked("a");
      await Promise.all([client.cancel(), running]);
      expect(await client.listAgents()).toMatchObject([{ state: "stopped" }]);
      expect(await client.run("Next.")).toMatchObject({ status: "done", text: "Again." });
    });

    test("tell the models, the effort, the key's state and what a write replaced, and attach given files", async () => {
      const main = [call("write", { path: "a.txt", content: "new" })];
      const { client } = await start({ script: { main }, files: { "a.txt": "old" } });
      expect(await client.listModels()).toContain("mock/m");
      expect([await client.effort(), await client.checkKey()]).toEqual([null, null]);
      await client.run(GO, { files: [{ path: "a.txt", isOnDisk: true }] });
      const { id } = (await client.summary()).main;
      expect(await client.overwrittenText(id, "a.txt", "new")).toBe("old");
      expect(await client.overwrittenText(id, "a.txt", "other")).toBe(null);
    });

    test("set the model, raise a spent budget and recover", async () => {
      const { client } = await start({ script: { main: [say("Paid for.")] }, settings: { budget: { tokens: 10 } } });
      await client.setModel("mock/m");
      expect((await client.run(GO)).status).toBe("budget");
      expect((await client.summary()).totals.suspendedBy).toBe("budget");
      await client.command("/budget tokens none");
      expect(await client.run("", { recover: true })).toMatchObject({ status: "done", text: "Paid for." });
    });

    test("review a merge, and then merge the worktree that was kept", async () => {
      const script = { main: [delegate(isolated("a"))], a: [call("write", { path: "new", content: "text\n" })] };
      const settings = { merge: { reviewThreshold: { files: 0 } } };
      const { w, client } = await start({ script, settings }, { create: createRepositoryWorld });
      const running = client.run(GO);
      const request = await nextRequest(client);
      expect(request).toMatchObject({ kind: "review", params: { diff: expect.stringContaining("+text") } });
      await client.answer(request.id, { choice: "keep" });
      await running;
      const [{ id }] = await client.listKeptWorktrees();
      expect(await client.diffKeptWorktree(id)).toContain("+text");
      await client.settleKeptWorktree(id, "merge");
      expect([w.files(), await client.listKeptWorktrees()]).toEqual([{ new: "text\n" }, []]);
    });
  });

  describe("a slash command", () => {
    test("tells a terminal what to do, as data", async () => {
      const { client } = await start();
      const actions = {
        "/agents": { kind: "pickAgent" },
        "/model": { kind: "pickModel", models: ["mock/m"], prices: { "mock/m": "$1 in, $5 out" } },
        "/resume": { kind: "pickSession" },
        "/resume abc": { kind: "switchSession", id: "abc" },
        "/clear": { kind: "switchSession" },
        "/help": { kind: "listKeys" },
        "/quit": { kind: "quit" },
        "/detach": { kind: "detach" },
      };
      for (const [line, action] of Object.entries(actions)) expect((await client.command(line)).action).toEqual(action);
    });

    test("gives any other front only text", async () => {
      const { client } = await start({}, { front: "program" });
      expect(await client.command("/agents")).toEqual({ text: "This session has no agents." });
    });

    test("is told from a prompt, and fails as a usage error if it is unknown", async () => {
      const { client } = await start();
      expect([await client.isCommand("/cost"), await client.isCommand("/tmp is full")]).toEqual([true, false]);
      await expect(client.command("/nope")).rejects.toMatchObject(failure("usage", "There is no command /nope"));
      await expect(client.command("Hello")).rejects.toMatchObject(failure("usage", "not a command"));
    });
  });

  describe("an extension's view", () => {
    function mine(host) {
      let presses = 0;
      const render = ({ statusBadge, width }) => [[statusBadge("done"), ` ${presses} of ${width}`]];
      host.addView("count", () => ({ render, keys: { c: { hint: "count", run: () => presses++ } } }));
      host.addCommand({ name: "count", does: "Counts", run: () => host.openView("count") });
      host.at("prompt", () => void host.openView("count"));
    }

    test("is a command's result, and its lines and keys go through the client", async () => {
      const { client } = await start({ extensions: { mine } });
      const { action } = await client.command("/count");
      expect(action).toMatchObject({ kind: "showView", view: { keys: [{ key: "c", hint: "count" }] } });
      await client.pressViewKey(action.view.id, "c");
      const lines = await client.renderView(action.view.id, 40);
      expect(lines).toEqual([[{ text: "* done", badge: "done" }, { text: " 1 of 40" }]]);
    });

    test("comes as an event if no command opened it", async () => {
      const { client } = await start({ extensions: { mine } });
      await client.run(GO);
      const { view } = await firstEvent(client, ({ type }) => type === "view");
      expect(await client.renderView(view.id, 40)).toHaveLength(1);
    });
  });

  describe("changes", () => {
    const script = { main: [delegate(isolated("a", { name: "ann" }))], a: [bash("echo new > a")] };
    const stat = { path: "a", status: "modified", added: 1, removed: 1 };

    test("are reported, shown, taken back and restored", async () => {
      const { w, client } = await start({ script, files: { a: "old\n" } }, { create: createRepositoryWorld });
      expect((await client.run(GO)).changes).toEqual({ files: [stat], uncertain: [] });
      expect(sessionEventsIn(await client.events(0))).toContainEqual(
        expect.objectContaining({ type: "merge", files: [stat] }),
      );
      const changes = { files: [{ ...stat, patch: expect.stringContaining("+new") }], uncertain: [], unmerged: [] };
      expect([await client.changes(), await client.changes("ann")]).toEqual([changes, changes]);
      expect(await client.command("/diff")).toEqual({ text: "", action: { kind: "showChanges", changes } });
      expect(await client.undo({ agent: "ann", withUncertain: true })).toMatchObject({ files: ["a"] });
      expect([w.read("a"), (await client.changes()).files]).toEqual(["old\n", []]);
      expect([(await client.redo()).files, w.read("a")]).toEqual([["a"], "new\n"]);
    });

    test("cannot be taken back or restored if there are none", async () => {
      const { client } = await start();
      await expect(client.undo()).rejects.toMatchObject(failure("failed", "nothing to undo"));
      await expect(client.redo()).rejects.toMatchObject(failure("failed", "nothing to redo"));
      await expect(client.changes("nobody")).rejects.toThrow("nobody");
    });
  });

  describe("the launcher", () => {
    test("replaces a session, and then lists it, its prompts and its trace", async () => {
      const { w, launcher, open, client } = await start();
      await client.run(GO);
      const old = await client.summary();
      const next = await open(optionsForSwitch({ cwd: w.cwd }, old, undefined));
      expect((await next.summary()).id).not.toBe(old.id);
      expect(await readEvents(client, 0)).toContainEqual({ type: "closing", number: expect.any(Number) });
      expect(await launcher.listSessions(w.cwd)).toContainEqual(
        expect.objectContaining({ id: old.id, firstPrompt: GO }),
      );
      expect(await launcher.listPrompts(w.cwd)).toEqual([GO]);
      expect(await launcher.readTrace(w.cwd, old.id)).toMatchObject({ session: old.id, agents: [{ id: old.main.id }] });
    });

    test("says why a session cannot be opened, and leaves the one that it would replace open", async () => {
      const { w, open, client } = await start();
      const failed = await open(optionsForSwitch({ cwd: w.cwd }, await client.summary(), "zzzz"));
      await expect(failed.opened()).rejects.toMatchObject(failure("usage", "No session has the id"));
      expect([await failed.events(0), (await client.run(GO)).status]).toEqual([[], "done"]);
    });

    test("starts, messages and stops children for an outside parent, which alone gets their reports", async () => {
      const { w, launcher, client } = await start({ script: { a: [hang] } });
      const [{ id }] = await client.startAsParent([task("a")], "key");
      expect(await client.startAsParent([task("a")], "key")).toMatchObject([{ id }]);
      await client.recoverAsParent();
      expect(await client.stateAsParent([id])).toEqual({ isBusy: true, questions: [], requests: [], suspension: null });
      expect(await client.sendAsParent(id, "Hurry.")).toBe("queued");
      const main = (await client.summary()).main.id;
      await expect(client.stopAsParent([main])).rejects.toMatchObject(failure("usage", "not an agent that you"));
      await client.stopAsParent([id]);
      expect(await launcher.listOutsideAgents(w.cwd)).toMatchObject([{ id, hasEnded: true, hasUnreadReport: true }]);
      const query = { ids: [id], repeats: false, asking: [] };
      expect(await launcher.takeOutsideMail(query)).toContain("stopped by its parent");
      expect(await launcher.takeOutsideMail(query)).toBe("");
      await expect(launcher.readOutsideAnswer(id, 5)).rejects.toMatchObject(failure("usage", "has only"));
    });

    test("says that no model is set, until a provider is connected", async () => {
      const { w, launcher, open, client } = await start({ settings: { model: undefined, providers: {} } });
      await expect(client.opened()).rejects.toMatchObject({ details: { kind: "no-model", localModels: [] } });
      expect(await launcher.listProviders()).toContainEqual({ name: "anthropic", keyVariable: "ANTHROPIC_API_KEY" });
      w.configure({ model: undefined });
      await launcher.connect({ model: "mock/m" });
      expect((await (await open()).summary()).totals.model).toBe("mock/m");
    });

    test("previews a project's untrusted settings, until the project is trusted", async () => {
      const files = { ".covey/settings.json": JSON.stringify({ permissions: { mode: "auto" } }) };
      const { w, launcher } = await start({ files, settings: { permissions: {}, theme: "light" } });
      const preview = await launcher.preview({ cwd: w.cwd });
      expect(preview).toMatchObject({ theme: "light", untrusted: [{ ignored: ["permissions.mode"] }] });
      await launcher.trust(w.cwd);
      expect((await launcher.preview({ cwd: w.cwd })).untrusted).toEqual([]);
    });
  });
}
