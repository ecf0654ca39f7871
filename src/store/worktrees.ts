import type { WorktreeOutcome } from "../contract/enums.ts";
import type { Database } from "./database.ts";
import type { Checkout } from "./folders.ts";
import type { StoredProof } from "./proof.ts";

/** The state of the user's checkout when a worktree was made from it. A nested worktree has its parent's origin. */
export interface Origin {
  /** Such as `refs/heads/main`; `null` if HEAD was detached. */
  branch: string | null;
  head: string;
  /** A commit of the uncommitted changes on top of `head`, or `head` itself if there were none. */
  snapshot: string;
}

/** The properties of a file that git does not record. */
export interface Unseen {
  /** The id of a blob with the file's exact content on disk. Set when a clean filter hides a part of that content. */
  raw?: string;
  /** The permission bits that the file lacks, such as 0o077 for a private file. */
  denied?: number;
}

export type UnseenByPath = Record<string, Unseen>;

/** Everything needed to recreate a worktree. */
export interface StoredWork extends Pick<WorktreeRecord, "origin" | "start" | "prepared" | "base" | "unresolved"> {
  tree: string;
  head: string;
  unseen: UnseenByPath;
}

/**
 * One task's use of a linked working tree. The record is kept after that use, for reports. Paths inside the working
 * tree are raw: one character for each byte that git prints.
 */
export interface WorktreeRecord {
  id: string;
  title: string;
  session: string;
  agent: string | null;
  /** True if it was made with `enter_worktree`, in which case it is not its agent's working directory. */
  isByHand: boolean;
  repository: string;
  /** The user's checkout. */
  checkout: Checkout;
  /** The session's working directory, relative to the checkout's root. */
  subfolder: string;
  /** The id of the worktree that this one branched from, or `null` if it branched from the user's checkout. */
  parent: string | null;
  path: string;
  state: "in use" | "kept" | "removed";
  /** Missing from records stored in database format 1. */
  origin?: Origin;
  /** The commit at which Covey put the worktree's HEAD. */
  start: string;
  /** The number of the newest checkpoint when the files in `start` were copied from the worktree's target. */
  copiedAt?: number;
  /** A commit of `start` plus the changes made by the setup command. */
  prepared: string;
  /**
   * The commit that the worktree's changes are measured against: the commit in `prepared`, plus the work that has
   * already been merged.
   */
  base: string;
  /** The file properties at `base` that git does not record, as the setup and earlier merges left them. */
  unseenAtBase?: UnseenByPath;
  /** The files that Covey or the setup added, with their fingerprints. They do not count as the agent's changes. */
  provided: Record<string, string>;
  setupFailure: string | null;
  /** Notes on the merge, for the parent agent and the user. */
  notes?: string[];
  /** The evidence from the latest try to merge the work. */
  proof?: StoredProof;
  /** The proofs of the worktree's earlier merges, as at the end of a persistent agent's turns. */
  earlierProofs?: StoredProof[];
  /** How many times the work was sent back to the agent after a failed check, a conflict, a stray change and a rejection. */
  sentBack: { check: number; conflict: number; scope?: number; verifier?: number };
  /**
   * How to detect the conflicts that the agent was asked to resolve: the labels in the conflict markers, and the extra
   * files written beside conflicting ones.
   */
  unresolved: { labels: string[]; sideFiles: string[] } | null;
  hasMerged: boolean;
  /** The worktree's persistent agent has answered and no longer uses it. */
  isSetAside?: boolean;
  /** The worktree's folder was already gone when Covey came to remove it. */
  wasDeleted?: boolean;
  /**
   * Set while the worktree is rebased onto newer files: the git tree that it will hold, and the new values of these
   * fields.
   */
  move?: { tree: string; prepared?: string; received?: string } & Pick<
    WorktreeRecord,
    "origin" | "start" | "copiedAt" | "base" | "unresolved"
  >;
  /** No command runs in it, because its agent works on another machine. */
  isFilesOnly?: boolean;
  /** The commit of the last parcel whose work was put into it. */
  received?: string;
  /** The last snapshot saved to the worktree's git ref, with the HEAD and `base` of that time. */
  saved: { commit: string; tree: string; head: string; base: string; unseen?: UnseenByPath } | null;
  /** The worktree's last changes, as they were before they were merged or withdrawn. */
  lastWork?: StoredWork;
  /** Set from the worktree's removal until its git ref expires. The ref also holds the files of both lists. */
  archive?: {
    removedAt: number;
    ignoredFiles: string[];
    /** `id` is that of the plain bytes, and `oid` that of the blob. */
    encryptedFiles?: { path: string; id: string; oid: string; permissions: number }[];
  };
  /** `null` while the worktree is in use. */
  outcome: WorktreeOutcome | null;
  patch: string;
  /** Why the worktree is kept. */
  reason: string | null;
  /** When the worktree was last put to use, or last kept. */
  usedAt: number;
  /** When the user was told that the worktree will be removed. */
  announcedAt: number | null;
}

/** The proofs of the worktree's merges that have landed, oldest first. */
export const landedProofsOf = ({ proof, earlierProofs = [] }: WorktreeRecord): StoredProof[] =>
  proof?.hasLanded ? [...earlierProofs, proof] : earlierProofs;

export class WorktreeTable {
  constructor(private readonly db: Database) {}

  save(worktree: WorktreeRecord): void {
    const { id, agent, state, title, setupFailure, notes, reason, proof, earlierProofs } = worktree;
    const freeText = { title, setupFailure, notes, reason, proof, earlierProofs };
    const sql = `INSERT INTO worktrees (id, agent, state, body) VALUES (?, ?, ?, ?)
      ON CONFLICT (id) DO UPDATE SET state = excluded.state, body = excluded.body`;
    this.db.run(sql, id, agent, state, this.db.encodeExactly(worktree, freeText));
  }

  get(id: string): WorktreeRecord {
    const worktree = this.find(id);
    if (!worktree) throw new Error(`No worktree has the id ${id}.`);
    return worktree;
  }

  update(id: string, change: Partial<WorktreeRecord>): void {
    this.db.transaction(() => this.save({ ...this.get(id), ...change }));
  }

  /** The worktrees that are in use or kept, oldest first. */
  present(): WorktreeRecord[] {
    return this.db.bodies("SELECT body FROM worktrees WHERE state IN ('in use', 'kept') ORDER BY number");
  }

  /** The removed worktrees whose git refs have not expired yet, oldest first. */
  archived(removedBefore = Number.MAX_SAFE_INTEGER): WorktreeRecord[] {
    const sql =
      "SELECT body FROM worktrees WHERE state = 'removed' AND body ->> '$.archive.removedAt' <= ? ORDER BY number";
    return this.db.bodies(sql, removedBefore);
  }

  find(id: string): WorktreeRecord | undefined {
    return this.db.bodies<WorktreeRecord>("SELECT body FROM worktrees WHERE id = ?", id)[0];
  }

  madeFor(agent: string): WorktreeRecord[] {
    return this.db.bodies("SELECT body FROM worktrees WHERE agent = ? ORDER BY number", agent);
  }

  /** The worktree in which the agent last worked. Ignores those made with `enter_worktree`. */
  latestOf(agent: string): WorktreeRecord | undefined {
    return this.madeFor(agent).findLast(({ isByHand }) => !isByHand);
  }
}
