/**
 * Lets only a few children start in each pass of the event loop. Started all at once, none would send its request until
 * all were set up, their replies would all come together, and no key press would be read meanwhile.
 */
export class StartPacer {
  readonly #waiting: (() => void)[] = [];
  #startedInPass = 0;

  constructor(private readonly startsPerPass = 8) {}

  /** Resolves in the order of the calls. */
  untilDue(): Promise<void> | undefined {
    if (this.#startedInPass >= this.startsPerPass) return new Promise((resolve) => this.#waiting.push(resolve));
    this.#count();
    return undefined;
  }

  #count(): void {
    if (this.#startedInPass++ === 0) setImmediate(() => this.#beginPass());
  }

  #beginPass(): void {
    this.#startedInPass = 0;
    for (const start of this.#waiting.splice(0, this.startsPerPass)) {
      this.#count();
      start();
    }
  }
}
