// What agents are told about worktrees.

import { clipMiddle } from "../base/text.ts";
import { describeProof, describeProofSummary, markClaimedProof } from "../contract/describe-proof.ts";
import type { Report, WorktreeSummary } from "../store/inbox.ts";

/** The reason why a worktree was kept may quote a check's long output. */
const MAX_REASON_LENGTH = 2000;

const OUTCOMES = {
  merged: "merged into your directory",
  unchanged: "unchanged, so there was nothing to merge",
  kept: "NOT merged",
  discarded: "NOT merged, and discarded",
};

export const describeSharedFallback = (obstacle: string): string =>
  `No worktree could be made, as ${obstacle}, so the task runs in the shared directory.`;

export function describeWorktree(worktree: WorktreeSummary): string {
  const { id, path, patch, outcome, reason, setupFailure, notes = [] } = worktree;
  const lines = [
    `${OUTCOMES[outcome ?? "kept"]}.${reason ? ` ${clipMiddle(reason, MAX_REASON_LENGTH)}` : ""}`,
    reason &&
      `It is kept as ${id} in ${path}, and its patch is ${patch}. The user can run "covey worktrees ${outcome === "merged" ? "discard" : "merge"} ${id}".`,
    ...notes,
    setupFailure && `Its setup ${clipMiddle(setupFailure, MAX_REASON_LENGTH)}`,
  ];
  return markClaimedProof(lines.filter(Boolean).join("\n"));
}

/** `conflicts` is `null` if the worktree could not be updated. */
export function describeCatchUp(conflicts: readonly string[] | null): string {
  if (!conflicts) return "[Your worktree lacks the work that your task comes after, as a git operation is unfinished.]";
  const update = "Your worktree now holds the work that your task comes after, with yours as uncommitted changes.";
  const lines = conflicts.map((line) => `\n- ${line}.`).join("");
  return `[${update}${lines && ` Resolve these conflicts first:${lines}`}]`;
}

export const describeWorktreeWithProof = (worktree: WorktreeSummary): string =>
  describeWorktree(worktree) + (worktree.proof ? `\n${describeProof(worktree.proof)}` : "");

/** The proof of the agent's own merge, and a summary of the merges under it. Empty if there was no merge. */
export const describeProofsIn = ({ worktree, alsoMerged }: Report): string =>
  [worktree?.proof && describeProof(worktree.proof), alsoMerged && describeProofSummary(alsoMerged)]
    .filter(Boolean)
    .join("\n");

export interface Placement {
  cwd: string;
  /** The user's checkout, if `cwd` is in a worktree. */
  checkout: string | undefined;
  /** Whether the worktree is the agent's own, and not shared with its parent. */
  isOwn: boolean;
  /** The session's own branch, if the worktree is that branch's. */
  branch?: string;
  setupFailure: string | null;
}

export function describePlacement({ cwd, checkout, isOwn, branch, setupFailure }: Placement): string {
  if (!checkout) return `[Your working directory is ${cwd}.]`;
  const whose = isOwn ? "of your own" : "that you share with your parent";
  const sentences = [
    `Your working directory is ${cwd}, in a git worktree ${branch ? `on the branch ${branch}` : whose}.`,
    `Work only there: for a path in ${checkout} or in another worktree, use the same relative path in yours.`,
    isOwn && "When you finish, Covey merges your changes, committed or not.",
    branch && "Covey commits your changes on that branch.",
    "A server should listen on $COVEY_PORT.",
    // A small model often makes mistakes when it copies the long path above.
    'Give tools short relative paths, such as "README.md".',
    (isOwn || branch) && setupFailure && `\nThe worktree's setup ${clipMiddle(setupFailure, MAX_REASON_LENGTH)}`,
  ];
  return `[${sentences.filter(Boolean).join(" ")}]`;
}

export const describeTaskCheckout = (cwd: string): string =>
  `[Your working directory is now ${cwd}, in a copy of the project on another machine. Work only there: for a path of the project that your task or an earlier message gives, use the same relative path in yours. Files that git ignores were not copied. When you finish, Covey merges your changes, committed or not. Give tools short relative paths, such as "README.md".]`;
