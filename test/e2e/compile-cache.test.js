import { spawnSync } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { runInThisContext } from "node:vm";
import { expect, test } from "vitest";
import { asFunction } from "../../scripts/build/as-function.mjs";
import { withFasterSpreads } from "../../scripts/build/faster-spreads.mjs";
import { scratch } from "../support/folders.js";
import { answerOf } from "../support/model-server.js";
import { bash, GO } from "../support/script.js";
import { createWorld, KEY } from "../support/world.js";

const ANSWERED = { code: 0, stdout: `${answerOf("main")}\n` };

/** A piece of text that only that deferred chunk has. */
const SIGNS = {
  zod: "$ZodString",
  unbash: "unterminated array subscript",
  jsonc: "InvalidCommentToken",
  deferred: 'get"src/workspace/',
  policy: 'get"src/policy/',
};

const filesIn = (folder) =>
  readdirSync(folder, { recursive: true })
    .map((path) => join(folder, path))
    .filter((path) => statSync(path).isFile());

const largestIn = (folder) => filesIn(folder).sort((a, b) => statSync(b).size - statSync(a).size)[0];

/** With other flags for V8, the shipped code does not fit, as on another Node. */
async function worldWithAnotherV8() {
  const w = await createWorld();
  w.env.NODE_OPTIONS = "--stack-trace-limit=7";
  return { ...w, cache: join(w.home, "compile-cache") };
}

test("the build ships compiled code for every chunk, and none holds Temporal's client", () => {
  const chunks = filesIn("dist/command");
  const namesOf = (files) => files.map((path) => path.split("/").at(-1));
  expect(namesOf(filesIn("dist/compile-cache"))).toEqual(namesOf(chunks));
  expect(chunks.filter((path) => readFileSync(path, "latin1").includes("temporal.api."))).toEqual([]);
});

test("on another Node, compiled code is kept in the user directory, grows with use, and is then left alone", async () => {
  const w = await worldWithAnotherV8();
  await w.cli("--version");
  const file = largestIn(w.cache);
  const forVersion = statSync(file);
  expect(await w.cli("-p", GO)).toMatchObject(ANSWERED);
  const forPrompt = statSync(file);
  expect(forPrompt.size).toBeGreaterThan(forVersion.size);
  await w.cli("--version");
  expect(statSync(file).ino).toBe(forPrompt.ino);
});

test("nothing is cached once V8's flags have changed, as they do for many agents", async () => {
  const w = await worldWithAnotherV8();
  const change = join(w.root, "change.cjs");
  writeFileSync(change, 'setImmediate(() => require("node:v8").setFlagsFromString("--heap-growing-percent=50"));');
  w.env.NODE_OPTIONS += ` --require ${change}`;
  expect(await w.cli("-p", GO)).toMatchObject(ANSWERED);
  expect(existsSync(w.cache)).toBe(false);
});

test("a start with no settings loads nothing that is deferred, and a tool call loads what it needs", async () => {
  const w = await createWorld({ script: { main: [bash("true")] } });
  const spy = join(w.root, "spy.cjs");
  writeFileSync(
    spy,
    `const vm = require("node:vm"), http = require("node:http"), { Script } = vm, { request } = http;
    const loaded = new Set();
    vm.Script = function (source, options) {
      for (const [name, sign] of Object.entries(${JSON.stringify(SIGNS)})) if (source.includes(sign)) loaded.add(name);
      return new Script(source, options);
    };
    http.request = (...args) => (console.error("Loaded:", [...loaded].sort().join()), request(...args));`,
  );
  rmSync(join(w.home, "settings.json"));
  Object.assign(w.env, { NODE_OPTIONS: `--require ${spy}`, ANTHROPIC_BASE_URL: w.model.url, ANTHROPIC_API_KEY: KEY });
  const { stderr } = await w.cli("-p", GO);
  // If the first list has "deferred" or "policy", a start uses a file that scripts/build/deferred-code.mjs must name.
  expect(stderr.match(/^Loaded:.*/gm)).toEqual(["Loaded: ", "Loaded: deferred,policy,unbash,zod"]);
});

