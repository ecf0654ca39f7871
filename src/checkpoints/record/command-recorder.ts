import { listOf } from "../../base/text.ts";
import type { FileChange, NewCheckpoint } from "../../store/checkpoints.ts";
import { checkpointsOf } from "../../store/landings.ts";
import { promptBehind } from "../../store/prompt-origin.ts";
import type { Store } from "../../store/store.ts";
import { fromRaw, isAtOrBelow, type RawPath } from "../../workspace/git/raw-path.ts";
import { hasSameContent } from "../../workspace/versions/file-version.ts";
import { liesInBuildOutput, mayHoldSources } from "../../workspace/worktree/build-output.ts";
import type { ProjectGit } from "../project-git.ts";
import { type Attribution, attribute } from "./attribution.ts";
import { authorshipBy, type CommandRecord } from "./authorship.ts";
import { CommandSampler } from "./command-sampler.ts";
import { type FileCopies, MAX_SCANNED_BYTES } from "./file-copies.ts";
import { FileIndex, type ScanResult } from "./file-index.ts";
import { folderChangesOf } from "./folder-changes.ts";
import type { IndexJournal } from "./index-journal.ts";
import { unshareInstalledFiles } from "./installed-files.ts";
import type { StampReader } from "./stamp-reader.ts";
import { UncoveredFiles } from "./uncovered-files.ts";

const MAX_NAMED = 10;
const PACKAGES = /(^|\/)(node_modules|\.?venv)$/;
/** A command may have written for this long between its last stored sample and a crash. */
const UNSAMPLED_MS = 30;

/** A folder in which commands run: the project's root, or a worktree that several agents share. */
export interface WatchedPlace {
  /** The `place` of its checkpoints. */
  key: string;
  git: ProjectGit;
  /** False for a folder that is too wide to scan, such as the user's home. */
  isScanned: boolean;
  /** Covey's user directory, if it lies inside. */
  excluded: RawPath | null;
  /** Set if the place's commands must be recorded even after a crash. */
  journal?: IndexJournal;
  onNewNames?(paths: readonly RawPath[]): Promise<void>;
}

export type NewCommand = Pick<CommandRecord, "id" | "agent" | "label" | "targets">;

/** Makes checkpoints of what commands change in one place, by scanning it before and after each. */
export class CommandRecorder {
  readonly #index: FileIndex;
  readonly #uncovered: UncoveredFiles;
  readonly #running = new Set<CommandSampler>();
  /** The commands that have ended since the last scan began. */
  readonly #ended: CommandRecord[] = [];
  /** The files that the commands which wait for the next scan will change. */
  #named = new Set<RawPath>();
  /** The files that changed during this prompt with no agent behind it. The user is probably editing them. */
  readonly #savedByUser = new Set<RawPath>();
  /** Whether the next scan is the first of a prompt, and so finds what the user did before it. */
  #isPromptNew = false;
  #lastScan: Promise<unknown> = Promise.resolve();
  #nextScan: Promise<void> | undefined;
  #lastCheckpoint = 0;
  #lastPrompt: number | null = null;

  constructor(
    private readonly place: WatchedPlace,
    private readonly services: { store: Store; session: string; copies: FileCopies; stamps: StampReader },
  ) {
    this.#index = new FileIndex(place.git, services.copies, services.stamps, place.excluded, place.onNewNames);
    this.#uncovered = new UncoveredFiles(place.git.root, this.#index, services.copies);
  }

