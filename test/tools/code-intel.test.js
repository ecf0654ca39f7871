import { chmodSync } from "node:fs";
import { resolve } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { isAlive } from "../support/processes.js";
import { createRepositoryWorld } from "../support/repository.js";
import { after, call, delegate, GO, isolated } from "../support/script.js";
import { soon, typescript } from "../support/servers.js";
import { createWorld } from "../support/world.js";

const intel = (action, path, symbol, line) => call("code_intel", { action, path, symbol, line });
const resultsOf = (w, name) => w.model.of(name).flatMap(({ results }) => results);
const pidsIn = (w) => [...(w.read("../log") ?? "").matchAll(/started (\d+)/g)].map(([, pid]) => Number(pid));
const toy = (manner = "push", { scan = "", ...more } = {}) => ({
  languageServers: {
    toy: {
      command: process.execPath,
      args: [resolve("test/support/language-server.js"), "../log", manner, scan],
      extensions: ["TOY"],
      ...more,
    },
  },
});

const PROJECT = {
  "tsconfig.json": { compilerOptions: { strict: true, lib: ["es5"], types: [] } },
  "lib.ts": "// greet says hello\nexport function greet(name: string) {\n  return name;\n}\n",
  "my app.ts": '\ufeffimport { greet } from "./lib";\r\nconst é = "😀"; greet(1);\r\n',
  "secret.ts": 'import { greet } from "./lib";\n',
};

test("says that references may be incomplete where the server has no project file", async () => {
  const references = intel("references", "src/a.toy", "x");
  const addProjectFile = call("write", { path: "jsconfig.json", content: "{}" });
  const w = await createWorld({
    files: { "src/a.toy": "x" },
    script: { main: [references, addProjectFile, references] },
    settings: { languageServers: { typescript: toy("pull").languageServers.toy } },
  });
  await w.run();
  expect(resultsOf(w, "main").map((text) => text.includes("without a tsconfig.json"))).toEqual([true, false, false]);
});

test("gives definitions, references, symbols and diagnostics, of the files as they are now and in each agent's own directory", async () => {
  const mend = call("edit", { path: "my app.ts", old_string: "greet(1)", new_string: 'greet("x")' });
  const script = {
    main: [
      intel("definition", "my app.ts", "greet", 2),
      intel("references", "lib.ts", "greet"),
      intel("symbols", "lib.ts"),
      intel("symbols", "lib.ts", "gree"),
      intel("diagnostics", "my app.ts"),
      delegate(isolated("a")),
      intel("diagnostics", "my app.ts"),
      intel("definition", "lib.ts", "nothing"),
      intel("symbols", "notes.txt"),
      intel("symbols", "secret.ts"),
      call("write", { path: "new.ts", content: 'import { greet } from "./lib";' }),
      intel("references", "lib.ts", "greet"),
    ],
    a: [mend, intel("diagnostics", "my app.ts")],
  };
  const rules = [{ tool: "read", path: "secret.ts", decision: "deny" }];
  const w = await createRepositoryWorld({
    files: PROJECT,
    script,
    settings: { languageServers: { typescript }, permissions: { mode: "edits", rules } },
  });
  const { agents } = await w.run();
  const results = resultsOf(w, "main");
  expect(results.slice(0, 5)).toEqual([
    "lib.ts:2: export function greet(name: string) {",
    'lib.ts:2: export function greet(name: string) {\nmy app.ts:1: import { greet } from "./lib";\nmy app.ts:2: const é = "😀"; greet(1);',
    "2: function greet",
    expect.stringContaining("lib.ts:2: function greet"),
    expect.stringMatching(/^my app.ts:2:23: error: Argument of type 'number'/),
  ]);
  expect([resultsOf(w, "a")[1], agents[0].worktree.outcome, await w.kept()]).toEqual([
    "No diagnostics found.",
    "merged",
    [],
  ]);
  expect(results.slice(6)).toEqual([
    "No diagnostics found.",
    '"nothing" is not in lib.ts.',
    expect.stringContaining('No language server here knows "notes.txt". Use read and grep.'),
    expect.stringContaining("Refused"),
    expect.any(String),
    expect.stringContaining("new.ts:1"),
  ]);
});

test.each(["push", "pull"])("gets diagnostics by %s, and tells the server what agents wrote", async (manner) => {
  const main = [
    intel("diagnostics", "a.toy"),
    call("edit", { path: "a.toy", old_string: "ONE", new_string: "TWO" }),
    intel("diagnostics", "a.toy"),
  ];
  const w = await createWorld({ files: { "a.toy": "ONE" }, script: { main }, settings: toy(manner) });
  await w.run();
  expect(resultsOf(w, "main").toSpliced(1, 1)).toEqual(["a.toy:1:1: warning: ONE", "a.toy:1:1: warning: TWO"]);
  expect(w.read("../log")).toMatch(/^started \d+\nchanged .*a\.toy\n$/);
  await soon(() => isAlive(pidsIn(w)[0])).toBe(false);
});

