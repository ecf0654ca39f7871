import { describe, expect, test } from "vitest";
import { parseRole } from "../../src/roles/parse.ts";

const parse = (header, body = "Work.") => parseRole("/roles/file-name.md", `---\n${header}\n---\n${body}\n`);

test("reads every field, and the body as the instructions", () => {
  const header = `name: Tester
description: Tests things
model: sonnet
tools: [read, bash]
disallowedTools: web_fetch
isolation: worktree
effort: High
maxTurns: 12
permissionMode: plan
color: blue`;
  expect(parse(header, "First.\n\n---\n\nSecond.")).toMatchObject({
    name: "Tester",
    description: "Tests things",
    model: "sonnet",
    tools: ["read", "bash"],
    disallowedTools: ["web_fetch"],
    isolation: "worktree",
    effort: "high",
    maxTurns: 12,
    mode: "plan",
    instructions: "First.\n\n---\n\nSecond.",
    warnings: [],
  });
});

test("needs no field, and no frontmatter", () => {
  expect(parse("")).toMatchObject({ name: "file-name", tools: null, model: undefined });
  expect(parseRole("/roles/plain.md", "# A plain role\nWork.")).toMatchObject({
    name: "plain",
    description: "A plain role",
  });
});

test.each([
  ["max_turns: 5", { maxTurns: 5 }],
  ["Model: inherit", { model: undefined }],
  ["model: [first, second]", { model: "first" }],
  ["permissionMode: acceptEdits", { mode: "edits" }],
])("takes another tool's spelling: %s", (header, role) => {
  expect(parse(header)).toMatchObject(role);
});

describe("tools", () => {
  test.each([
    [
      "Claude Code",
      "Read, Grep, MultiEdit, Bash, WebFetch, Task",
      ["read", "grep", "edit", "bash", "web_fetch", "agent"],
    ],
    [
      "Gemini CLI",
      "\n  - read_file\n  - replace\n  - run_shell_command\n  - list_directory",
      ["read", "edit", "bash", "glob"],
    ],
    [
      "Copilot",
      "['edit/editFiles', 'search', 'web/fetch', 'execute/runInTerminal']",
      ["read", "write", "edit", "notebook_edit", "grep", "glob", "web_fetch", "bash", "job"],
    ],
    ["a line with spaces", "Read Grep", ["read", "grep"]],
    ["a star with a comment", "* # all", null],
    ["an empty list", "[]", []],
    ["a bare star", "*", null],
    ["a quoted star", '["*"]', null],
    ["a map with everything else off", '\n  "*": false\n  read: true', ["read"]],
  ])("from %s", (_, tools, mapped) => {
    expect(parse(`tools: ${tools}`)).toMatchObject({ tools: mapped, warnings: [] });
  });

  test.each(["Telepathy", "Bash(git diff:*, git log:*)", "github/search", "constructor", "Execute SQL"])(
    "drops %s with a warning, and never widens the list",
    (name) => {
      expect(parse(`tools: ${name}`)).toMatchObject({ tools: [], warnings: [expect.stringContaining(name)] });
    },
  );

  test.each([
    ["tools:\n  read: true\n  bash: false\n  task: false", ["bash", "agent"]],
    ["tools:\n  edit: true\n  patch: false", []],
    ["disallowedTools: Write, Bash(rm:*)", ["write", "bash"]],
    ["disallowedTools: Write*", ["write"]],
    ['permission:\n  edit: deny\n  bash:\n    "*": deny\n  read: allow', ["edit", "write", "bash"]],
  ])("removes what %j switches off, and keeps the rest", (header, disallowedTools) => {
    expect(parse(header)).toMatchObject({ tools: null, disallowedTools });
  });
});

test.each([
  ["a colon", "Use when: the build is red. Triggers on: 'ci'"],
  ["several lines", 'Use it.\n<example>\nContext: a red build\nuser: "Fix it"\nassistant: "On it"\n</example>'],
  ["fields in its prose", "Use it.\nType: a: b\n<example>\nmodel: which?\nname: b\n</example>"],
  ["a bracket", "[Draft] does things"],
])("reads a description with %s as plain text, and the fields around it", (_, description) => {
  expect(parse(`name: a\ndescription: ${description}\ntools: *\nmaxTurns: 3`)).toMatchObject({
    name: "a",
    description,
    tools: null,
    maxTurns: 3,
  });
});

test.each([
  ["---\nname: a\nWork.", "no closing ---"],
  ["---\ndescription: a: b\ntools: [read\n---\nWork.", "not valid YAML"],
  ["---\n- a list\n---\nWork.", "key: value"],
  ["---\ntools: 5\n---\nWork.", '"tools" must be a list'],
  ["---\ntools:\n  bash: no\n---\nWork.", '"tools.bash" must be true or false'],
  ["---\nmaxTurns: many\n---\nWork.", '"maxTurns" must be a whole number'],
  ["---\npermissionMode: readonly\n---\nWork.", '"permissionMode" must be one of plan'],
  ["---\ntools: All tools except Write, Edit\n---\nWork.", "disallowedTools"],
  ["\n", "empty"],
])("gives the reason why %j is no role", (text, reason) => {
  expect(() => parseRole("/roles/a.md", text)).toThrow(reason);
});

test("warns of another tool's finer permissions, which it cannot keep", () => {
  expect(parse('permissions:\n  bash:\n    "sudo *": deny').warnings).toEqual([expect.stringContaining("for bash")]);
});

test.each([
  ["[edit]", ["read", "write", "edit", "notebook_edit"]],
  ["[search]", ["read", "grep", "glob"]],
  ["[execute/runTests, read/problems]", ["bash", "job", "code_intel"]],
  ["[read, agent, todo]", ["read", "agent", "todo"]],
  ["['github/*', 'docs/search']", ["mcp__github__*", "mcp__docs__search"]],
  ["[vscode/runCommand, read/terminalLastCommand, changes]", []],
])("gives Copilot's %s the tools that do the job", (list, tools) => {
  const role = parseRole("/roles/a.agent.md", `---\ntools: ${list}\n---\nWork.`);
  expect(role).toMatchObject({ name: "a", tools });
});

test.each([
  ["tool: read", 'ignored the field "tool"; a role has "tools"'],
  ["allowed-tools: Read", 'ignored the field "allowedtools"; a role has "tools"'],
  ["disalowedTools: bash", 'ignored the field "disalowedtools"; a role has "disallowedTools"'],
  ["description: Reads\n  tools: read", 'read "tools" as part of the description, since that line is indented'],
  ["hooks: { PreToolUse: [] }", "ignored its hooks, which belong in the settings"],
])("warns that %j limits nothing", (header, warning) => {
  expect(parse(header).warnings).toEqual([warning]);
});