  /**
   * Takes in what has changed so far, so that none of it is counted as the command's. Resolves with the files that the
   * command may change and whose copies did not fit on the disk.
   */
  async prepare({ agent, targets }: NewCommand): Promise<RawPath[]> {
    const { store, copies } = this.services;
    const lackedRoom = (path: RawPath) => copies.lackedRoomFor(this.place.git.root, path);
    const prompt = promptBehind(store, agent);
    const isNewPrompt = prompt !== this.#lastPrompt;
    this.#lastPrompt = prompt;
    if (isNewPrompt) copies.beginPrompt();
    this.#isPromptNew ||= isNewPrompt;
    unshareInstalledFiles(this.place.git.root, targets.written);
    for (const path of [...targets.written, ...targets.removed]) this.#named.add(path);
    this.#index.retryCopies(
      (path, size) => this.#named.has(path) || lackedRoom(path) || (isNewPrompt && size <= MAX_SCANNED_BYTES),
    );
    await this.#scan();
    // Copied now to learn whether they fit. `begin` reads them again, as they may change until then.
    const uncovered = this.#uncovered.capture(targets).files.map(([path]) => path);
    if (!copies.hasLackedRoom) return [];
    const named = [...targets.written, ...targets.removed];
    const mayChange = (path: RawPath) => !targets.isComplete || named.some((target) => isAtOrBelow(target, path));
    return [...uncovered, ...this.#index.uncopiedFiles().filter(mayChange)].filter(lackedRoom);
  }

