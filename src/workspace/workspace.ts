import { join } from "node:path";
import { DAY_MS } from "../base/clock.ts";
import { explainFullDisk, explainReadOnly, explainWriteError, writeError } from "../base/disk-errors.ts";
import { Launcher } from "../process/launcher.ts";
import type { Trial } from "../store/attempts.ts";
import type { BranchRecord } from "../store/branches.ts";
import type { Checkout } from "../store/folders.ts";
import type { UndoLanding } from "../store/landings.ts";
import type { WorktreeRecord } from "../store/worktrees.ts";
import { SessionBranch } from "./branch/session-branch.ts";
import { CheckRuns } from "./check/check-runs.ts";
import { recoverFromCrashes } from "./crash-recovery.ts";
import { FileLister } from "./git/file-lister.ts";
import { Git } from "./git/git.ts";
import { GitInspector } from "./git/inspector.ts";
import { unfinishedOperationIn } from "./git/operations.ts";
import {
  gitVersion,
  isOlder,
  locateRepository,
  type RepositoryLocation,
  WorktreesUnavailableError,
} from "./git/repository.ts";
import { gitTrustOf, RepositoryGuard } from "./git/repository-guard.ts";
import { KeptWorktrees } from "./kept-worktrees.ts";
import { Locks } from "./locks.ts";
import { catchUp } from "./merge/catch-up.ts";
import { describeForeignLanding, Landing, withFilesLock, withStagingFolder } from "./merge/landing.ts";
import { type MergeOptions, type MergeVerdict, mergeWork } from "./merge/merge.ts";
import { MergeQueues, type MergeServices } from "./merge/merge-queue.ts";
import { rebaseOnto } from "./merge/rebase.ts";
import { runTrial, type TrialOptions } from "./merge/trial.ts";
import type { Sender } from "./parcel/parcel.ts";
import { describeCopyFailure, SharedFolders } from "./pool/dependencies/shared-folders.ts";
import { WorktreeFolder } from "./pool/folder.ts";
import { WorktreePool } from "./pool/pool.ts";
import { guardPushes } from "./pool/push-guard.ts";
import type { WorkspaceOptions } from "./services.ts";
import { StartPoints } from "./start-points.ts";
import {
  type Provisioning,
  type ProvisionPlan,
  planProvision,
  provision,
  provisionFilesOnly,
} from "./worktree/provision.ts";
import { SourceTree } from "./worktree/source-tree.ts";
import { sweepIdleWorktrees } from "./worktree/sweep.ts";
import { type CurrentWork, currentWork, readUnmergedFiles, type UnmergedFiles } from "./worktree/unmerged-files.ts";
import { expireRefs, repositoriesWithExpiredRefs } from "./worktree/work-ref.ts";
import { Worktree } from "./worktree/worktree.ts";

type Purpose = Pick<WorktreeRecord, "title" | "session" | "agent" | "isByHand">;

export interface OpenWorktreeOptions extends Purpose {
  /** The session's directory, in the user's checkout. */
  cwd: string;
  /** The worktree to branch from and merge into; `null` for the user's checkout. */
  parent: Worktree | null;
  /** No command will run in it, so it gets no included files, shared folders, setup or hooks. */
  isFilesOnly?: boolean;
  signal: AbortSignal;
}

/** By then the session waits for its user or its model. */
const PREPARE_AFTER_MS = 50;
/** About as many git commands as a warm start runs at once. */
const PREPARED_SHELLS = 5;

const reasonForNoWorktrees = (error: unknown) =>
  error instanceof WorktreesUnavailableError ? error.message : Promise.reject(error);

/** As when this Covey runs in the sandbox of another. Node's `mkdir` would only say that a folder is missing. */
function whyReadOnly({ repository }: RepositoryLocation): string | null {
  const problem = explainReadOnly(join(repository, "worktrees"));
  return problem && `git cannot record a worktree, since ${problem.replace(/\.$/, "")}`;
}

/** The entry point for creating, merging and recovering worktrees. Each session or CLI command has its own. */
export class Workspace {
  readonly #services: MergeServices;
  readonly #guard: RepositoryGuard;
  readonly #launcher = new Launcher();
  readonly #locations = new Map<string, Promise<RepositoryLocation>>();
  readonly #starts: StartPoints;
  /** The clean-ups of expired refs that have been started, by day and repository. */
  readonly #expiries = new Map<string, Promise<void>>();
  readonly #backgroundWork = new Set<Promise<unknown>>();
  #version: Promise<string> | undefined;
  #prepareTimer: NodeJS.Timeout | undefined;
  /** In a very large repository they take seconds, for which a session's end must not wait. */
  #scansAhead: AbortController | undefined;

