import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { explainWriteError } from "../../base/disk-errors.ts";
import { UsageError } from "../../base/errors.ts";
import { clipMiddle } from "../../base/text.ts";
import type { BranchSummary } from "../../contract/sessions.ts";
import type { BranchRecord } from "../../store/branches.ts";
import { ALLOW_EXIT_1, Git } from "../git/git.ts";
import type { RawPath } from "../git/raw-path.ts";
import { withFilesLock } from "../merge/landing.ts";
import { WorktreeFolder } from "../pool/folder.ts";
import type { PooledServices } from "../pool/pool.ts";
import { renewPrivateRefs } from "../pool/private-repository.ts";
import { provision } from "../worktree/provision.ts";
import { SourceTree } from "../worktree/source-tree.ts";
import { BranchCommits, describeLeftOut } from "./commits.ts";
import { lastTaskOf, messageForRequest, messageForUndo } from "./message.ts";
import { publishOtherRefs, reasonToKeepFolder } from "./retention.ts";
import { checkNotCheckedOut, commitAt, refOfBranch, summarize } from "./users-branch.ts";

const MAX_REQUEST_LENGTH = 10_000;
const SUBMODULE_WARNING =
  'The branch\'s worktree has empty submodules, unless "worktree.setup" runs "git submodule update --init". Changes inside them are not committed.';

/** A branch with the worktree in which a session works. This process holds it until `close` or `handOver`. */
export class SessionBranch {
  readonly #commits: BranchCommits;
  readonly #reportedLeftOut = new Set<RawPath>();
  #isReleased = false;

  constructor(
    private readonly services: PooledServices,
    private readonly id: string,
    readonly folder: WorktreeFolder,
    /** Resolves when the shared folders have been copied, with a message if a copy failed. */
    readonly ready: Promise<string | null> = Promise.resolve(null),
    readonly setupFailure: string | null = null,
  ) {
    this.#commits = new BranchCommits(services, id, folder.record);
  }

  /** Checks the branch out in its worktree, and first makes whichever of the two is missing. */
  static async open(services: PooledServices, chosen: BranchRecord, signal: AbortSignal): Promise<SessionBranch> {
    const { store, locks } = services;
    const { id, name, root, session } = chosen;
    const lease = locks.tryAcquire(root);
    if (!lease)
      throw new UsageError(`The branch ${name} is in use by another Covey. Wait for it, or start a new session.`);
    const found = WorktreeFolder.claim(services, root, lease);
    const stored = store.branches.at(root);
    if (!found?.isLinked || found.gitFiles.length === 0 || !stored || stored.state === "preparing") {
      await found?.destroy();
      return SessionBranch.#create(services, { ...(stored ?? chosen), session }, !stored, signal);
    }
    const branch = new SessionBranch(services, id, found);
    try {
      store.branches.update(id, { session, state: "open" });
      await branch.#locked(() => branch.#resume(stored));
      return branch;
    } catch (error) {
      await branch.close();
      throw error;
    }
  }

