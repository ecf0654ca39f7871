import type { Git } from "../git/git.ts";
import type { MergeRequest } from "./merge-request.ts";
import { mergeInStore } from "./plan.ts";

/**
 * While a batch is checked, merges the work that waits on top of it, as the next batch will if this one lands. It only
 * adds git objects, and a result is used only on the tree that it was made for.
 */
export class LookAhead {
  #tree: Promise<string>;
  #isStopped = false;

  constructor(
    private readonly git: Git,
    tree: string,
    /** How many more requests the next batch can take. */
    private room: number,
  ) {
    this.#tree = Promise.resolve(tree);
  }

  add(request: MergeRequest): void {
    if (request.goesAlone || this.room-- <= 0) return;
    // The next batch meets any failure again, and reports it.
    this.#tree = this.#tree.then((ours) => this.#merge(request, ours).catch(() => ours));
  }

  /** Resolves when no git command of its own is running. */
  async stop(): Promise<void> {
    this.#isStopped = true;
    await this.#tree;
  }

  async #merge(request: MergeRequest, ours: string): Promise<string> {
    if (this.#isStopped || request.isSettled) return ours;
    const merge = await mergeInStore(this.git, request.work.base, ours, request.work.tree);
    request.mergedAhead = merge;
    return merge.conflicts.length === 0 ? merge.tree : ours;
  }
}