test.each([
  [true, 0],
  [false, 1],
])("a session that has run long (%s) when its files are deleted ends with code %i", async (isLong, code) => {
  const w = await createWorld({ script: { main: [bash("true")] } });
  const upgrade = join(w.root, "upgrade.cjs");
  // The loader sets the first timer. By the first request its time has come, or never does.
  writeFileSync(
    upgrade,
    `const fs = require("node:fs"), http = require("node:http");
    const { readFileSync } = fs, { request } = http, realSetTimeout = setTimeout;
    let onLongRun, isUpgraded = false;
    globalThis.setTimeout = (callback) => {
      [onLongRun, globalThis.setTimeout] = [callback, realSetTimeout];
      return { unref() {} };
    };
    fs.readFileSync = (path, ...more) => readFileSync(isUpgraded && /dist.command/.test(path) ? path + ".gone" : path, ...more);
    http.request = (...args) => {
      if (${isLong} && !isUpgraded) onLongRun();
      isUpgraded = true;
      return request(...args);
    };`,
  );
  rmSync(join(w.home, "settings.json"));
  const env = { NODE_OPTIONS: `--require ${upgrade}`, ANTHROPIC_BASE_URL: w.model.url, ANTHROPIC_API_KEY: KEY };
  Object.assign(w.env, env);
  const { stderr, ...ending } = await w.cli("-p", GO);
  expect([ending.code, stderr.includes("Covey was upgraded or removed")]).toEqual([code, !isLong]);
});

test("a cut file is replaced, and the code of other builds is removed", async () => {
  const w = await worldWithAnotherV8();
  const older = join(w.cache, "an-older-build");
  mkdirSync(older, { recursive: true });
  await w.cli("--version");
  expect(existsSync(older)).toBe(false);
  const file = largestIn(w.cache);
  truncateSync(file, 100_000);
  expect(await w.cli("-p", GO)).toMatchObject(ANSWERED);
  expect(statSync(file).size).toBeGreaterThan(100_000);
});

test("shipped code that V8 rejects is cached in the user directory instead", async () => {
  const w = await createWorld();
  const damage = join(w.root, "damage.cjs");
  writeFileSync(
    damage,
    `const fs = require("node:fs"), { readFileSync } = fs;
    fs.readFileSync = (path, ...more) => (/dist.compile-cache/.test(path) ? Buffer.alloc(64) : readFileSync(path, ...more));`,
  );
  w.env.NODE_OPTIONS = `--require ${damage}`;
  expect((await w.cli("--version")).code).toBe(0);
  expect(statSync(largestIn(join(w.home, "compile-cache"))).size).toBeGreaterThan(100_000);
});

test("the command needs neither getBuiltinModule nor require of an ES module, which an early Node 22 lacks", async () => {
  const w = await createWorld();
  const older = join(w.root, "older.cjs");
  writeFileSync(older, "delete process.getBuiltinModule;");
  w.env.NODE_OPTIONS = `--require ${older}`;
  expect(await w.cli("-p", GO)).toMatchObject(ANSWERED);
  const probe = 'require("#temporal-client").Connection.name';
  expect(spawnSync(process.execPath, ["--no-experimental-require-module", "-e", probe]).status).toBe(0);
});

test("a cache that cannot be written is no error, and does not create the user directory", async () => {
  const w = await worldWithAnotherV8();
  writeFileSync(w.cache, "A file is in the way.");
  expect(await w.cli("--version")).toMatchObject({ code: 0, stderr: "" });
  w.env.COVEY_HOME = join(w.root, "new");
  expect([(await w.cli("--version")).code, existsSync(w.env.COVEY_HOME)]).toEqual([0, false]);
});

test("a chunk keeps its meaning as a function in ASCII", async () => {
  const source = await asFunction(`import { a } from "./a.js";
    export const seen = [a, import("./b.js"), import.meta.url, 'import("text")', /^[é😀]+$/u.test("é😀"), "план"];`);
  const chunk = {};
  const via = (how) => (specifier) => (how === "require" ? { a: specifier } : `${how} ${specifier}`);
  runInThisContext(source)(chunk, via("require"), via("import"), "file:///covey.cjs");
  expect(chunk.exports.seen).toEqual(["./a.js", "import ./b.js", "file:///covey.cjs", 'import("text")', true, "план"]);
  expect(Buffer.byteLength(source)).toBe(source.length);
});

test("a build without git still ships the code that its first run compiled", () => {
  const { cwd, root, read } = scratch({
    "dist/command/a.js": "",
    "dist/covey.cjs": `const fs = require("node:fs"), folder = process.env.HOME + "/.covey/compile-cache/key";
      fs.mkdirSync(folder, { recursive: true });
      fs.writeFileSync(folder + "/a.js", "compiled");`,
  });
  const script = new URL("../../scripts/build/precompile.mjs", import.meta.url);
  const args = ["-e", `import("${script}").then(({ precompile }) => precompile())`];
  const { status } = spawnSync(process.execPath, args, { cwd, env: { PATH: root } });
  expect([status, read("dist/compile-cache/key/a.js")]).toEqual([0, "compiled"]);
});

test("only an object that begins with a spread and goes on is rewritten, also inside another", () => {
  const untouched = 'let { ...rest } = { ...a }, text = "{ ...a, b }", later = { b, ...a };';
  expect(withFasterSpreads(`${untouched} x = { ...{ ...a, b }, c };`)).toBe(
    `${untouched} x = { ...null,...{ ...null,...a, b }, c };`,
  );
});