  static async #create(services: PooledServices, record: BranchRecord, isNew: boolean, signal: AbortSignal) {
    const { store, pool, warn } = services;
    const { id, name, root, repository } = record;
    const [ref, users] = [refOfBranch(name), Git.ofRepository(repository, services)];
    const existing = isNew ? "" : await commitAt(users, ref);
    // The commits of a deleted branch last only until git collects them.
    const tip =
      existing || (await commitAt(users, record.tip)) || (await commitAt(Git.of(record.checkout, services), "HEAD"));
    store.branches.save({ ...record, state: "preparing", merges: [] });
    let folder: WorktreeFolder | undefined;
    try {
      folder = await pool.take(record, Promise.resolve(tip), record.checkout, { root });
      // No session is named, because its agents have written nothing in the user's checkout that should be copied.
      const source = new SourceTree(services, record, null, "");
      const { base, provided, ready, setupFailure } = await provision(services, folder, {
        source,
        start: tip,
        committed: tip,
        signal,
      });
      if (!existing) await users.run(["update-ref", "-m", "covey: created", ref, tip, ""]);
      await folder.git.run(["update-ref", ref, tip]);
      await folder.git.run(["symbolic-ref", "HEAD", ref]);
      const setupChanges = base === tip ? null : { before: tip, after: base };
      store.branches.update(id, { state: "open", tip, provided, setupChanges });
      if (!isNew && !existing) warn(describeRecreation(name, tip));
      if (isNew && existsSync(join(root, ".gitmodules"))) warn(SUBMODULE_WARNING);
      if (setupFailure) warn(`The worktree's setup ${setupFailure}`);
      return new SessionBranch(services, id, folder, ready, setupFailure);
    } catch (error) {
      await folder?.destroy();
      if (isNew) store.branches.remove(id);
      else store.branches.save(record);
      throw new Error(`The worktree for the branch ${name} could not be made. ${explainWriteError(error)}`);
    }
  }

  /** Runs `work`, which needs the working tree at `root`. If that is a closed branch's, it is opened meanwhile. */
  static async whileOpen<T>(services: PooledServices, root: string, signal: AbortSignal, work: () => Promise<T>) {
    const record = services.store.branches.at(root);
    if (record?.state !== "closed") return work();
    await checkNotCheckedOut(services, record);
    const branch = await SessionBranch.open(services, record, signal);
    return branch.ready.then(work).finally(() => branch.close());
  }

  get record(): BranchRecord {
    return this.services.store.branches.get(this.id);
  }

  async #resume({ name, state, tip, subfolder, repository }: BranchRecord): Promise<void> {
    const { folder, services } = this;
    const [{ git }, ref] = [folder, refOfBranch(name)];
    const wasDeleted = !(await commitAt(Git.ofRepository(repository, services), ref));
    const isOnBranch = (await commitAt(git, "HEAD")) === (await commitAt(git, ref));
    if (state === "closed" && isOnBranch) await git.run(["symbolic-ref", "HEAD", ref]);
    await this.#commits.commitMerges();
    await this.#commits.synchronize();
    await renewPrivateRefs(folder, this.record, this.record.checkout, services);
    mkdirSync(join(folder.root, subfolder), { recursive: true });
    if (wasDeleted) services.warn(describeRecreation(name, tip));
  }

  /**
   * Call this while no agent works, before a prompt or a command starts. Commits what earlier work left, so that the
   * next commit holds only the changes of this request.
   */
  begin(text: string, { isCommand }: { isCommand: boolean }): Promise<void> {
    return this.#locked(async () => {
      await this.#commit();
      this.#setRequest(text, isCommand);
    });
  }

  #setRequest(text: string, isCommand: boolean): void {
    const { store, secrets } = this.services;
    const request = { text: clipMiddle(secrets.redact(text), MAX_REQUEST_LENGTH), isCommand };
    store.branches.update(this.id, { request });
  }

  /** For work that `begin` did not announce, such as recovered work: its commit is named after the last prompt. */
  attributeToLastPrompt(mainAgent: string): void {
    const { store } = this.services;
    const text = clipMiddle(lastTaskOf(store, mainAgent), MAX_REQUEST_LENGTH);
    if (text && !this.record.request) store.branches.update(this.id, { request: { text, isCommand: false } });
  }

  /** Call this when no agent works any more. Commits the request's changes, with `answer` in the message. */
  finish(answer?: string): Promise<void> {
    return this.#locked(async () => void (this.record.request && (await this.#commit(answer))));
  }

  /** As `finish`, also for a command that `begin` did not announce because agents worked when it started. */
  finishCommand(line: string, output: string): Promise<void> {
    return this.#locked(async () => {
      if (!this.record.request) this.#setRequest(line, true);
      await this.#commit(this.record.request?.isCommand ? output : undefined);
    });
  }

  summary(): Promise<BranchSummary> {
    return summarize(this.services, this.record);
  }

  /** Leaves the worktree as it is for the next session, which closes it unless it goes on there. */
  async handOver(): Promise<void> {
    await this.#release(() => this.#commit());
    this.folder.release();
  }

  /** Commits what is left, frees the branch for the user, and removes the folder unless that would lose something. */
  async close(): Promise<void> {
    const { services, folder } = this;
    const { store, warn } = services;
    const { name, root, state } = this.record;
    // Once it has been closed, the branch is the user's to move or delete.
    const wasOpen = state === "open";
    try {
      const kept = await this.#release(async () => {
        await folder.endProcesses();
        if (!folder.isLinked) return null;
        if (wasOpen) await this.#commit();
        if (wasOpen) await publishOtherRefs(services, this.record, folder);
        await folder.git.run(["update-ref", "--no-deref", "HEAD", "HEAD"]);
        return reasonToKeepFolder(services, this.record, folder);
      });
      store.branches.update(this.id, { state: "closed", keptFor: kept?.keptFor ?? null });
      if (kept?.message) warn(`The worktree of ${name} stays in ${root}. ${kept.message}`);
      if (kept) return;
      if (folder.exists) await services.onRemove?.({ cwd: root, env: folder.env });
      await folder.destroy();
      if (wasOpen) await this.#deleteIfUnused();
    } catch (error) {
      warn(`The worktree of ${name} in ${root} could not be closed: ${explainWriteError(error)}`);
    } finally {
      folder.release();
    }
  }

  /** A session without a prompt cannot be resumed, so its empty branch would only block the name. */
  async #deleteIfUnused(): Promise<void> {
    const { store } = this.services;
    const { name, start, tip, repository } = this.record;
    const hasPrompt = store.branches.sessionsOn(this.id).some((session) => store.sessions.firstPromptOf(session));
    const users = Git.ofRepository(repository, this.services);
    if (!hasPrompt && tip === start) await users.run(["update-ref", "-d", refOfBranch(name), start], ALLOW_EXIT_1);
  }

  /** A failure is only a warning: the files stay, and the next commit takes them. */
  async #commit(answer?: string): Promise<void> {
    const { store, warn } = this.services;
    const { name, root, request } = this.record;
    try {
      const message = messageForUndo(store, this.record, answer) ?? messageForRequest(request, answer);
      const leftOut = await this.#commits.commitAll(message);
      if (request) store.branches.update(this.id, { request: null });
      const unreported = leftOut.filter((path) => !this.#reportedLeftOut.has(path));
      for (const path of unreported) this.#reportedLeftOut.add(path);
      if (unreported.length > 0) warn(describeLeftOut(unreported));
    } catch (error) {
      warn(`The changes in ${root} could not be committed on ${name}: ${explainWriteError(error)}`);
    }
  }

  /** Runs `work` after the commits that are under way, and makes no more after it. */
  async #release<T>(work: () => Promise<T>): Promise<T> {
    await this.ready;
    return withFilesLock(this.services, this.folder.record, () => {
      this.#isReleased = true;
      return work();
    });
  }

  async #locked(work: () => Promise<void>): Promise<void> {
    if (this.#isReleased) return;
    await withFilesLock(this.services, this.folder.record, async () => (this.#isReleased ? undefined : work()));
  }
}

const describeRecreation = (name: string, tip: string) =>
  `The branch ${name} had been deleted. It was made again at ${tip.slice(0, 7)}.`;
