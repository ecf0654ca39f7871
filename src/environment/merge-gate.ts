import type { AgentRecord } from "../store/agents.ts";
import type { MergeVerdict } from "../workspace/merge/merge.ts";
import type { Worktree } from "../workspace/worktree/worktree.ts";

/** Lets a group decide which of its members may merge. */
export interface MergeGate {
  /**
   * Waits until the member may merge, and then resolves with `null`. Otherwise its work is not merged now: it gets the
   * `verdict`, or has none because it must first read its mail.
   */
  admit(member: AgentRecord, worktree: Worktree, signal: AbortSignal): Promise<{ verdict?: MergeVerdict } | null>;
  /** A member's merge is about to be put to the user. */
  onReview(): void;
}