  constructor(options: WorkspaceOptions) {
    const locks = new Locks(join(options.home, "locks"));
    const trust = () => gitTrustOf(options.isTrusted(options.projectRoot), options.mode());
    this.#guard = new RepositoryGuard(new GitInspector(options.env, this.#launcher), trust);
    const services = {
      ...options,
      locks,
      launcher: this.#launcher,
      checkoutLister: new FileLister(),
      gitGuard: this.#guard,
      inBackground: this.#inBackground.bind(this),
      lacksFsyncSetting: () =>
        this.#gitVersion().then(
          (version) => isOlder(version, "2.36"),
          () => false,
        ),
    };
    const pool = new WorktreePool(services, (spare, location) => this.#keepTampered(spare, location));
    const checks = new CheckRuns({ ...services, pool });
    this.#services = { ...services, pool, checks, merges: new MergeQueues({ ...services, pool }, checks) };
    this.#starts = new StartPoints(this.#services);
  }

  /** Returns a clause that says why no worktree can be made from `cwd`, or `null` if one can. */
  whyUnavailableIn(cwd: string): Promise<string | null> {
    // Once a start has begun, preparing for it would only hold it up.
    clearTimeout(this.#prepareTimer);
    return this.#locate(cwd).then(
      (location) => whyReadOnly(location) ?? this.#guard.whyNoSnapshot(location.checkout),
      reasonForNoWorktrees,
    );
  }

