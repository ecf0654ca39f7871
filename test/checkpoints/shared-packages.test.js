import { linkSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { createRepositoryWorld } from "../support/repository.js";
import { requireSandbox } from "../support/sandbox.js";
import { bash, call } from "../support/script.js";

test("a change to an installed file leaves the copy that it is linked to in a cache", async () => {
  const [edited, appended] = ["node_modules/a/index.js", ".venv/lib/python3/site-packages/b.py"];
  const w = await createRepositoryWorld({
    files: { ".gitignore": "node_modules\n.venv\n" },
    settings: { permissions: { mode: "auto" } },
    script: {
      main: [
        call("read", { path: edited }),
        call("edit", { path: edited, old_string: "old", new_string: "new" }),
        bash(`echo more >> ${appended}`),
      ],
    },
  });
  for (const [at, name] of [edited, appended].entries()) {
    w.write(name, "old\n");
    linkSync(w.path(name), w.path(`../cached${at}`));
  }
  await w.run();
  expect([edited, appended, "../cached0", "../cached1"].map((name) => w.read(name))).toEqual([
    "new\n",
    "old\nmore\n",
    "old\n",
    "old\n",
  ]);
});

test("a sandboxed command does not edit a file in the user's download cache unasked", async ({ skip, task }) => {
  requireSandbox({ skip, task });
  const w = await createRepositoryWorld({
    files: { a: "1\n" },
    settings: { permissions: { mode: "edits" } },
    script: { main: [bash("sed -i s/old/new/ ~/.cargo/registry/src/a/lib.rs")] },
  });
  const file = `${w.userHome}/.cargo/registry/src/a/lib.rs`;
  w.write(file, "old\n");
  const { refused } = await w.run();
  expect(refused).toMatchObject([{ reason: expect.stringContaining("other projects use too") }]);
  expect(readFileSync(file, "utf8")).toBe("old\n");
});
