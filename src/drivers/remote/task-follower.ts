import { deferred, untilAborted } from "../../base/async.ts";
import { messageOf, UsageError } from "../../base/errors.ts";
import { MAX_SENT_BACK } from "../../base/limits.ts";
import { clipMiddle, oneLine } from "../../base/text.ts";
import { totalTokens, type Usage } from "../../base/usage.ts";
import { ServerError } from "../../remote/server-errors.ts";
import type { TurnTicket } from "../../remote/turn.ts";
import type { Outcome } from "../../store/agents.ts";
import type { LiveAgent } from "../../tree/lifecycle.ts";
import { Halt } from "../../tree/node.ts";
import { blockedOutcome } from "../blocked.ts";
import type { Turn } from "../driver.ts";
import { describeLateWork, type RemoteState } from "./remote-state.ts";
import { runResultHooks } from "./result-hooks.ts";
import type { RemoteServices } from "./services.ts";
import type { TaskAllowance } from "./task-allowance.ts";
import type { TaskRecord } from "./task-record.ts";
import { WorkerCalls } from "./worker-calls.ts";
import { checked, turnOutput, turnResult, workerCall } from "./worker-input.ts";

/** How long a stopped agent waits for a silent worker. With the clean-up that follows, that is under two seconds. */
const STOP_GRACE_MS = 1500;
/** Nobody waits for a suspension, and its result frees the allowance. */
const SUSPENSION_GRACE_MS = 3000;
/** How much longer it waits once its worker has stopped, and only the work is on its way. */
const RETURN_GRACE_MS = 30_000;
/** The waits before a result is fetched again, as the git remote may be away for a moment. */
const FETCH_WAITS_MS = [1000, 4000];
const MAX_NOTE_LENGTH = 2000;

export type OwnWorktree = NonNullable<Turn["environment"]["worktree"]>;

interface FollowerParts extends Turn {
  agent: LiveAgent;
  worktree: OwnWorktree;
  state: RemoteState;
  record: TaskRecord;
  allowance: TaskAllowance;
  /** The task was started before this turn, and may have spent without being heard. */
  isJoined: boolean;
}

/** Starts or joins the agent's stored task, and follows it until its work is in the local worktree. */
export class TaskFollower {
  readonly #over = new AbortController();
  readonly #badInput = deferred<never>();
  #attempt: { calls: WorkerCalls; replaced: AbortController } | undefined;
  #grace: NodeJS.Timeout | undefined;
  #isWorkOnItsWay = false;

  constructor(
    private readonly parts: FollowerParts,
    private readonly services: RemoteServices,
  ) {
    this.#badInput.promise.catch(() => {});
  }

