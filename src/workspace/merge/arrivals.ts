import { deferred, waitAtMost } from "../../base/async.ts";

const MAX_WAIT_MS = 2000;

/**
 * The worktrees whose work is being read, and is about to join a merge queue. A batch waits for them, since work that
 * just misses it must wait for its whole check.
 */
export class Arrivals {
  readonly #expected = new Map<string, { arrive(): void; ended: Promise<void> }>();

  expect(worktree: string): void {
    const { promise, resolve } = deferred();
    this.#expected.set(worktree, { arrive: resolve, ended: waitAtMost(MAX_WAIT_MS, promise) });
  }

  /** Its work has joined a queue, or will not. */
  end(worktree: string): void {
    this.#expected.get(worktree)?.arrive();
    this.#expected.delete(worktree);
  }

  /** Waits for those that are expected now, and not for later ones, so that a steady stream cannot hold a batch back. */
  async wait(): Promise<void> {
    await Promise.all([...this.#expected.values()].map(({ ended }) => ended));
  }
}
