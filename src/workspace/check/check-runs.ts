import { isDeepStrictEqual } from "node:util";
import { untilAborted } from "../../base/async.ts";
import { Slots } from "../../base/slots.ts";
import type { PooledServices } from "../pool/pool.ts";
import { fingerprintIncludedFiles } from "../worktree/provision.ts";
import { countOf, linesBeyond } from "./failure-lines.ts";
import { type Check, findCheck } from "./find-check.ts";
import { keepGoingSteps } from "./keep-going.ts";
import { textOf } from "./project-files.ts";
import { type Candidate, runCheck } from "./run-check.ts";
import type { CheckRun, FailedRun } from "./run-step.ts";
import { SkippedChecks } from "./skipped-checks.ts";

/** Each run takes a worktree and usually several cores. The pool keeps as many spare worktrees. */
const MAX_AT_ONCE = 4;
const MAX_REMEMBERED = 200;
const FOUND_CHECK_LIMIT_MS = 10 * 60_000;

/** What is needed to run a check on some files, and to recognise those files again. */
export interface CheckJob {
  check: Check;
  candidate: Candidate;
  /** The git tree of the target's files without the work. */
  baseTree: string;
  /** The fingerprint of the ignored files that the check is given. A git tree does not hold them. */
  includedFiles: string;
  signal: AbortSignal;
  /** Called just before the command runs, and so not if its result is remembered. */
  onRun?(): void;
  /** Called whenever one of the check's commands has begun to run. */
  onStarted?(): void;
  /** Allows a found check only half of its time. */
  mustBeQuick?: boolean;
}

export type CheckResult = CheckRun & {
  /** The run before it, on the same files, had another result. */
  isFlaky?: true;
  /** A found check took at most half of its time. */
  wasQuick?: boolean;
  /** Its failures have been seen in another run too, so they are no accident. */
  isConfirmed?: true;
};

const keyOf = ({ check, candidate, includedFiles }: CheckJob): string =>
  [check.command, check.steps, candidate.source.key, candidate.tree, includedFiles].join("\0");

const withoutWork = (job: CheckJob): CheckJob => ({
  ...job,
  candidate: { ...job.candidate, tree: job.baseTree, worktrees: [] },
  onRun: undefined,
});

/** Runs checks, a few at a time, and remembers their results, so that the same files are checked once. */
export class CheckRuns {
  readonly #results = new Map<string, CheckResult>();
  /** The keys of the failures for which work was sent back. */
  readonly #blamed = new Set<string>();
  readonly #running = new Map<string, Promise<CheckRun>>();
  readonly #slots = new Slots(MAX_AT_ONCE);
  readonly skipped: SkippedChecks;

  constructor(private readonly services: PooledServices) {
    this.skipped = new SkippedChecks(services.warn);
  }

  /** Returns `null` if the project has no check. */
  async prepare(candidate: Candidate, baseTree: string, signal: AbortSignal): Promise<CheckJob | null> {
    const { source, tree } = candidate;
    const check = await findCheck(this.services, source, { before: baseTree, after: tree });
    if (!check) return null;
    return { check, candidate, baseTree, includedFiles: await fingerprintIncludedFiles(this.services, source), signal };
  }

  /** The same job with a check that goes on after a failure, or `null` if that would be no different. */
  async keepingGoing(job: CheckJob): Promise<CheckJob | null> {
    const { check, candidate, baseTree } = job;
    const textIn = (tree: string, path: string) =>
      candidate.source.git.run(["cat-file", "blob", `${tree}:${path}`]).then(textOf, () => "");
    const steps = await keepGoingSteps(check.steps ?? [check.command], (path) =>
      Promise.all([candidate.tree, baseTree].map((tree) => textIn(tree, path))),
    );
    return steps && { ...job, check: { ...check, steps }, onRun: undefined };
  }

  async resultOnBase(job: CheckJob): Promise<CheckResult> {
    const onBase = withoutWork(job);
    const result = await this.resultOf(onBase);
    // What kept it from running may have been installed by the next merge.
    if (result.kind === "skipped") this.forget(onBase);
    return result;
  }

