import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { bash, call, delegate, GO, say, task } from "../support/script.js";
import { createWorld, KEY } from "../support/world.js";

const rolesIn = (roles) =>
  Object.fromEntries(
    Object.entries(roles).map(([name, header]) => [
      `../user/.covey/agents/${name}.md`,
      `---\n${header}\n---\nYou are ${name}.`,
    ]),
  );
const write = (path) => call("write", { path, content: "" });

test("a role sets its child's instructions, tools, effort and turns, and never enables a disabled tool", async () => {
  const w = await createWorld({
    files: rolesIn({ tester: "tools: Read, Bash, Edit, Glob, Magic\ndisallowedTools: edit\neffort: low\nmaxTurns: 1" }),
    settings: { tools: { disabled: ["bash"] } },
    script: { main: [delegate(task("child", { role: "tester" }))], child: call("glob", { pattern: "*" }) },
  });
  expect((await w.run(GO, { effort: "high" })).agents).toMatchObject([{ role: "tester", state: "stopped" }]);
  expect(w.model.of("child")).toMatchObject(
    Array(2).fill({ tools: ["read", "glob"], effort: "low", system: expect.stringContaining("You are tester.") }),
  );
  expect((await w.seen({ type: "warning" })).text).toMatch(/tester.md: dropped the unknown tools Magic/);
});

test("a role's mode only tightens", async () => {
  const w = await createWorld({
    files: rolesIn({ loose: "permissionMode: bypassPermissions", tight: "permissionMode: ask" }),
    script: {
      main: [delegate(task("a", { role: "loose" }), task("b", { role: "tight" }))],
      a: [write("../a")],
      b: [write("b")],
    },
  });
  await w.run(GO, { mode: "edits" });
  expect([w.read("../a"), w.read("b")]).toEqual([null, null]);
});

test("a narrow coordinator can delegate to a coder, but nothing below a read-only role or a planner writes", async () => {
  const parents = ["coordinator", "explorer", "reviewer", "planner"];
  const script = { main: [delegate(...parents.map((role) => task(role, { role })))] };
  for (const role of parents)
    Object.assign(script, {
      [role]: [delegate(task(`under-${role}`, { role: "coder" }))],
      [`under-${role}`]: [write(role)],
    });
  const w = await createWorld({
    files: rolesIn({ coordinator: "tools: Task", planner: "permissionMode: plan" }),
    script,
  });
  expect((await w.run()).agents).toHaveLength(8);
  expect(w.model.of("coordinator")[0].tools).toEqual(["agent", "agent_result", "send_message"]);
  expect(parents.filter((role) => w.read(role) !== null)).toEqual(["coordinator"]);
});

test("the model is the task's, the settings', the role file's, then the parent's", async () => {
  const cases = [
    [{ role: "set", model: "mock/from-task" }, "from-task"],
    [{ role: "set" }, "from-settings"],
    [{ role: "filed" }, "from-file"],
    [{ role: "aliased" }, "from-alias"],
    [{ role: "inheriting" }, "m"],
    [{ role: "unknown" }, "m"],
    [{ role: "keyless" }, "m"],
  ];
  const models = {
    set: "mock/from-file",
    filed: "mock/from-file",
    aliased: "Sonnet",
    inheriting: "inherit",
    unknown: "GPT-4.1",
    keyless: "openai/gpt-6.2-sol",
  };
  const w = await createWorld({
    files: rolesIn(Object.fromEntries(Object.entries(models).map(([name, model]) => [name, `model: ${model}`]))),
    settings: { agents: { set: { model: "mock/from-settings" } }, modelAliases: { sonnet: "mock/from-alias" } },
    script: { main: [delegate(...cases.map(([rest], n) => task(`c${n}`, rest)))] },
  });
  await w.run();
  expect(cases.map((_, n) => w.model.of(`c${n}`)[0].model)).toEqual(cases.map(([, model]) => model));
});

test("a child may use another provider, and each provider sees only its own key", async () => {
  const otherKey = "other-key-0042";
  const w = await createWorld({
    env: { OTHER_KEY: otherKey },
    script: { main: [delegate(task("child", { model: "other/m" }))], child: [bash("env")] },
  });
  w.configure({
    providers: { mock: w.mock, other: { api: "openai-chat", baseUrl: w.mock.baseUrl, apiKeyEnv: "OTHER_KEY" } },
  });
  await w.run();
  const keysSeenBy = (name) => [KEY, otherKey].filter((key) => JSON.stringify(w.model.of(name)).includes(key));
  expect([keysSeenBy("main"), keysSeenBy("child")]).toEqual([[KEY], [otherKey]]);
});

