// Tells a child when another agent's merge changes a file that it has read. A notice is made from the merges'
// checkpoints just before a model call. So it wakes nobody, never waits unread, and covers merges from before a crash.
import { relative } from "node:path";
import { filesReadByCommand } from "../agent/instructions/worked-paths.ts";
import { describeMerges } from "../agent/merge-notice.ts";
import { isInside, physicalPath, projectRoot } from "../base/paths.ts";
import { fromSubfolder } from "../policy/scope/scope.ts";
import type { AgentRecord } from "../store/agents.ts";
import type { Checkpoint } from "../store/checkpoints.ts";
import type { ReadFile } from "../store/read-files.ts";
import type { Store } from "../store/store.ts";
import type { WorktreeRecord } from "../store/worktrees.ts";
import { fromRaw } from "../workspace/git/raw-path.ts";

type PastMerge = Pick<Checkpoint, "number" | "place" | "label"> & { isDeleted: boolean };

export class MergeNotices {
  #read: Map<string, ReadFile> | undefined;
  /** The others' merges that have been looked up, by the files that they changed. */
  readonly #merges = new Map<string, PastMerge[]>();
  #lookedUpTo: number | undefined;
  readonly #unsaved: ReadFile[] = [];
  #knownRoot: string | undefined;

  constructor(
    private readonly store: Store,
    private readonly agent: Pick<AgentRecord, "id" | "parent">,
    /** `worktree` is the id of the one that the agent works in, whether its own or an ancestor's. */
    private readonly place: { cwd: string; userHome: string; worktree: string | undefined },
  ) {}

  /** `file` is an absolute path with its links resolved. `saveReads` must follow. */
  noteRead(file: string): void {
    if (!this.agent.parent) return;
    const root = this.#root;
    if (!isInside(root, file)) return;
    const path = relative(root, file);
    const [before, readAt] = [this.#files.get(path), this.store.checkpoints.newestNumber()];
    if (before?.readAt !== readAt) this.#note({ path, readAt, toldAt: before?.toldAt ?? 0 });
  }

  saveReads(): void {
    for (const file of this.#unsaved.splice(0)) this.store.readFiles.save(this.agent.id, file);
  }

  noteCommand(command: string): void {
    if (!this.agent.parent) return;
    for (const file of filesReadByCommand(command, this.place)) this.noteRead(physicalPath("/", file));
    this.saveReads();
  }

  /** Posts one notice of all the merges that the agent has not been told of. Call this just before it reads its mail. */
  post(): void {
    if (!this.agent.parent || this.#files.size === 0) return;
    const { store, agent, place } = this;
    const [root, lineage] = [this.#root, this.#lineage(place.worktree)];
    const newest = store.checkpoints.newestNumber();
    const copiedAt = lineage[0]?.copiedAt ?? newest;
    this.#lookUp(copiedAt, newest, lineage);
    if (this.#merges.size === 0) return;

    // The places that the agent's worktree descends from, nearest first, with their roots.
    const sources = new Map(lineage.slice(1).map(({ id, path }) => [id, path]));
    if (lineage[0]) sources.set(lineage[0].checkout.root, lineage[0].checkout.root);
    const [nearest] = sources.keys();
    // A worktree takes in its source's merges when it is rebased, as a teammate's is between turns.
    const isInOwnFiles = ({ number, place: into }: PastMerge) =>
      into === (place.worktree ?? root) || (into === nearest && number <= copiedAt);
    const isNews = (merge: PastMerge, { readAt, toldAt }: ReadFile) =>
      merge.number > toldAt &&
      (isInOwnFiles(merge) ? merge.number > readAt : sources.has(merge.place) && merge.number > copiedAt);

    const changed = [...this.#files.values()].flatMap((file) => {
      const merges = this.#merges.get(file.path)?.filter((merge) => isNews(merge, file)) ?? [];
      return merges.length > 0 ? { file, merges } : [];
    });
    if (changed.length === 0) return;
    const subfolder = relative(root, physicalPath(place.cwd, "."));
    const files = changed.flatMap(({ file, merges }) =>
      merges.map((merge) => ({
        path: fromSubfolder(subfolder, file.path),
        by: merge.label,
        isDeleted: merge.isDeleted,
        mergedInto: isInOwnFiles(merge) ? undefined : sources.get(merge.place),
      })),
    );
    store.transaction(() => {
      store.inbox.post(agent.id, null, { kind: "notice", text: describeMerges(files, subfolder) });
      for (const { file } of changed) this.#note({ ...file, toldAt: newest });
      this.saveReads();
    });
  }

  #lookUp(copiedAt: number, newest: number, lineage: readonly WorktreeRecord[]): void {
    const since =
      this.#lookedUpTo ?? [...this.#files.values()].reduce((at, file) => Math.min(at, file.readAt), copiedAt);
    this.#lookedUpTo = newest;
    if (since === newest) return;
    for (const { number, place, label, agent, source, files } of this.store.checkpoints.mergesBetween(since, newest)) {
      if (agent === this.agent.id || lineage.some(({ id }) => id === source)) continue;
      for (const { path: raw, after } of files) {
        const [path, merge] = [fromRaw(raw), { number, place, label, isDeleted: !after }];
        if (!this.#merges.get(path)?.push(merge)) this.#merges.set(path, [merge]);
      }
    }
  }

  /** The worktree, and then each one that it descends from. */
  #lineage(id: string | null | undefined): WorktreeRecord[] {
    const worktree = id ? this.store.worktrees.find(id) : undefined;
    return worktree ? [worktree, ...this.#lineage(worktree.parent)] : [];
  }

  #note(file: ReadFile): void {
    this.#files.set(file.path, file);
    this.#unsaved.push(file);
  }

  get #files(): Map<string, ReadFile> {
    this.#read ??= new Map(this.store.readFiles.of(this.agent.id).map((file) => [file.path, file]));
    return this.#read;
  }

  get #root(): string {
    this.#knownRoot ??= physicalPath(projectRoot(this.place.cwd), ".");
    return this.#knownRoot;
  }
}
