import type { ParcelRef } from "../workspace/parcel/parcel.ts";
import type { Workspace } from "../workspace/workspace.ts";
import type { Worktree } from "../workspace/worktree/worktree.ts";

export interface RemoteFilesOptions {
  workspace: Workspace;
  session: string;
  /** The session's directory. */
  cwd: string;
  /** The setting `remote.gitRemote`. */
  gitRemote: string | null | undefined;
}

/** Takes the files of a session's remote children to the git remote, and brings their work back. */
export declare class RemoteFiles {
  constructor(options: RemoteFilesOptions);
  /** The remote's URL, without a login. Rejects if the setting is missing or wrong. */
  repository(): Promise<string>;
  send(
    worktree: Worktree,
    task: { agent: string; turn: number | string },
    note: object,
    signal: AbortSignal,
  ): Promise<ParcelRef>;
  receive(worktree: Worktree, sent: ParcelRef, result: ParcelRef, signal: AbortSignal): Promise<unknown>;
  /** Deletes all of the agent's refs. Never rejects. Do not call it for an interrupted agent. */
  forget(agent: string): Promise<void>;
}
