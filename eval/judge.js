// Runs a task's hidden tests on what the agent left in the repository.
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { runNode } from "./run-node.js";

const TIMEOUT_MS = 30_000;
const MAX_LINES = 2000;

export async function judge(task, { repository, keylessEnv }, { signal, timeoutMs = TIMEOUT_MS } = {}) {
  const source = readFileSync(task.hiddenTests, "utf8");
  const file = join(repository, basename(task.hiddenTests));
  // The agent may have deleted its directory, or put something else at this path.
  mkdirSync(repository, { recursive: true });
  rmSync(file, { recursive: true, force: true });
  writeFileSync(file, source);

  const lines = [];
  let passed = 0;
  function onLine(line) {
    if (lines.length < MAX_LINES) lines.push(line);
    if (/^# pass \d+$/.test(line)) passed = Number(line.split(" ")[2]);
  }
  const place = { cwd: repository, env: keylessEnv, timeoutMs, signal, onLine };
  const { code, timedOut, stderr } = await runNode(["--test-reporter=tap", file], place);

  // The exit code alone would pass a project that calls process.exit(0) before the tests have run.
  const declared = source.match(/^test\(/gm).length;
  const summary = timedOut ? "The tests hit their time limit." : `${passed} of ${declared} tests passed.`;
  return {
    solved: code === 0 && !timedOut && passed === declared,
    output: `${[summary, ...lines].join("\n")}\n${stderr}`,
  };
}
