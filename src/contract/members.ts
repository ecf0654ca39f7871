import type { AgentStatus } from "./states.ts";

export interface Member extends AgentStatus {
  /** Both this and `hasEnded` are false for a member that a crash or a spent budget interrupted. */
  isRunning: boolean;
  hasEnded: boolean;
  /** The member is in a turn, has unread messages, or has a child that is working. */
  isBusy: boolean;
  /** If true, other members see this member's changes only when its turn ends. */
  hasWorktree: boolean;
  unreadMail: number;
}

/** What a group is told when a member answers or ends. */
export type News = {
  member: string;
  text: string;
  /** Set if the member's work was not merged: why, and where the work is. */
  unmerged: string | null;
} & (
  | {
      kind: "answer";
      /** In this turn the member read a prompt, or a message posted with `isTask`. */
      isForTask: boolean;
      /** The member has not yet read the prompt of a task that resumes it. */
      hasNextPrompt: boolean;
      /** The member says that it cannot do its task. The work of this turn is kept, and not merged. */
      isBlocked?: true;
      /** Set if the turn's work came to a merge: the proof, in words. */
      proof?: string;
    }
  /** `wasStopped` is true if the member was stopped, and false if it failed or reached its turn limit. */
  | { kind: "end"; note: string | null; wasStopped: boolean }
);

export interface GroupListener {
  /**
   * Runs in the transaction that marks the news as delivered, so what the listener stores and posts happens exactly
   * once.
   */
  onNews(news: News): void;
  /** Called once at the start, after news, and whenever a member's state has changed. */
  onChange(): void;
}

/** The persistent members of one group. */
export interface Members {
  /** In order of creation. */
  list(): Member[];
  /** The member with that id, if there is one. */
  find(id: string): Member | undefined;
  /** The ids of the members that are idle and not busy, in order of creation. Much cheaper than `list`. */
  idle(): string[];
  /**
   * Sends a message between the members, the group and the group's parent, whose name is "lead". A `from` of `null` is
   * the user. No message limit applies, so the group's code must enforce its own. Returns false, and sends nothing,
   * unless `to` is running. Each message resets the recipient's count of model calls.
   */
  post(letter: { from: string | null; to: string; text: string; isTask?: boolean }): boolean;
  /** Leaves a note that the group's parent gets with its next messages. The note does not wake the parent. */
  note(text: string): void;
  /** Ends an idle member as `done`. */
  dismiss(member: string): void;
  /** Removes the `mode` that the member's task set. The modes of its role, its parent and the session still apply. */
  liftMode(member: string): void;
  /** Keeps the session's run from finishing until `work` settles. */
  hold(work: Promise<unknown>): void;
}
