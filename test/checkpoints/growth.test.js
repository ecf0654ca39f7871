import * as fs from "node:fs";
import { expect, test, vi } from "vitest";
import { CheckpointSelector } from "../../src/checkpoints/selection.ts";
import { removeFile } from "../../src/workspace/disk.ts";
import { scratch } from "../support/folders.js";

vi.mock("node:fs", async (original) => {
  const real = await original();
  return { ...real, readdirSync: vi.fn(real.readdirSync) };
});

test("picking checkpoints does not search all of them for each one's merge", () => {
  let looks = 0;
  const checkpoint = (number, place, source) => ({
    ...{ number, place, agent: "child", revertedBy: null, authorship: "known", files: [] },
    get source() {
      looks++;
      return source;
    },
  });
  const all = Array.from({ length: 100 }, (_, n) => [
    checkpoint(2 * n, `worktree-${n}`),
    checkpoint(2 * n + 1, "/project", `worktree-${n}`),
  ]).flat();
  const selector = new CheckpointSelector({ checkpoints: { inSession: () => all } }, "session", "/project");
  expect(selector.where(() => true).certain).toHaveLength(100);
  expect(looks).toBeLessThan(5 * all.length);
});

test("removing a folder's files does not list it for each, and the last takes the folder with it", () => {
  const { cwd, path } = scratch({ "src/deep/a": "", "src/deep/b": "", "src/deep/c": "" });
  for (const name of ["a", "b", "c"]) removeFile(cwd, `src/deep/${name}`, () => false);
  expect([fs.readdirSync.mock.calls.length, fs.existsSync(path("src"))]).toEqual([0, false]);
});
