export interface SkippedRun {
  kind: "skipped";
  cause: "refused" | "too slow" | "cannot run";
  /** Completes "It was not checked, as …". */
  reason: string;
  /** The command, how it ended and its output. A refused check has none. */
  description?: string;
}

/** What a session remembers of the found checks that it has skipped. */
export class SkippedChecks {
  readonly #lasting = new Map<string, SkippedRun>();
  readonly #toldReasons = new Set<string>();

  constructor(private readonly warn: (text: string) => void) {}

  /** The earlier result, if the command is not to be tried again. */
  lasting(command: string): SkippedRun | undefined {
    return this.#lasting.get(command);
  }

  add(command: string, run: SkippedRun): void {
    // A later merge may bring what was missing, and finding that out is quick.
    if (run.cause !== "cannot run") this.#lasting.set(command, run);
    if (this.#toldReasons.has(run.reason)) return;
    this.#toldReasons.add(run.reason);
    this.warn(`A merge's check was skipped, as ${run.reason}. Set merge.check to a command, or to null for no check.`);
  }
}
