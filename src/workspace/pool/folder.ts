import { existsSync, readdirSync, readFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { gitSettingsEnv } from "../../process/git-settings-env.ts";
import { processesIn } from "../../process/process-scan.ts";
import { type Environment, killProcessesWith } from "../../process/processes.ts";
import type { FolderRecord } from "../../store/folders.ts";
import type { Lease } from "../../store/lease.ts";
import type { GitSetting } from "../git/config.ts";
import { ALLOW_EXIT_1, Git, UNSET_REPOSITORY_ENV } from "../git/git.ts";
import { unfinishedOperationIn } from "../git/operations.ts";
import { splitNul } from "../git/raw-path.ts";
import { tracingEnv } from "../git/trace.ts";
import type { WorkspaceServices } from "../services.ts";
import { pythonFolderOf } from "./dependencies/share-places.ts";
import { remapVirtualEnvsIn, variablesOf } from "./dependencies/variables.ts";
import { guardOfAllClones, pushGuardEnv } from "./push-guard.ts";

const WORKTREE_VARIABLE = "COVEY_WORKTREE";
const EXIT_POLLING = { attempts: 10, everyMs: 30 };

/** The name of the placeholder for the user's checkout in a Covey worktree's own `git worktree list`. */
export const USERS_CHECKOUT = "users-checkout";

/**
 * One of Covey's linked git working trees, which the pool reuses across tasks. This object holds its lease until
 * `release`.
 */
export class WorktreeFolder {
  readonly git: Git;
  #filterDrivers: Promise<string[]> | undefined;
  /** Works on the folder's private refs, even when its files have been deleted. */
  readonly refsGit: Git;

  constructor(
    private readonly services: WorkspaceServices,
    public record: FolderRecord,
    private readonly lease: Lease,
  ) {
    this.git = Git.of(record, services);
    this.refsGit = Git.of({ root: record.gitDir, gitDir: record.gitDir }, services);
  }

  /** Takes the folder's lease. Returns `null` if someone else holds it, or the folder is no longer in the store. */
  static claim(
    services: WorkspaceServices,
    root: string,
    lease = services.locks.tryAcquire(root),
  ): WorktreeFolder | null {
    // Read the record under the lease, because the previous holder may have just changed it.
    const record = lease && services.store.folders.get(root);
    if (!record) lease?.release();
    return record ? new WorktreeFolder(services, record, lease) : null;
  }

  get root(): string {
    return this.record.root;
  }

  /** A sibling folder in which copies are prepared before they are moved in. */
  get scratchFolder(): string {
    return `${this.root}.annex`;
  }

  get exists(): boolean {
    return existsSync(this.root);
  }

  /** Whether the `.git` file exists. A write into a deleted worktree recreates the folder, but not that file. */
  get isLinked(): boolean {
    return existsSync(join(this.root, ".git"));
  }

  /** The variables that commands in this folder get on top of the user's environment. */
  get env(): Environment {
    // Not the user's whole environment, whose git settings may hold a secret.
    const passed = this.services.processes.envWith({});
    return {
      ...variablesOf(this.record, this.services.env),
      ...UNSET_REPOSITORY_ENV,
      ...tracingEnv(this.record.gitDir),
      ...gitSettingsEnv(passed, [cloningSetting(this.root), ...guardOfAllClones(this.record.gitDir)]),
      ...pushGuardEnv(this.record.gitDir),
      COVEY_PORT: String(this.record.port),
      [WORKTREE_VARIABLE]: this.root,
    };
  }

  /** Rewrites the paths of the user's virtual environments in a command to this folder's copies. */
  remapVirtualEnvPaths(command: string): string {
    return remapVirtualEnvsIn(command, this.record, this.services.userHome);
  }

  get gitFiles(): string[] {
    return existsSync(this.record.gitDir) ? readdirSync(this.record.gitDir) : [];
  }

  /** Such as "rebase". */
  get unfinishedOperation(): string | undefined {
    return unfinishedOperationIn(this.record.gitDir);
  }

  /** The names of the clean filters that are set up, such as "lfs". */
  filterDrivers(): Promise<string[]> {
    const query = ["config", "-z", "--name-only", "--get-regexp", "^filter\\..*\\.(clean|process)$"];
    this.#filterDrivers ??= this.git
      .run(query, ALLOW_EXIT_1)
      .then((keys) => splitNul(keys).map((key) => key.slice("filter.".length, key.lastIndexOf("."))));
    return this.#filterDrivers;
  }

  update(change: Partial<FolderRecord>): void {
    this.record = { ...this.record, ...change };
    this.services.store.folders.save(this.record);
  }

  /** Checks out with a detached HEAD, so that no branch is moved. */
  async checkOut(commit: string): Promise<void> {
    await this.git.run(["checkout", "--quiet", "--force", "--detach", commit]);
  }

  /** Kills the daemons that commands left running in this folder. */
  async endProcesses(): Promise<void> {
    killProcessesWith(WORKTREE_VARIABLE, this.root);
    for (let attempt = 0; attempt < EXIT_POLLING.attempts && processesIn(this.root).length > 0; attempt++)
      await sleep(EXIT_POLLING.everyMs);
  }

  /** Returns why Covey must not remove or reuse the folder on its own, whatever its files are; `null` if it may. */
  reasonToKeep(): string | null {
    const [pid] = processesIn(this.root);
    const { gitFiles, unfinishedOperation } = this;
    const worktrees = gitFiles.includes("worktrees") ? readdirSync(join(this.record.gitDir, "worktrees")) : [];
    if (pid) return `Process ${pid} is using it.`;
    if (gitFiles.includes("locked")) return "It is locked with git worktree lock.";
    if (gitFiles.includes("index.lock")) return "A git command is running in it, or crashed there.";
    if (gitFiles.includes("modules")) return "Submodules were cloned into it.";
    if (worktrees.some((name) => name !== USERS_CHECKOUT)) return "Another git worktree was added from it.";
    if (!this.isLinked) return "It is no longer a git worktree.";
    return unfinishedOperation ? `A git ${unfinishedOperation} is unfinished in it.` : null;
  }

  release(): void {
    this.lease.release();
  }

  async destroy(): Promise<void> {
    const { locks, store } = this.services;
    const remove = (path: string) => rm(path, { recursive: true, force: true, maxRetries: 3 });
    try {
      this.update({ spareAt: null });
      if (!this.#wasMoved)
        await withWorktreeListLock(this.services, this.record.repository, () => remove(this.record.gitDir));
      await Promise.all([this.root, this.scratchFolder, pythonFolderOf(this.root)].map(remove));
      store.folders.remove(this.root);
      locks.remove(this.root);
    } finally {
      this.release();
    }
  }

  /**
   * Whether the user ran `git worktree move` on the folder. It then belongs to the user, and still needs its git
   * folder.
   */
  get #wasMoved(): boolean {
    const { gitDir } = this.record;
    if (this.exists || !this.gitFiles.includes("gitdir")) return false;
    const link = readFileSync(join(gitDir, "gitdir"), "utf8").trimEnd();
    return link !== "" && existsSync(resolve(gitDir, link));
  }
}

/**
 * Runs `work` under a lock on the repository's worktree list. `git worktree add` fails if another worktree is half made
 * or half removed.
 */
export const withWorktreeListLock = <T>(
  { locks }: WorkspaceServices,
  repository: string,
  work: () => Promise<T>,
): Promise<T> => locks.inGitDir(repository).withLock("worktrees", work);

/**
 * Makes `git clone <folder>` use a file URL. A local clone refuses a repository whose `objects` is a symlink, as it is
 * here, but a fetch from a URL works.
 */
const cloningSetting = (root: string): GitSetting => [`url.${pathToFileURL(root)}.insteadOf`, root];
