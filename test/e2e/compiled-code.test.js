import { cpSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { answerOf } from "../support/model-server.js";
import { GO } from "../support/script.js";
import { createWorld } from "../support/world.js";

test("V8 accepts the compiled code of every chunk, even one that loads late", async () => {
  const w = await createWorld();
  const watcher = join(w.root, "watcher.cjs");
  w.write(
    watcher,
    `const { prototype } = require("node:vm").Script;
    const { runInThisContext } = prototype;
    prototype.runInThisContext = function () {
      console.error("Rejected:", this.cachedDataRejected);
      return runInThisContext.call(this);
    };`,
  );
  w.env.NODE_OPTIONS = `--require "${watcher}"`;
  const { stderr } = await w.cli("-p", GO);
  expect(new Set(stderr.match(/Rejected: .*/g))).toEqual(new Set(["Rejected: false"]));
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
