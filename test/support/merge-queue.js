import { join } from "node:path";
import { vi } from "vitest";
import { Locks } from "../../src/workspace/locks.ts";

/** Takes the project's merge lock, as another Covey would, so that merges wait and then form one batch. */
export const holdMerges = ({ home, cwd }) => new Locks(home).inGitDir(join(cwd, ".git")).acquire("merges");

export const until = (holds) => vi.waitUntil(holds, { timeout: 60_000, interval: 10 });

/** Queues the worktrees' merges in order, before any can begin. Resolves with a promise of each one's verdict. */
export async function queueTogether(w, worktrees, optionsFor = () => ({})) {
  const lock = await holdMerges(w);
  const verdicts = [];
  for (const worktree of worktrees) {
    verdicts.push(w.merge(worktree, optionsFor(worktree)));
    await until(() => worktree.record.proof);
  }
  lock.release();
  return verdicts;
}
