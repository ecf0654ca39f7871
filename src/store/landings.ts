import type { NewCheckpoint } from "./checkpoints.ts";
import type { Database } from "./database.ts";
import type { ConversationSwitch } from "./rewinds.ts";
import type { UnseenByPath } from "./worktrees.ts";

/**
 * A landing writes the result of some merges, an undo or a redo into a working tree. Its record is stored before the first
 * file changes and deleted after the last, so that the next start can finish or undo an interrupted landing.
 */
export type LandingRecord = MergeLanding | UndoLanding;

interface StagedFiles {
  root: string;
  /** The content of the target's HEAD file before the landing. */
  head?: string;
  /** The folder that holds each file's old version under `old`, and its new version under `new`. */
  staging: string;
  paths: string[];
}

interface MergeLanding extends StagedFiles {
  /** The id of the worktree at `root`, or else `root` itself. */
  target: string;
  /** The merges that passed the check together, in the order in which they were made. */
  merges: [LandedMerge, ...LandedMerge[]];
}

/** What is stored of one worktree's merge, in the transaction that ends the landing. */
export interface LandedMerge {
  worktree: string;
  /** The worktree's `base` after the landing. `null` if only part of the work lands. */
  base: string | null;
  /** The file properties at `base` that git does not record. */
  unseen?: UnseenByPath;
  checkpoint?: NewCheckpoint;
}

export interface UndoLanding extends StagedFiles {
  /** Stored in the transaction that ends the landing. */
  checkpoint: NewCheckpoint;
  /** It does not exist if the project is no repository. */
  gitDir: string;
  /** The session's working directory, relative to `root`. It stays even if it becomes empty. */
  subfolder: string;
  /** The folders that must exist afterwards, with their permissions, and those that go if they are then empty. */
  folders?: { wanted: Record<string, number>; unwanted: string[] };
  /** Mailed in the transaction that ends the landing. */
  notice?: { agent: string; text: string };
  /** Set for a rewind or a return. Made in the transaction that ends the landing. */
  conversationSwitch?: ConversationSwitch;
}

export const isMerge = (landing: LandingRecord): landing is MergeLanding => "merges" in landing;

export const checkpointsOf = (landing: LandingRecord): NewCheckpoint[] =>
  isMerge(landing) ? landing.merges.flatMap(({ checkpoint }) => checkpoint ?? []) : [landing.checkpoint];

export class LandingTable {
  constructor(private readonly db: Database) {}

  begin(landing: LandingRecord): void {
    this.db.run("INSERT INTO landings (root, body) VALUES (?, ?)", landing.root, this.db.encodeExactly(landing));
  }

  end(root: string): void {
    this.db.run("DELETE FROM landings WHERE root = ?", root);
  }

  unfinished(): LandingRecord[] {
    return this.db.bodies("SELECT body FROM landings");
  }

  recordMergedFiles(target: string, session: string, paths: readonly string[]): void {
    const sql = "INSERT OR IGNORE INTO merged_files (target, session, path) VALUES (?, ?, ?)";
    for (const path of paths) this.db.run(sql, target, session, path);
  }

  /** The files that the merges of `session` have added to the target. With `null`, those of all sessions. */
  filesMergedInto(target: string, session: string | null): string[] {
    const sql = "SELECT DISTINCT path FROM merged_files WHERE target = ? AND session = ifnull(?, session)";
    return this.db.all<{ path: string }>(sql, target, session).map(({ path }) => path);
  }
}
