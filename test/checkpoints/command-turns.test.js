import { setImmediate as nextTurnOfEvents } from "node:timers/promises";
import { expect, test } from "vitest";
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
  return { run, started, endAll: first.resolve };
}

test.each([
  ["sed -i s/x/y/ a", "bob", "echo x >> a", 1],
  ["npm install x", "bob", "npm install y", 1],
  ["sed -i s/x/y/ a", "bob", "sed -i s/x/y/ b", 2],
  ["sed -i s/x/y/ a", "ann", "sed -i s/x/y/ a", 2],
  ["echo x >> a; npm test", "bob", "echo y >> a", 2],
])("while ann runs %j and %s starts %j, %i run", async (first, agent, second, atOnce) => {
  const { run, started, endAll } = setUp();
  const both = Promise.all([run("ann", first), run(agent, second)]);
  await nextTurnOfEvents();
  expect(started).toHaveLength(atOnce);
  endAll();
  await both;
});

test("a command that is stopped while it waits holds up no other", async () => {
  const { run, started, endAll } = setUp();
  await run("ann", "echo > a");
  await expect(run("bob", "echo > a", AbortSignal.abort(new Error("stopped")))).rejects.toThrow("stopped");
  endAll();
  await run("cat", "echo > a");
  expect(started).toEqual(["ann", "cat"]);
});
