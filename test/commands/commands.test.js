import { expect, test } from "vitest";
import { answerOf } from "../support/model-server.js";
import { bash, call, delegate, GO, hang, say, task } from "../support/script.js";
import { createWorld } from "../support/world.js";

const usage = { input: 1000, output: 100 };

/** A session with one agent that is done, one that failed, and one at work on a model with no price. */
async function busySession() {
  const w = await createWorld({
    files: { f: "the file's text" },
    script: {
      main: [
        {
          ...delegate(task("scout", { role: "explorer" }), task("broken"), task("busy", { model: "mock/mystery" })),
          usage,
        },
        hang,
      ],
      scout: [call("read", { path: "f" }), say("Found it.")].map((reply) => ({ ...reply, usage })),
      broken: [{ status: 400 }],
      busy: [{ ...bash("sleep 600", { background: true }), usage }, hang],
    },
  });
  const session = await w.open();
  void session.run(GO);
  const [scout] = await Promise.all([
    w.seen({ title: "scout", state: "done" }),
    w.seen({ state: "failed" }),
    w.model.asked("busy", 2),
  ]);
  const cells = async (line) =>
    (await session.command(line)).split("\n").map((row) => row.replace(/(?<= )[\d.]+s(?= )/, "TIME").split(/ {2,}/));
  return { w, session, scout, cells };
}

test("/agents lists number, title, role, state, time, tokens, and the cost when it is known", async () => {
  const { cells, scout } = await busySession();
  expect(await cells("/agents")).toEqual([
    ["#", "Id", "Title", "Role", "State", "Time", "Tokens", "Cost"],
    ["1", scout.id, "scout", "explorer", "done", "TIME", "2,200", "$0.0030"],
    ["2", expect.any(String), "broken", "general-purpose", "failed", "TIME", "0"],
    ["3", expect.any(String), "busy", "general-purpose", "working", "TIME", "1,100"],
  ]);
});

test("/agents shows a transcript by number, id or prefix, and says what is wrong with another reference", async () => {
  const { session, scout } = await busySession();
  for (const reference of ["1", scout.id, scout.id.slice(0, 7)]) {
    expect(await session.command(`/agents ${reference}`)).toMatch(
      /"scout" \(explorer\): done.*Do your part.*calls read.*the file's text.*Found it/s,
    );
  }
  await expect(session.command("/agents 0")).rejects.toThrow("has 3 agents, numbered from 1");
  await expect(session.command("/agents nobody")).rejects.toThrow("Known agents");
});

test("/agents stop stops one agent or all, and leaves finished agents alone", async () => {
  const { session, cells } = await busySession();
  await expect(session.command("/agents stop")).rejects.toThrow("Name an agent");
  expect(await session.command("/agents stop 1")).toContain("already ended");
  expect(await session.command("/Agents STOP all")).toBe('Stopped "busy".');
  expect((await cells("/agents")).map((row) => row[4])).toEqual(["State", "done", "failed", "stopped"]);
});

test("/agents summary totals each role", async () => {
  const { cells } = await busySession();
  expect((await cells("/agents summary")).slice(1)).toEqual([
    ["explorer", "1", "1 done", "TIME", "2,200", "$0.0030"],
    ["general-purpose", "2", "1 failed, 1 working", "TIME", "1,100"],
    ["Total", "3", "1 done, 1 failed, 1 working", "TIME", "3,300"],
  ]);
});

test("/tasks lists agents and jobs", async () => {
  const { session } = await busySession();
  expect(await session.command("/tasks")).toMatch(/scout .*\nbusy +1 +running +sleep 600$/s);
});

test("/cost lists each agent, including the main agent", async () => {
  const { cells } = await busySession();
  expect((await cells("/cost")).map((row) => [row[1], row.at(-5), row.at(-1)].join(" "))).toEqual([
    "Agent Input Cost",
    "main 1,000 $0.0015",
    "scout 2,000 $0.0030",
    "broken 0 unknown",
    "busy 1,000 unknown",
    "Total 4,000 unknown",
  ]);
});

