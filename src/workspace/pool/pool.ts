import { existsSync, mkdirSync, realpathSync, rmSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { setImmediate } from "node:timers/promises";
import { allEnded } from "../../base/async.ts";
import { expandTilde, isInside } from "../../base/paths.ts";
import { writeWhole } from "../../base/whole-files.ts";
import type { Checkout, FolderRecord } from "../../store/folders.ts";
import { lastValueOf } from "../git/config.ts";
import { isAtOrBelow, splitNul, toRaw } from "../git/raw-path.ts";
import type { RepositoryLocation } from "../git/repository.ts";
import { digestOf } from "../locks.ts";
import type { WorkspaceServices } from "../services.ts";
import { BASELINE_FILE, SharedFolders } from "./dependencies/shared-folders.ts";
import { WorktreeFolder, withWorktreeListLock } from "./folder.ts";
import { moveSpare, type Spare } from "./move-spare.ts";
import { dropRefFiles, hasRefFiles, publishedRefsFile } from "./private-refs.ts";
import { makePrivate, privateEntries, readTemplate, usersGit } from "./private-repository.ts";
import { dropPushGuard } from "./push-guard.ts";
import { hasSeal, isAsSealed, seal } from "./seal.ts";
import { dropUnseen } from "./unseen.ts";

const MAX_SPARES = 4;
const ESSENTIAL_GIT_FILES = ["HEAD", "commondir", "gitdir", "index", "covey", BASELINE_FILE];
/**
 * Entries that ordinary use of git leaves in a git folder. They are deleted before reuse; any unknown entry prevents
 * reuse.
 */
const DISPOSABLE_GIT_FILES = [
  "logs",
  "ORIG_HEAD",
  "FETCH_HEAD",
  "REBASE_HEAD",
  "AUTO_MERGE",
  "MERGE_RR",
  "COMMIT_EDITMSG",
];

interface TakeOptions {
  /** Makes a new folder at this path, and takes no spare. */
  root?: string;
  /** The tree of the commit, if that is known sooner. A spare gets its files from it. */
  tree?: Promise<string>;
  /** Work that needs the folder's refs and settings, but not its files. */
  duringCheckout?(folder: WorktreeFolder): Promise<void>;
}

export type PooledServices = WorkspaceServices & { pool: WorktreePool };

/**
 * Hands out worktree folders, and keeps a few spares. Checking out another commit in a spare is many times faster than
 * making a new folder.
 */
export class WorktreePool {
  /** The folders that are being cleaned or scanned and that nobody waits for yet, each with its repository. */
  readonly #returning = new Map<Promise<boolean>, string>();

  constructor(
    private readonly services: WorkspaceServices,
    /** Called with a spare worktree folder that someone changed while it was in the pool, instead of reusing it. */
    private readonly onTampered: (spare: WorktreeFolder, location: RepositoryLocation) => Promise<void>,
  ) {}

  /**
   * Returns a folder with exactly `commit` checked out, and a copy of the refs of `source`. `commit` is a promise, so
   * that a spare can be inspected while the commit is being made.
   */
  async take(
    location: RepositoryLocation,
    commit: Promise<string>,
    source: Checkout = location.checkout,
    { root, tree = commit, duringCheckout }: TakeOptions = {},
  ): Promise<WorktreeFolder> {
    commit.catch(() => {});
    // Making the commit takes the most steps, so it gets a head start on the search for a spare.
    await setImmediate();
    const template = await readTemplate(location, source, this.services);
    const parentFolder = worktreesFolderOf(this.services, location);
    // A spare has all files. Only a new worktree takes over the patterns of a sparse checkout.
    const isSparse = lastValueOf(template.config, "core.sparsecheckout") === "true";
    const spare = root || isSparse ? null : await this.#awaitSpare(location, parentFolder);
    if (!spare) await commit;
    const folder = spare?.folder ?? this.#register(location, root ?? join(parentFolder, this.services.newId()));
    try {
      if (spare) folder.update({ spareAt: null });
      else await this.#add(location, folder, await commit);
      await makePrivate(folder, template);
      const checkout = spare ? moveSpare(spare, commit, tree) : folder.checkOut(await commit);
      // The guard inspects the new settings while the tree is still being written.
      const inspected = this.services.gitGuard.restrictionsFor(folder.record, "checkout");
      await allEnded([checkout, inspected, duringCheckout?.(folder)]);
      return folder;
    } catch (error) {
      // A commit that could not be made is not the spare's fault.
      if (spare && !(await commit.catch(() => null))) this.giveBack(folder, spare.commit, Promise.resolve());
      else this.services.inBackground(`remove ${folder.root}`, () => folder.destroy());
      throw error;
    }
  }

  /**
   * Discards the folder's content. Once `ready` resolves, the folder is reset to `start` and becomes a spare, or else
   * is removed.
   */
  giveBack(folder: WorktreeFolder, start: string, ready: Promise<unknown>): void {
    this.services.inBackground(`remove ${folder.root}`, async () => {
      await ready;
      const onTheirWay = [...this.#returning.values()].filter((repository) => repository === folder.record.repository);
      if (!this.#hasRoomFor(folder, onTheirWay.length)) return folder.destroy();
      const isSpare = await this.#whileReturning(folder, this.#makeSpare(folder, start));
      if (!isSpare) await folder.destroy();
    });
  }

  /** The spares of large repositories above `cwd`. It runs no git, so it misses a git folder that lies elsewhere. */
  largeSparesFor(cwd: string): FolderRecord[] {
    return this.services.store.folders
      .all()
      .filter((folder) => folder.spareAt && isInside(dirname(folder.repository), cwd) && hasSeal(folder));
  }

  /**
   * Scans a spare, so that a start finds its files in the system's cache. A start would pass over a spare in which git is
   * running, so the scan holds it, and the start waits.
   */
  async scanAhead(root: string, signal: AbortSignal): Promise<void> {
    const spare = WorktreeFolder.claim(this.services, root);
    if (!spare) return;
    const scan = isAsSealed(spare, signal).finally(() => spare.release());
    await this.#whileReturning(spare, scan);
  }

  #whileReturning({ record }: WorktreeFolder, work: Promise<boolean>): Promise<boolean> {
    this.#returning.set(work, record.repository);
    return work.finally(() => this.#returning.delete(work));
  }

  async #makeSpare(folder: WorktreeFolder, start: string): Promise<boolean> {
    const isClean = await this.#clean(folder, start).catch(() => false);
    if (!isClean || !this.#hasRoomFor(folder)) return false;
    try {
      folder.update({ spareAt: start });
    } finally {
      folder.release();
    }
    return true;
  }

  /** With no spare at hand, waits for a folder that is about to become one, which takes less than making a new one. */
  async #awaitSpare(location: RepositoryLocation, parentFolder: string): Promise<Spare | null> {
    const spare = await this.#findSpare(location, parentFolder);
    const [returning] = [...this.#returning].find(([, repository]) => repository === location.repository) ?? [];
    if (spare || !returning) return spare;
    this.#returning.delete(returning);
    await returning.catch(() => {});
    return this.#findSpare(location, parentFolder);
  }

  /**
   * Includes the spares in the parent folder from before the repository was moved, which another repository may use
   * now.
   */
  #sparesOf(repository: string, parentFolder: string): FolderRecord[] {
    const isNear = (root: string) => dirname(dirname(root)) === dirname(parentFolder);
    return this.services.store.folders
      .all()
      .filter((folder) => folder.spareAt && folder.repository === repository && isNear(folder.root));
  }

  #hasRoomFor({ root, record }: WorktreeFolder, onTheirWay = 0): boolean {
    return this.#sparesOf(record.repository, dirname(root)).length + onTheirWay < MAX_SPARES;
  }

  async #findSpare(location: RepositoryLocation, parentFolder: string): Promise<Spare | null> {
    for (const { root } of this.#sparesOf(location.repository, parentFolder)) {
      const spare = WorktreeFolder.claim(this.services, root);
      if (!spare) continue;
      const commit = spare.record.spareAt;
      if (!commit) spare.release();
      else if (!spare.exists) this.services.inBackground(`remove ${root}`, () => spare.destroy());
      else if (spare.gitFiles.length > 0 && spare.reasonToKeep()) spare.release();
      else {
        const isSealed = !hasRefFiles(spare.record.gitDir) && (await isAsSealed(spare).catch(() => false));
        if (isSealed || (await isPristine(spare, commit).catch(() => false)))
          return { folder: spare, commit, isSealed };
        await this.onTampered(spare, location);
      }
    }
    return null;
  }

  /** Stores the record before the folder is created, so that a crash cannot leave an unrecorded folder. */
  #register({ repository }: RepositoryLocation, root: string): WorktreeFolder {
    const { store, locks } = this.services;
    const lease = locks.tryAcquire(root);
    if (!lease) throw new Error(`${root} is in use.`);
    const gitDir = join(repository, "worktrees", basename(root));
    return new WorktreeFolder(
      this.services,
      store.folders.add({ root, gitDir, repository, spareAt: null, shares: {} }),
      lease,
    );
  }

  async #add(location: RepositoryLocation, { root }: WorktreeFolder, commit: string): Promise<void> {
    const args = ["worktree", "add", "--quiet", "--detach", "--no-checkout", root, commit];
    await withWorktreeListLock(this.services, location.repository, () => usersGit(location, this.services).run(args));
  }

  async #clean(folder: WorktreeFolder, start: string): Promise<boolean> {
    const { git, gitFiles, record } = folder;
    const expected = [...ESSENTIAL_GIT_FILES, ...DISPOSABLE_GIT_FILES, ...privateEntries(record.gitDir)];
    if (!gitFiles.every((name) => expected.includes(name)) || folder.reasonToKeep()) return false;
    const entries = splitNul(await git.run(["ls-files", "-z", "-v"]));
    const hasFlaggedFiles = entries.some((line) => !line.startsWith("H"));
    if (hasFlaggedFiles) return false;
    await dropUnseen(
      folder,
      entries.map((line) => line.slice(2)),
    );
    await folder.checkOut(start);
    await new SharedFolders(this.services, folder).dropChanged();
    const exclusions = Object.keys(folder.record.shares).map(
      (share) => `--exclude=/${share.replace(/[\\*?[ ]/g, "\\$&")}`,
    );
    await git.run(["clean", "-ffdxq", ...exclusions]);
    for (const name of DISPOSABLE_GIT_FILES) rmSync(join(record.gitDir, name), { recursive: true, force: true });
    dropRefFiles(record.gitDir);
    dropPushGuard(record.gitDir);
    rmSync(publishedRefsFile(record.gitDir), { force: true });
    await seal(folder, start, entries.length);
    return isPristine(folder, start);
  }
}

