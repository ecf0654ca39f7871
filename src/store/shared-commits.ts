import { type Deferred, deferred } from "../base/async.ts";
import { type Database, StoreError } from "./database.ts";

interface Change {
  work(): unknown;
  committed: Deferred<unknown>;
}

/**
 * Commits the changes that several agents make at the same moment in one transaction, since a commit costs more than
 * most changes. They wait only for the microtasks that are already queued, and no lock is held meanwhile.
 */
export class SharedCommits {
  readonly #waiting: Change[] = [];

  constructor(private readonly db: Database) {}

  /** Resolves after the commit. If `work` throws, only its own writes are rolled back. */
  add<T>(work: () => T): Promise<T> {
    const committed = deferred<unknown>();
    if (this.#waiting.push({ work, committed }) === 1) void Promise.resolve().then(() => this.#commit());
    return committed.promise as Promise<T>;
  }

  #commit(): void {
    const changes = this.#waiting.splice(0);
    try {
      const run = changes.length === 1 ? ({ work }: Change) => work() : (change: Change) => this.#runApart(change);
      const results = this.db.transaction(() => changes.map(run));
      for (const [at, { committed }] of changes.entries()) committed.resolve(results[at]);
    } catch (error) {
      for (const { committed } of changes) committed.reject(error);
    }
  }

  #runApart({ work, committed }: Change): unknown {
    let result: unknown;
    this.db.run("SAVEPOINT change");
    try {
      result = work();
    } catch (error) {
      // SQLite may have rolled back the whole transaction.
      if (error instanceof StoreError) throw error;
      this.db.run("ROLLBACK TO change");
      committed.reject(error);
    }
    this.db.run("RELEASE change");
    return result;
  }
}
