// Installs from the registry, so `npm test` leaves this out. Run it with `npm run test:install`.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "vitest";
import { scratch } from "../support/folders.js";
import { expectToWork, freshClone, run } from "../support/install.js";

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