  /** As `resultOnBase`, but a failure is run again, and keeps only the tests that fail both times. */
  async confirmedResultOnBase(job: CheckJob): Promise<CheckResult> {
    const onBase = withoutWork(job);
    const first = await this.resultOnBase(job);
    if (first.kind !== "failed" || first.isConfirmed) return first;
    this.forget(onBase);
    const second = await this.resultOnBase(job);
    if (second.kind === "skipped" || (second.kind === "failed" && !second.hasResult)) return second;
    const result = second.kind === "passed" ? second : commonFailure(first, second);
    this.#remember(keyOf(onBase), result);
    return result;
  }

  /** Notes that all of a run's failures are confirmed ones of its base, so that it can be the next base as it is. */
  confirm(job: CheckJob, run: CheckResult): void {
    this.#remember(keyOf(job), { ...run, isConfirmed: true });
  }

  async resultOf(job: CheckJob): Promise<CheckResult> {
    const key = keyOf(job);
    // Another caller's run may be aborted, and this one then makes its own.
    while (this.#running.has(key)) await untilAborted(Promise.allSettled([this.#running.get(key)]), job.signal);
    const known = this.#results.get(key) ?? this.skipped.lasting(job.check.command);
    if (known) return known;
    const running = this.#run(job, key).finally(() => this.#running.delete(key));
    this.#running.set(key, running);
    return running;
  }

  /** Runs a check that has failed once more, and remembers the new result instead. */
  async repeat(job: CheckJob, first: FailedRun): Promise<void> {
    this.forget(job);
    const second = await this.resultOf({ ...job, onRun: undefined });
    const differs = second.kind === "failed" ? !haveSameTests(first, second) : second.kind === "passed";
    const hasVaryingLines = second.kind === "failed" && !haveSameLines(first, second);
    const exitCode = second.kind === "failed" && second.exitCode === first.exitCode ? first.exitCode : undefined;
    this.#remember(keyOf(job), differs ? { ...second, isFlaky: true } : { ...first, hasVaryingLines, exitCode });
  }

  forget(job: CheckJob): void {
    this.#results.delete(keyOf(job));
  }

  /** Has the check run again if the same files come back. A pass is then flaky, unless something had been missing. */
  forgetFailure(job: CheckJob): void {
    const result = this.#results.get(keyOf(job));
    if (result?.kind === "failed" && result.hasResult && !result.hasObstacle) this.#blamed.add(keyOf(job));
    this.forget(job);
  }

  async #run(job: CheckJob, key: string): Promise<CheckResult> {
    const { check, candidate, signal, onRun, onStarted, mustBeQuick } = job;
    await Slots.takeAll([this.#slots], signal, false);
    try {
      onRun?.();
      const { foundCheckLimitMs: limitMs = FOUND_CHECK_LIMIT_MS } = this.services;
      const time = check.isFound ? { limitMs: mustBeQuick ? limitMs / 2 : limitMs, usedMs: 0 } : undefined;
      const run = await runCheck(this.services, check, candidate, { signal, time, onStarted });
      const result: CheckResult = { ...run, wasQuick: time && time.usedMs <= limitMs / 2 };
      if (run.kind === "passed" && this.#blamed.has(key)) result.isFlaky = true;
      this.#remember(key, result);
      return result;
    } finally {
      Slots.releaseAll([this.#slots]);
    }
  }

  #remember(key: string, result: CheckResult): void {
    this.#results.set(key, result);
    const [oldest = key] = this.#results.keys();
    if (this.#results.size > MAX_REMEMBERED) this.#results.delete(oldest);
  }
}

const haveSameTests = (a: FailedRun, b: FailedRun) =>
  isDeepStrictEqual(new Set(a.failingTests), new Set(b.failingTests));

const haveSameLines = ({ failureLines: a }: FailedRun, { failureLines: b }: FailedRun) =>
  linesBeyond(a, b).length + linesBeyond(b, a).length === 0;

function commonFailure(first: FailedRun, second: FailedRun): CheckResult {
  const again = new Set(second.failingTests);
  return {
    ...first,
    failingTests: first.failingTests.filter((name) => again.has(name)),
    failureLines: countOf(second.failureLines) < countOf(first.failureLines) ? second.failureLines : first.failureLines,
    exitCode: first.exitCode === second.exitCode ? first.exitCode : undefined,
    isConfirmed: true,
  };
}