test("--agent runs the main agent in a role, which stays with the session", async () => {
  const w = await createWorld({
    files: rolesIn({ auditor: "tools: read, write\nmodel: mock/small\npermissionMode: plan\nmaxTurns: 1" }),
    script: { main: write("x") },
  });
  await w.cli("-p", GO, "--agent", "auditor");
  await w.cli("-p", GO, "-c");
  expect(w.model.requests).toMatchObject(
    Array(4).fill({ model: "small", tools: ["read", "write"], system: expect.stringContaining("You are auditor.") }),
  );
  expect(w.read("x")).toBeNull();
  expect(await w.cli("-p", GO, "--agent", "nobody")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("Known roles"),
  });
  expect(await w.cli("-p", GO, "-c", "--agent", "coder")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("keeps the role"),
  });
});

test("with 500 roles the list stays under 4 KB, and the others can be found and used", async () => {
  const many = Array.from({ length: 500 }, (_, n) => [
    `role-${n}`,
    `description: ${n === 499 ? "Knows Zeppelins." : "Ünïcode «expert». ".repeat(30)}`,
  ]);
  const w = await createWorld({
    files: rolesIn(Object.fromEntries(many)),
    script: {
      main: [
        call("find_roles", { query: "zeppelin" }),
        delegate(task("a", { role: "zeppelins" })),
        delegate(task("b", { role: "role-499" })),
      ],
    },
  });
  expect((await w.run()).agents).toMatchObject([{ role: "role-499" }]);
  const [first, found, missed] = w.model.of("main");
  const { description } = first.body.tools.find(({ name }) => name === "agent");
  expect(Buffer.byteLength(description)).toBeLessThan(4000);
  expect(description).toMatch(/explorer: .*more: search with find_roles/s);
  expect(found.news).toBe("role-499: Knows Zeppelins.");
  expect(missed.news).toMatch(/^No role is named "zeppelins". Nearest of 506: role-499, .{0,300}$/);
});

test("covey roles lists the roles and the files that did not load, and a run warns of those", async () => {
  const w = await createWorld({
    files: {
      ...rolesIn({ a: "description: Does a\nmodel: x\ntools:\n  bash: false\n  magic: false" }),
      ".claude/agents/bad.md": "---",
    },
  });
  const { stdout, stderr } = await w.cli("roles", "--json");
  const { roles, problems } = JSON.parse(stdout);
  expect(roles[0]).toEqual({
    name: "general-purpose",
    description: expect.any(String),
    source: "built-in",
    model: null,
    tools: null,
    isolation: null,
  });
  expect(roles[6]).toMatchObject({
    name: "a",
    description: "Does a",
    source: w.path("../user/.covey/agents/a.md"),
    model: "x",
  });
  expect([roles[6].tools.includes("read"), roles[6].tools.includes("bash")]).toEqual([true, false]);
  expect(problems).toEqual([{ file: w.path(".claude/agents/bad.md"), message: expect.stringContaining("closing") }]);
  expect(stderr).toContain("dropped the unknown tools magic");
  expect((await w.cli("roles")).stdout).toMatch(/^a +Does a .*\nSkipped .*bad.md/m);
  expect(await w.cli("-p", GO)).toMatchObject({ code: 0, stderr: expect.stringContaining("bad.md: skipped") });
});

test("a session keeps its role after the role's file is gone", async () => {
  const w = await createWorld({ files: rolesIn({ boss: "tools: read" }), script: { main: [say("Hi."), write("x")] } });
  await w.run(GO, { role: "boss" });
  rmSync(w.path("../user/.covey/agents/boss.md"));
  expect((await w.run(GO, { resume: true })).status).toBe("done");
  expect([w.read("x"), (await w.seen({ type: "warning" })).text]).toEqual([null, expect.stringContaining("no longer")]);
});

test("a fork is refused a role whose tools it could not be offered", async () => {
  const w = await createWorld({
    files: rolesIn({ boss: "tools: agent" }),
    script: { main: [delegate(task("child", { role: "coder", context: "fork" }))] },
  });
  expect((await w.run(GO, { role: "boss" })).agents).toEqual([]);
  expect(w.model.requests[1].news).toContain("also needs read, write");
});
