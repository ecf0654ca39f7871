import { mkdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { diskFileAt, hasFileAt, makeParentFolders } from "../disk.ts";
import type { Git } from "../git/git.ts";
import { onDisk, type RawPath } from "../git/raw-path.ts";
import type { Worktree } from "../worktree/worktree.ts";
import type { Transition } from "./landing-files.ts";
import { Staging } from "./staging.ts";

interface StagedFiles {
  staging: string;
  paths: RawPath[];
}

/** Stages a batch's merges one after another, each on the files that the earlier ones would leave. */
export class StagedMerges {
  /** For each path, the staging folders of the first and the last merge that changes it. */
  readonly #changedBy = new Map<RawPath, { old: string; new: string }>();
  #count = 0;

  constructor(
    /** Bound to the target working tree. */
    private readonly git: Git,
    private readonly folder: string,
  ) {}

  /**
   * Begins to stage one merge in a folder of its own, which holds its files until `combine` is called. Several can begin
   * at once. Resolves with a function that finishes it, to be called in the order of the merges.
   */
  async begin(worktree: Worktree, transition: Transition): Promise<() => Promise<StagedFiles>> {
    const staging = join(this.folder, String(this.#count++));
    const merge = new Staging(this.git, worktree, staging, (path) => this.#present(path));
    const checkedOut = await merge.checkOut(transition);
    return async () => {
      const paths = await merge.fill(checkedOut);
      for (const path of paths)
        this.#changedBy.set(path, { old: this.#changedBy.get(path)?.old ?? staging, new: staging });
      return { staging, paths };
    };
  }

  /** Moves each file's first version to `old` and its last to `new`, as a landing needs them, and returns the paths. */
  combine(): RawPath[] {
    for (const side of ["old", "new"] as const) {
      const combined = join(this.folder, side);
      mkdirSync(combined, { recursive: true, mode: 0o700 });
      for (const [path, folders] of this.#changedBy) {
        const from = join(folders[side], side);
        if (!hasFileAt(from, path)) continue;
        makeParentFolders(combined, path, from);
        renameSync(onDisk(from, path), onDisk(combined, path));
      }
    }
    return [...this.#changedBy.keys()];
  }

  #present(path: RawPath) {
    const staged = this.#changedBy.get(path);
    return diskFileAt(staged ? join(staged.new, "new") : this.git.root, path);
  }
}
