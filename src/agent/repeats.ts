import { createHash } from "node:crypto";
import { isObject, parseJson } from "../base/json.ts";
import { oneLine } from "../base/text.ts";
import type { ToolCall } from "../model/messages.ts";

/** In replies. An error that changes may mean progress, as when a command polls, so it is allowed for longer. */
const MAX_FAILURES = { withSameError: 6, inAll: 16 };
/** How many of the last failures come with a warning. */
const WARNINGS = 3;
/** Replies in a row that only read the same things, with the same results, before the agent is told. */
const IDLE_REPLIES = 3;
const IDLE_WARNING =
  "[You keep making the same call, and its result does not change. If the work is done, give your answer now, with no tool call.]";
/** Durations and times of day, which differ between two runs of one command. */
const TIMES = /\b\d{1,9}(\.\d+|:\d\d| ?m?s\b)/g;

export interface FinishedCall {
  call: ToolCall;
  /** What the agents that it started are stored under. */
  runKey: string;
  isReadOnly: boolean;
  isError: boolean;
  text: string;
}

interface Streak {
  withSameError: number;
  inAll: number;
  errorHash: string;
  /** How many calls that may change something had run by its last failure. */
  writes: number;
}

/** Notices an agent that makes the same failing call again and again, with nothing changed in between. */
export class RepeatedFailures {
  readonly #streaks = new Map<string, Streak>();
  /** The latest run of each successful call that may have changed something. The same call again is no progress. */
  readonly #changes = new Map<string, string>();
  /** The current reply's calls whose last children failed, each with its warning if one is due. */
  readonly #restarted = new Map<string, string | undefined>();
  #writes = 0;
  #lastReads = { hash: "", times: 0 };

  /** `failureOfChild` gives an error of the agents that a run of a call started, if they have all failed. */
  constructor(private readonly failureOfChild: (runKey: string) => string | undefined) {}

  /** For when the agent has news, after which the same call may work. */
  reset(): void {
    this.#streaks.clear();
  }

  /**
   * Before a reply's calls run. A child fails after its call has succeeded, so that failure is counted when the call is
   * made again. Throws if the agent must end, which then starts no other child.
   */
  noteCalls(calls: readonly ToolCall[]): void {
    this.#restarted.clear();
    for (const [key, call] of new Map(calls.map((one) => [keyOf(one), one]))) {
      const earlier = this.#changes.get(key);
      const error = earlier && this.failureOfChild(earlier);
      if (error) this.#restarted.set(key, this.#count(call, error));
    }
  }

  /** After they have run. Returns a warning for the model if one is due, and throws if the agent must end. */
  noteResults(results: readonly FinishedCall[]): string | undefined {
    const failed = new Map<string, FinishedCall>();
    for (const finished of results) {
      const { call, runKey, isReadOnly, isError } = finished;
      const key = keyOf(call);
      if (isError) failed.set(key, finished);
      else if (!this.#restarted.has(key)) this.#streaks.delete(key);
      if (isReadOnly) continue;
      if (!this.#streaks.has(key)) this.#writes++;
      if (isError) continue;
      if (!this.#changes.has(key)) this.reset();
      this.#changes.set(key, runKey);
    }
    const warnings = [
      ...this.#restarted.values(),
      ...[...failed.values()].map(({ call, text }) => this.#count(call, text)),
    ];
    return [this.#noteReads(results), ...warnings].find(Boolean);
  }

  /** Only a warning: a call that succeeds may be waiting for something to change. */
  #noteReads(results: readonly FinishedCall[]): string | undefined {
    const onlyReads = results.every(({ isReadOnly, isError }) => isReadOnly && !isError);
    const hash = onlyReads ? hashOf(results.map(({ call, text }) => keyOf(call) + text).join()) : "";
    this.#lastReads = { hash, times: hash && hash === this.#lastReads.hash ? this.#lastReads.times + 1 : 1 };
    return this.#lastReads.times % IDLE_REPLIES === 0 ? IDLE_WARNING : undefined;
  }

  #count(call: ToolCall, error: string): string | undefined {
    const errorHash = hashOf(error.replace(TIMES, ""));
    const last = this.#streaks.get(keyOf(call));
    const isSame = last?.errorHash === errorHash;
    // Another error after another call is progress.
    const before = last && (isSame || last.writes === this.#writes) ? last : undefined;
    const withSameError = (isSame ? last.withSameError : 0) + 1;
    const inAll = (before?.inAll ?? 0) + 1;
    this.#streaks.set(keyOf(call), { withSameError, inAll, errorHash, writes: this.#writes });

    const left = Math.min(MAX_FAILURES.withSameError - withSameError, MAX_FAILURES.inAll - inAll);
    const repeated = `repeated one failing call ${inAll} times: ${call.name}`;
    if (left <= 0)
      throw new Error(
        `The agent was ended, as it ${repeated} ${oneLine(call.input, 200)}. The error: ${oneLine(error, 300)}`,
      );
    const advice = "Read its error and do something else, or say what blocks you. If you go on you will be stopped.";
    return left <= WARNINGS ? `[You have ${repeated}. ${advice}]` : undefined;
  }
}

const hashOf = (text: string) => createHash("sha1").update(text).digest("base64");

/** The order of the parameters and the spacing make no other call. */
function keyOf({ name, input }: ToolCall): string {
  const parsed = parseJson(input);
  const sorted = isObject(parsed) ? Object.entries(parsed).sort(([a], [b]) => (a < b ? -1 : 1)) : input;
  return hashOf(JSON.stringify([name, sorted]));
}
