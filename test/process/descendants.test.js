import { spawn } from "node:child_process";
import { join } from "node:path";
import { build } from "esbuild";
import { expect, onTestFinished } from "vitest";
import { scratch } from "../support/folders.js";
import { testOnLinux } from "../support/prerequisites.js";
import { lingerer } from "../support/processes.js";

testOnLinux("a program's detached process ends when Covey is killed", async () => {
  const [{ root }, orphan] = [scratch(), await lingerer()];
  const contents = `import { spawn } from "node:child_process";
    import { watchDescendants } from "./src/process/descendants.ts";
    const { env } = watchDescendants("bash", process.env.PATH);
    spawn("bash", ["-c", process.argv[2]], { env: { ...process.env, ...env }, stdio: "ignore" });
    process.stdin.resume();`;
  const outfile = join(root, "covey.cjs");
  await build({ stdin: { contents, resolveDir: "." }, bundle: true, platform: "node", outfile });
  const covey = spawn(process.execPath, [outfile, `setsid ${orphan.command} &`]);
  onTestFinished(() => covey.kill("SIGKILL"));
  await orphan.started;
  covey.kill("SIGKILL");
  expect(await orphan.died).toBe(true);
});
