import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { explainWriteError } from "../../base/disk-errors.ts";
import { UsageError } from "../../base/errors.ts";
import { listOf } from "../../base/text.ts";
import type { BranchRecord, UncommittedMerge } from "../../store/branches.ts";
import type { Checkout } from "../../store/folders.ts";
import { ALLOW_EXIT_1, Git } from "../git/git.ts";
import { findOperation } from "../git/operations.ts";
import { fromRaw, type RawPath } from "../git/raw-path.ts";
import { takeSnapshot } from "../git/snapshot.ts";
import { mergeTrees } from "../git/three-way.ts";
import { changesBetween, createCommit, isAncestor, setEntries } from "../git/trees.ts";
import type { WorkspaceServices } from "../services.ts";
import { SourceTree } from "../worktree/source-tree.ts";
import { CommitFilter } from "./commit-filter.ts";
import { messageForMerge, messageForRequest } from "./message.ts";
import { checkNotCheckedOut, commitAt, refOfBranch } from "./users-branch.ts";
import { createUsersCommit } from "./users-commit.ts";

/** An agent's own git command may hold the index or move HEAD while a child's merge is committed. */
const RETRIES = { attempts: 3, everyMs: 200 };
const MAX_NAMED = 5;

/**
 * Makes the commits in a branch's worktree, and passes them on to the user's repository. The caller holds the
 * worktree's files lock.
 */
export class BranchCommits {
  readonly #git: Git;

  constructor(
    private readonly services: WorkspaceServices,
    private readonly id: string,
    private readonly worktree: Checkout,
  ) {
    this.#git = Git.of(worktree, services);
  }

