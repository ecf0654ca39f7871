// Tries an attempt's work against its scope, its target and the check, and lands nothing.
import { explainWriteError } from "../../base/disk-errors.ts";
import type { Trial } from "../../store/attempts.ts";
import { sizeOfChange } from "../git/trees.ts";
import type { Worktree } from "../worktree/worktree.ts";
import type { MergeOptions } from "./merge.ts";
import type { MergeServices } from "./merge-queue.ts";
import { MergeRequest } from "./merge-request.ts";
import { findStrays } from "./strays.ts";

export type TrialOptions = Pick<MergeOptions, "signal" | "scopes" | "tell">;

/** Rejects only if the signal aborts. */
export async function runTrial(services: MergeServices, worktree: Worktree, options: TrialOptions): Promise<Trial> {
  try {
    const work = await worktree.work();
    const { tree } = work;
    if (work.paths.length === 0) return { result: "unchanged", tree, size: 0 };
    const { lines: size } = await sizeOfChange(worktree.objects, work.base, tree);
    const strays = await findStrays(worktree, work, options.scopes);
    if (strays) return { result: "failed", reason: strays.reason, tree, size };
    const attempt = await services.merges.attempt(new MergeRequest(worktree, work, "trial", options));
    if (attempt.kind === "check failed")
      return { result: "failed", reason: `On the merged result, the check ${attempt.failure}`, tree, size };
    // A merge that is held says nothing against the work: the obstacle is in the target.
    return { result: attempt.kind === "conflict" ? "conflict" : "passed", tree, size };
  } catch (error) {
    if (options.signal.aborted) throw error;
    return { result: "failed", reason: `It could not be merged. ${explainWriteError(error)}`, tree: "", size: 0 };
  }
}
