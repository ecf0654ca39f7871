import { execFileSync } from "node:child_process";
import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { runCommand } from "../../src/cli/command.ts";
import { GO } from "../support/script.js";
import { openTmux } from "../support/tmux.js";
import { createWorld } from "../support/world.js";

const NEW_KEY = "dummy-new-key-0123456789";

/** Runs the command in this process, which has no terminal, with only the world's environment. */
async function covey(w, ...args) {
  const output = { stdout: "", stderr: "" };
  const { env } = process;
  const spies = Object.keys(output).map((name) =>
    vi.spyOn(process[name], "write").mockImplementation((text) => {
      output[name] += text;
    }),
  );
  const listeners = vi.spyOn(process.stdout, "on").mockReturnThis();
  const errorListeners = vi.spyOn(process.stderr, "on").mockReturnThis();
  process.env = w.env;
  try {
    const code = await runCommand(["-C", w.cwd, ...args]);
    return { code, ...output };
  } finally {
    process.env = env;
    for (const spy of [...spies, listeners, errorListeners]) spy.mockRestore();
  }
}

test("sessions lists the sessions, and resume reopens one", async () => {
  const w = await createWorld();
  expect((await covey(w, "sessions")).stdout).toContain("no sessions");
  const { session } = await w.run("<<first>> Count the herons.");
  await w.run();
  expect((await covey(w, "sessions", "list")).stdout).toMatch(new RegExp(`${session} .* ago +<<first>> Count`));
  expect(JSON.parse((await covey(w, "sessions", "--json")).stdout)).toMatchObject([{ title: GO }, { session }]);
  expect((await covey(w, "resume", session)).stderr).toContain(`covey -r ${session} -p`);

  const terminal = openTmux(w);
  terminal.submit(`covey resume ${session}`);
  await terminal.shows("ANSWER(first)");
});

test("models lists the models with their prices", async () => {
  const w = await createWorld({ env: { OPENAI_API_KEY: NEW_KEY } });
  expect((await covey(w, "models")).stdout).toMatch(
    /^mock\/m +\$1 in, \$5 out +default\nopenai\/gpt-6\.3-astra +\$8 in/,
  );
  expect(JSON.parse((await covey(w, "models", "mock", "--json")).stdout)).toEqual([
    { model: "mock/m", price: { input: 1, output: 5 } },
  ]);
  expect((await covey(w, "models", "google")).stdout).toContain("covey login");
});

test("login saves a typed key unseen and privately, and logout deletes it", async () => {
  const w = await createWorld();
  const file = join(w.home, "keys", "OPENAI_API_KEY");
  const terminal = openTmux(w, { cols: 200 });
  terminal.submit("covey login");
  await terminal.shows("Provider:");
  terminal.submit("2");
  await terminal.shows("API key for openai:");
  terminal.submit(NEW_KEY);
  await terminal.shows("Saved the key");
  expect(terminal.text()).not.toContain(NEW_KEY);
  expect([w.read(file), statSync(file).mode & 0o777]).toEqual([`${NEW_KEY}\n`, 0o600]);
  expect((await covey(w, "login", "status")).stdout).toMatch(/openai +saved/);
  expect((await covey(w, "logout")).stdout).toContain("Deleted the saved key for openai");
  expect(existsSync(file)).toBe(false);
});

test("login takes a piped key, and nothing else", async () => {
  const w = await createWorld();
  const login = (input) => w.start(["login", "Anthropic"], { input }).ended;
  expect((await login(`\uFEFF${NEW_KEY}\r\n`)).code).toBe(0);
  expect(await login("two\nlines")).toMatchObject({ code: 2, stderr: expect.stringContaining("Nothing was saved") });
  expect(w.read(join(w.home, "keys", "ANTHROPIC_API_KEY"))).toBe(`${NEW_KEY}\n`);
});

test("config shows where the settings are, even if they are broken", async () => {
  const w = await createWorld({ files: { ".covey/settings.json": "{" } });
  const { code, stdout } = await covey(w, "config");
  expect(code).toBe(0);
  for (const file of [join(w.home, "settings.json"), w.path(".covey/settings.json")]) expect(stdout).toContain(file);
});

test("other agents' commands say what to type, and a prompt that begins with one stays a prompt", async () => {
  const w = await createWorld();
  const PROMPT = "Add -p to run a prompt";
  for (const [args, advice] of [
    [["exec", "hello"], "covey -p"],
    [["run", "fix the bug"], "covey -p"],
    [["init"], "/init"],
    [["auth", "login"], "covey login"],
    [["update"], "npm"],
    [["continue"], "covey -c"],
    [["resume", "--last"], "covey -c -p"],
    [["resume", "latest"], "covey -c -p"],
    [["resume", "nothing"], "covey sessions"],
    [["sessions", "delete", "abc2"], "covey prune"],
    [["models", "list", "nobody"], "Name one of the providers"],
    [["config", "set", "-g", "model", "x"], "settings.json"],
    [["login", `--api-key=${NEW_KEY}`], "pipe it in"],
    [["mcp", "is", "broken"], "put it in quotes"],
    [["model"], "covey models"],
    [["config", "set", "model", "x"], "settings.json"],
    [["login", NEW_KEY], "Name a provider"],
    [["login", "openai", NEW_KEY], "Leave the key off"],
    [["completion", "csh"], "bash, zsh, fish"],
    ...[
      "run the tests",
      "run tests",
      "login is broken",
      "login returns 500",
      "resume the migration",
      "sessions expire too early",
      "update the docs",
      "-m sessions models are slow",
    ].map((typed) => [typed.split(" "), PROMPT]),
  ]) {
    const { code, stderr } = await covey(w, ...args);
    expect([args, code, stderr]).toEqual([args, 2, expect.stringContaining(advice)]);
    expect(stderr).not.toContain(NEW_KEY);
  }
  expect(w.model.requests).toEqual([]);
});

test("after -p, such a word is a prompt", async () => {
  const w = await createWorld();
  expect((await w.cli("models", "-p")).code).toBe(0);
  expect(w.model.requests).toMatchObject([{ heard: "models" }]);
});

describe("completion", () => {
  test("in bash offers subcommands, flags and their values", async () => {
    const { stdout: script } = await covey(await createWorld(), "completion", "bash");
    const cases = {
      se: "sessions",
      "session-": "",
      "-m ps work": "worktrees workflow worker",
      "workflow r": "run resume",
      "completion ''": "bash zsh fish",
      "completion zsh ''": "",
      "trust --re": "--revoke --resume --recover",
      "ps --effort m": "minimal medium max",
      "--permission-mode = a": "ask auto",
      "fix the se": "",
    };
    const tries = Object.keys(cases).map(
      (typed) => `COMP_WORDS=(covey ${typed}); COMP_CWORD=$((\${#COMP_WORDS[@]} - 1)); _covey; echo "\${COMPREPLY[*]}"`,
    );
    const printed = execFileSync("bash", ["-c", [script, ...tries].join("\n")], { encoding: "utf8" });
    expect(printed.split("\n").slice(0, -1)).toEqual(Object.values(cases));
  });

  test.each(["zsh", "fish"])("for %s names every command of the help", async (shell) => {
    const w = await createWorld();
    const { stdout: script } = await covey(w, "completion", shell);
    const [, listed] = (await covey(w, "--help")).stdout.split(/Commands:|Examples:/);
    for (const [, name] of listed.matchAll(/^ {2}(\w+)/gm)) expect(script).toContain(`'covey ${name}'`);
  });
});
