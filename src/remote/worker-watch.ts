// Tells the tasks that wait on one repository's queue why they wait, and gives up on them if no worker comes.
import { setTimeout as sleep } from "node:timers/promises";
import { quoteWord } from "../base/quote-word.ts";
import { roughDuration } from "../base/text.ts";
import { ping } from "./messages.ts";
import { pingQueue } from "./queues.ts";
import { scopeOf } from "./scope.ts";
import type { Server } from "./server.ts";

export interface Patience {
  /** How often the workers are asked whether they live, while there are tasks. */
  pingMs: number;
  /** How long a task waits if the session has never seen a worker of its repository. */
  firstWorkerMs: number;
  /** How long it waits if all the workers have gone. */
  nextWorkerMs: number;
}

export interface WatchedTask {
  id: string;
  hasCalled(): boolean;
  notify(text: string): void;
  /** Its worker was lost, and no other has taken it yet. */
  onLost(): void;
  giveUp(error: Error): void;
}

interface Waiting {
  /** What it has been told. */
  told?: "no worker" | "busy";
  isNew: boolean;
  hasStarted: boolean;
  unservedSince?: number;
}

export class WorkerWatch {
  readonly #tasks = new Map<WatchedTask, Waiting>();
  #watching: AbortController | undefined;
  #hasSeenWorker = false;

  constructor(
    private readonly server: Server,
    private readonly repository: string,
    private readonly queue: string,
    private readonly patience: Patience,
  ) {}

  add(task: WatchedTask): void {
    this.#tasks.set(task, { isNew: true, hasStarted: false });
    if (this.#watching) return;
    this.#watching = scopeOf(this.server.closed);
    void this.#watch(this.#watching.signal);
  }

  remove(task: WatchedTask): void {
    this.#hasSeenWorker ||= task.hasCalled();
    this.#tasks.delete(task);
    if (this.#tasks.size > 0) return;
    this.#watching?.abort();
    this.#watching = undefined;
  }

  async #watch(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      // A lasting error also ends each task's wait for its result, which reports it.
      const isServed = await this.#look(signal).catch(() => true);
      await sleep(this.patience.pingMs / (isServed ? 1 : 3), null, { signal }).catch(() => {});
    }
  }

  async #look(signal: AbortSignal): Promise<boolean> {
    const askedAt = performance.now();
    const isServed = await ping(this.server, pingQueue(this.queue), signal);
    this.#hasSeenWorker ||= isServed;
    const wasServerAway = this.server.lastFailedAt > askedAt;
    for (const [task, waiting] of [...this.#tasks]) {
      if (isServed || wasServerAway) waiting.unservedSince = undefined;
      if (isServed) await this.#explainIfBusy(task, waiting, signal);
      else if (!wasServerAway) await this.#explainIfUnserved(task, waiting, askedAt, signal);
    }
    return isServed;
  }

  async #explainIfBusy(task: WatchedTask, waiting: Waiting, signal: AbortSignal): Promise<void> {
    const { isNew, told } = waiting;
    waiting.isNew = false;
    if (told === "no worker") Object.assign(waiting, { told: undefined, hasStarted: false });
    if (isNew || told || waiting.hasStarted || task.hasCalled()) return;
    waiting.hasStarted = (await this.server.describe(task.id, signal))?.phase !== "queued";
    if (waiting.hasStarted) return;
    waiting.told = "busy";
    task.notify(`Waiting for a free slot: the workers for ${this.repository} are busy.`);
  }

  async #explainIfUnserved(task: WatchedTask, waiting: Waiting, askedAt: number, signal: AbortSignal): Promise<void> {
    const { firstWorkerMs, nextWorkerMs } = this.patience;
    const limit = () => (this.#hasSeenWorker ? nextWorkerMs : firstWorkerMs);
    const isDue = () => performance.now() - (waiting.unservedSince ?? askedAt) >= limit();
    if (waiting.told === "no worker" && waiting.unservedSince !== undefined && !isDue()) return;
    // A worker that drains answers no ping, and still finishes its tasks.
    const state = await this.server.describe(task.id, signal);
    this.#hasSeenWorker ||= Boolean(state?.worker);
    if (state?.phase !== "queued") {
      waiting.unservedSince = undefined;
      return;
    }
    waiting.unservedSince ??= askedAt;
    const problem = `No worker serves ${this.repository} on the task queue "${this.server.settings.taskQueue}" (${this.queue})`;
    const advice = `Start one with: covey worker --repo ${quoteWord(this.repository)}`;
    if (waiting.told !== "no worker") {
      waiting.told = "no worker";
      if (state.worker) task.onLost();
      task.notify(`${problem}. The task waits for up to ${roughDuration(limit())}. ${advice}`);
    }
    if (isDue())
      task.giveUp(new Error(`${problem}, so the task was withdrawn after ${roughDuration(limit())}. ${advice}`));
  }
}