  /** Resolves with `null` if the task was cancelled only to be carried on by another. */
  async follow(): Promise<Outcome | null> {
    const { signal, allowance, state } = this.parts;
    const { id } = state.task;
    const giveUp = () => this.#over.abort(signal.reason);
    const afterGrace = () => {
      if (this.#isWorkOnItsWay) this.#grace = setTimeout(giveUp, RETURN_GRACE_MS);
      else giveUp();
    };
    const stop = () => {
      if (!state.saved.task) return;
      this.#grace = setTimeout(afterGrace, this.#isSuspended ? SUSPENSION_GRACE_MS : STOP_GRACE_MS);
      this.#cancel(id);
    };
    const checkBudget = () => void (allowance.binds || this.#cancel(id));
    const unwatch = allowance.onLimitsChange(checkBudget);
    signal.addEventListener("abort", stop);
    try {
      const running = this.#run();
      if (signal.aborted) stop();
      else if (state.task.isCancelled || !allowance.binds) this.#cancel(id);
      return await this.#finish(checked(turnResult, await running));
    } catch (error) {
      return this.#withoutResult(error);
    } finally {
      signal.removeEventListener("abort", stop);
      clearTimeout(this.#grace);
      unwatch();
      this.#over.abort();
      allowance.release({ isSpent: true });
    }
  }

  async #run(): Promise<unknown> {
    const { id, repository, parcel } = this.parts.state.task;
    const { signal } = this.#over;
    const running = this.services.link
      .dispatcher()
      .then((dispatcher) =>
        dispatcher.run<unknown, unknown, unknown, unknown>(
          { id, repository, ticket: { parcel } },
          { signal, onCall: (call, from) => this.#onCall(call, from), onNotice: (text) => this.#tell(text) },
        ),
      )
      .catch((error) => {
        if (signal.aborted) throw error;
        // A wrong key or setting says nothing about a task that has left, whose work a later recovery can still take.
        const isShutOut = this.parts.isJoined && (error instanceof ServerError || error instanceof UsageError);
        if (!isShutOut) throw new NoResult(messageOf(error));
        this.services.tree.suspend(`The work is paused, as a remote task cannot be joined. ${error.message}`, "paused");
        throw error;
      });
    return untilAborted(Promise.race([running, this.#badInput.promise]), signal);
  }

  #cancel(id: string): void {
    this.services.link.cancel(id);
    try {
      this.parts.state.saveTask({ isCancelled: true });
    } catch {
      // The store has failed, which is what stops the agent.
    }
  }

  async #onCall(input: unknown, from: { attempt: number; worker: string; signal: AbortSignal }): Promise<unknown> {
    const { record, allowance, hooks, state, agent } = this.parts;
    this.#over.signal.throwIfAborted();
    const worker = oneLine(String(from.worker), 100);
    this.#switchTo(from.attempt, worker);
    const call = this.#orFail(() => checked(workerCall, input));
    if (call.name === "updates") {
      this.#orFail(() => record.take(call.params.updates, allowance));
      return null;
    }
    if (call.name === "stopping") {
      this.#isWorkOnItsWay = true;
      return null;
    }
    if (!this.#attempt) {
      const replaced = new AbortController();
      const signal = AbortSignal.any([replaced.signal, this.#over.signal, this.parts.signal]);
      const id = `${state.task.id}/${from.attempt}`;
      const calls = new WorkerCalls({ id, worker, agent, hooks, state, allowance, signal }, this.services);
      this.#attempt = { calls, replaced };
    }
    const reply = await this.#attempt.calls.answer(call, from.signal).catch(async (error) => {
      // A stopped agent's worker is about to be cancelled, and must not go on as if its call had failed.
      if (this.parts.signal.aborted)
        await untilAborted(deferred().promise, AbortSignal.any([from.signal, this.#over.signal]));
      throw error;
    });
    if (hooks.stopReason) this.#cancel(state.task.id);
    return this.services.secrets.redactValue(reply);
  }

  /** The task cannot go on once something that it sent could not be stored. */
  #orFail<T>(work: () => T): T {
    try {
      return work();
    } catch (error) {
      this.#badInput.reject(error);
      throw error;
    }
  }

  #switchTo(attempt: number, worker?: string): void {
    const { state, record, allowance } = this.parts;
    const { task } = state;
    if (attempt < task.attempt) throw new Error("Another attempt has replaced this one.");
    const isLater = attempt > task.attempt;
    if (!isLater && (task.worker || !worker)) return;
    this.services.store.transaction(() => {
      if (isLater) {
        this.#attempt?.replaced.abort();
        this.#attempt = undefined;
        record.dropAttempt();
        allowance.forfeit();
      }
      state.saveTask({ attempt, worker });
    });
    allowance.onHeard();
    const where = worker ? `the worker ${worker}` : "another worker";
    if (isLater) this.#tell(`Its worker was lost. The turn begins again on ${where}.`);
  }

  async #finish(result: ReturnType<typeof turnResult.parse>): Promise<Outcome | null> {
    const { state, record, allowance, signal, hooks, isJoined } = this.parts;
    const { store, secrets, tree } = this.services;
    this.#switchTo(result.attempt);
    this.#isWorkOnItsWay = true;
    this.#attempt?.replaced.abort();
    const { isCancelled, worker = "that had the task" } = state.task;
    if ("failure" in result) {
      store.transaction(() => {
        if (result.usage) this.#addUnheardUsage(result.usage);
        allowance.refund();
        state.saveTask({ isLost: true, held: {} });
      });
      if (isCancelled && !signal.aborted && !hooks.stopReason) return null;
      return this.#endedBy(secrets.redact(oneLine(result.failure, MAX_NOTE_LENGTH)));
    }
    const note = await this.#receive(result.parcel);
    const { outcome: told, updates, spent, isSuspended, results = [] } = checked(turnOutput, note);
    const { isBlocked, ...end } = secrets.redactValue(told);
    // `AgentRunner` decides that an answer is blocked, as for any child.
    const outcome: Outcome = isBlocked && blockedOutcome(end.answer) ? { ...end, note: null } : end;
    record.take(updates, allowance);
    // Its mail would wake it again, for ever.
    if (outcome.state === "done" && outcome.note === null && state.task.hasMail && state.task.read.length === 0)
      Object.assign(outcome, { state: "failed", note: "Its worker answered without reading its mail." });
    // Before the task is forgotten, so that a crash cannot skip them.
    const due = [...state.postponedResults, ...results];
    const remarks = signal.aborted ? "" : await runResultHooks(hooks, due);
    store.transaction(() => {
      if (due.length > 0) state.postponeResults(signal.aborted ? due : []);
      this.#passOn(remarks, outcome.state === "done" && outcome.note === null && !isBlocked);
      if (spent) allowance.chargeUnreported(spent);
      allowance.refund();
      state.save({ task: undefined, finished: outcome.state === "done" ? outcome : undefined });
    });
    if (signal.aborted) return { ...outcome, state: "stopped", note: messageOf(signal.reason) };
    if (hooks.stopReason) return { ...outcome, state: "done", note: hooks.stopReason };
    if (outcome.state !== "stopped") return outcome;
    // What stopped a joined task may be over, and a process whose store had failed left no record of its cancellations.
    if (isCancelled || isJoined) return null;
    if (isSuspended) {
      tree.suspend(`${outcome.note ?? "The work is paused."} This happened on the worker ${worker}.`, "paused");
      return outcome;
    }
    return { ...outcome, state: "failed", note: `It stopped on its worker. ${outcome.note ?? ""}`.trim() };
  }

  /** An agent that has answered is sent back to act on what the hooks said. Any other reads it if it goes on. */
  #passOn(remarks: string, hasAnswered: boolean): void {
    const { state, agent, signal, hooks } = this.parts;
    const { timesSentBack = 0 } = state.saved;
    const sendsBack =
      remarks !== "" && hasAnswered && !signal.aborted && !hooks.stopReason && timesSentBack < MAX_SENT_BACK;
    state.save({ timesSentBack: sendsBack ? timesSentBack + 1 : undefined });
    if (!remarks) return;
    const text = `The user's hooks have now run on your calls.\n${remarks}`;
    const { inbox } = this.services.store;
    if (sendsBack)
      inbox.post(agent.record.id, null, {
        kind: "rework",
        text: `${text}\nMend what needs it, then give your whole answer again.`,
      });
    else if (hasAnswered) this.parts.worktree.note(clipMiddle(remarks, MAX_NOTE_LENGTH));
    else inbox.post(agent.record.id, null, { kind: "notice", text });
  }

  /** Puts the work into the worktree, and resolves with the parcel's note. */
  async #receive(result: TurnTicket["parcel"], waits = FETCH_WAITS_MS): Promise<unknown> {
    const { link, clock } = this.services;
    const { worktree, state } = this.parts;
    const { signal } = this.#over;
    try {
      return await (await link.files()).receive(worktree, state.task.parcel, result, signal);
    } catch (error) {
      const [wait, ...later] = waits;
      if (wait === undefined || signal.aborted) throw error;
      await clock.sleep(wait, signal);
      return this.#receive(result, later);
    }
  }

  #addUnheardUsage(total: Usage): void {
    const { state, record, allowance, agent } = this.parts;
    const { used } = state.task;
    const rest = (kind: keyof typeof used) => Math.max(0, (total[kind] ?? 0) - used[kind]);
    const usage = {
      ...{ input: rest("input"), output: rest("output"), cacheRead: rest("cacheRead"), cacheWrite: rest("cacheWrite") },
      costUsd: total.costUsd === null ? null : rest("costUsd"),
    };
    const now = this.services.clock.now();
    if (totalTokens(usage) > 0)
      record.addModelCall(agent.record.spec.driver.model, usage, { startedAt: now, endedAt: now }, allowance);
  }

  #withoutResult(error: unknown): Outcome | null {
    const { state, allowance, signal, hooks, isJoined } = this.parts;
    const { task } = state.saved;
    if (!task) throw error;
    if (error instanceof NoResult) {
      const neverStarted = !task.worker && task.attempt === 1 && !isJoined;
      this.services.store.transaction(() => {
        if (neverStarted) allowance.refund();
        state.saveTask({ isLost: true, held: {} });
      });
      if (task.isCancelled && !signal.aborted && !hooks.stopReason) return null;
    } else if (!signal.aborted) state.saveTask({ isLost: true, held: {} });
    else if (!this.#isSuspended && task.worker) this.parts.worktree.note(describeLateWork(task));
    // After a stop or a suspension the task stays stored, and the agent's next turn takes the result that came late.
    if (!task.isCancelled) this.#cancel(task.id);
    return this.#endedBy(messageOf(error));
  }

  get #isSuspended(): boolean {
    const { reason } = this.parts.signal;
    return reason instanceof Halt && reason.how.interruptedAs !== undefined;
  }

  #endedBy(failure: string): Outcome {
    const { signal, hooks } = this.parts;
    if (signal.aborted) return { state: "stopped", answer: "", note: messageOf(signal.reason) };
    return { state: hooks.stopReason ? "done" : "failed", answer: "", note: hooks.stopReason ?? failure };
  }

  #tell(text: string): void {
    this.services.emit({ type: "notice", agent: this.parts.agent.record.id, text });
  }
}

/** The server has said that the task will have no result. */
class NoResult extends Error {}