test("a server starts at its first use, stops when idle, and starts again after that or a crash", async () => {
  const ask = intel("diagnostics", "a.toy");
  const stopped = () => soon(() => isAlive(pidsIn(w)[0])).toBe(false);
  const main = [() => (pidsIn(w).length === 0 ? ask : {}), after(stopped, intel("symbols", "a.toy")), ask];
  const w = await createWorld({
    files: { "a.toy": "ONE" },
    script: { main },
    settings: toy("pull", { idleSeconds: 0.05 }),
  });
  await w.run();
  expect([resultsOf(w, "main"), pidsIn(w).length]).toEqual([
    ["a.toy:1:1: warning: ONE", "The language server toy has ended. It exited with 7.", "a.toy:1:1: warning: ONE"],
    3,
  ]);
});

test("a server on the PATH is found, and needs approval once if the project is not trusted", async () => {
  const [ask, asked] = [intel("diagnostics", "a.go"), []];
  const { command, args } = toy("pull").languageServers.toy;
  const w = await createWorld({
    files: { "a.go": "ONE", "../bin/gopls": `#!/bin/sh\nexec ${[command, ...args].join(" ")}` },
    script: { main: [ask, ask] },
    settings: { languageServers: {} },
  });
  chmodSync(w.path("../bin/gopls"), 0o755);
  w.env.PATH = `${w.path("../bin")}:${w.env.PATH}`;
  await w.run(GO, { mode: "edits", approve: async ({ reason }) => asked.push(reason) && "once" });
  expect([resultsOf(w, "main")[1], asked]).toEqual([
    "a.go:1:1: warning: ONE",
    [expect.stringContaining("gopls may run code")],
  ]);
});

test("a server that is not installed gives an error that says so", async () => {
  const w = await createWorld({
    files: { "a.toy": "" },
    script: { main: [intel("symbols", "a.toy")] },
    settings: toy("pull", { command: "no-such-server" }),
  });
  await w.run();
  expect(resultsOf(w, "main")[0]).toContain("no-such-server was not found");
});

describe("while a server scans the project", () => {
  const references = intel("references", "a.toy", "x");
  const ALL = "a.toy:1: x\na.toy:2: x";
  const INCOMPLETE = expect.stringMatching(/^a.toy:1: x\n\[This may be incomplete/);
  const scanning = (manner, scan, main) =>
    createWorld({ files: { "a.toy": "x\nx" }, script: { main }, settings: toy(manner, { scan }) });

  test.each([
    ["reports progress in stages", "pull", "stages"],
    ["only publishes diagnostics afterwards", "push", "unreported"],
    ["is slow and logs as pyright does", "pull", "pyright"],
  ])("requests wait for a server that %s", async (_, manner, scan) => {
    const w = await scanning(manner, scan, [references]);
    await w.run();
    expect(resultsOf(w, "main")).toEqual([ALL]);
  });

  test.each([
    ["definition", ALL],
    ["symbols", "a.toy:1: variable x\na.toy:2: variable x"],
  ])("a request for the project's %s waits too", async (action, answer) => {
    const w = await scanning("pull", "stages", [intel(action, "a.toy", "x")]);
    await w.run();
    expect(resultsOf(w, "main")).toEqual([answer]);
  });

  test("answers say that they may be incomplete once the wait is over, until the scan ends", async () => {
    async function endScan() {
      w.write("../log.go", "");
      await soon(() => w.read("../log")).toContain("scanned");
    }
    const w = await scanning("pull", "held", [references, references, after(endScan, references)]);
    const running = w.run();
    await soon(() => w.read("../log")).toContain("scanning");
    const now = performance.now.bind(performance);
    const clock = vi.spyOn(performance, "now").mockImplementation(() => now() + 30_000);
    onTestFinished(() => clock.mockRestore());
    await running;
    expect(resultsOf(w, "main")).toEqual([INCOMPLETE, INCOMPLETE, ALL]);
  });

  test("a server that reports no progress is asked anyway, and the answer says that it may be incomplete", async () => {
    const w = await scanning("push", "silent", [references]);
    await w.run();
    expect(resultsOf(w, "main")).toEqual([INCOMPLETE]);
  });

  test("the wait ends when the server exits", async () => {
    const w = await scanning("pull", "crash", [references]);
    await w.run();
    expect(resultsOf(w, "main")).toEqual([expect.stringContaining("It exited with 9")]);
  });
});
