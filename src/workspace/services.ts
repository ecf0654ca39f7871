// The options of a `Workspace`, and the services that its modules share.

import type { Clock } from "../base/clock.ts";
import type { PermissionMode } from "../contract/enums.ts";
import type { Launcher } from "../process/launcher.ts";
import type { Environment, Processes } from "../process/processes.ts";
import type { Secrets } from "../secrets/secrets.ts";
import type { Settings } from "../settings/schema.ts";
import type { Store } from "../store/store.ts";
import type { FileLister } from "./git/file-lister.ts";
import type { GitGuard } from "./git/git.ts";
import type { Locks } from "./locks.ts";
import type { ExecInWorktree } from "./user-command.ts";

export interface WorkspaceOptions {
  /** Covey's user directory. */
  home: string;
  userHome: string;
  env: Environment;
  store: Store;
  secrets: Secrets;
  clock: Clock;
  processes: Processes;
  /** Runs the commands in the settings. */
  exec: ExecInWorktree;
  settings: Pick<Settings, "worktree" | "merge">;
  /** How long a check that Covey found may take, if not ten minutes. */
  foundCheckLimitMs?: number;
  /** Where the patches of kept worktrees go, if not to `patches` in the user directory. */
  patchFolder?: string;
  /** The root of the project that the workspace serves. */
  projectRoot: string;
  /** Trust and mode are functions, because they can change while the workspace is open. */
  isTrusted(projectRoot: string): boolean;
  mode(): PermissionMode;
  /**
   * Extension hooks, called after a worktree is created and before it is removed. `onCreate` may veto the worktree by
   * rejecting.
   */
  onCreate?(place: { cwd: string; env: Environment; signal: AbortSignal }): Promise<void>;
  onRemove?(place: { cwd: string; env: Environment }): Promise<void>;
  newId(): string;
  warn(text: string): void;
}

export interface WorkspaceServices extends WorkspaceOptions {
  locks: Locks;
  gitGuard: GitGuard;
  launcher: Launcher;
  /** Lists the files of the user's checkout. */
  checkoutLister: FileLister;
  /** Starts maintenance work that is awaited only when the workspace closes. A failure becomes a warning. */
  inBackground(what: string, work: () => Promise<unknown>): void;
}
