import { execFileSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { fillCommand } from "../../src/commands/markdown/shell-values.ts";
import { parseSkill } from "../../src/roles/parse-skill.ts";
import { Placeholders, textToLoad } from "../../src/roles/skill-text.ts";
import { createRepositoryWorld } from "../support/repository.js";
import { bash, call, createGate, delegate, GO, say, task } from "../support/script.js";
import { createWorld } from "../support/world.js";

const TRUSTED = { trust: true };
const VARIABLES = { projectRoot: "/p", session: "s1" };
const parse = (text) => parseSkill({ kind: "command", name: "c", source: "/p/c.md", owner: "user" }, text);
const file = (header, body) => `---\n${header}\n---\n${body}\n`;
const warnings = (w) => w.events.flatMap(({ type, text }) => (type === "warning" ? text : []));
const lastHeard = (w) => w.model.requests.at(-1).news;
const worldWith = (commands, options) =>
  createWorld({
    ...options,
    files: {
      ...Object.fromEntries(Object.entries(commands).map(([name, text]) => [`.claude/commands/${name}.md`, text])),
      ...options?.files,
    },
  });

test.each([
  ["Fix $ARGUMENTS.", `"a b"  c`, `Fix "a b"  c.`],
  ["$0|$ARGUMENTS[1]|$2|$3", `"a b" 'c "d"' don't`, `a b|c "d"|don't|$3`],
  ["$0 $1", "$1 $ARGUMENTS", "$1 $ARGUMENTS"],
  ["$ARGUMENTS", "$& $` $HOME", "$& $` $HOME"],
  ["Fix it.", "a b", "Fix it.\n\nARGUMENTS: a b"],
  ["Fix it$ARGUMENTS.", "", "Fix it."],
  ["Pay \\$1.00 to $0", "a b", "Pay $1.00 to a"],
  ["Fix $1", "12", "Fix 12"],
  ["PR $1, priority $2, of $ARGUMENTS", "12 high", "PR 12, priority high, of 12 high"],
  ["$ARGUMENTS[0] to $1", "a b", "a to b"],
  ["Keep $ARGUMENTS under $1.50", "it", "Keep it under $1.50"],
  ["wc $ARGUMENTS | awk -F':' '{print $1}'", "a", "wc a | awk -F':' '{print $1}'"],
  [file("arguments: [issue, branch]", "$issue/$branch/$issues"), "12", "12//$issues"],
])("%j with the arguments %j", (text, typed, prompt) => {
  expect(textToLoad(parse(text), typed, VARIABLES)).toBe(prompt);
});

test("a sample script in a skill keeps its $1", () => {
  const skill = { ...parse("```sh\nname=$1\n```"), kind: "skill" };
  expect(textToLoad(skill, "a", VARIABLES)).toContain("name=$1\n```\n\nARGUMENTS: a");
});

test.each([`"title" [body]`, `'a' | 'b'`])("the argument hint %s does not spoil its file", (hint) => {
  expect(parse(file(`argument-hint: ${hint}`, "Go.")).argumentHint).toBe(hint);
});

test("frontmatter is read as people write it", () => {
  const header =
    "Argument-Hint: [pr] [a: b]\nallowed-tools: Bash(git commit -m: *), Read Grep\nuser-invocable: No\nhooks: {}";
  expect(parse(file(header, "Go."))).toMatchObject({
    argumentHint: "[pr] [a: b]",
    allowedTools: ["Bash(git commit -m: *)", "Read", "Grep"],
    isUserInvocable: false,
    warnings: ["ignored the fields hooks"],
  });
});

describe("an argument in an embedded command", () => {
  const typed = `a';echo X;'"$(echo X)\`echo X\`\\ *`;
  const fill = (template) => fillCommand(template, new Placeholders(parse("Go."), typed, VARIABLES));

  test.each([`printf %s "$ARGUMENTS"`, "printf %s '$ARGUMENTS'", `printf %s "$(printf %s "$ARGUMENTS")" # it's $0`])(
    "stays text in %s",
    (template) => expect(execFileSync("bash", ["-c", fill(template)], { encoding: "utf8" })).toBe(typed),
  );

  test.each(["cat <<E\n$0\nE", "echo $(($0))", "echo $$0", "sh -c 'echo $0'", "echo $'$0'", "eval $0"])(
    "is refused in %j, where no quoting holds",
    (template) => expect(() => fill(template)).toThrow("cannot be passed safely"),
  );
});

test("commands run from every folder, by any name that a file can have", async () => {
  const w = await worldWith(
    { "Team/Fix": "\ufeff---\r\ndescription: Mends\r\nargument-hint: [n]\r\n---\r\nA $0\r\n", "2fa.v1": "B $0" },
    {
      files: {
        ".covey/commands/c.MD": "C $0",
        "../user/.covey/commands/d.md": "D $0",
        "../user/.claude/commands/é.md": "E $0",
      },
    },
  );
  const session = await w.open();
  for (const name of ["team:FIX", "2fa.v1", "c", "d", "É"]) await session.run(`/${name} 1`);
  expect(w.model.requests.map(({ news }) => news)).toEqual(["A 1", "B 1", "C 1", "D 1", "E 1"]);
  expect(await session.command("/help")).toMatch(/\/team:fix +\[n\] Mends \(project\)/);
  await expect(session.run("/fix")).rejects.toThrow("/team:fix?");
  await expect(session.run("/team:fox")).rejects.toThrow("There is no command");
  expect(session.isCommand("/notes.txt is missing")).toBe(false);
});

test("a link gives a command a second name, and only README.md is no command", async () => {
  const w = await worldWith({ ship: "Go.", readme: "Go.", "team/README": "About." });
  symlinkSync("ship.md", w.path(".claude/commands/deploy.md"));
  const help = await (await w.open()).command("/help");
  expect(help.match(/^\S+(?= .*\(project\))/gm)).toEqual(["/deploy", "/readme", "/ship"]);
});

test("CLAUDE_CONFIG_DIR holds the user's commands, skills and roles", async () => {
  const files = { "../c/commands/one.md": "Go.", "../c/skills/two/SKILL.md": "Go.", "../c/agents/three.md": "Go." };
  const w = await createWorld({ files });
  w.env.CLAUDE_CONFIG_DIR = w.path("../c");
  const session = await w.open();
  expect(await session.command("/help")).toMatch(/\/two .*\/one /s);
  expect(await session.command("/roles")).toContain("three.md");
});

test("the files that a command's text and arguments name are attached, and those in its output are not", async () => {
  const files = { a: "R-body", b: "R-placeholder", c: "R-typed", d: "R-output", "../e": "R-out", issue: "@d @../e" };
  const w = await worldWith({ c: "@a, @$1 $2 !`cat issue`" }, { files });
  for (const options of [{ approve: async () => "once" }, TRUSTED]) {
    await w.run("/c b @c", options);
    expect(lastHeard(w).match(/(?<=R-)\w+/g)).toEqual(["body", "placeholder", "typed"]);
  }
});

test("a file that is not in the working directory is found at the root, or in the skill's folder", async () => {
  const skill = { ".claude/skills/s/SKILL.md": "@docs/a.md and @b.md.", ".claude/skills/s/b.md": "R-skill" };
  const w = await createRepositoryWorld({ files: { ...skill, "docs/a.md": "R-root", "web/c": "" } });
  await w.run("/s", { cwd: w.path("web") });
  expect(lastHeard(w).match(/(?<=R-)\w+/g)).toEqual(["root", "skill"]);
});

test("print mode says what a command has attached", async () => {
  const w = await worldWith({ c: "@a" }, { files: { a: "x" } });
  expect((await w.cli("-p", "/c")).stderr).toContain("[main] Attached a");
});

test("a built-in command keeps its name, and a project's beats the user's only once it is trusted", async () => {
  const files = { "../user/.claude/commands/a.md": "USER", ".claude/skills/a/SKILL.md": "SKILL" };
  const w = await worldWith({ cost: "MINE", a: "PROJECT" }, { files });
  await w.run("/cost");
  await w.run("/project:cost");
  await w.run("/a");
  await w.run("/a", TRUSTED);
  expect(w.model.requests.map(({ news }) => news.split("\n").at(-1))).toEqual(["MINE", "USER", "SKILL"]);
  expect(warnings(w).join()).toMatch(/\/a is taken .* not trusted.*runs as \/project:cost/);
});

test("a broken file is reported and skipped, and an untrusted project reads nothing outside itself", async () => {
  const w = await worldWith(
    { bad: "---\nGo.", peek: "See @../private.md." },
    { files: { "../private.md": "PRIVATE" } },
  );
  symlinkSync(w.path("../private.md"), w.path(".claude/commands/link.md"));
  const session = await w.open();
  expect(warnings(w).join()).toMatch(/bad.md: skipped.*link.md: skipped, as it links out/);
  await expect(session.run("/peek")).rejects.toThrow("outside a project that is not trusted");
  await session.run("/peek @../private.md");
  expect(w.model.requests).toHaveLength(1);
});

test("an embedded command's output joins the prompt, and neither it nor an argument is expanded again", async () => {
  const body = "A !`cat note` B $ARGUMENTS\n```!\nprintf '<%s>' $ARGUMENTS\nexit 3\n```\nDone!`touch no`";
  const w = await worldWith({ c: body }, { files: { note: "$0 !`touch no`" } });
  await w.run("/c '; touch no' !`id`", TRUSTED);
  expect(lastHeard(w)).toMatch(
    /^A \$0 !`touch no` B '; touch no' !`id`\n<; touch no><!`id`>\n\[.*exit code 3\]\nDone!/,
  );
  expect(w.read("no")).toBeNull();
});

test("what an embedded command changes is undone with its own prompt", async () => {
  const script = { main: [call("write", { path: "earlier", content: "x" })] };
  const w = await worldWith({ c: "!`echo x > made`" }, { script });
  const session = await w.open(TRUSTED);
  for (const line of [GO, "/c"]) await session.run(line);
  expect(w.read("made")).toBe("x\n");
  await session.run("/undo");
  expect([w.read("made"), w.read("earlier")]).toEqual([null, "x"]);
});

describe("permissions", () => {
  const commands = {
    plain: "!`touch a`",
    allowed: file("allowed-tools: Bash(touch:*)", "!`touch a` <<main>>"),
    limited: file("disallowed-tools: Bash", "<<main>>"),
  };
  const denied = { permissions: { mode: "auto", rules: [{ command: "touch", decision: "deny" }] } };

  const hooked = { hooks: { PreToolUse: [{ hooks: [{ type: "command", command: "exit 2" }] }] } };

  test.each([
    ["a hook", "/allowed", TRUSTED, hooked],
    ["ask mode", "/plain", { ...TRUSTED, mode: "ask" }],
    ["a deny rule, whatever allowed-tools says", "/allowed", TRUSTED, denied],
    ["an untrusted project, whatever the mode and allowed-tools say", "/allowed", {}],
  ])("an embedded command is refused by %s", async (_, line, options, settings) => {
    const w = await worldWith(commands, { settings });
    await expect(w.run(line, options)).rejects.toThrow("`touch a` was refused");
    expect([w.read("a"), w.model.requests]).toEqual([null, []]);
  });

  test("an embedded command asks, and an interrupt withdraws the command", async () => {
    const w = await worldWith(commands);
    const approved = await w.open({ ...TRUSTED, mode: "ask", approve: async () => "once" });
    await approved.run("/plain");
    expect(w.read("a")).toBe("");
    let withdrawn;
    const approve = () => new Promise(() => (withdrawn = session.interrupt()));
    const session = await w.open({ ...TRUSTED, mode: "ask", approve });
    await session.run("/plain");
    expect([withdrawn, w.model.requests.length]).toEqual([["/plain"], 1]);
  });

  test("disallowed-tools still hold after another command in the same turn, whether that is sent or refused", async () => {
    const gate = createGate();
    const w = await worldWith({ ...commands, other: "More." }, { script: { main: [gate.before(bash("touch b"))] } });
    const session = await w.open({ ...TRUSTED, mode: "auto" });
    const turn = session.run("/limited");
    await w.model.asked("main");
    await expect(session.command("/plain")).rejects.toThrow("was refused");
    await session.command("/other");
    gate.open();
    await turn;
    expect([w.read("a"), w.read("b")]).toEqual([null, null]);
  });

  test("a command that is typed during the last reply of a turn has its rules in the next", async () => {
    const gate = createGate();
    const script = { main: [gate.before(say("Done.")), bash("touch b"), say("Done."), bash("touch c")] };
    const w = await worldWith(commands, { script });
    const session = await w.open({ ...TRUSTED, mode: "auto" });
    const turn = session.run(GO);
    await w.model.asked("main");
    await session.command("/limited");
    gate.open();
    await turn;
    await session.run(GO);
    expect([w.read("b"), w.read("c")]).toEqual([null, ""]);
  });

  test("allowed-tools and disallowed-tools hold for the command's turn only", async () => {
    const script = { main: [bash("touch b"), say("Done."), bash("touch c"), say("Done."), bash("touch d")] };
    const w = await worldWith(commands, { script });
    const session = await w.open({ ...TRUSTED, mode: "ask" });
    for (const line of ["/allowed", GO, "/permissions auto", "/limited"]) await session.run(line);
    expect(["a", "b", "c", "d"].map((name) => w.read(name))).toEqual(["", "", null, null]);
  });
});

test("a command's model and effort hold for its turn only, and a fallback is reported", async () => {
  const w = await worldWith({ a: file("model: mock/small\neffort: low", "Go."), b: file("model: haiku", "Go.") });
  const session = await w.open(TRUSTED);
  for (const line of ["/a", GO, "/b"]) await session.run(line);
  expect(w.model.requests.map(({ model, effort }) => [model, effort === "low"])).toEqual([
    ["small", true],
    ["m", false],
    ["m", false],
  ]);
  expect(warnings(w)).toEqual([expect.stringContaining("falls back to mock/m")]);
});

test("with context: fork a child in that role does the work", async () => {
  const w = await worldWith({ a: file("context: fork\nagent: Explore", "<<child>> Find $0") });
  expect((await w.run("/a x")).agents).toMatchObject([{ role: "explorer", state: "done" }]);
  expect(w.model.of("child")[0].news).toContain("Find x");
});

test("with context: fork disallowed-tools bind the child, its own children and its resume, but not the main agent", async () => {
  const script = {
    child: [bash("touch a"), delegate(task("below")), say("Waiting."), say("Done.")],
    below: [bash("touch b")],
    again: [bash("touch c")],
  };
  const fields = "context: fork\ndisallowed-tools: Bash(touch:*)";
  const w = await worldWith({ a: file(fields, "<<child>>") }, { script });
  const session = await w.open();
  const [child] = (await session.run("/a")).agents;
  script.main = [bash("touch d"), delegate(task("again", { resume: child.id }))];
  await session.run(GO);
  expect(["a", "b", "c", "d"].map((name) => w.read(name))).toEqual([null, null, null, ""]);
  for (const name of ["child", "below", "again"]) expect(w.model.of(name)[1].results[0]).toContain("Bash(touch:*)");
});

test("a skill's variables are filled in for the user and for the model, each of whom can be kept from it", async () => {
  const body = `\${CLAUDE_SKILL_DIR}/go \${CLAUDE_SESSION_ID} \${CLAUDE_PROJECT_DIR} $ARGUMENTS`;
  const files = {
    ".claude/skills/folder/SKILL.md": file("name: Ship It", body),
    ".claude/skills/lore/SKILL.md": file("user-invocable: false", "Lore."),
  };
  const commands = {
    told: file("description: Told", "Go."),
    mine: file("description: x\ndisable-model-invocation: true", "Go."),
  };
  const script = { main: [call("skill", { name: "ship-it", arguments: "now" })] };
  const w = await worldWith(commands, { files, script });
  const session = await w.open();
  const filled = `${w.path(".claude/skills/folder")}/go ${session.id} ${w.cwd} now`;
  for (const line of ["/ship-it now", "/folder now", GO]) {
    await session.run(line);
    expect(lastHeard(w)).toContain(filled);
  }
  await expect(session.run("/lore")).rejects.toThrow("There is no command");
  const { description } = w.model.requests[0].body.tools.find(({ name }) => name === "skill");
  expect(description.match(/^[\w ]+(?=: )/gm)).toEqual(["Ship It", "lore", "told"]);
});
