import { execFileSync } from "node:child_process";
import { appendFileSync, cpSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { judge } from "../../eval/judge.js";
import { withScratch } from "../../eval/scratch.js";
import { loadTasks } from "../../eval/tasks.js";
import { readUserSetup } from "../../eval/user-setup.js";
import { scratch } from "../support/folders.js";
import { lingerer } from "../support/processes.js";

const tasks = loadTasks();
const newUser = () => readUserSetup({ PATH: process.env.PATH, HOME: scratch().userHome, MOCK_KEY: "dummy-key-1" });
const solve = (task, { repository }) => cpSync(task.solution, repository, { recursive: true });

/** Judges the first task's solution with `code` added to it. */
const judgeWith = (code, options) =>
  withScratch(tasks[0], newUser(), (place) => {
    solve(tasks[0], place);
    appendFileSync(join(place.repository, "src/age.js"), code);
    return judge(tasks[0], place, options);
  });

test.for(tasks)("the hidden tests of $name fail on its project and pass on its solution", (task) =>
  withScratch(task, newUser(), async (place) => {
    expect((await judge(task, place)).solved).toBe(false);
    solve(task, place);
    const { solved, output } = await judge(task, place);
    expect(solved, output).toBe(true);
  }),
);

test("a run starts from one commit that holds only the project", () =>
  withScratch(tasks[0], newUser(), ({ repository, keylessEnv }) => {
    const git = (...args) => execFileSync("git", args, { cwd: repository, env: keylessEnv, encoding: "utf8" });
    expect(git("rev-list", "--all", "--count")).toBe("1\n");
    expect(git("ls-files")).toBe("package.json\nsrc/age.js\n");
    expect(git("status", "--porcelain", "--ignored")).toBe("");
  }));

test("code that exits with 0 on import does not pass", async () => {
  expect((await judgeWith("process.exit(0);")).solved).toBe(false);
});

test("code that never ends fails at the tests' time limit", async () => {
  const verdict = await judgeWith("for (;;);", { timeoutMs: 200 });
  expect(verdict).toEqual({ solved: false, output: expect.stringContaining("time limit") });
});

test("the hidden tests run without the user's keys", async () => {
  expect((await judgeWith("console.log('key:', process.env.MOCK_KEY);")).output).toContain("key: undefined");
});

test("a process that the judged code started ends with the tests", async () => {
  const { command, started, died } = await lingerer();
  const stop = new AbortController();
  const code = `(await import("node:child_process")).execSync(${JSON.stringify(command)});`;
  const verdict = judgeWith(code, { signal: stop.signal });
  await started;
  stop.abort();
  expect((await verdict).solved).toBe(false);
  await died;
});
