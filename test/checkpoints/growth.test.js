import { expect, test } from "vitest";
import { CheckpointSelector } from "../../src/checkpoints/selection.ts";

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