  get #record(): BranchRecord {
    return this.services.store.branches.get(this.id);
  }

  /** Commits what is uncommitted. Returns the files that were left out because they hold secrets or are too large. */
  async commitAll(message: string): Promise<RawPath[]> {
    // A write into a deleted worktree makes its folder again, and every other file would then seem deleted.
    if (!existsSync(join(this.worktree.root, ".git")))
      throw new Error("It was deleted. Resume the session to get a new one.");
    const operation = await findOperation(this.#git, this.worktree.gitDir);
    if (operation) throw new Error(`A git ${operation} is unfinished there.`);
    await this.commitMerges();
    const leftOut = await withRetries(async () => {
      const head = await commitAt(this.#git, "HEAD");
      const filter = this.#filter(head);
      const isWanted = await filter.newFileTest();
      const { tree, missed } = await takeSnapshot(this.worktree, this.services, {
        includesUntracked: (path) => isWanted(path) && "if small",
        forcedPaths: [],
        includesSubmodules: false,
      });
      await this.#commit(head, await filter.apply(tree), message);
      return [...filter.secretFiles, ...missed];
    });
    await this.synchronize();
    return leftOut;
  }

  /** Commits each stored merge that has landed. Repeating this after a crash adds no second commit. */
  async commitMerges(): Promise<void> {
    const { store } = this.services;
    const { merges } = this.#record;
    try {
      for (const [index, merge] of merges.entries()) {
        store.branches.update(this.id, { merges: merges.slice(index) });
        const child = store.worktrees.find(merge.worktree);
        if (child && (merge.base === null || child.base === merge.base)) await withRetries(() => this.#replay(merge));
      }
    } finally {
      if (merges.length > 0) store.branches.update(this.id, { merges: [] });
    }
  }

  /** Applies the child's change to HEAD, so that the uncommitted changes around it stay uncommitted. */
  async #replay({ worktree, from, to }: UncommittedMerge): Promise<void> {
    const git = this.#git;
    const head = await commitAt(git, "HEAD");
    const filter = this.#filter(head, worktree);
    const [before, after] = [await filter.apply(from), await filter.apply(to)];
    const message = messageForMerge(this.services.store, worktree);
    const base = await createCommit(git, before, [head], "Before a merge");
    const { tree, conflicts } = await mergeTrees(git, base, `${head}^{tree}`, after);
    if (conflicts.length === 0) return void (await this.#commit(head, tree, message));
    // The child built on uncommitted changes, which therefore need their commit first.
    await this.#commit(await this.#commit(head, before, messageForRequest(this.#record.request)), after, message);
  }

  /** Returns the new HEAD, which is `parent` if nothing has changed. */
  async #commit(parent: string, tree: string, message: string): Promise<string> {
    const git = this.#git;
    const changes = await changesBetween(git, parent, tree);
    if (changes.length === 0) return parent;
    const commit = await createUsersCommit(this.services, this.#record, { tree, parent, message });
    const entries = changes.map(({ path, after }) => [path, after] as const);
    await setEntries(git, entries, parent);
    await git.run(["update-ref", "HEAD", commit, parent]);
    return commit;
  }

  #filter(head: string, child?: string): CommitFilter {
    const { services } = this;
    const record = this.#record;
    const merged = child === undefined ? undefined : services.store.worktrees.get(child);
    const sources = [new SourceTree(services, { ...record, checkout: this.worktree }, null, record.session)];
    if (merged && merged.state !== "removed") sources.push(new SourceTree(services, merged, merged, merged.session));
    const edited = new Set(sources.flatMap((source) => source.filesOfAgents("edited")));
    return new CommitFilter(services, record, this.#git, head, edited);
  }

  /**
   * Gives the user's repository the worktree's commits or, if the user has moved the branch, gives the worktree theirs.
   * Throws if both have new commits: nobody's are dropped.
   */
  async synchronize(): Promise<void> {
    const git = this.#git;
    const { name, repository, tip, root } = this.#record;
    const [ref, users] = [refOfBranch(name), Git.ofRepository(repository, this.services)];
    const [theirs, ours] = await Promise.all([commitAt(users, ref), this.#ownTip()]);
    const isMovedByUser = theirs !== "" && theirs !== tip && theirs !== ours;
    if (isMovedByUser && (ours === tip || (await isAncestor(git, ours, theirs)))) {
      await git.run(["update-index", "-q", "--refresh"], ALLOW_EXIT_1);
      await git.run(["read-tree", "-m", "-u", "HEAD", theirs]);
      await git.run(["update-ref", ref, theirs]);
      await git.run(["symbolic-ref", "HEAD", ref]);
      return this.services.store.branches.update(this.id, { tip: theirs });
    }
    if (isMovedByUser && (!(await isAncestor(git, theirs, ours)) || (await isAncestor(git, theirs, tip))))
      throw new UsageError(
        `The branch ${name} was moved, and its worktree ${root} has commits that it lacks. Merge ${ours} into ${name}.`,
      );
    if (theirs !== ours) {
      await checkNotCheckedOut(this.services, this.#record);
      await users.run(["update-ref", "-m", "covey", ref, ours, theirs]);
    }
    if (tip !== ours) this.services.store.branches.update(this.id, { tip: ours });
  }

  /** The branch's commit in the worktree. It follows HEAD if an agent went on from it on another branch. */
  async #ownTip(): Promise<string> {
    const git = this.#git;
    const ref = refOfBranch(this.#record.name);
    const [head, stored] = await Promise.all([commitAt(git, "HEAD"), commitAt(git, ref)]);
    const own = stored || this.#record.tip;
    const tip = (await isAncestor(git, own, head)) ? head : own;
    if (tip !== stored) await git.run(["update-ref", ref, tip]);
    return tip;
  }
}

/**
 * Runs `land`, which writes children's merges into `target` and returns whether it did. If `target` is a branch's
 * worktree, each merge becomes a commit. The caller holds the target's files lock.
 */
export async function committingMerges(
  services: WorkspaceServices,
  target: Checkout,
  merges: UncommittedMerge[],
  land: () => Promise<boolean>,
): Promise<boolean> {
  const { branches } = services.store;
  const branch = branches.at(target.root);
  if (!branch) return land();
  const commits = new BranchCommits(services, branch.id, target);
  // The files have landed, so a failure here must not fail the merge. The next commit takes them.
  const warn = (error: unknown) =>
    services.warn(`A merge could not be committed on ${branch.name}: ${explainWriteError(error)}`);
  await commits.commitMerges().catch(warn);
  // Stored first, so that a crash after the landing does not cost the child its commit. A partial landing leaves no
  // sign by which recovery could tell that it happened.
  if (merges.every(({ base }) => base)) branches.update(branch.id, { merges });
  if (!(await land())) return false;
  branches.update(branch.id, { merges });
  await commits
    .commitMerges()
    .then(() => commits.synchronize())
    .catch(warn);
  return true;
}

export const describeLeftOut = (paths: readonly RawPath[]): string =>
  `Not committed: ${listOf(paths.map(fromRaw), MAX_NAMED)}. Covey commits no secret, very large file or nested repository.`;

async function withRetries<T>(work: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await work();
    } catch (error) {
      if (attempt === RETRIES.attempts) throw error;
      await sleep(RETRIES.everyMs);
    }
  }
}
