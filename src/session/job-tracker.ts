import type { Clock } from "../base/clock.ts";
import type { AgentRecord } from "../store/agents.ts";
import type { RunEnding } from "../store/sessions.ts";
import type { Store } from "../store/store.ts";
import type { Tree } from "../tree/tree.ts";
import type { Absence } from "./absence.ts";
import type { Notifier } from "./notifier.ts";
import { describeEnding, failedBy, STOPPED } from "./run-endings.ts";

/** A user who is at the terminal has probably watched a shorter job end. */
const LONG_JOB_MS = 10_000;

interface Job {
  startedAt: number;
  mainBefore: AgentRecord;
}

/**
 * A job lasts from when the tree gets work until it is quiet again, so runs that overlap are one job. This class stores
 * how each job ended, and notifies the user.
 */
export class JobTracker {
  /** Set from the start of a job until somebody has seen it end. */
  #current: Job | undefined;
  /** The newest job, until its ending is stored. */
  #unstored: Job | undefined;
  /** Set once a fatal error, such as a full disk, has stopped the tree. */
  #failure: RunEnding | undefined;

  constructor(
    private readonly parts: { session: string; store: Store; clock: Clock; tree: Tree; storeFailure: AbortSignal },
    private readonly absence: Absence,
    private readonly notifier: Notifier,
  ) {}

  /** Whether a job has begun whose ending has yet to be awaited. */
  get isGoingOn(): boolean {
    return this.#current !== undefined && !this.#failure;
  }

  /** The main agent's record as the job began, which shows whether the agent has had a turn since. */
  get mainBefore(): AgentRecord {
    return this.#current?.mainBefore ?? this.parts.tree.main;
  }

  /** What to store if the session closes now. Without it, an earlier job's ending would pass for the newest one's. */
  get endingIfClosed(): RunEnding | undefined {
    const { storeFailure } = this.parts;
    return this.#unstored && (storeFailure.aborted ? failedBy(storeFailure.reason) : (this.#failure ?? STOPPED));
  }

  /** Call this whenever the tree may have got work. */
  noteWork(): void {
    const { clock, tree } = this.parts;
    if (this.#current || tree.isQuiet) return;
    this.#current = { startedAt: clock.now(), mainBefore: tree.main };
    this.#unstored = this.#current;
  }

  /** Waits until the tree is quiet. Of all who wait for one job, only the first gets a function to report its ending. */
  async untilEnded(): Promise<((ending: RunEnding) => void) | undefined> {
    const { session, store, tree } = this.parts;
    this.noteWork();
    await tree.untilQuiet().catch((error) => {
      this.#noteFailure(error);
      throw error;
    });
    const job = this.#current;
    this.#current = undefined;
    if (!job) return undefined;
    return (ending) => {
      // The next job may have begun, or even ended, while this one was summed up.
      if (this.#unstored === job) {
        store.sessions.saveLastEnding(session, ending);
        this.#unstored = undefined;
      }
      this.#notify(job, ending);
    };
  }

  #noteFailure(error: unknown): void {
    if (this.#failure) return;
    this.#failure = failedBy(error);
    if (this.#unstored) this.#notify(this.#unstored, this.#failure);
  }

  #notify({ startedAt }: Job, ending: RunEnding): void {
    const isUnwatched = this.absence.isGoingOn || this.parts.clock.now() - startedAt >= LONG_JOB_MS;
    // The user has interrupted it, and knows.
    if (isUnwatched && ending.status !== "interrupted")
      this.notifier.send({ kind: "ended", message: describeEnding(ending) });
  }
}