  /** Call this after `prepare`, just before the command starts. */
  begin(command: NewCommand): CommandSampler {
    const uncovered = this.#uncovered.capture(command.targets);
    const record = { ...command, startedAt: Date.now(), seenAt: Date.now(), writing: [], disputed: [], uncovered };
    const sampler = new CommandSampler(record, this.place.git.root, () => this.#store(record));
    this.#store(record);
    this.#running.add(sampler);
    return sampler;
  }

  async end(sampler: CommandSampler, { hasFinished = false } = {}): Promise<void> {
    if (!this.#running.delete(sampler)) return;
    sampler.stop();
    sampler.record.hasFinished = hasFinished;
    this.#ended.push(sampler.record);
    await this.#scan();
  }

  /** Records what the commands that still run have changed so far. */
  async flush(): Promise<void> {
    await (this.#running.size > 0 ? this.#scan() : this.#lastScan);
  }

  async close(): Promise<void> {
    await Promise.all([...this.#running].map((sampler) => this.end(sampler)));
    await this.#lastScan;
  }

  /** Records the changes of the commands that were running when Covey crashed. */
  recover(commands: readonly CommandRecord[]): Promise<void> {
    for (const { lastCheckpoint, updates } of this.place.journal?.read() ?? []) {
      this.#lastCheckpoint = lastCheckpoint;
      this.#index.apply(updates);
    }
    for (const { seenAt, writing, ...command } of commands)
      this.#ended.push({
        ...command,
        seenAt: Date.now(),
        unseenFrom: seenAt,
        writing: [...writing, [seenAt, seenAt + UNSAMPLED_MS]],
      });
    return this.#scan();
  }

  #store(record: CommandRecord): void {
    try {
      if (this.place.journal) this.services.store.runningCommands.save(this.services.session, record);
    } catch {
      // The store reports its own failure, and this may run in a timer.
    }
  }

  /** Scans run one at a time, and all who ask before the next one begins share it. */
  #scan(): Promise<void> {
    this.#nextScan ??= this.#lastScan.then(() => {
      this.#nextScan = undefined;
      return this.#scanNow();
    });
    this.#lastScan = this.#nextScan.catch(() => {});
    return this.#nextScan;
  }

  async #scanNow(): Promise<void> {
    const { store } = this.services;
    const [ended, named, lastCheckpoint] = [this.#ended.splice(0), this.#named, store.checkpoints.newestNumber()];
    const isPromptNew = this.#isPromptNew;
    [this.#named, this.#isPromptNew] = [new Set(), false];
    const isQuiet = () => this.#running.size + this.#ended.length + ended.length === 0;
    const result = this.place.isScanned ? await this.#index.scan((path) => named.has(path), isQuiet) : undefined;
    for (const sampler of this.#running) sampler.sample();
    const commands = [...[...this.#running].map(({ record }) => record), ...this.#ended, ...ended];
    if (commands.length > 0) await this.#record(commands, ended, result);
    else if (result) this.#noteSaves(result.changes);
    if (isPromptNew) this.#savedByUser.clear();
    this.#lastCheckpoint = lastCheckpoint;
    this.place.journal?.append({ lastCheckpoint, updates: [...(result?.updates ?? [])] });
  }

  #noteSaves(changes: readonly FileChange[]): void {
    if (changes.length === 0) return;
    const checkpoints = this.services.store.checkpoints.newerIn(this.place.key, this.#lastCheckpoint);
    const recorded = new Map(checkpoints.flatMap(({ files }) => files.map(({ path, after }) => [path, after])));
    for (const { path, after } of changes)
      if (after && !hasSameContent(recorded.get(path) ?? null, after)) this.#savedByUser.add(path);
  }

  async #record(commands: CommandRecord[], ended: CommandRecord[], result: ScanResult | undefined): Promise<void> {
    const { store, copies } = this.services;
    const { key, git } = this.place;
    const changes = [
      ...(result?.changes ?? []),
      ...ended.flatMap(({ uncovered }) => this.#uncovered.changesSince(uncovered)),
    ];
    const landing = store.landings
      .unfinished()
      .flatMap(checkpointsOf)
      .filter(({ place }) => place === key);
    const others = changes.length > 0 ? [...store.checkpoints.newerIn(key, this.#lastCheckpoint), ...landing] : [];
    const attributions = attribute(changes, commands, others, this.#savedByUser);
    await copies.keep(
      attributions.flatMap(({ change }) => [change.before ?? [], change.after ?? []].flat()),
      git,
    );
    store.transaction(() => {
      for (const disputed of new Set(attributions.flatMap(({ disputes }) => disputes ?? []))) {
        const paths = attributions.flatMap(({ disputes, change }) => (disputes === disputed ? change.path : []));
        store.checkpoints.dispute(disputed, new Set(paths));
      }
      for (const command of commands)
        for (const checkpoint of this.#checkpointsOf(command, attributions, result)) store.checkpoints.add(checkpoint);
      for (const { id } of ended) store.runningCommands.remove(id);
    });
  }

  /** One for each degree of authorship. */
  #checkpointsOf(command: CommandRecord, attributions: Attribution[], result?: ScanResult): NewCheckpoint[] {
    const { store, session } = this.services;
    const { agent, label } = command;
    const own = attributions.filter((attribution) => attribution.command === command);
    return (["known", "by timing", "unknown"] as const).flatMap((authorship) => {
      const files = own.flatMap((attribution) => (attribution.authorship === authorship ? attribution.change : []));
      const irreversible = authorship === "known" ? this.#unrecorded(command, result) : [];
      const folders = result && folderChangesOf(command, { authorship, files }, result);
      const hasFolders = authorship !== "unknown" && (folders?.removedFolders || folders?.addedFolders);
      if (files.length === 0 && irreversible.length === 0 && !hasFolders) return [];
      const author = { agent, prompt: promptBehind(store, agent), authorship };
      return { ...author, session, place: this.place.key, kind: "command", label, files, ...folders, irreversible };
    });
  }

  /** Describes the command's changes that no checkpoint can hold. */
  #unrecorded(command: CommandRecord, result: ScanResult | undefined): string[] {
    const { root } = this.place.git;
    if (!result)
      return command.targets.isComplete
        ? []
        : [`what commands changed without naming it, as ${root} is too wide to scan`];
    const judge = authorshipBy(command);
    const isRemovedByIt = (path: RawPath) =>
      (judge({ path, before: null, after: null, modifiedAt: 0 }) ?? "unknown") !== "unknown";
    const gone = result.removedSkipped.filter(
      (path) => !command.uncovered.targets.includes(path) && isRemovedByIt(path),
    );
    const removed = gone.filter((path) => !liesInBuildOutput(root, path));
    // Caches come back by themselves. These need a build or an install.
    const output = gone.filter(
      (path) => liesInBuildOutput(root, path) && (mayHoldSources(path) || PACKAGES.test(path)),
    );
    const namesOf = (paths: RawPath[]) => listOf(paths.map(fromRaw), MAX_NAMED);
    return [
      removed.length > 0 ? `the removal of the ignored ${namesOf(removed)}` : [],
      output.length > 0 ? `the removal of ${namesOf(output)}, which a build or an install makes again` : [],
      result.overLimit.length > 0 ? `the new ${namesOf(result.overLimit)}, with too many files to record` : [],
    ].flat();
  }
}