async function isPristine({ git, record }: WorktreeFolder, commit: string): Promise<boolean> {
  if (hasRefFiles(record.gitDir)) return false;
  const flags = ["--porcelain=v2", "-z", "--branch", "--untracked-files=normal", "--ignored=matching"];
  const expected = [`# branch.oid ${commit}`, "# branch.head (detached)"];
  const shares = Object.keys(record.shares).map(toRaw);
  const isShared = (line: string) => /^[?!] /.test(line) && shares.some((share) => isAtOrBelow(share, line.slice(2)));
  const lines = splitNul(await git.run(["status", ...flags]));
  return lines.every((line) => expected.includes(line) || line.startsWith("# stash") || isShared(line));
}

/** Creates and returns the parent folder of the repository's worktrees. */
export function worktreesFolderOf(
  { settings, home, userHome, store }: Pick<WorkspaceServices, "settings" | "home" | "userHome" | "store">,
  { repository, checkout }: RepositoryLocation,
): string {
  const { root } = settings.worktree;
  const name = basename(basename(repository) === ".git" ? dirname(repository) : repository);
  const worktreesRoot =
    root === null
      ? join(home, "worktrees")
      : resolve(store.branches.usersRootOf(checkout.root), expandTilde(root, userHome));
  const parentFolder = join(worktreesRoot, `${name}-${digestOf(repository).slice(0, 8)}`);
  mkdirSync(parentFolder, { recursive: true, mode: 0o700 });
  // The parent folder may itself be inside a repository.
  if (!existsSync(join(parentFolder, ".gitignore"))) writeWhole(join(parentFolder, ".gitignore"), "*\n");
  return realpathSync(parentFolder);
}
