import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { APIS } from "../support/model-server.js";
import { firstRequestBytes } from "../support/request-size.js";
import { delegate, GO, task } from "../support/script.js";
import { createWorld } from "../support/world.js";

test("the system prompt says how to work, verify, delegate and brief, and lists every tool", async () => {
  const w = await createWorld();
  await w.run();
  const [{ system, tools }] = w.model.requests;
  for (const part of ["# Working", "# Verifying", "Delegate when", "A child sees only your brief", w.cwd])
    expect(system).toContain(part);
  expect(tools.join(" ")).toBe(
    "read write edit notebook_edit bash job grep glob todo web_fetch ask agent agent_result agent_stop send_message workflow team_create team_delete team_task swarm enter_worktree exit_worktree",
  );
});

test("the main agent is told when to split work, and a child how to say that it is blocked", async () => {
  const w = await createWorld({ script: { main: [delegate(task("a"))] } });
  await w.run();
  const [[main], [child]] = [w.model.of("main"), w.model.of("a")];
  expect(main.system).toMatch(/coupled job whole.*import graph.*`files`.*`after`.*`attempts`.*`verify`.*Proof lines/s);
  expect(child.system).toMatch(/`BLOCKED:` and why, rather than weaken a test/);
  expect(child.system).not.toContain("# Splitting");
  expect(JSON.stringify(main.body.tools)).not.toMatch(/verifier|judge/);
});

test("the user's own judge is listed among the roles", async () => {
  const w = await createWorld();
  w.write(join(w.home, "agents/judge.md"), "---\ndescription: Rules on style\n---\nJudge.");
  await w.run();
  expect(JSON.stringify(w.model.requests[0].body.tools)).toContain("Rules on style");
});

test.each(APIS)("keeps a first request under 13,000 bytes, and a child's under 10,000 (%s)", async (api) => {
  const { main, child } = await firstRequestBytes(api);
  expect(main).toBeLessThan(13_000);
  expect(child).toBeLessThan(10_000);
});

test("includes the user's instructions, then the project's from its root down to the working directory", async () => {
  const files = {
    "../AGENTS.md": "RULE-above",
    "AGENTS.md": "\uFEFFRULE-root\r\nsecond line\r\n",
    "CLAUDE.md": "RULE-claude",
    "a/CLAUDE.md": "RULE-middle",
    "a/b/agents.md": "RULE-near",
    "a/b/c/AGENTS.md": "RULE-below",
    "other/AGENTS.md": "RULE-beside",
  };
  const w = await createWorld({ files });
  w.write(join(w.home, "AGENTS.md"), "RULE-user");
  await w.run(GO, { cwd: w.path("a/b") });
  const [{ system }] = w.model.requests;
  expect(system.match(/RULE-\w+/g)).toEqual(["RULE-user", "RULE-root", "RULE-claude", "RULE-middle", "RULE-near"]);
  expect(system).toContain("\nRULE-root\nsecond line\n");
});

test("refuses an instructions file over the size limit, and names it", async () => {
  const w = await createWorld({ files: { "AGENTS.md": "x".repeat(200_001) } });
  await expect(w.run()).rejects.toThrow(/AGENTS.md: it is larger than the limit of 0.2 MB/);
});

test("keeps a conversation's prefix when the instructions and the tools change, and enforces the change at the call", async () => {
  const w = await createWorld({
    files: { "AGENTS.md": "Old rule." },
    script: { main: [{ text: "Hi." }, { calls: [["bash", { command: "touch ran" }]] }] },
  });
  await w.run();
  w.write("AGENTS.md", "New rule.");
  w.configure({ tools: { disabled: ["bash"] } });
  await w.run("Again.", { resume: true });
  const [first, , third] = w.model.requests;
  expect([third.system, third.body.tools]).toEqual([first.system, first.body.tools]);
  expect(third.news).toContain('no tool named "bash"');
  expect(w.read("ran")).toBeNull();
});

test("a disabled tool is offered to nobody, and neither is its guidance", async () => {
  const w = await createWorld({ settings: { tools: { disabled: ["Agent", "bahs"] } } });
  await w.run();
  expect(w.model.requests[0].tools).not.toContain("agent");
  expect(w.model.requests[0].system).not.toContain("# Delegating");
  expect((await w.seen({ type: "warning" })).text).toContain('"bahs", which does not exist');
});

test("tells the model when plan mode begins, and when a later run has left it", async () => {
  const w = await createWorld();
  await w.run(GO, { mode: "plan" });
  await w.run("Go ahead.", { resume: true });
  await w.run("And more.", { resume: true });
  expect(w.model.requests.map(({ news }) => news.match(/^Plan mode is \w+/)?.[0])).toEqual([
    "Plan mode is on",
    "Plan mode is over",
    undefined,
  ]);
  expect(w.model.requests[0].system).not.toContain("Plan mode");
});

test("follows a link out of the project to its instructions only once the project is trusted", async () => {
  const w = await createWorld({ files: { "../private": "PRIVATE" } });
  symlinkSync("../private", w.path("AGENTS.md"));
  await w.run();
  await w.run(GO, { trust: true });
  expect(w.model.requests.map(({ system }) => system.includes("PRIVATE"))).toEqual([false, true]);
  expect((await w.seen({ type: "warning" })).text).toContain("links out");
});
