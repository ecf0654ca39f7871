// Installs from the registry, so `npm test` leaves this out. Run it with `npm run test:install`.
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { scratch } from "../support/folders.js";
import { serve } from "../support/http.js";
import { expectToWork, freshClone, run } from "../support/install.js";
import { createWorld, localServersAt } from "../support/world.js";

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
