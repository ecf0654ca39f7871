// What a session's agents changed in the project's files.
import type { FileStat } from "../base/file-stats.ts";
import type { DetailedProof } from "./proof.ts";

export type { FileStat };

export interface FileDiff extends FileStat {
  /** In git's patch format, with secrets hidden. */
  patch: string;
}

export interface ChangeSummary<File extends FileStat = FileStat> {
  files: File[];
  /** Files that changed while an agent's command ran, and that someone else may have saved. */
  uncertain: File[];
}

export interface Changes extends ChangeSummary<FileDiff> {
  unmerged: UnmergedWork[];
}

/** Changes that are in a worktree, and not in the project's files. */
export interface UnmergedWork {
  /** The worktree's id. */
  worktree: string;
  /** The title of the worktree's task. */
  title: string;
  /** False while an agent works in the worktree. */
  isKept: boolean;
  files: FileDiff[];
}

/** Work that has landed. */
export interface Merge {
  files: FileStat[];
  /** The id of the worktree that the work landed in, or `null` for the project's files. */
  into: string | null;
  /** Only the hunks that did not conflict have landed. */
  isPartial: boolean;
  proof?: DetailedProof;
}

export interface UndoOptions {
  /** An agent's id, name, number or title. Without it, the last prompt's changes are taken back. */
  agent?: string;
  /** Also takes back the changes whose author cannot be known. */
  withUncertain?: boolean;
}

export interface UndoResult {
  /** An account for the user, of all the fields below. */
  text: string;
  /** The files that were changed. */
  files: string[];
  /** The files that were left alone, because their author cannot be known. */
  uncertain: string[];
  /** What cannot be taken back, such as a commit or a push. */
  irreversible: string[];
}
