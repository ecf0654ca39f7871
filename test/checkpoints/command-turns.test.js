import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurnOfEvents } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { deferred } from "../../src/base/async.ts";
import { CommandTurns } from "../../src/checkpoints/record/command-turns.ts";
import { createCheckpointWorld } from "../support/checkpoints.js";
import { scratch } from "../support/folders.js";
import { bash, delegate, task } from "../support/script.js";

test("commands of agents in one directory lose no update of a file that they name", async () => {
  const names = ["a", "b", "c", "d"];
  const add = [bash("n=$(cat count); sleep 0.05; echo $((n + 1)) > count")];
  const script = Object.fromEntries(names.map((name) => [name, add]));
  const w = await createCheckpointWorld({ files: { count: "0\n" }, script });
  await w.prompt(delegate(...names.map((name) => task(name, { isolation: "none" }))));
  expect(w.read("count")).toBe("4\n");
});

function setUp() {
  const { cwd } = scratch({ a: "", b: "", "package.json": "{}" });
  const turns = new CommandTurns({ userHome: "/home/user", env: {} });
  const [started, first] = [[], deferred()];
  const run = (agent, command, signal = new AbortController().signal) =>
    turns.run(command, { agent, root: cwd, cwd, signal }, async () => started.push(agent) && { ended: first.promise });
  return { cwd, run, started, endAll: first.resolve };
}

test.each([
  ["sed -i s/x/y/ a", "bob", "echo x >> a", 1],
  ["npm install x", "bob", "npm install y", 1],
  ["sed -i s/x/y/ a", "bob", "sed -i s/x/y/ b", 2],
  ["sed -i s/x/y/ a", "ann", "sed -i s/x/y/ a", 2],
  ["echo x >> a; npm test", "bob", "echo y >> a", 2],
  ["until grep -q go a; do sleep 1; done; echo done > a", "bob", "echo go > a", 2],
  ["for i in 1 2 3; do [ -s a ] && break; sleep 1; done; rm a", "bob", "echo go > a", 2],
  ["for i in 1 2 3; do sed -i s/x/y/ a; sleep 1; done", "bob", "echo go > a", 1],
])("while ann runs %j and %s starts %j, %i run", async (first, agent, second, atOnce) => {
  const { run, started, endAll } = setUp();
  const both = Promise.all([run("ann", first), run(agent, second)]);
  await nextTurnOfEvents();
  expect(started).toHaveLength(atOnce);
  endAll();
  await both;
});

test("a command that has made its edit holds up no other while it runs the tests", async () => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => vi.useRealTimers());
  const { cwd, run, started, endAll } = setUp();
  await run("ann", "sed -i s/x/y/ a && npm test");
  const second = run("bob", "sed -i s/y/z/ a");
  await vi.advanceTimersByTimeAsync(5000);
  expect(started).toEqual(["ann"]);
  writeFileSync(join(cwd, "a"), "y");
  await vi.advanceTimersByTimeAsync(2000);
  expect(started).toEqual(["ann", "bob"]);
  endAll();
  await second;
});

test("a command that is stopped while it waits holds up no other", async () => {
  const { run, started, endAll } = setUp();
  await run("ann", "echo > a");
  await expect(run("bob", "echo > a", AbortSignal.abort(new Error("stopped")))).rejects.toThrow("stopped");
  endAll();
  await run("cat", "echo > a");
  expect(started).toEqual(["ann", "cat"]);
});
