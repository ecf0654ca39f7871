// A session's end of the transport. Each task is one standalone activity.
import { type Deferred, deferred, untilAborted, waitAtMost } from "../base/async.ts";
import { megabytes } from "../base/text.ts";
import type { Environment } from "../process/processes.ts";
import type { RemoteSettings } from "../settings/remote.ts";
import { IncomingCalls } from "./incoming-calls.ts";
import { receive, send } from "./messages.ts";
import { repositoryQueue, sessionQueue, workerQueue } from "./queues.ts";
import { scopeOf } from "./scope.ts";
import { type ActivityOutcome, Server } from "./server.ts";
import { type Dispatcher, PROTOCOL_VERSION, type RemoteTask, TaskAborted, type TaskHandlers } from "./transport.ts";
import {
  isTooLarge,
  MAX_PAYLOAD_BYTES,
  TASK_TYPE,
  type TaskEnd,
  type TaskEnvelope,
  type ToSession,
  type ToWorker,
} from "./wire.ts";
import { type Patience, type WatchedTask, WorkerWatch } from "./worker-watch.ts";

const DAY_MS = 86_400_000;
/** A frozen worker's open poll can use up an attempt, and so can a worker that leaves. */
const MAX_ATTEMPTS = 6;
/** The server limits open polls. Tasks start in order, so the others need none until they call or move up. */
const MAX_IDLE_POLLS = 64;
/** After this, a cancel goes on in the background. */
const CANCEL_MS = 1500;

interface Timing extends Patience {
  /** A worker that is silent for this long has lost its task. */
  heartbeatMs: number;
}

const TIMING: Timing = { heartbeatMs: 15_000, pingMs: 3000, firstWorkerMs: 20_000, nextWorkerMs: 600_000 };

interface Run {
  calls: IncomingCalls;
  notify(text: string): void;
  /** Settles when the server has the task. */
  started: Promise<unknown>;
  /** Resolved when it is worth polling for the task's result. */
  mayEnd: Deferred<void>;
  isCancelled: boolean;
}

/** Rejects within seconds, with a clear error, if the server cannot be used now. */
export async function checkServer(settings: RemoteSettings, env: Environment): Promise<void> {
  const server = new Server(settings, env);
  await server.check().finally(() => server.close());
}

/** Its tasks wait for a server that is away. Load this file with a dynamic import. */
export function openDispatcher(
  settings: RemoteSettings,
  { session, env, timing }: { session: string; env: Environment; timing?: Partial<Timing> },
): Dispatcher {
  const server = new Server(settings, env);
  return new TemporalDispatcher(server, sessionQueue(settings.taskQueue, session), { ...TIMING, ...timing });
}

class TemporalDispatcher implements Dispatcher {
  readonly #runs = new Map<string, Run>();
  readonly #watches = new Map<string, WorkerWatch>();
  readonly #cancelling = new Set<Promise<void>>();
  /** What tasks were last told, until a call succeeds. An idle session learns late that the server is back. */
  #awayNotice: string | null = null;

