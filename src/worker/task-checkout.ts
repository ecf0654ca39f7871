import { join } from "node:path";
import { messageOf } from "../base/errors.ts";
import type { Services } from "../runtime/services.ts";
import { projectStateOf } from "../sandbox/toolchains/project-state.ts";
import { hasFileAt } from "../workspace/disk.ts";
import { Git } from "../workspace/git/git.ts";
import { joinNul, type RawPath, splitNul } from "../workspace/git/raw-path.ts";
import { copyIndex } from "../workspace/git/snapshot.ts";
import { changesBetween, createCommit, editTree, SUBMODULE, type TreeChange } from "../workspace/git/trees.ts";
import type { GitRemote } from "../workspace/parcel/git-remote.ts";
import { filesOf, type ParcelRef, type Patch, readParcel, writeParcel } from "../workspace/parcel/parcel.ts";
import { resultRefOf } from "../workspace/parcel/parcel-refs.ts";
import { filtersOf, namesOf, secretChangesAmong } from "../workspace/parcel/secret-changes.ts";
import { type CheckoutFolder, dependencyFolderOf } from "./checkout-folder.ts";
import { makeRepository } from "./repositories.ts";
import { taskFoldersOf } from "./task-folder.ts";
import { runSetup, type SetupFlags } from "./task-setup.ts";

/** The worker cannot run a filter, so it goes by the name, as in git-crypt, transcrypt, sops or git-agecrypt. */
const ENCRYPTING_FILTER = /crypt|cipher|secret|sops|vault|gpg|strongbox|redact|^(git-)?(age|enc)/i;

/** What an agent that the task has started did not merge: the changes from `base` to `tree`. */
export interface UnmergedWork {
  title: string;
  base: string;
  tree: string;
}

interface Task {
  services: Services;
  folder: CheckoutFolder;
  /** The git folder of the warm clone. */
  clone: string;
  remoteFor(git: Git): GitRemote;
  parcel: ParcelRef;
  flags: SetupFlags;
}

/** One task's files on a worker. */
export class TaskCheckout {
  /** An ordinary repository of its own, with the parcel's files committed at HEAD. */
  readonly root: string;
  /** What the task's commands must be able to read: its folder, its build caches, and the clone that lends objects. */
  readonly readable: readonly string[];
  note: unknown;
  readonly #git: Git;
  readonly #remote: GitRemote;
  readonly #notices: string[] = [];
  #start = "";
  /** What the setup left: the tree of the tracked files, and the untracked files. Neither is the agent's work. */
  #prepared = "";
  #provided = new Set<RawPath>();
  #released: Promise<void> | undefined;

  private constructor(private readonly task: Task) {
    this.root = task.folder.root;
    this.readable = [task.folder.folder, projectStateOf(task.services.home, this.root), task.clone];
    this.#git = Git.of(task.folder, { env: task.services.env, gitGuard: null });
    this.#remote = task.remoteFor(this.#git);
  }

  static async open(task: Task, signal: AbortSignal): Promise<TaskCheckout> {
    const checkout = new TaskCheckout(task);
    try {
      await checkout.#fetch(signal);
      await checkout.#writeFiles();
      await checkout.#setUp(signal);
      return checkout;
    } catch (error) {
      await checkout.release();
      throw error;
    }
  }

