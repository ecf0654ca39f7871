// Changing many files of a working tree as one. From the first file to the last it is synchronous, and recorded in the store.
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describeFullDisk, explainWrite, freeBytesAt } from "../base/disk-trouble.ts";
import { StoreError } from "../store/database.ts";
import type { LandingRecord } from "../store/landings.ts";
import { contentAt, draftOf, hasContent, isSame, putContent, removeContent, statsAt } from "./disk.ts";
import { isAtOrBelow, type RawPath, toRaw } from "./raw-path.ts";
import type { WorkspaceServices } from "./services.ts";

type Side = "old" | "new";

/** For each file: the rest of its last block, and a folder to hold it. */
const OVERHEAD_BYTES = 8192;

/** While `work` runs, no merge is on its way into the working tree, and none is left there half-applied. */
export function withSteadyFiles<T>(services: WorkspaceServices, root: string, work: () => Promise<T>): Promise<T> {
  return services.locks.hold(`files of ${root}`, async () => {
    // A landing is made only under this lock, so one that is found here has lost its process.
    const interrupted = services.store.landings.unfinished().find((landing) => landing.root === root);
    if (interrupted) new Landing(services, interrupted).recover();
    return work();
  });
}

export class Landing {
  constructor(
    private readonly services: WorkspaceServices,
    private readonly record: LandingRecord,
  ) {}

  /** Returns false, having changed nothing, if a file is no longer as it was staged. */
  apply(): boolean {
    if (!this.record.paths.every((path) => this.#holds(path, "old"))) return false;
    this.#requireRoom();
    this.services.store.landings.begin(this.record);
    return this.#finishOrUndo();
  }

  /** Finishes it, unless someone has changed one of its files since the crash. Then the others are put back. */
  recover(): void {
    const { root, paths, worktree, staging } = this.record;
    const { warn, store } = this.services;
    if (!existsSync(root) || !existsSync(staging)) {
      store.landings.end(root);
      warn(
        `The interrupted merge of worktree ${worktree} cannot go on, as ${existsSync(root) ? staging : root} is gone.`,
      );
      return;
    }
    for (const draft of new Set(paths.map(draftOf)))
      if (hasContent(root, draft)) removeContent(root, draft, () => true);
    const done = this.#finishOrUndo() ? "Finished" : "Undid";
    rmSync(staging, { recursive: true, force: true });
    warn(`${done} the merge of worktree ${worktree} into ${root}, which a crash had interrupted.`);
  }

  #finishOrUndo(): boolean {
    const { store } = this.services;
    const { root, paths, worktree, base } = this.record;
    try {
      const isUntouched = paths.every((path) => this.#holds(path, "old") || this.#holds(path, "new"));
      if (!isUntouched || !this.#move("old", "new")) {
        this.#undo();
        return false;
      }
    } catch (error) {
      const cause = explainWrite(error, root);
      throw new Error(`Writing to ${root} failed, and ${this.#undoAfterFailure()}: ${cause}`);
    }
    const added = paths.filter((path) => !this.#staged(path, "old"));
    store.transaction(() => {
      store.landings.noteMerged(this.record, added);
      if (base) store.worktrees.update(worktree, { base, hasMerged: true, unresolved: null });
      store.landings.end(root);
    });
    return true;
  }

  /** Undoing takes room too, so a disk that filled halfway could leave it stuck. */
  #requireRoom(): void {
    const { root, paths, staging } = this.record;
    const sizeOf = (side: Side, path: RawPath) => statsAt(join(staging, side), path)?.size ?? 0;
    const needed = paths.reduce((sum, path) => sum + sizeOf("new", path) + OVERHEAD_BYTES, 0);
    const toUndo = paths.reduce((most, path) => Math.max(most, sizeOf("old", path)), 0);
    if (freeBytesAt(root) < needed + toUndo) throw new Error(`No file was written. ${describeFullDisk(root)}`);
  }

  /** Says how that went. */
  #undoAfterFailure(): string {
    try {
      this.#undo();
      return "it was put back as it was";
    } catch (error) {
      if (error instanceof StoreError) throw error;
      return "so did putting it back. Once the cause is gone, any start of Covey finishes the merge";
    }
  }

  #undo(): void {
    this.#move("new", "old");
    this.services.store.landings.end(this.record.root);
  }

  /** Leaves alone a file that is on neither side, and returns whether there was none. */
  #move(from: Side, to: Side): boolean {
    const { root, paths, staging, worktree } = this.record;
    const isWritten = (path: RawPath) => hasContent(join(staging, to), path);
    const workingDirectory = toRaw(this.services.store.worktrees.get(worktree).subfolder);
    let isWhole = true;
    // Removals go first, so that a file can take a folder's place.
    for (const path of [...paths.filter((one) => !isWritten(one)), ...paths.filter(isWritten)]) {
      const [wanted, expected] = [this.#staged(path, to), this.#staged(path, from)];
      // Read at the last moment, since an editor takes no lock.
      const present = contentAt(root, path);
      if (isSame(present, wanted)) continue;
      if (!isSame(present, expected)) isWhole = false;
      else if (wanted) putContent(root, path, wanted);
      else removeContent(root, path, (folder) => isAtOrBelow(folder, workingDirectory));
    }
    return isWhole;
  }

  #holds(path: RawPath, side: Side): boolean {
    return isSame(contentAt(this.record.root, path), this.#staged(path, side));
  }

  #staged(path: RawPath, side: Side) {
    return contentAt(join(this.record.staging, side), path);
  }
}
