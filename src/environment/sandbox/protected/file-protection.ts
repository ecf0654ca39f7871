// Keeps a session's sandboxed commands from writing protected files: by mounts, and where none can help, by a check.

import { randomUUID } from "node:crypto";
import { readFileSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { Mutex } from "../../../base/async.ts";
import { messageOf } from "../../../base/errors.ts";
import { parseJson } from "../../../base/json.ts";
import { physicalPath, projectRoot } from "../../../base/paths.ts";
import { tryLstat } from "../../../base/try-stat.ts";
import { ProjectGit } from "../../../checkpoints/project-git.ts";
import { wasWritingAt } from "../../../checkpoints/record/authorship.ts";
import type { CommandSampler } from "../../../checkpoints/record/command-sampler.ts";
import { hasChildren } from "../../../process/process-scan.ts";
import type { PathAccess } from "../../../sandbox/confinement.ts";
import type { Checkout } from "../../../store/folders.ts";
import type { Store } from "../../../store/store.ts";
import { Git } from "../../../workspace/git/git.ts";
import type { GitInspector } from "../../../workspace/git/inspector.ts";
import { fromRaw, type RawPath, splitNul } from "../../../workspace/git/raw-path.ts";
import { RepositoryGuard } from "../../../workspace/git/repository-guard.ts";
import type { ConfinedCommand } from "../../exec.ts";
import { type CommandOwner, type MachineFolders, writesNothing } from "../confinement-for.ts";
import { gitFoldersOf } from "../git-folders.ts";
import { type PlaceMemory, takeBaseline } from "./baseline.ts";
import { startSampling } from "./command-window.ts";
import type { FileState } from "./files.ts";
import { CHECK_INTERVAL_MS, type CheckScope, type CommandFacts, GuardedCommand } from "./guarded-command.ts";
import { KnownVersions } from "./known-versions.ts";
import { NameIndex } from "./name-index.ts";
import { type Place, type ProtectedPath, protectedPaths } from "./protected-paths.ts";
import { uncheckedCommandsFolder } from "./unchecked-commands.ts";

/** How many ended commands are remembered, for the checkpoint's scan that follows each. */
const MAX_ENDED = 16;

export interface ProtectionServices extends MachineFolders {
  store: Store;
  gitInspector: GitInspector;
  warn(text: string): void;
}

/** How one command is kept from the protected files. */
export interface Protection extends Required<Pick<ConfinedCommand, "follow" | "finish">> {
  mounts: PathAccess[];
  paths: ProtectedPath[];
  /** Sentences that say what was taken back. They are added as that happens. */
  reports: string[];
}

export class FileProtection {
  readonly #memories = new Map<string, Promise<PlaceMemory>>();
  readonly #running = new Set<GuardedCommand>();
  #ended: GuardedCommand[] = [];
  /** By holder, the function that ends the watch on its daemons. */
  readonly #daemonWatches = new Map<number, () => Promise<void>>();
  #unconfined: CommandSampler[] = [];
  readonly #approvedTexts = new Map<string, string>();
  /** Checks run one at a time, since two of them could find the same file. */
  readonly #mutex = new Mutex();

  constructor(private readonly services: ProtectionServices) {}

  /** `holder` is the process that adopts the daemons of the command's sandbox, if there is one. */
  async protect(command: string, owner: CommandOwner, holder?: number): Promise<Protection> {
    // What a running command has planted must not pass for the user's, least of all a pointer to a git folder.
    const isPointer = (path: string) => /^(\.git|commondir)$/.test(basename(path));
    for (const running of this.#running) await this.#check(running, { isUrgent: isPointer });
    const places = [];
    for (const place of placesOf(owner)) {
      const memory = await this.#memoryOf(place);
      memory.names.refresh();
      const paths = protectedPaths(place, memory.names, this.services);
      const taken = await takeBaseline({ command, cwd: owner.actor.cwd }, place, paths, memory);
      places.push({ ...taken, memory });
    }
    const facts = {
      title: owner.actor.title,
      lastCheckpoint: this.services.store.checkpoints.newestNumber(),
      places: places.map(({ baseline, memory }) => ({ baseline, tips: memory.versions.tips })),
    };
    const file = join(uncheckedCommandsFolder(this.services.home), `${process.pid}-${randomUUID()}.json`);
    const guarded = this.#guarded(
      facts,
      places.map(({ memory }) => memory),
      file,
    );
    return {
      mounts: places.flatMap(({ mounts }) => mounts),
      paths: places.flatMap(({ baseline }) => baseline.paths),
      reports: guarded.reports,
      ...(places.length > 0 ? this.#watch(guarded, holder) : { follow() {}, async finish() {} }),
    };
  }

  /** Checks for the last time what the daemons of a sandbox wrote. Call this once it has closed. */
  async finishDaemons(holder: number): Promise<void> {
    await this.#daemonWatches.get(holder)?.();
  }

  /** Takes in the new names that a checkpoint's scan has found, which may lie deeper than a `NameIndex` watches. */
  async noteNames(root: string, paths: readonly RawPath[]): Promise<void> {
    const indexes = (await Promise.all(this.#memories.values())).flatMap(({ names }) =>
      names.root === root ? names : [],
    );
    const only = indexes.flatMap((names) => paths.flatMap((path) => names.add(`${root}/${fromRaw(path)}`) ?? []));
    if (only.length > 0) for (const command of [...this.#running, ...this.#ended]) await this.#check(command, { only });
  }

  /** Call this before a file tool writes. */
  noteWrite(file: string, text: string): void {
    if (this.#running.size > 0) this.#approvedTexts.set(file, Buffer.from(text).toString("latin1"));
  }

  /** Follows a command that runs outside the sandbox, so that its files are not taken for a sandboxed command's. */
  followUnconfined(): Pick<ConfinedCommand, "follow" | "finish"> {
    let sampler: CommandSampler | undefined;
    return {
      follow: (pid, startedAt) => {
        sampler = this.#running.size > 0 ? startSampling(pid, startedAt) : undefined;
        if (sampler) this.#unconfined.push(sampler);
      },
      finish: async () => sampler?.stop(),
    };
  }

  /** Checks a command that was running when Covey crashed. `file` holds its facts. */
  async recover(file: string): Promise<void> {
    const facts = parseJson(readFileSync(file, "utf8")) as CommandFacts | undefined;
    if (facts?.record) {
      // The facts were last stored at most one interval before the crash.
      const { seenAt } = facts.record;
      facts.record.seenAt = seenAt + 2 * CHECK_INTERVAL_MS;
      facts.record.writing.push([seenAt, facts.record.seenAt]);
      const memories = facts.places.map(({ baseline: { place }, tips }) => this.#newMemory(place, tips));
      const guarded = this.#guarded(facts, await Promise.all(memories), file);
      guarded.stop();
      await this.#check(guarded);
    }
    rmSync(file, { force: true });
  }

  #watch(guarded: GuardedCommand, holder?: number): Pick<Protection, "follow" | "finish"> {
    let timer: NodeJS.Timeout | undefined;
    return {
      follow: (pid, startedAt) => {
        guarded.begin(pid, startedAt, holder);
        this.#running.add(guarded);
        timer = setInterval(() => this.#checkRunning(guarded), CHECK_INTERVAL_MS).unref();
      },
      finish: async () => {
        if (!timer) return;
        clearInterval(timer);
        // A daemon may write and end during the check.
        const hasDaemons = holder !== undefined && hasChildren(holder);
        guarded.stop();
        await this.#check(guarded);
        if (hasDaemons && !this.#daemonWatches.has(holder)) this.#watchDaemons(guarded, holder);
        else this.#forget(guarded);
      },
    };
  }

  /** A daemon keeps its command's right to write, so that command's checks go on. They cover later daemons too. */
  #watchDaemons(guarded: GuardedCommand, holder: number): void {
    const timer = setInterval(() => (hasChildren(holder) ? this.#checkRunning(guarded) : end()), CHECK_INTERVAL_MS);
    const end = async () => {
      clearInterval(timer);
      this.#daemonWatches.delete(holder);
      guarded.stop();
      await this.#check(guarded);
      this.#forget(guarded);
    };
    timer.unref();
    guarded.resume(holder);
    this.#daemonWatches.set(holder, end);
  }

  async #checkRunning(guarded: GuardedCommand): Promise<void> {
    await this.#check(guarded);
    if (!guarded.hasEnded) guarded.save();
  }

  #forget(guarded: GuardedCommand): void {
    guarded.forget();
    this.#running.delete(guarded);
    this.#ended = [guarded, ...this.#ended].slice(0, MAX_ENDED);
    if (this.#running.size > 0) return;
    this.#approvedTexts.clear();
    this.#unconfined = [];
  }

  #check(command: GuardedCommand, scope?: CheckScope): Promise<void> {
    return this.#mutex
      .run(new AbortController().signal, () => command.check(scope))
      .catch((error) =>
        this.services.warn(`A command's changes to protected files are unchecked: ${messageOf(error)}`),
      );
  }

  #guarded(facts: CommandFacts, memories: readonly PlaceMemory[], file: string): GuardedCommand {
    const isApproved = ({ path, content, changedAt }: FileState) => {
      for (const sampler of this.#unconfined) sampler.sample();
      const isByTool = content !== undefined && this.#approvedTexts.get(path) === content;
      return isByTool || this.#unconfined.some(({ record }) => wasWritingAt(record, changedAt));
    };
    const { env, gitInspector } = this.services;
    const gitIn = (checkout: Checkout) =>
      Git.of(checkout, { env, gitGuard: new RepositoryGuard(gitInspector, () => "nothing") });
    return new GuardedCommand(facts, memories, { ...this.services, isApproved, gitIn }, file);
  }

  #memoryOf(place: Place): Promise<PlaceMemory> {
    const memory = this.#memories.get(place.top) ?? this.#newMemory(place);
    this.#memories.set(place.top, memory);
    return memory;
  }

  async #newMemory({ root, top }: Place, tips?: readonly string[]): Promise<PlaceMemory> {
    const git = new ProjectGit(root, this.services.env);
    const versions = tips ? new KnownVersions(git, tips) : KnownVersions.of(git);
    const names = new NameIndex(root, top, physicalPath("/", this.services.home));
    names.refresh();
    const listing = names.isComplete ? "" : await git.read(["ls-files", "-z", "--cached", "--others", "--directory"]);
    for (const path of splitNul(listing)) {
      // An untracked folder ends with a slash, and may be a repository.
      const name = `${root}/${fromRaw(path)}${path.endsWith("/") ? ".git" : ""}`;
      names.add(name.endsWith("/.git") && !tryLstat(name) ? name.slice(0, -"/.git".length) : name);
    }
    return { names, versions: await versions, newGitFolders: new Set() };
  }
}

function placesOf({ actor, worktrees }: CommandOwner): Place[] {
  if (writesNothing(actor)) return [];
  const { cwd, fence } = actor;
  const real = (path: string) => physicalPath("/", path);
  const inWorktrees = worktrees.map(({ root, gitDir }) => ({
    root: real(root),
    top: real(root),
    gitFolders: [real(gitDir)],
    isReviewed: root === fence?.root && !fence.isSessionBranch,
  }));
  if (fence) return inWorktrees;
  const root = real(projectRoot(cwd));
  return [{ root, top: real(cwd), gitFolders: gitFoldersOf(root), isReviewed: false }, ...inWorktrees];
}
