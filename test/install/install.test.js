// Installs from the registry, so `npm test` leaves this out. Run it with `npm run test:install`.
import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, inject, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { scratch } from "../support/folders.js";
import { serve } from "../support/http.js";
import { APIS, answerOf } from "../support/model-server.js";
import { call, delegate, GO, task } from "../support/script.js";
import { createWorld, localServersAt } from "../support/world.js";

/** npm may need the machine's proxy, but not its keys, nor what the outer `npm run` says about this checkout. */
const LEFT_OUT = /^npm_(package|lifecycle|config_local_prefix)|^ANTHROPIC_|API_KEY$/;
const env = Object.fromEntries(Object.entries(inject("machineEnv")).filter(([name]) => !LEFT_OUT.test(name)));

const run = async (cwd, program, ...args) => (await promisify(execFile)(program, args, { cwd, env })).stdout;

/** A repository of the files as they are now, with nothing installed or built. */
async function freshClone(root) {
  const clone = join(root, "clone");
  const files = await run(".", "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard");
  for (const file of files.split("\0").filter(existsSync)) cpSync(file, join(clone, file));
  await run(clone, "git", "init", "-q");
  await run(clone, "git", "add", "-A");
  await run(clone, "git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", "commit", "-qm", "Copy");
  return clone;
}

async function expectToWork(command) {
  for (const api of APIS) {
    const script = {
      main: [delegate(task("child", { role: "explorer" }))],
      child: [call("grep", { pattern: "needle" })],
    };
    const w = await createWorld({ api, script, files: { f: "needle" } });
    expect(await w.start(["-p", GO], { command }).ended).toMatchObject({ code: 0, stdout: `${answerOf("main")}\n` });
    expect(w.model.of("child")[1].news).toBe("f:1:needle");
  }
  const w = await createWorld({ script: { undefined: { text: "[]" } } });
  w.write(join(w.home, "extensions/one.js"), 'import "covey/api"; export default () => {};');
  const { stdout, stderr } = await w.start(["workflow", "run", "review-diff"], { command }).ended;
  expect([JSON.parse(stdout).anglesThatFailed, stderr]).toEqual([[], expect.not.stringContaining("Skipped")]);
}

test("npm start installs and builds a fresh clone, and its packed tarball works elsewhere", async () => {
  const { root } = scratch();
  const clone = await freshClone(root);
  const { url } = await serve((_, response) => response.writeHead(404).end());
  const noServers = Object.entries(localServersAt(url)).map((entry) => entry.join("="));
  const started = await run(clone, "env", ...noServers, `COVEY_HOME=${root}/home`, `TMPDIR=${root}`, "npm", "start");
  expect(started).toMatch(/no API key was found.*scripted.*Export CSV +merged/s);

  await run(clone, "npm", "pack", "--pack-destination", root);
  const prefix = join(root, "global");
  await run(root, "npm", "install", "--global", "--prefix", prefix, `./covey-${manifest.version}.tgz`);
  expect(await run(root, join(prefix, "bin/covey"), "--version")).toBe(`${manifest.version}\n`);
  expect(readFileSync(join(prefix, "lib/node_modules/covey/dist/THIRD-PARTY-NOTICES.txt"), "utf8")).toContain(
    "commander",
  );
  await expectToWork(join(prefix, "bin/covey"));

  const w = await createWorld();
  const worker = () =>
    w.start(["worker", "--repo", join(root, "no-such.git")], { command: join(prefix, "bin/covey") }).ended;
  expect((await worker()).stderr).toContain("@temporalio/worker, which is not installed");
  mkdirSync(join(prefix, "lib/node_modules/@temporalio"));
  symlinkSync(join(clone, "node_modules/@temporalio/worker"), join(prefix, "lib/node_modules/@temporalio/worker"));
  expect((await worker()).stderr).toContain("no-such.git");
});

async function installFromGit(...flags) {
  const { root } = scratch();
  const prefix = join(root, "target");
  mkdirSync(prefix);
  await run(prefix, "npm", "install", ...flags, "--prefix", prefix, `git+file://${await freshClone(root)}`);
  return prefix;
}

test("installs from a git URL into a project", async () => {
  await expectToWork(join(await installFromGit(), "node_modules/.bin/covey"));
});

// Here npm races with itself, as scripts/prepare.mjs explains.
test("installs from a git URL globally", { retry: 2 }, async () => {
  await expectToWork(join(await installFromGit("--global"), "bin/covey"));
});
