import { hash } from "node:crypto";
import { isObject, parseJson } from "../../base/json.ts";
import { oneLine } from "../../base/text.ts";
import type { ToolCall } from "../../model/messages.ts";

/**
 * How many replies may repeat one failing call. A changing error may mean progress, as when a command polls, so its
 * limit is higher.
 */
const MAX_FAILURES = { withSameError: 6, total: 16 };
/** How many of the last failures come with a warning. */
const WARNED_FAILURES = 3;
/**
 * The agent is warned after this many consecutive replies that make the same read-only calls and get the same results.
 */
const REPEATED_READS_BEFORE_WARNING = 3;
const REPEATED_READS_WARNING =
  "[You keep making the same call, and its result does not change. If the work is done, give your answer now, with no tool call.]";
/** Durations and times of day, which are ignored when errors are compared. */
const TIMES = /\b\d{1,9}(\.\d+|:\d\d| ?m?s\b)/g;

export interface FinishedCall {
  call: ToolCall;
  /** Identifies this execution of the call. The agents that the call started are stored under this key. */
  executionKey: string;
  isReadOnly: boolean;
  isError: boolean;
  text: string;
}

interface FailureStreak {
  withSameError: number;
  total: number;
  errorHash: string;
  /** The value of `#writeCount` at this call's last failure. */
  writeCount: number;
}

/** Notices an agent that makes the same failing call again and again, with nothing changed in between. */
export class RepeatedFailures {
  readonly #streaks = new Map<string, FailureStreak>();
  /**
   * For each successful call that may have changed something, the key of its latest execution. Repeating such a call is
   * not progress.
   */
  readonly #successfulWrites = new Map<string, string>();
  /** The current reply's calls whose children failed the last time, each with its warning if one is due. */
  readonly #retriedAfterChildFailure = new Map<string, string | undefined>();
  /** How many calls that may change something have run, apart from repeats of failing calls. */
  #writeCount = 0;
  #lastReads = { digest: "", times: 0 };

  /** `failureOfChild` returns an error of the agents that one execution of a call started, if they have all failed. */
  constructor(private readonly failureOfChild: (executionKey: string) => string | undefined) {}

  /** Forgets the failures. Called when something has changed, so that a call that failed may now work. */
  reset(): void {
    this.#streaks.clear();
  }

  /**
   * Called before a reply's calls run. A child fails only after the call that started it has succeeded, so the failure
   * is counted when that call is repeated. Throws if the agent must end, before another child is started.
   */
  noteCalls(calls: readonly ToolCall[]): void {
    this.#retriedAfterChildFailure.clear();
    for (const [key, call] of new Map(calls.map((call) => [keyOf(call), call]))) {
      const earlier = this.#successfulWrites.get(key);
      const error = earlier && this.failureOfChild(earlier);
      if (error) this.#retriedAfterChildFailure.set(key, this.#countFailure(call, error));
    }
  }

  /**
   * Called after a reply's calls have run. Returns a warning for the model if one is due. Throws if the agent must end.
   */
  noteResults(results: readonly FinishedCall[]): string | undefined {
    const failed = new Map<string, FinishedCall>();
    for (const finished of results) {
      const { call, executionKey, isReadOnly, isError } = finished;
      const key = keyOf(call);
      if (isError) failed.set(key, finished);
      else if (!this.#retriedAfterChildFailure.has(key)) this.#streaks.delete(key);
      if (isReadOnly) continue;
      if (!this.#streaks.has(key)) this.#writeCount++;
      if (isError) continue;
      if (!this.#successfulWrites.has(key)) this.reset();
      this.#successfulWrites.set(key, executionKey);
    }
    const warnings = [
      ...this.#retriedAfterChildFailure.values(),
      ...[...failed.values()].map(({ call, text }) => this.#countFailure(call, text)),
    ];
    return [this.#checkRepeatedReads(results), ...warnings].find(Boolean);
  }

  /** Repeated reads only get a warning, because the agent may be waiting for something to change. */
  #checkRepeatedReads(results: readonly FinishedCall[]): string | undefined {
    const onlyReads = results.every(({ isReadOnly, isError }) => isReadOnly && !isError);
    const digest = onlyReads ? hashOf(results.map(({ call, text }) => keyOf(call) + text).join()) : "";
    this.#lastReads = { digest, times: digest && digest === this.#lastReads.digest ? this.#lastReads.times + 1 : 1 };
    return this.#lastReads.times % REPEATED_READS_BEFORE_WARNING === 0 ? REPEATED_READS_WARNING : undefined;
  }

  #countFailure(call: ToolCall, error: string): string | undefined {
    const errorHash = hashOf(error.replace(TIMES, ""));
    const last = this.#streaks.get(keyOf(call));
    const isSame = last?.errorHash === errorHash;
    // A different error after a call that may have changed something is progress, and restarts the count.
    const before = last && (isSame || last.writeCount === this.#writeCount) ? last : undefined;
    const withSameError = (isSame ? last.withSameError : 0) + 1;
    const total = (before?.total ?? 0) + 1;
    this.#streaks.set(keyOf(call), { withSameError, total, errorHash, writeCount: this.#writeCount });

    const left = Math.min(MAX_FAILURES.withSameError - withSameError, MAX_FAILURES.total - total);
    const repeated = `repeated one failing call ${total} times: ${call.name}`;
    if (left <= 0)
      throw new Error(
        `The agent was ended because it ${repeated} ${oneLine(call.input, 200)}. The error: ${oneLine(error, 300)}`,
      );
    const advice = "Read its error and do something else, or say what blocks you. If you go on you will be stopped.";
    return left <= WARNED_FAILURES ? `[You have ${repeated}. ${advice}]` : undefined;
  }
}

const hashOf = (text: string) => hash("sha1", text, "base64");

/** Identifies a call by its tool and input, ignoring the order of the parameters and the JSON's whitespace. */
function keyOf({ name, input }: ToolCall): string {
  const parsed = parseJson(input);
  const sorted = isObject(parsed) ? Object.entries(parsed).sort(([a], [b]) => (a < b ? -1 : 1)) : input;
  return hashOf(JSON.stringify([name, sorted]));
}