  /** Pushes the files as they are now. Call it once the agent's commands have ended. */
  async sendBack(
    note: object,
    attempt: number,
    signal: AbortSignal,
    unmerged: readonly UnmergedWork[] = [],
  ): Promise<ParcelRef> {
    const { parcel, services } = this.task;
    const git = this.#git;
    const { tree, repositories } = await this.#snapshot(true);
    const changes = await changesBetween(git, this.#prepared, tree);
    const secret = new Set([
      ...(await secretChangesAmong(git, await this.#againstStart(changes), services.secrets)).map(({ path }) => path),
      ...(await this.#toBeEncrypted(changes)),
    ]);
    const entries = changes.flatMap(({ path, after }) => (secret.has(path) ? [] : [[path, after] as const]));
    const files = await createCommit(git, await editTree(git, this.#start, entries), [this.#start], "The task's work");
    const notices = [...this.#notices];
    const named = (paths: Iterable<RawPath>) => namesOf([...paths].map((path) => ({ path })));
    if (secret.size > 0) notices.push(`Secrets do not travel, so its changes to ${named(secret)} were left out.`);
    if (repositories.length > 0)
      notices.push(`The git repositories that it made were left out: ${named(repositories)}.`);
    const patches: Patch[] = [];
    for (const work of unmerged) {
      const lost = (error: unknown) => `The unmerged work of "${work.title}" is lost. ${messageOf(error)}`;
      const patch = await this.#patchOf(work, notices).catch((error) => void notices.push(lost(error)));
      if (patch) patches.push({ title: work.title, text: patch });
    }
    const commit = await writeParcel(git, files, { note, notices, patches }, services.secrets);
    const ref = resultRefOf(parcel.ref, attempt);
    try {
      await this.#remote.push([`+${commit}:${ref}`], signal);
    } finally {
      await this.#withdrawIfUnwanted(ref);
    }
    return { ref, commit };
  }

  /** Never rejects: the next task cleans the folder again. */
  release(): Promise<void> {
    const { folder } = this.task;
    this.#released ??= folder
      .removeRepositories()
      .catch(() => {})
      .finally(() => folder.release());
    return this.#released;
  }

  async #fetch(signal: AbortSignal): Promise<void> {
    const { folder, clone, parcel } = this.task;
    await folder.removeRepositories();
    makeRepository(folder.gitDir, { isSha256: parcel.commit.length === 64, borrowsFrom: clone });
    await this.#remote.fetch([`${parcel.ref}:refs/task`], ["--update-shallow"], { signal });
    const [commit, start = ""] = (await this.#git.run(["rev-parse", "refs/task", "refs/task^"])).split("\n");
    if (commit !== parcel.commit)
      throw new Error(`${parcel.ref} on ${this.#remote.name} does not hold the commit that the task names.`);
    this.#start = start;
    this.#prepared = start;
    this.note = (await readParcel(this.#git, parcel)).note;
  }

  async #writeFiles(): Promise<void> {
    const { folder, parcel } = this.task;
    const files = splitNul(await this.#git.run(["ls-tree", "-r", "-z", "--name-only", filesOf(parcel)]));
    const write = async () => {
      await folder.removeAllBut(files);
      await this.#git.run(["read-tree", "--reset", "-u", this.#start], { env: { GIT_INDEX_FILE: folder.index } });
    };
    // A crash, or the last task, may have left anything.
    await write().catch(() => folder.removeFiles().then(write));
    const gitDir = join(this.root, ".git");
    makeRepository(gitDir, { isSha256: parcel.commit.length === 64, borrowsFrom: folder.gitDir, head: this.#start });
    copyIndex(folder.index, join(gitDir, "index"));
  }

  async #setUp(signal: AbortSignal): Promise<void> {
    const { services, folder, flags } = this.task;
    const taskFolders = taskFoldersOf(services.home, this.readable);
    const setup = await runSetup({ ...services, taskFolders }, folder, flags, signal);
    if (setup?.failure) this.#notices.push(`The worker's worktree.setup ${setup.failure}`);
    if (!setup) return folder.recordDependencies([]);
    const { tree, untracked } = await this.#snapshot(false);
    this.#prepared = tree;
    this.#provided = new Set(untracked);
    const env = { GIT_INDEX_FILE: folder.index };
    const created = splitNul(await this.#git.run(["ls-files", "-z", "--others", "--directory"], { env }));
    await folder.recordDependencies(setup.failure ? [] : created);
  }

  /** `git add` and `git status` would run git inside a nested repository, with the settings that the agent gave it. */
  #snapshot(includesNew: boolean) {
    return this.#git.withScratchIndex(async (git, { index }) => {
      copyIndex(this.task.folder.index, index);
      const tracked = splitNul(await git.run(["ls-files", "-z", "--stage"])).flatMap((line) =>
        line.startsWith(SUBMODULE) ? [] : line.slice(line.indexOf("\t") + 1),
      );
      const update = async (paths: RawPath[], ...flags: string[]) => {
        if (paths.length > 0) await git.run(["update-index", ...flags, "-z", "--stdin"], { input: joinNul(paths) });
      };
      const deleted = new Set(tracked.filter((path) => !hasFileAt(this.root, path)));
      await update([...deleted], "--force-remove");
      const untracked = splitNul(await git.run(["ls-files", "-z", "--others", "--exclude-standard"]));
      const dependencies = new Set(tracked.map(dependencyFolderOf));
      const isWork = (path: RawPath) => {
        const folder = dependencyFolderOf(path);
        return !this.#provided.has(path) && (!folder || dependencies.has(folder));
      };
      const added = includesNew ? untracked.filter(isWork) : [];
      const present = [...tracked.filter((path) => !deleted.has(path)), ...added.filter((path) => !path.endsWith("/"))];
      await update(present, "--add", "--replace");
      const repositories = added.filter((path) => path.endsWith("/"));
      return { tree: await git.runTrimmed(["write-tree"]), untracked, repositories };
    });
  }

  /** Its objects are in the task's repository, whose settings must not be read. */
  async #patchOf({ title, base, tree }: UnmergedWork, notices: string[]): Promise<string> {
    const { folder, parcel, services } = this.task;
    const gitDir = join(folder.scratch, "unmerged.git");
    makeRepository(gitDir, { isSha256: parcel.commit.length === 64, borrowsFrom: join(this.root, ".git") });
    const git = Git.of({ root: folder.scratch, gitDir }, { env: services.env, gitGuard: null });
    const changes = await changesBetween(git, base, tree);
    // A patch also shows the old text, which may come from the worker's setup.
    const reversed = changes.map((change) => ({ ...change, before: null, after: change.before }));
    const bothSides = [...changes.map((change) => ({ ...change, before: null })), ...reversed];
    const secret = new Set([
      ...(await secretChangesAmong(git, bothSides, services.secrets)).map(({ path }) => path),
      ...(await this.#toBeEncrypted(changes)),
    ]);
    const withheld = changes.filter(({ path }) => secret.has(path));
    if (withheld.length > 0)
      notices.push(`Secrets do not travel, so the changes of "${title}" to ${namesOf(withheld)} were left out.`);
    const entries = changes.flatMap(({ path, after }) => (secret.has(path) ? [] : [[path, after] as const]));
    return git.run(["diff-tree", "-p", "--binary", "--full-index", base, await editTree(git, base, entries)]);
  }

  /** The remote has the files as they came, and not what the setup put into them. */
  async #againstStart(changes: TreeChange[]): Promise<TreeChange[]> {
    if (this.#prepared === this.#start) return changes;
    const bySetup = await changesBetween(this.#git, this.#start, this.#prepared);
    const original = new Map(bySetup.map(({ path, before }) => [path, before]));
    return changes.map((change) => ({ ...change, before: original.get(change.path) ?? change.before }));
  }

  /** The written files that the user's git would encrypt. Here they are clear text. */
  async #toBeEncrypted(changes: readonly TreeChange[]): Promise<RawPath[]> {
    const { folder, parcel, services } = this.task;
    const paths = changes.flatMap(({ path, after }) => (after ? path : []));
    if (paths.length === 0) return [];
    // The task's repositories hide the attribute, so this takes one that does not.
    const gitDir = join(folder.scratch, "attributes.git");
    makeRepository(gitDir, { isSha256: parcel.commit.length === 64, borrowsFrom: folder.gitDir, showsFilters: true });
    copyIndex(folder.index, join(gitDir, "index"));
    const git = Git.of({ root: this.root, gitDir }, { env: services.env, gitGuard: null });
    const filters = await filtersOf(git, paths, "--cached");
    return [...filters].flatMap(([path, name]) => (ENCRYPTING_FILTER.test(name) ? path : []));
  }

  /** If the session has ended the task and deleted its refs, nobody would delete this one. */
  async #withdrawIfUnwanted(ref: string): Promise<void> {
    const task = this.task.parcel.ref;
    const refs = await this.#remote.list([task, ref]).catch(() => null);
    if (refs?.has(ref) && !refs.has(task)) await this.#remote.push([`:${ref}`]).catch(() => {});
  }
}
