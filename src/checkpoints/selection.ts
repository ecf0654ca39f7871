import type { Checkpoint } from "../store/checkpoints.ts";
import type { Store } from "../store/store.ts";

/** Some agents' checkpoints that are in effect in the project's files, or that name something irreversible. */
export interface Selection {
  /** Oldest first. */
  certain: Checkpoint[];
  /** Those whose authorship is unknown. */
  uncertain: Checkpoint[];
}

/** Picks among one session's checkpoints, as they are when this object is made. */
export class CheckpointSelector {
  readonly #all: Checkpoint[];
  /** The agents' checkpoints that have not been undone. */
  readonly #active: Checkpoint[];
  /** The merges out of each worktree, oldest first. */
  readonly #mergesFrom = new Map<string, Checkpoint[]>();

  constructor(
    private readonly store: Store,
    session: string,
    private readonly root: string,
  ) {
    this.#all = store.checkpoints.inSession(session);
    this.#active = this.#all.filter(({ agent, revertedBy }) => agent !== null && revertedBy === null);
    for (const merge of this.#all) {
      if (merge.source === undefined) continue;
      const merges = this.#mergesFrom.get(merge.source) ?? [];
      this.#mergesFrom.set(merge.source, merges);
      merges.push(merge);
    }
  }

  /**
   * A checkpoint in a worktree is chosen only if the merges that took it to the project are in effect, and none of them
   * is chosen. Otherwise it is not in the project's files, or would count twice.
   */
  where(isWanted: (checkpoint: Checkpoint) => boolean): Selection {
    const chosen = this.#active.filter(isWanted).flatMap((checkpoint) => {
      const merges = this.#mergesAfter(checkpoint);
      if (merges && !merges.some(isWanted)) return checkpoint;
      return checkpoint.irreversible?.length ? { ...checkpoint, files: [] } : [];
    });
    return {
      certain: chosen.filter(({ authorship }) => authorship !== "unknown"),
      uncertain: chosen.filter(({ authorship }) => authorship === "unknown"),
    };
  }

  /** The agent's checkpoints and its descendants'. */
  ofAgent(id: string): Selection {
    const agents = new Set([id, ...this.store.agents.descendantsOf(id).map((agent) => agent.id)]);
    return this.where(({ agent }) => agents.has(agent ?? ""));
  }

  /** The wanted checkpoints whose changes have reached that worktree, and have not been merged out of it. */
  waitingIn(worktree: string, isWanted: (checkpoint: Checkpoint) => boolean): Checkpoint[] {
    const isWaiting = ({ place, number }: Checkpoint): boolean => {
      const merge = this.#mergesFrom.get(place)?.find((later) => later.number > number);
      return merge ? !isWanted(merge) && isWaiting(merge) : place === worktree;
    };
    return this.#active.filter(
      (checkpoint) => checkpoint.place !== this.root && isWanted(checkpoint) && isWaiting(checkpoint),
    );
  }

  /** The newest prompt that has something to undo. Uncertain changes count only until an undo has named them, or if asked for. */
  lastPrompt({ withUncertain }: { withUncertain: boolean }): number | null | undefined {
    const named = new Set(this.#undosInEffect.flatMap(({ leftAlone = [] }) => leftAlone));
    const { certain, uncertain } = this.where(() => true);
    const open = [...certain, ...uncertain.filter(({ number }) => withUncertain || !named.has(number))];
    const newest = open.reduce((max, { prompt }) => Math.max(max, prompt ?? 0), -1);
    return newest < 0 ? undefined : newest || null;
  }

  /** The undo that a redo would take back. */
  get lastUndo(): Checkpoint | undefined {
    return this.#undosInEffect.at(-1);
  }

  /** Adds the undos that took back a part of a chosen merge, such as one grandchild's work. */
  withPartialUndos(chosen: readonly Checkpoint[]): Checkpoint[] {
    const numbers = new Set(chosen.map(({ number }) => number));
    const isPart = (part: Checkpoint) => this.#mergesAfter(part)?.some(({ number }) => numbers.has(number));
    const undos = new Set(this.#all.flatMap((part) => (part.revertedBy && isPart(part) ? part.revertedBy : [])));
    return [...chosen, ...this.#undosInEffect.filter(({ number }) => undos.has(number) && !numbers.has(number))].sort(
      (a, b) => a.number - b.number,
    );
  }

  get #undosInEffect(): Checkpoint[] {
    return this.#all.filter(
      ({ kind, place, revertedBy }) => kind === "undo" && place === this.root && revertedBy === null,
    );
  }

  /** The merges that took a checkpoint's changes to the project, or `null` if they did not get there or were undone. */
  #mergesAfter({ place, number }: Checkpoint): Checkpoint[] | null {
    if (place === this.root) return [];
    const merge = this.#mergesFrom.get(place)?.find((later) => later.number > number);
    const rest = merge?.revertedBy === null && this.#mergesAfter(merge);
    return merge && rest ? [merge, ...rest] : null;
  }
}