  constructor(
    private readonly server: Server,
    private readonly queue: string,
    private readonly timing: Timing,
  ) {
    receive<ToSession>(server, { queue, pollers: 4, signal: server.closed }, (message) => {
      // A call for a task that nobody waits for is dropped. Joining the task makes its worker repeat the call.
      const run = this.#runs.get(message.task);
      run?.mayEnd.resolve();
      return message.kind === "call" ? run?.calls.take(message) : run?.calls.withdraw(message.id);
    });
    server.onAway = (error) => {
      this.#awayNotice = error && `${error.message} The task waits for it.`;
      for (const run of this.#runs.values()) run.notify(this.#awayNotice ?? "The Temporal server is back.");
    };
  }

  async run<Ticket, Call, Reply, Result>(
    task: RemoteTask<Ticket>,
    handlers: TaskHandlers<Call, Reply>,
  ): Promise<Result> {
    handlers.signal.throwIfAborted();
    if (isTooLarge(task)) throw new Error(`A task's ticket may have at most ${megabytes(MAX_PAYLOAD_BYTES)}.`);
    const { server } = this;
    const { id, repository } = task;
    const queue = repositoryQueue(server.settings.taskQueue, repository);
    const scope = scopeOf(handlers.signal, server.closed);
    const { signal } = scope;
    const run: Run = {
      calls: new IncomingCalls(server, (call, from) => handlers.onCall(call as Call, from), signal),
      notify: (text) => signal.aborted || handlers.onNotice(text),
      // Not aborted with the wait: a cancel that follows must find the task, if the server gets it at all.
      started: this.#start(task, queue, 0),
      mayEnd: deferred(),
      isCancelled: false,
    };
    this.#runs.set(id, run);
    if (this.#runs.size <= MAX_IDLE_POLLS) run.mayEnd.resolve();
    const watch = this.#watches.get(queue) ?? new WorkerWatch(server, repository, queue, this.timing);
    this.#watches.set(queue, watch);
    let withdrawal: Promise<void> | undefined;
    const watched: WatchedTask = {
      id,
      hasCalled: () => run.calls.attempt > 0,
      notify: run.notify,
      onLost: () => run.calls.withdrawAll(),
      giveUp: (error) => {
        withdrawal = this.cancel(id).catch(() => {});
        scope.abort(error);
      },
    };
    try {
      if (this.#awayNotice && server.isFailing) run.notify(this.#awayNotice);
      const isNew = await untilAborted(run.started, signal);
      if (!isNew) {
        run.mayEnd.resolve();
        this.#tellWorker({ kind: "repeat calls", task: id }, signal).catch(() => {});
      }
      watch.add(watched);
      await untilAborted(run.mayEnd.promise, signal);
      return resultOf(await this.#outcome(task, queue, run, signal)) as Result;
    } finally {
      scope.abort();
      watch.remove(watched);
      // Until the start has settled, `cancel` needs the entry.
      void run.started.catch(() => {}).then(() => this.#forget(id, run));
      await withdrawal;
    }
  }

  async cancel(id: string): Promise<void> {
    const cancelling = this.#cancel(id).finally(() => this.#cancelling.delete(cancelling));
    this.#cancelling.add(cancelling);
    await waitAtMost(CANCEL_MS, cancelling);
  }

  async close(): Promise<void> {
    await waitAtMost(CANCEL_MS, Promise.allSettled(this.#cancelling));
    await this.server.close();
  }

  async #start({ id, repository, ticket }: RemoteTask<unknown>, queue: string, earlierAttempts: number) {
    const { server } = this;
    const input: TaskEnvelope = {
      protocol: PROTOCOL_VERSION,
      repository,
      sessionQueue: this.queue,
      earlierAttempts,
      ticket,
    };
    const timeouts = { attempt: 7 * DAY_MS, queued: DAY_MS, heartbeat: this.timing.heartbeatMs };
    const activity = { id, type: TASK_TYPE, queue, input, timeouts, maxAttempts: MAX_ATTEMPTS };
    return server.onceNamespaceExists(() => server.start(activity, server.closed), server.closed);
  }

  /** Starts the task again if the server has lost it, as one without a database file does when it restarts. */
  async #outcome(task: RemoteTask<unknown>, queue: string, run: Run, signal: AbortSignal): Promise<ActivityOutcome> {
    for (let earlierAttempts = 0, losses = 0; losses < MAX_ATTEMPTS; losses++) {
      const outcome = await this.server.outcome(task.id, signal);
      if (outcome) return outcome;
      if (run.isCancelled) throw new TaskAborted("cancelled");
      earlierAttempts = Math.max(earlierAttempts + 1, run.calls.attempt);
      run.started = this.#start(task, queue, earlierAttempts);
      if (await untilAborted(run.started, signal))
        run.notify("The Temporal server has lost the task, so it starts again.");
    }
    throw new Error("The Temporal server keeps losing the task. Give it a database that outlasts a restart.");
  }

  #forget(id: string, run: Run): void {
    if (this.#runs.get(id) === run) this.#runs.delete(id);
    let polls = 0;
    for (const { mayEnd } of this.#runs.values()) {
      if (polls++ === MAX_IDLE_POLLS) break;
      mayEnd.resolve();
    }
  }

  async #cancel(id: string): Promise<void> {
    const { server } = this;
    const run = this.#runs.get(id);
    if (run) run.isCancelled = true;
    run?.mayEnd.resolve();
    await run?.started.catch(() => {});
    await server.cancel(id, server.closed);
    // The worker would learn it from its next heartbeat, but a message is quicker.
    this.#tellWorker({ kind: "cancel", task: id }, AbortSignal.timeout(CANCEL_MS)).catch(() => {});
  }

  async #tellWorker(message: ToWorker, signal: AbortSignal): Promise<void> {
    const { server } = this;
    const state = await server.describe(message.task, signal);
    if (state?.phase === "running")
      await send(server, workerQueue(server.settings.taskQueue, state.worker), message, signal);
  }
}

function resultOf(outcome: ActivityOutcome): unknown {
  if ("result" in outcome) {
    const end = (outcome.result ?? { failure: "The worker's result cannot be read." }) as TaskEnd;
    if ("failure" in end) throw new Error(end.failure);
    if ("isCancelled" in end) throw new TaskAborted("cancelled");
    return end.result;
  }
  switch (outcome.failure) {
    case "cancelled":
      throw new TaskAborted("cancelled");
    case "terminated":
      throw new Error(`The task was terminated on the Temporal server (${outcome.message}).`);
    case "never started":
      throw new Error("No worker took the task within a day.");
    case "failed":
      throw new Error(
        `The task lost its worker, and is not tried more than ${MAX_ATTEMPTS} times (${outcome.message}).`,
      );
  }
}
