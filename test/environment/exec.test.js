import { expect, test } from "vitest";
import { CommandExecutor } from "../../src/environment/exec.ts";

test("commands that are asked for together begin in separate passes of the event loop, in order", async () => {
  const executor = new CommandExecutor({});
  const begun = [];
  let pass = 0;
  function countPasses() {
    pass++;
    if (begun.length < 3) setImmediate(countPasses);
  }
  setImmediate(countPasses);
  const exec = (command) => {
    async function confine() {
      begun.push(`${command} in ${pass}`);
      throw new Error("No sandbox.");
    }
    return executor.exec(command, { origin: { kind: "settings", confine }, signal: new AbortController().signal });
  };
  await Promise.allSettled(["a", "b", "c"].map(exec));
  expect(begun).toEqual(["a in 0", "b in 1", "c in 2"]);
});
