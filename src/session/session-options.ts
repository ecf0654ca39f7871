import type { Front } from "../contract/front.ts";
import type { Notification } from "../contract/notifications.ts";
import type { Answerers, SessionChoices } from "../contract/sessions.ts";
import type { PlanAnswer, PlanRequest } from "../drivers/plan-review.ts";
import type { ProcessScope } from "../environment/process-scope.ts";
import type { Approver } from "../policy/policy.ts";
import type { Settings, TEAMMATE_MODES } from "../settings/schema.ts";
import type { MergeReview, ReviewAnswer } from "../workspace/merge/merge.ts";

export interface SessionOptions extends SessionChoices, Omit<Answerers, "approve" | "confirm"> {
  cwd: string;
  /**
   * The session to switch from. It is closed once the new session is sure to open, which takes over its process scope.
   */
  replaces?: { readonly id: string; handOver(): Promise<void>; readonly scope: ProcessScope };
  /**
   * Whether the session is opened to recover interrupted work. Unless `mode` is set, it gets that work's permission
   * mode.
   */
  isForRecovery?: boolean;
  /** Whether the session has no main conversation, so that nothing wakes the main agent. */
  isHeadless?: boolean;
  /** Whether another program opens it to start children. That program carries interrupted ones on by itself. */
  isForOutsideParent?: boolean;
  /** Whether it is reopened only for a command that calls no model. It then keeps its model, and needs no API key. */
  isWithoutModel?: boolean;
  teammateMode?: (typeof TEAMMATE_MODES)[number];
  /** The user's own servers for this session, on top of the settings. They are not stored. */
  mcpServers?: Settings["mcpServers"];
  approve?: Approver;
  /** Resolves with `null` if nobody can answer any more. */
  confirm?(request: { title: string; text: string }, signal: AbortSignal): Promise<boolean | null>;
  /** Whether a user is there to answer. By default, true if `confirm` is set. */
  isAttended?(): boolean;
  /**
   * Asks the user to review a merge. If unset, work that needs a review stays unmerged. The signal aborts when the
   * agent stops.
   */
  review?(review: MergeReview & { agent: { id: string; title: string } }, signal: AbortSignal): Promise<ReviewAnswer>;
  /** Asks the user about the main agent's plan. If unset, the plan is the answer, and the mode stays. */
  reviewPlan?(request: PlanRequest, signal: AbortSignal): Promise<PlanAnswer>;
  front?: Front;
  onNotification?(notification: Notification): void;
  /** Ends the wait for hooks and extensions as the session opens. If it opens all the same, the caller must close it. */
  stopOpening?: AbortSignal;
  /** The id for a new process scope. It names the socket on which this process serves the session. */
  scopeId?: string;
}
