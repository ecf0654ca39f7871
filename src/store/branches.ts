import type { Database } from "./database.ts";
import type { Checkout } from "./folders.ts";

/** A child's merge whose commit is still to be made. `from` and `to` are the worktree's git trees around the landing. */
export interface UncommittedMerge {
  worktree: string;
  from: string;
  to: string;
  /** The child worktree's `base` once all of its work has landed. `null` if only a part lands. */
  base: string | null;
}

/** A branch that `--branch` made, and its worktree. It outlasts the worktree's folder, which is made again on resuming. */
export interface BranchRecord {
  id: string;
  name: string;
  repository: string;
  /** The user's checkout, and the session's directory relative to its root. */
  checkout: Checkout;
  subfolder: string;
  /** The root of the branch's worktree. */
  root: string;
  /** The user's HEAD when the branch was made. */
  start: string;
  /** The last commit on which the worktree and the user's repository agreed. */
  tip: string;
  /** The session that opened it last. After /clear, several sessions have the same branch. */
  session: string;
  /** A branch that is not "closed", and whose folder's lease is free, was left by a crash. */
  state: "preparing" | "open" | "closed";
  /** Why the folder stayed when the branch was closed. */
  keptFor: "work" | "worktrees" | "files" | null;
  /** The files that Covey or the setup added, with their fingerprints. They are never committed. */
  provided: Record<string, string>;
  /** Commits from before and after the setup, if it changed tracked files. */
  setupChanges: { before: string; after: string } | null;
  /** The prompt or slash command whose changes are not committed yet. */
  request: { text: string; isCommand: boolean } | null;
  /** Oldest first. */
  merges: UncommittedMerge[];
}

export class BranchTable {
  constructor(private readonly db: Database) {}

  save(branch: BranchRecord): void {
    const body = this.db.encodeExactly(branch, { request: branch.request });
    this.db.run("INSERT OR REPLACE INTO branches (id, body) VALUES (?, ?)", branch.id, body);
  }

  find(id: string): BranchRecord | undefined {
    return this.db.bodies<BranchRecord>("SELECT body FROM branches WHERE id = ?", id)[0];
  }

  get(id: string): BranchRecord {
    const branch = this.find(id);
    if (!branch) throw new Error("The session's branch was never made. Start a new session.");
    return branch;
  }

  update(id: string, change: Partial<BranchRecord>): void {
    this.db.transaction(() => this.save({ ...this.get(id), ...change }));
  }

  all(): BranchRecord[] {
    return this.db.bodies("SELECT body FROM branches");
  }

  /** The branch whose worktree has this root. */
  at(root: string): BranchRecord | undefined {
    return this.db.bodies<BranchRecord>("SELECT body FROM branches WHERE body ->> 'root' = ?", root)[0];
  }

  /** The user's checkout if `root` is a branch's worktree, and otherwise `root` itself. */
  usersRootOf(root: string): string {
    return this.at(root)?.checkout.root ?? root;
  }

  /** Whether both sessions work on the same branch, or both in the user's checkout. */
  sharePlace(session: string, other: string): boolean {
    const sql = "SELECT DISTINCT choices ->> 'branch' FROM sessions WHERE id IN (?, ?)";
    return this.db.all(sql, session, other).length === 1;
  }

  sessionsOn(id: string): string[] {
    const sql = "SELECT id FROM sessions WHERE choices ->> 'branch' = ? ORDER BY used_at DESC";
    return this.db.all<{ id: string }>(sql, id).map((session) => session.id);
  }

  withoutSessions(): BranchRecord[] {
    return this.db.bodies(
      "SELECT body FROM branches WHERE id NOT IN (SELECT ifnull(choices ->> 'branch', '') FROM sessions)",
    );
  }

  remove(id: string): void {
    this.db.run("DELETE FROM branches WHERE id = ?", id);
  }
}
