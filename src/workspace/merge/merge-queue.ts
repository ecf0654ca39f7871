import { type Deferred, deferred, untilAborted, waitAtMost } from "../../base/async.ts";
import { messageOf } from "../../base/errors.ts";
import { listOf } from "../../base/text.ts";
import type { Assessment } from "../check/assess.ts";
import type { CheckRuns } from "../check/check-runs.ts";
import { testsChangedBy } from "../check/test-files.ts";
import type { PooledServices } from "../pool/pool.ts";
import type { SourceTree } from "../worktree/source-tree.ts";
import { Arrivals } from "./arrivals.ts";
import { Batch, type Step } from "./batch.ts";
import { landBatch } from "./land-batch.ts";
import { LookAhead } from "./look-ahead.ts";
import type { MergeAttempt, MergeRequest } from "./merge-request.ts";

const MAX_TRIES = 5;
const MAX_NAMED = 5;
/** A landing blocks the process while it writes, and a change waits for the whole of its batch. */
const MAX_BATCH = 64;
/** The next check may be far off, behind another Covey's merge or a worktree's setup. */
const MAX_WAIT_FOR_NEXT_CHECK_MS = 1000;

export type MergeServices = PooledServices & { checks: CheckRuns; merges: MergeQueues };

/** A workspace's merge queues: one for each target that has work waiting. */
export class MergeQueues {
  readonly arrivals = new Arrivals();
  readonly #byTarget = new Map<string, MergeQueue>();

  constructor(
    private readonly services: PooledServices,
    private readonly checks: CheckRuns,
  ) {}

  /** Tries to merge the request's work into its worktree's target, and records the evidence in the worktree's proof. */
  async attempt(request: MergeRequest): Promise<MergeAttempt> {
    const { worktree, work, mode } = request;
    worktree.addToProof({ testsChanged: await testsChangedBy(worktree.objects, work) });
    request.recordCheck();
    const target = worktree.target();
    this.arrivals.end(worktree.id);
    if (mode === "trial") await this.#trial(target, request);
    else this.#queueOf(target).add(request);
    return request.result;
  }

  /**
   * Waits briefly until the check of the target's next batch has started, if one is being prepared. Clearing away the
   * worktrees that have just landed would hold it up, and costs no time while it runs. Never rejects.
   */
  async giveWayToNextCheck(target: SourceTree, signal: AbortSignal): Promise<void> {
    const started = this.#byTarget.get(target.key)?.nextCheck?.promise;
    if (started) await waitAtMost(MAX_WAIT_FOR_NEXT_CHECK_MS, untilAborted(started, signal)).catch(() => {});
  }

  /** A trial lands nothing, so it needs no turn in the queue. */
  async #trial(target: SourceTree, request: MergeRequest): Promise<void> {
    const { signal } = request.options;
    const batch = await Batch.combine(this.services, target, [request], signal);
    const [step] = batch.steps;
    if (!step) return;
    const { evidence, failure } = (await batch.check(this.checks, signal)) ?? {};
    request.recordCheck(evidence);
    const result = { plan: step.plan, snapshot: batch.snapshot };
    request.resolve(failure ? { kind: "check failed", ...result, failure } : { kind: "clean", ...result });
  }

  #queueOf(target: SourceTree): MergeQueue {
    const queue =
      this.#byTarget.get(target.key) ??
      new MergeQueue(this.services, this.checks, this.arrivals, target, () => this.#byTarget.delete(target.key));
    this.#byTarget.set(target.key, queue);
    return queue;
  }
}

/**
 * Merges the work that waits for one target. All that waits is checked together and lands together. A batch that fails
 * is halved until one change is left to blame, and each half that passes lands.
 */
class MergeQueue {
  #waiting: MergeRequest[] = [];
  /** The requests in the batch that is being made, checked or landed. */
  #current: readonly MergeRequest[] = [];
  #isRunning = false;
  /** Where many changes are bad, large batches would cost more checks than taking the changes one by one. */
  #maxBatch = MAX_BATCH;
  /** How many changes have landed since one was last blamed. */
  #goodInARow = MAX_BATCH;
  #lookAhead: LookAhead | undefined;
  /** Made when a checked batch lands. It resolves once the next check has started, or none will. */
  nextCheck: Deferred<void> | undefined;

  constructor(
    private readonly services: PooledServices,
    private readonly checks: CheckRuns,
    private readonly arrivals: Arrivals,
    private readonly target: SourceTree,
    private readonly onEmpty: () => void,
  ) {}

