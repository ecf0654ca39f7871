// A turn with a real session, git remote and checkout.
import { expect, test } from "vitest";
import { createRemoteWorld, remote } from "../support/remote-world.js";
import { requireSandbox } from "../support/sandbox.js";
import { bash, call, delegate, isolated } from "../support/script.js";
import { KEY } from "../support/world.js";

const sent = (request) => JSON.stringify(request.body);

test("a remote child starts children on its worker, but no remote ones, and no file brings the worker's key", async () => {
  const a = [delegate(remote("c")), delegate(isolated("b")), call("write", { path: "key.txt", content: KEY })];
  const w = await createRemoteWorld({
    script: { main: [delegate(remote("a"))], a, b: [bash("echo $WHERE > b.txt")] },
    files: { "README.md": "Hello.\n" },
    workerSettings: { subagents: { background: false } },
  });
  await w.run();
  expect(sent(w.model.of("a")[1])).toContain("no remote agent can start");
  expect(w.files()).toEqual({ "README.md": "Hello.\n", "b.txt": "east\n" });
});

test("sandboxed commands can use git and change the checkout", async (context) => {
  requireSandbox(context);
  const w = await createRemoteWorld({
    script: { main: [delegate(remote("a"))], a: [bash("git show HEAD:README.md > copy.md && git add copy.md")] },
    files: { "README.md": "Hello.\n" },
    workerSettings: { permissions: { mode: "edits" } },
  });
  await w.run();
  expect(w.files()["copy.md"]).toBe("Hello.\n");
  expect(sent(w.model.of("main").at(-1))).toContain("Failed commands: none");
});
