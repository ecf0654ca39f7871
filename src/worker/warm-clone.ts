import { existsSync, mkdirSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../base/errors.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { Services } from "../runtime/services.ts";
import { Git } from "../workspace/git/git.ts";
import { gitVersion } from "../workspace/git/repository.ts";
import { digestOf, Locks } from "../workspace/locks.ts";
import { expandUrl, GitRemote } from "../workspace/parcel/git-remote.ts";
import type { ParcelRef } from "../workspace/parcel/parcel.ts";
import { checkParcel } from "../workspace/parcel/parcel-refs.ts";
import { absoluteUrl, publicUrl } from "../workspace/parcel/remote-url.ts";
import { SharedResults } from "../workspace/parcel/shared-results.ts";
import { CheckoutFolder } from "./checkout-folder.ts";
import { makeRepository, removeLockFiles } from "./repositories.ts";
import { TaskCheckout } from "./task-checkout.ts";
import type { SetupFlags } from "./task-setup.ts";

/** A task's own fetch gets whatever the clone lacks, so the clone need not be current. */
const REFRESH_EVERY_MS = 5 * 60_000;

/**
 * A worker's copy of a repository's branches. Tasks borrow its objects and add none, so that no task finds another's
 * files in it.
 */
export class WarmClone {
  /** The URL as a task names it. */
  readonly repository: string;
  readonly #gitDir: string;
  readonly #locks: Locks;
  readonly #refreshes: SharedResults<void>;

  private constructor(
    private readonly services: Services,
    private readonly urls: { fetch: string; push: string; expanded: string },
    private readonly folder: string,
  ) {
    this.repository = publicUrl(urls.expanded);
    this.#gitDir = join(folder, "clone.git");
    this.#locks = new Locks(join(folder, "locks"));
    this.#refreshes = new SharedResults(services.clock, REFRESH_EVERY_MS);
  }

  /** Makes the clone, or brings it up to date. Rejects if the remote cannot be read. */
  static async open(given: string, { services }: Runtime, signal = new AbortController().signal): Promise<WarmClone> {
    const { home, userHome, env } = services;
    await gitVersion(home, env).catch((error) => {
      throw new Error(`A worker needs git, but ${messageOf(error)}.`);
    });
    const url = absoluteUrl(given, process.cwd(), userHome);
    // No repository lies there, so only the user's own git settings count.
    const outside = Git.of({ root: home, gitDir: join(home, "clones") }, { env, gitGuard: null });
    const expanded = await expandUrl(outside, url);
    const folder = join(realpathSync(home), "clones", digestOf(publicUrl(expanded)));
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    const clone = new WarmClone(services, { fetch: url, push: url, expanded }, folder);
    await clone.#refresh(signal);
    return clone;
  }

  /** `flags` are the worker's, for its `worktree.setup`. The caller must release the checkout. */
  async checkOut(parcel: ParcelRef, signal: AbortSignal, flags: SetupFlags = {}): Promise<TaskCheckout> {
    checkParcel(parcel);
    await this.#refresh(signal).catch(() => signal.throwIfAborted());
    const folder = CheckoutFolder.claim(this.folder, this.#locks);
    const remoteFor = (git: Git) => new GitRemote(git, this.urls, this.services.secrets);
    return TaskCheckout.open(
      { services: this.services, folder, clone: this.#gitDir, remoteFor, parcel, flags },
      signal,
    );
  }

  #refresh(signal: AbortSignal): Promise<void> {
    const refresh = (wanted: AbortSignal) => this.#locks.withLock("clone", () => this.#fetchBranches(wanted), wanted);
    return this.#refreshes.get("branches", refresh, signal);
  }

  async #fetchBranches(signal: AbortSignal): Promise<void> {
    const { env, secrets } = this.services;
    const gitDir = this.#gitDir;
    const git = Git.of({ root: this.folder, gitDir }, { env, gitGuard: null });
    const remote = new GitRemote(git, this.urls, secrets);
    const [anyCommit] = (await remote.list(["HEAD", "refs/heads/*"], signal)).values();
    if (existsSync(gitDir)) removeLockFiles(gitDir);
    makeRepository(gitDir, { isSha256: anyCommit?.length === 64 });
    if (!anyCommit) return;
    await remote.fetch(["+refs/heads/*:refs/remotes/origin/*"], ["--prune", "--update-shallow"], { signal });
    // This only joins packs. It drops no object, since a running task may need it.
    await git.run(["repack", "-d", "-q", "--geometric=2", "--no-write-bitmap-index"], { signal }).catch(() => {});
  }
}