  add(request: MergeRequest): void {
    const { signal } = request.options;
    // A request in the current batch must wait for its result, since its files may be landing at this moment.
    const leave = () => this.#current.includes(request) || request.reject(signal.reason);
    const stopListening = () => signal.removeEventListener("abort", leave);
    signal.addEventListener("abort", leave);
    request.result.then(stopListening, stopListening);
    if (signal.aborted) leave();
    this.#waiting.push(request);
    this.#lookAhead?.add(request);
    if (!this.#isRunning) void this.#run();
  }

  async #run(): Promise<void> {
    this.#isRunning = true;
    for (let first = this.#first(); first; first = this.#first()) {
      await this.arrivals.wait();
      // The lock is held from the snapshot through the check to the landing, so that no other Covey's merge can
      // invalidate the check.
      const locks = this.services.locks.inGitDir(this.target.checkout.gitDir);
      await locks
        .withLock("merges", () => this.#mergeNextBatch(), first.options.signal)
        .catch((error) => first.reject(error));
    }
    this.nextCheck?.resolve();
    this.onEmpty();
  }

  /** Drops the requests that are settled or aborted, and returns the oldest of the rest. */
  #first(): MergeRequest | undefined {
    for (const request of this.#waiting)
      if (request.options.signal.aborted) request.reject(request.options.signal.reason);
    this.#waiting = this.#waiting.filter(({ isSettled }) => !isSettled);
    return this.#waiting[0];
  }

  #takeBatch(): MergeRequest[] {
    const first = this.#first();
    if (!first || first.goesAlone) return first ? [first] : [];
    const suspects = this.#waiting.filter(({ isSuspect }) => isSuspect);
    if (suspects.length > 0) return suspects.slice(0, Math.max(1, Math.floor(suspects.length / 2)));
    return this.#waiting.filter(({ goesAlone }) => !goesAlone).slice(0, this.#maxBatch);
  }

  /** The requests that have come while the current batch was being combined, and may still join it. */
  #takeLate(): MergeRequest[] {
    const current = this.#current;
    if (current.some(({ goesAlone, isSuspect }) => goesAlone || isSuspect)) return [];
    const late = this.#waiting.filter(
      (request) => !request.isSettled && !request.goesAlone && !current.includes(request),
    );
    return late.slice(0, this.#maxBatch - current.length);
  }

  /** Makes these the current requests. Without one of them the batch is another combination, so any stop ends it. */
  #hold(requests: readonly MergeRequest[]): AbortSignal {
    this.#current = requests;
    return AbortSignal.any(requests.map(({ options }) => options.signal));
  }

  async #mergeNextBatch(): Promise<void> {
    let signal = this.#hold(this.#takeBatch());
    try {
      const batch = await Batch.combine(this.services, this.target, this.#current, signal);
      if (batch.steps.length === 0) return;
      for (let late = this.#takeLate(); late.length > 0; late = this.#takeLate()) {
        signal = this.#hold([...this.#current, ...late]);
        if (!(await batch.extend(late, signal))) break;
      }
      await this.#checkAndLand(batch, signal);
    } catch (error) {
      if (!signal.aborted) for (const request of this.#current) request.reject(error);
    } finally {
      this.#current = [];
    }
  }

  async #check(batch: Batch, signal: AbortSignal): Promise<Assessment | null> {
    const onStarted = () => {
      this.nextCheck?.resolve();
      // Suspects are followed by the other suspects, and a request that goes alone may change git's attributes.
      if (this.#lookAhead || this.#current.some(({ goesAlone, isSuspect }) => goesAlone || isSuspect)) return;
      this.#lookAhead = new LookAhead(this.target.git, batch.tree, this.#maxBatch);
      const { requests } = batch;
      for (const request of this.#waiting) if (!requests.includes(request)) this.#lookAhead.add(request);
    };
    try {
      return await batch.check(this.checks, signal, onStarted);
    } finally {
      this.nextCheck?.resolve();
      await this.#lookAhead?.stop();
      this.#lookAhead = undefined;
    }
  }

  async #checkAndLand(batch: Batch, signal: AbortSignal): Promise<void> {
    const { requests } = batch;
    const assessment = await this.#check(batch, signal).catch((error): Partial<Assessment> => {
      if (signal.aborted || requests.length === 1) throw error;
      // One change may be the cause, as with a file that cannot be checked out.
      return { failure: messageOf(error) };
    });
    const { evidence, failure } = assessment ?? {};
    if (failure && requests.length > 1) return this.#suspect(requests);
    // Stored first, so that a landing which is finished after a crash has its proof.
    this.services.store.transaction(() => {
      for (const request of requests) request.recordCheck(evidence);
    });
    if (failure) return this.#blame(batch, failure);
    if (evidence && evidence.check !== "none") this.nextCheck = deferred();
    if (await landBatch(this.services, batch, signal)) {
      this.#goodInARow += requests.length;
      this.#maxBatch = Math.min(MAX_BATCH, Math.max(this.#maxBatch, 2 * this.#goodInARow));
      return;
    }
    const hasStagingFailed = requests.some(({ isSettled }) => isSettled);
    for (const request of requests) {
      request.recordCheck();
      if (!hasStagingFailed && ++request.tries >= MAX_TRIES) request.resolve(describeBusyTarget(request));
    }
  }

  #suspect(requests: readonly MergeRequest[]): void {
    for (const request of this.#waiting) request.isSuspect = requests.includes(request);
  }

  #blame({ steps, snapshot }: Batch, failure: string): void {
    const [{ request, plan }] = steps as [Step];
    request.resolve({ kind: "check failed", plan, snapshot, failure });
    this.#suspect([]);
    this.#maxBatch = Math.min(MAX_BATCH, Math.max(1, this.#goodInARow));
    this.#goodInARow = 0;
  }
}

function describeBusyTarget({ savedMeanwhile }: MergeRequest): MergeAttempt {
  const files = listOf([...savedMeanwhile], MAX_NAMED) || "ignored ones";
  return { kind: "held", reason: `Files were saved again during each of ${MAX_TRIES} attempts to merge: ${files}.` };
}
