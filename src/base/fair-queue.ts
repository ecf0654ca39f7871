/** How long tasks run before the event loop gets a turn. */
const SLICE_MS = 2;
/**
 * How many tasks run before the work that they set off. That work then goes step by step for all of them, which keeps
 * the code of each step in the processor's caches, and lets them share a commit.
 */
const TASKS_AT_ONCE = 16;

/** Runs tasks in order, and pauses every few milliseconds so that key presses and timers get through. */
export class FairQueue {
  readonly #tasks: (() => void)[] = [];
  #isRunning = false;
  #pauseAt = 0;

  /** The task must not throw. */
  add(task: () => void): void {
    this.#tasks.push(task);
    if (this.#isRunning) return;
    this.#isRunning = true;
    setImmediate(this.#beginSlice);
  }

  readonly #beginSlice = (): void => {
    this.#pauseAt = performance.now() + SLICE_MS;
    this.#runNext();
  };

  readonly #runNext = (): void => {
    for (const task of this.#tasks.splice(0, TASKS_AT_ONCE)) task();
    // A tick that a microtask asks for comes after all microtasks, so the work that the tasks set off counts as their time.
    if (this.#tasks.length > 0) queueMicrotask(() => process.nextTick(this.#goOn));
    else this.#isRunning = false;
  };

  readonly #goOn = (): void => {
    if (performance.now() < this.#pauseAt) this.#runNext();
    else setImmediate(this.#beginSlice);
  };
}
