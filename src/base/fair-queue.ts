/** How long tasks run before the event loop gets a turn. */
const SLICE_MS = 2;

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
    this.#tasks.shift()?.();
    // A tick that a microtask asks for comes after all microtasks, so the work that the task set off counts as its time.
    if (this.#tasks.length > 0) queueMicrotask(() => process.nextTick(this.#goOn));
    else this.#isRunning = false;
  };

  readonly #goOn = (): void => {
    if (performance.now() < this.#pauseAt) this.#runNext();
    else setImmediate(this.#beginSlice);
  };
}