  /**
   * Where earlier sessions have isolated children, does the slow first steps of the next start ahead of it. `prepareMore`
   * does those that are not the workspace's.
   */
  prepareSoon(cwd: string, prepareMore: () => Promise<void>): void {
    this.#scansAhead = new AbortController();
    const { signal } = this.#scansAhead;
    const prepare = async () => {
      const services = this.#services;
      const [spare] = services.pool.largeSparesFor(cwd);
      if (!spare) return;
      await Promise.all([this.whyUnavailableIn(cwd), this.#guard.restrictionsFor(spare, "checkout")]);
      await this.#expireRefsIn(spare.repository);
      this.#launcher.prepare(PREPARED_SHELLS, services.env);
      await prepareMore();
      const { checkout } = await this.#locate(cwd);
      // The start scans both folders again, and then finds them in the system's cache.
      await services.checkoutLister.list(Git.of(checkout, services), checkout.gitDir, signal);
      await services.pool.scanAhead(spare.root, signal);
    };
    // The start itself meets any failure again, and reports it.
    const start = () => this.#inBackground("prepare for worktrees", () => prepare().catch(() => {}));
    this.#prepareTimer = setTimeout(start, PREPARE_AFTER_MS).unref();
  }

  currentWorkIn(worktree: string): Promise<CurrentWork | null> {
    return currentWork(this.#services, worktree);
  }

  /** What it takes to send files of the repository that holds `cwd` to another machine. */
  async senderIn(cwd: string): Promise<Sender> {
    return { services: this.#services, guard: this.#guard, location: await this.#locate(cwd) };
  }

  async open({ cwd, parent, signal, ...purpose }: OpenWorktreeOptions): Promise<Worktree> {
    const services = this.#services;
    const location = await this.#locate(cwd);
    // The new worktree's shared folders are copied from its parent's, so those must be complete.
    await parent?.ready;
    const source = parent?.asSource() ?? new SourceTree(services, location, null, purpose.session);
    const { point: pendingStart, tree } = this.#starts.from(source);
    let pendingPlan: Promise<ProvisionPlan> | undefined;
    async function duringCheckout(taken: WorktreeFolder): Promise<void> {
      const { start, origin } = await pendingStart;
      if (!purpose.isFilesOnly) pendingPlan = planProvision(services, taken, source, start);
      // A failure is reported by `provision`.
      pendingPlan?.catch(() => {});
      await guardPushes(taken, origin, source.checkout);
    }
    const commit = pendingStart.then(({ start }) => start);
    const folder = await services.pool.take(location, commit, source.checkout, { tree, duringCheckout });
    const { start, origin, copiedAt } = await pendingStart;
    services.inBackground("sweep the kept worktrees", () => sweepIdleWorktrees(services, location.repository));
    void this.#expireRefsIn(location.repository);
    try {
      const { ready, ...provisioning } = await (purpose.isFilesOnly ? provisionFilesOnly : provision)(
        services,
        folder,
        {
          source,
          start,
          committed: origin?.head ?? start,
          pendingPlan,
          signal,
        },
      );
      const id = this.#register(folder, location, {
        ...purpose,
        ...provisioning,
        start,
        origin,
        copiedAt,
        parent: parent?.id ?? null,
      });
      return new Worktree(services, id, folder, ready);
    } catch (error) {
      services.pool.giveBack(folder, start, folder.endProcesses());
      throw error;
    }
  }

  openBranch(branch: BranchRecord, signal: AbortSignal): Promise<SessionBranch> {
    return SessionBranch.open(this.#services, branch, signal);
  }

  /** Puts a kept worktree back into use. Returns `null` if it is gone. */
  async reopen(id: string, { parent, signal, title, session }: OpenWorktreeOptions): Promise<Worktree | null> {
    const services = this.#services;
    const { worktrees } = services.store;
    const { path, state, start, checkout, isFilesOnly } = worktrees.get(id);
    if (state === "removed") return null;
    const folder = WorktreeFolder.claim(services, path, await services.locks.acquire(path, signal));
    if (!folder?.isLinked || worktrees.get(id).state === "removed") {
      folder?.release();
      return null;
    }
    const kept = new Worktree(services, id, folder);
    await kept
      .finishRebase()
      .then(() => kept.renewRefs())
      .catch((error) => {
        folder.release();
        throw error;
      });
    const fresh = { outcome: null, reason: null, notes: [], announcedAt: null, usedAt: services.clock.now() };
    worktrees.update(id, { ...fresh, state: "in use", title, session, parent: parent?.id ?? null });
    if (isFilesOnly) return kept;
    await parent?.ready;
    const copied = new SharedFolders(services, folder).copyMissing(
      parent?.folder.root ?? checkout.root,
      services.store.branches.usersRootOf(checkout.root),
      start,
    );
    return new Worktree(
      services,
      id,
      folder,
      copied.then(() => null, describeCopyFailure),
    );
  }

  merge(worktree: Worktree, options: MergeOptions): Promise<MergeVerdict> {
    return mergeWork(this.#services, worktree, options);
  }

  runTrial(worktree: Worktree, options: TrialOptions): Promise<Trial> {
    return runTrial(this.#services, worktree, options);
  }

  /**
   * Calls `work` while nothing else can land in the checkout. It stages files in the folder that it is given, and writes
   * them with `land`, which returns false and changes nothing if one was saved meanwhile.
   */
  landIn<T>(checkout: Checkout, work: (staging: string, land: (record: UndoLanding) => boolean) => Promise<T>) {
    const services = this.#services;
    const land = (record: UndoLanding) => new Landing(services, record, checkout).apply();
    return withFilesLock(services, checkout, () => {
      const obstacle = describeForeignLanding(checkout);
      if (obstacle) throw new Error(obstacle);
      return withStagingFolder(services, checkout.root, (staging) => work(staging, land));
    }).catch((error) => {
      if (!explainFullDisk(error)) throw error;
      throw writeError("", error, services.home, checkout.root);
    });
  }

  /** The changes that a worktree has not merged. Its agent may still be at work. */
  unmergedFilesIn(worktree: string, maxBytes: number): Promise<UnmergedFiles> {
    return readUnmergedFiles(this.#services, worktree, maxBytes);
  }

  /** Updates a worktree to its target's current files, unless it has unmerged work. */
  async updateToTarget(worktree: Worktree): Promise<void> {
    worktree.throwIfDeleted();
    const target = worktree.target();
    const [work, newer] = await Promise.all([
      worktree.work(),
      withFilesLock(this.#services, target.checkout, () => target.snapshot()),
    ]);
    if (work.paths.length > 0 || worktree.folder.unfinishedOperation || unfinishedOperationIn(target.checkout.gitDir))
      return;
    worktree.update({ sentBack: { check: 0, conflict: 0 } });
    const isOnOtherBranch = !target.worktree && newer.branch !== worktree.record.origin?.branch;
    if (newer.tree !== work.tree || isOnOtherBranch) await rebaseOnto(this.#services, worktree, work, newer);
    else await worktree.renewRefs();
  }

  catchUp(worktree: Worktree): Promise<string[] | null> {
    return catchUp(this.#services, worktree);
  }

  /** Cleans up after Covey processes that died. A failure becomes a warning, and is retried at the next start. */
  recover(): Promise<void> {
    for (const repository of repositoriesWithExpiredRefs(this.#services)) void this.#expireRefsIn(repository);
    return recoverFromCrashes(this.#services).catch((error) => {
      this.#services.warn(`Could not recover the worktrees that a crash left: ${explainWriteError(error)}`);
    });
  }

  async keptWorktreesIn(cwd: string): Promise<KeptWorktrees> {
    await this.recover();
    const { repository } = await this.#locate(cwd);
    await this.#expireRefsIn(repository);
    return new KeptWorktrees(this.#services, repository);
  }

  /** Returns the kept worktrees, or `null` if `cwd` cannot have worktrees. */
  async keptWorktreesIfAvailable(cwd: string): Promise<KeptWorktrees | null> {
    return (await this.#locate(cwd).then(() => null, reasonForNoWorktrees)) ? null : this.keptWorktreesIn(cwd);
  }

  /** Waits for the background work to finish. */
  async close(): Promise<void> {
    clearTimeout(this.#prepareTimer);
    this.#scansAhead?.abort();
    while (this.#backgroundWork.size > 0) await Promise.all(this.#backgroundWork);
    await this.#launcher.close();
  }

  #gitVersion(): Promise<string> {
    this.#version ??= gitVersion("/", this.#services.env).catch((error) => {
      this.#version = undefined;
      throw error;
    });
    return this.#version;
  }

  /** Caches only successes, because an agent may yet make the repository's first commit. */
  #locate(cwd: string): Promise<RepositoryLocation> {
    const located = this.#locations.get(cwd) ?? locateRepository(cwd, this.#services.env, this.#gitVersion());
    this.#locations.set(cwd, located);
    located.catch(() => this.#locations.delete(cwd));
    return located;
  }

  /** Runs at most once a day for each repository, because it reads all of Covey's refs. */
  #expireRefsIn(repository: string): Promise<void> {
    const services = this.#services;
    const key = `${Math.floor(services.clock.now() / DAY_MS)} ${repository}`;
    const expiry =
      this.#expiries.get(key) ?? this.#inBackground("delete expired refs", () => expireRefs(services, repository));
    this.#expiries.set(key, expiry);
    return expiry;
  }

  #register(
    { root: path }: WorktreeFolder,
    location: RepositoryLocation,
    rest: Purpose & Omit<Provisioning, "ready"> & Pick<WorktreeRecord, "start" | "origin" | "copiedAt" | "parent">,
  ): string {
    const { store, clock, home, newId } = this.#services;
    const id = newId();
    store.worktrees.save({
      ...location,
      ...rest,
      id,
      path,
      prepared: rest.base,
      patch: join(this.#services.patchFolder ?? join(home, "patches"), `${id}.patch`),
      state: "in use",
      sentBack: { check: 0, conflict: 0 },
      unresolved: null,
      hasMerged: false,
      saved: null,
      outcome: null,
      reason: null,
      usedAt: clock.now(),
      announcedAt: null,
    });
    return id;
  }

  #keepTampered(spare: WorktreeFolder, location: RepositoryLocation): Promise<void> {
    const start = spare.record.spareAt ?? "HEAD";
    const purpose = { title: "A spare worktree", session: "", agent: null, isByHand: false, parent: null };
    const id = this.#services.store.transaction(() => {
      spare.update({ spareAt: null });
      return this.#register(spare, location, { ...purpose, start, base: start, provided: {}, setupFailure: null });
    });
    return new Worktree(this.#services, id, spare).keep("It was changed while it waited in the pool.");
  }

  #inBackground(what: string, work: () => Promise<unknown>): Promise<void> {
    const running: Promise<void> = work()
      .then(
        () => {},
        (error) => this.#services.warn(`Could not ${what}: ${explainWriteError(error)}`),
      )
      .finally(() => this.#backgroundWork.delete(running));
    this.#backgroundWork.add(running);
    return running;
  }
}
