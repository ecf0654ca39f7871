/** From the strictest to the loosest. */
export const PERMISSION_MODES = ["plan", "ask", "edits", "auto"] as const;
export const EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"] as const;
export const ISOLATIONS = ["none", "worktree", "remote"] as const;

export type PermissionMode = (typeof PERMISSION_MODES)[number];
export type Effort = (typeof EFFORTS)[number];
export type Isolation = (typeof ISOLATIONS)[number];

export type WorktreeOutcome = "merged" | "unchanged" | "kept" | "discarded";

/** `null` is no limit. */
export interface BudgetLimits {
  tokens: number | null;
  costUsd: number | null;
}
