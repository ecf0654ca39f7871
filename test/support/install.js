import { execFile } from "node:child_process";
import { cpSync, existsSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, inject } from "vitest";
import { APIS, answerOf } from "./model-server.js";
import { call, delegate, GO, task } from "./script.js";
import { createWorld } from "./world.js";

/** npm may need the machine's proxy, but not its keys, nor what the outer `npm run` says about this checkout. */
const LEFT_OUT = /^npm_(package|lifecycle|config_local_prefix)|^ANTHROPIC_|API_KEY$/;
const env = Object.fromEntries(Object.entries(inject("machineEnv")).filter(([name]) => !LEFT_OUT.test(name)));

export const run = async (cwd, program, ...args) => (await promisify(execFile)(program, args, { cwd, env })).stdout;

/** A repository of the files as they are now, with nothing installed or built. */
export async function freshClone(root) {
  const clone = join(root, "clone");
  const files = await run(".", "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard");
  for (const file of files.split("\0").filter(existsSync)) cpSync(file, join(clone, file));
  await run(clone, "git", "init", "-q");
  await run(clone, "git", "add", "-A");
  await run(clone, "git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", "commit", "-qm", "Copy");
  return clone;
}

export async function expectToWork(command) {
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
