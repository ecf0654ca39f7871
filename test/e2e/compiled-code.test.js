import { execFileSync } from "node:child_process";
import { cpSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { answerOf } from "../support/model-server.js";
import { GO } from "../support/script.js";
import { createWorld } from "../support/world.js";

test("a plain Node accepts the compiled code that the build stored", () => {
  const check = `
    const chunk = "dist/program/program.js";
    const cachedData = fs.readFileSync(chunk + "." + process.version + "-" + process.arch);
    new vm.Script(fs.readFileSync(chunk, "utf8"), { cachedData }).cachedDataRejected`;
  expect(execFileSync(process.execPath, ["--print", check], { encoding: "utf8", env: {} }).trim()).toBe("false");
});

test("runs without it, as under another version of Node", async () => {
  const w = await createWorld();
  const copy = join(w.root, "covey");
  cpSync("dist", join(copy, "dist"), { recursive: true, filter: (path) => !path.includes(process.version) });
  cpSync("package.json", join(copy, "package.json"));
  symlinkSync(resolve("node_modules"), join(copy, "node_modules"));
  const { stdout } = await w.start(["-p", GO], { command: join(copy, "dist/covey.js") }).ended;
  expect(stdout.trim()).toBe(answerOf("main"));
});

test("runs when V8 refuses it, as under other flags", async () => {
  const w = await createWorld({ env: { NODE_OPTIONS: "--max-old-space-size=512" } });
  expect((await w.cli("-p", GO)).stdout.trim()).toBe(answerOf("main"));
});
