import { join, relative, resolve } from "node:path";
import { isInside } from "../../base/paths.ts";
import type { Checkout } from "../../store/folders.ts";
import type { Origin, WorktreeRecord } from "../../store/worktrees.ts";
import { statsAt } from "../disk.ts";
import { Git } from "../git/git.ts";
import { type RawPath, toRaw } from "../git/raw-path.ts";
import type { RepositoryLocation } from "../git/repository.ts";
import { type Snapshot, type SnapshotOptions, takeSnapshot } from "../git/snapshot.ts";
import { createCommit } from "../git/trees.ts";
import { shareFinder } from "../pool/dependencies/shared-folders.ts";
import type { WorkspaceServices } from "../services.ts";

/** File timestamps come from a coarser clock than Covey's, and may be this far behind. */
const FILE_CLOCK_LAG_MS = 10;

/** The commit that a worktree starts on, and the state of the user's checkout that it came from. */
export interface StartPoint {
  start: string;
  origin: Origin | undefined;
  copiedAt?: number;
}

/** A working tree that worktrees branch from and merge into: the user's checkout, or a worktree of Covey's. */
export class SourceTree {
  readonly checkout: Checkout;
  readonly git: Git;

  constructor(
    private readonly services: WorkspaceServices,
    readonly location: RepositoryLocation,
    /** `null` for the user's checkout. */
    readonly worktree: Pick<WorktreeRecord, "id" | "path" | "provided" | "origin"> | null,
    private readonly session: string,
  ) {
    const folder = worktree && services.store.folders.get(worktree.path);
    if (worktree && !folder) throw new Error(`The worktree ${worktree.id} has been removed.`);
    this.checkout = folder ?? location.checkout;
    this.git = Git.of(this.checkout, services);
  }

  get root(): string {
    return this.checkout.root;
  }

  /** Identifies the source. A worktree's root would not do, because the pool reuses it for other tasks. */
  get key(): string {
    return this.worktree?.id ?? this.root;
  }

  /** Takes the snapshot that a child's worktree starts from. */
  snapshot(forcedPaths: readonly RawPath[] = [], { isCommittedNext = false } = {}): Promise<Snapshot> {
    const merged = this.services.store.landings.filesMergedInto(this.key, this.session);
    return this.#snapshot([...forcedPaths, ...merged], isCommittedNext);
  }

  /** Commits a snapshot of this source. If it has no uncommitted changes, HEAD is used instead. */
  async startFrom({ tree, head, headTree, branch, lastCheckpoint }: Snapshot): Promise<StartPoint> {
    const message = "Uncommitted changes, as Covey found them";
    const start = tree === headTree ? head : await createCommit(this.git, tree, [head], message);
    const origin = this.worktree ? this.worktree.origin : { branch, head, snapshot: start };
    return { start, origin, copiedAt: lastCheckpoint };
  }

  /**
   * Takes a snapshot that also includes any file at `paths`, and the files that earlier merges added, which a check
   * must see.
   */
  snapshotForMerge(paths: readonly RawPath[]): Promise<Snapshot> {
    return this.#snapshot([...paths, ...this.services.store.landings.filesMergedInto(this.key, null)]);
  }

  /**
   * Lists the files that the session's agents are known to have written here: in any way ("files"), or with the file
   * tools ("edited").
   */
  filesOfAgents(which: "files" | "edited" = "files"): RawPath[] {
    const cwd = join(this.root, this.location.subfolder);
    const { [which]: files } = this.#recordedWork();
    return files
      .map((file) => resolve(cwd, file))
      .flatMap((file) => (isInside(this.root, file) ? toRaw(relative(this.root, file)) : []));
  }

  async #snapshot(forcedPaths: readonly RawPath[], isCommittedNext = false): Promise<Snapshot> {
    const lastCheckpoint = this.services.store.checkpoints.newestNumber();
    const snapshot = await takeSnapshot(this.checkout, this.services, {
      forcedPaths,
      includesUntracked: this.#untrackedFilter(),
      includesSubmodules: !this.worktree,
      isCommittedNext,
      lister: this.worktree ? undefined : this.services.checkoutLister,
    });
    return { ...snapshot, lastCheckpoint };
  }

  #untrackedFilter(): SnapshotOptions["includesUntracked"] {
    const { services, worktree, root } = this;
    const shareOf = shareFinder(services, Object.keys(services.store.folders.get(root)?.shares ?? {}), root);
    if (worktree) return (path) => !Object.hasOwn(worktree.provided, path) && !shareOf(path);

    const [written, { commands }] = [new Set(this.filesOfAgents()), this.#recordedWork()];
    // A code generator does not report the files that it creates, so they are recognised by their creation time.
    const wasCreatedByCommand = (path: RawPath) => {
      const createdAt = commands.length > 0 ? (statsAt(root, path)?.birthtimeMs ?? 0) : 0;
      return commands.some(
        ({ startedAt, endedAt }) => createdAt >= startedAt - FILE_CLOCK_LAG_MS && createdAt < endedAt + 1,
      );
    };
    const isWanted = (path: RawPath) => services.settings.worktree.untracked || wasCreatedByCommand(path);
    return (path) => !shareOf(path) && (written.has(path) || (isWanted(path) && "if small"));
  }

  #recordedWork() {
    return this.services.store.ledger.changesIn(this.session, this.worktree?.id ?? null);
  }
}

/**
 * Returns what a worktree merges into: its nearest ancestor worktree that has not been removed, or else the user's
 * checkout.
 */
export function targetOf(services: WorkspaceServices, record: WorktreeRecord): SourceTree {
  const nearest = ({ parent }: WorktreeRecord): WorktreeRecord | null => {
    const above = parent === null ? null : (services.store.worktrees.find(parent) ?? null);
    return above?.state === "removed" ? nearest(above) : above;
  };
  return new SourceTree(services, record, nearest(record), record.session);
}
