import { deferred } from "../base/async.ts";
import { listOf } from "../base/text.ts";
import { fromRaw, type RawPath } from "./git/raw-path.ts";
import { withFilesLock } from "./merge/landing.ts";
import type { MergeServices } from "./merge/merge-queue.ts";
import type { SourceTree, StartPoint } from "./worktree/source-tree.ts";

const MAX_NAMED = 5;

interface PendingStart {
  /** The snapshot's tree, which is known before its commit. */
  tree: Promise<string>;
  point: Promise<StartPoint>;
}

/** Makes the commits that new worktrees start from. Children that start together share one snapshot. */
export class StartPoints {
  /** Snapshots that have been requested and have not begun, by `Source.key`. */
  readonly #pending = new Map<string, PendingStart>();
  readonly #reportedMissedFiles = new Set<RawPath>();

  constructor(private readonly services: MergeServices) {}

  /** Commits a snapshot of the source's current files. */
  from(source: SourceTree): PendingStart {
    const { key, checkout } = source;
    const waiting = this.#pending.get(key);
    if (waiting) return waiting;
    const taken = deferred<string>();
    const take = async () => {
      this.#pending.delete(key);
      const snapshot = await source.snapshot([], { isCommittedNext: true });
      taken.resolve(snapshot.tree);
      if (!source.worktree) this.#warnOfMissedFiles(snapshot.missed);
      return source.startFrom(snapshot);
    };
    const point = withFilesLock(this.services, checkout, take);
    const pending = { point, tree: taken.promise };
    this.#pending.set(key, pending);
    taken.promise.catch(() => {});
    point.catch((error) => {
      taken.reject(error);
      if (this.#pending.get(key) === pending) this.#pending.delete(key);
    });
    return pending;
  }

  #warnOfMissedFiles(paths: readonly RawPath[]): void {
    const unreported = paths.filter((path) => !this.#reportedMissedFiles.has(path));
    if (unreported.length === 0) return;
    for (const path of unreported) this.#reportedMissedFiles.add(path);
    const names = listOf(unreported.map(fromRaw), MAX_NAMED);
    this.services.warn(
      `Worktrees lack the untracked ${names}: too large, rejected by git, or a repository of its own. worktree.include can name files, and worktree.share folders.`,
    );
  }
}
