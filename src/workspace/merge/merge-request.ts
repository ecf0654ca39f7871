import { deferred } from "../../base/async.ts";
import type { CheckEvidence } from "../check/assess.ts";
import { isAttributesFile } from "../git/check-out-files.ts";
import { parentFolders, type RawPath } from "../git/raw-path.ts";
import type { Snapshot } from "../git/snapshot.ts";
import type { Work } from "../worktree/work.ts";
import type { Worktree } from "../worktree/worktree.ts";
import type { LandedFiles } from "./merged-files.ts";
import type { MergeInStore, MergePlan } from "./plan.ts";

/**
 * `whole` lands everything or nothing, `partial` lands what does not conflict, and `trial` does everything except land.
 */
export type MergeMode = "whole" | "partial" | "trial";

export type MergeAttempt =
  | { kind: "landed"; rejects: string[]; snapshot: Snapshot; landed: LandedFiles }
  | { kind: "held"; reason: string }
  | { kind: "clean" | "conflict"; plan: MergePlan; snapshot: Snapshot }
  | { kind: "check failed"; plan: MergePlan; snapshot: Snapshot; failure: string };

export interface MergeRequestOptions {
  signal: AbortSignal;
  tell(text: string): void;
  /** The user asked for this merge, so it may land on a different branch than its task began on. */
  isRequested?: boolean;
}

const NO_EVIDENCE = {
  check: "none",
  flaky: undefined,
  command: undefined,
  whySkipped: undefined,
  stillFailing: undefined,
} as const;

/** One worktree's work, from when it joins the merge queue until its attempt has a result. */
export class MergeRequest {
  readonly #result = deferred<MergeAttempt>();
  readonly result = this.#result.promise;
  isSettled = false;
  /**
   * The paths that the merge touches, and their parent folders. The target's files there count even if git does not
   * track them.
   */
  readonly touched: Set<RawPath>;
  /** The files that forced a retry, because they were saved during a try. */
  readonly savedMeanwhile = new Set<string>();
  tries = 0;
  /** It was in a batch that failed its check, and the cause has not been found yet. */
  isSuspect = false;
  /** Set by `LookAhead`. */
  mergedAhead: MergeInStore | undefined;

  constructor(
    readonly worktree: Worktree,
    readonly work: Work,
    readonly mode: MergeMode,
    readonly options: MergeRequestOptions,
  ) {
    this.touched = new Set(work.paths.flatMap((path) => [...parentFolders(path), path]));
  }

  /**
   * What the user asked for depends on no other work. New git attributes would change how the batch's other files are
   * written.
   */
  get goesAlone(): boolean {
    return this.mode !== "whole" || this.options.isRequested === true || this.work.paths.some(isAttributesFile);
  }

  /** Replaces what the proof says of the check. With no argument, it says that none ran. */
  recordCheck(evidence?: CheckEvidence): void {
    this.worktree.addToProof({ ...NO_EVIDENCE, ...evidence });
  }

  resolve(attempt: MergeAttempt): void {
    this.isSettled = true;
    this.#result.resolve(attempt);
  }

  reject(error: unknown): void {
    this.isSettled = true;
    this.#result.reject(error);
  }
}