test("/budget shows what is spent and left, and a change stays with the session", async () => {
  const w = await createWorld({ script: { main: [{ text: "Hi.", usage }] } });
  await w.run();
  const command = async (line) => (await w.run(line, { resume: true })).text;
  expect(await command("/budget")).toMatch(/^Spent: 1,100 tokens, \$0.0015.\nThere is no budget/);
  await command("/budget usd $2");
  await command("/budget tokens 50,000");
  expect(await command("/budget")).toMatch(
    /50,000 tokens, of which 48,900 tokens left.\n.*\$2.00, of which \$2.00 left/,
  );
  await expect(command("/budget 5")).rejects.toThrow("/budget usd <n|none>");
});

test("/fork starts a background child, fresh unless --context, and the main agent passes on its report", async () => {
  const w = await createWorld();
  await w.run(`${GO} The word is heron.`);
  for (const line of ["/fork <<fresh>> Look.", "/fork --context <<twin>> Look."]) await w.run(line, { resume: true });
  const [fresh, twin] = [w.model.of("fresh")[0], w.model.of("twin")[0]];
  expect([fresh.heard, twin.heard.includes("heron")]).toEqual(["<<fresh>> Look.", true]);
  expect(w.model.requests.at(-1).news).toMatch(/The user started the agent.*ANSWER\(twin\)/s);
  await expect(w.run("/fork --context", { resume: true })).rejects.toThrow("Give the new agent a prompt");
});

test("in print mode a command costs no model call, and does not take the place of the newest session", async () => {
  const w = await createWorld({ script: { main: [delegate(task("child"))] } });
  await w.run();
  const calls = w.model.requests.length;
  expect(await w.cli("-p", "/agents")).toMatchObject({ code: 0, stdout: "This session has no agents.\n" });
  expect((await w.cli("-c", "-p", "/agents")).stdout).toMatch(/^1 +\w+ +child/m);
  expect(await w.cli("-c", "-p", "/agnets")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("Did you mean /agents?"),
  });
  expect(w.model.requests).toHaveLength(calls);
  expect((await w.run(`/usr/bin/env is broken. ${GO}`)).text).toBe(answerOf("main"));
});

test("/agents puts each agent under its parent", async () => {
  const w = await createWorld({ script: { main: [delegate(task("a"), task("b"))], a: [delegate(task("below"))] } });
  await w.run();
  expect((await w.run("/agents", { resume: true })).text).toMatch(/^1 .* a .*\n3 .* {4}below .*\n2 .* b /m);
});

test.each([
  ["/fork --contxt Look.", {}, "--context"],
  ["/fork Look.", { subagents: { background: "never" } }, "never"],
])("%s is refused under %j", async (line, settings, reason) => {
  const w = await createWorld({ settings });
  await expect(w.run(line)).rejects.toThrow(reason);
});

test("a prompt that starts with an absolute path is not treated as a command", async () => {
  const w = await createWorld();
  expect((await w.run("/tmp is full. <<main>>")).text).toBe(answerOf("main"));
});

test("a mistyped command or workflow is answered with what was meant, and reaches no model", async () => {
  const w = await createWorld();
  const session = await w.open();
  for (const [line, advice] of [
    ["/agnets stop 1", "Did you mean /agents?"],
    ["/perm", "Did you mean /permissions?"],
    ["/xyzzy", "Commands: /agents, /budget"],
    ["/workflow reveiw-diff the last commit", 'Did you mean "/workflow review-diff"?'],
    ["/swarm puase ann", 'Did you mean "/swarm pause"?'],
    ["/agents stpo 1", 'Did you mean "/agents stop"?'],
    ["/workflow stpo audit", 'Did you mean "/workflow stop"?'],
  ])
    await expect(session.run(line)).rejects.toThrow(advice);
  expect(w.model.requests).toEqual([]);
  await session.run("/workflow step through each module <<main>>");
  expect(w.model.of("main")[0].heard).toContain("Do this with a workflow");
});

test("a session that has called no model has cost nothing", async () => {
  const { text, usage } = await (await createWorld()).run("/budget");
  expect([text, usage.costUsd]).toEqual([expect.stringContaining("Spent: 0 tokens, $0.0000."), 0]);
});
