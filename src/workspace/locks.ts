import { hash } from "node:crypto";
import { chmodSync, existsSync, mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { deferred, untilAborted } from "../base/async.ts";
import { type Lease, takeLease } from "../store/lease.ts";

/** The polling interval. There is no portable way to block on another process's lock. */
const RETRY_MS = 25;

export const digestOf = (text: string): string => hash("sha256", text).slice(0, 16);

/** The folder inside a git folder where Covey keeps its state for that working tree. */
export const stateFolderOf = (gitDir: string): string => join(gitDir, "covey");

/**
 * Named locks, shared by all Covey processes that use the same lock folder. A lock is released when its process dies.
 */
export class Locks {
  constructor(
    private readonly folder: string,
    /** For each lock file, a promise that settles when the last waiter in this process is done. */
    private readonly queueTails = new Map<string, Promise<unknown>>(),
    /** The git folder that contains the lock folder, if any. */
    private readonly gitDir?: string,
  ) {}

  /**
   * Returns locks kept in a git folder, which also exclude Covey processes with other user directories. If the git
   * folder is gone, it is not recreated, and these locks are returned instead.
   */
  inGitDir(gitDir: string): Locks {
    return existsSync(gitDir) ? new Locks(join(stateFolderOf(gitDir), "locks"), this.queueTails, gitDir) : this;
  }

  tryAcquire(name: string): Lease | null {
    const file = this.#fileOf(name);
    if (this.gitDir && !existsSync(file)) createSharedFile(file, this.gitDir);
    return takeLease(file);
  }

  async acquire(name: string, signal?: AbortSignal): Promise<Lease> {
    for (; ; await sleep(RETRY_MS)) {
      signal?.throwIfAborted();
      const lease = this.tryAcquire(name);
      if (lease) return lease;
    }
  }

  /**
   * Runs `work` under the lock. Callers in this process are served in order. The signal cancels the wait, but not work
   * that has begun.
   */
  async withLock<T>(name: string, work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    const file = this.#fileOf(name);
    const previous = this.queueTails.get(file) ?? Promise.resolve();
    const done = deferred();
    this.queueTails.set(
      file,
      previous.then(() => done.promise),
    );
    try {
      await (signal ? untilAborted(previous, signal) : previous);
      const lease = await this.acquire(name, signal);
      return await work().finally(() => lease.release());
    } finally {
      done.resolve();
    }
  }

  /** Deletes the lock file. Call it only for a name that will never be used again. */
  remove(name: string): void {
    rmSync(this.#fileOf(name), { force: true });
  }

  #fileOf(name: string): string {
    return join(this.folder, digestOf(name));
  }
}

/**
 * Creates a lock file with the git folder's permissions, so that every account that may work in the repository can take
 * the lock.
 */
function createSharedFile(file: string, gitDir: string): void {
  const { mode } = statSync(gitDir);
  for (const folder of [stateFolderOf(gitDir), dirname(file)])
    if (mkdirSync(folder, { recursive: true })) chmodSync(folder, mode);
  writeFileSync(file, "", { flag: "a" });
  chmodSync(file, mode & 0o666);
}
