// A connection to the Temporal server, with the calls for standalone activities. It waits for a server that is away.
import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { randomId } from "../base/ids.ts";
import type { Environment } from "../process/processes.ts";
import type { RemoteSettings } from "../settings/remote.ts";
import { type Access, accessOf } from "./access.ts";
import { explain, hasStatus, noStandaloneActivities, type ServerError, STATUS } from "./server-errors.ts";
import { Connection } from "./temporal-client.ts";
import type { Execution } from "./wire.ts";

type Service = Connection["workflowService"];
type StartRequest = Parameters<Service["startActivityExecution"]>[0];
type Payloads = StartRequest["input"];

const CHECK_MS = 5000;
const CALL_MS = 20_000;
/** The server ends a long poll after a minute. */
const LONG_POLL_MS = 70_000;
const AWAY_AFTER_MS = 2000;
const NAMESPACE_TRIES = 8;

/** Values of the enums in Temporal's API. */
const [REJECT_DUPLICATE, USE_EXISTING, RUNNING, SCHEDULED, SCHEDULE_TO_START] = [3, 2, 1, 1, 2];

interface Activity {
  id: string;
  type: string;
  queue: string;
  input: unknown;
  /** In milliseconds: for one attempt, for all together, in the queue, and between heartbeats. */
  timeouts: { attempt: number; total?: number; queued?: number; heartbeat?: number };
  /** By default there is no limit. */
  maxAttempts?: number;
}

export type ActivityOutcome =
  { result: unknown } | { failure: "cancelled" | "never started" | "terminated" | "failed"; message: string };

interface ActivityState extends Execution {
  phase: "queued" | "running" | "ended";
  /** The identity of the worker that took it last. */
  worker: string;
}

const durationOf = (ms?: number) =>
  ms ? ({ seconds: Math.floor(ms / 1000), nanos: (ms % 1000) * 1e6 } as unknown as StartRequest["startDelay"]) : null;

const encode = (value: unknown): Payloads => ({
  payloads: [{ metadata: { encoding: Buffer.from("json/plain") }, data: Buffer.from(JSON.stringify(value ?? null)) }],
});

function decode(payloads: Payloads): unknown {
  try {
    return JSON.parse(Buffer.from(payloads?.payloads?.[0]?.data ?? []).toString());
  } catch {
    return null;
  }
}

export class Server {
  readonly identity = `${hostname()}-${process.pid}-${randomId()}`;
  readonly access: Access;
  /** Called with the error when the server has stopped answering, and with `null` when it is back. */
  onAway: (error: ServerError | null) => void = () => {};
  /** When a call last failed because the server could not be reached. */
  lastFailedAt = Number.NEGATIVE_INFINITY;
  readonly #connection: Connection;
  readonly #closing = new AbortController();
  readonly #from: { namespace: string; identity: string };
  #isAway = false;

  constructor(
    readonly settings: RemoteSettings,
    env: Environment,
  ) {
    this.access = accessOf(settings, env);
    this.#from = { namespace: settings.namespace, identity: this.identity };
    setMaxListeners(0, this.closed);
    this.#connection = Connection.lazy({
      ...this.access,
      // Without the client's own retries, which give up after a while and cannot be aborted.
      interceptors: [],
      channelArgs: {
        "grpc.initial_reconnect_backoff_ms": 200,
        "grpc.max_reconnect_backoff_ms": 1000,
        "grpc.use_local_subchannel_pool": 1,
        "grpc.service_config_disable_resolution": 1,
        // The worker's package does not read the proxy variables either.
        "grpc.enable_http_proxy": 0,
      },
    });
  }

  get closed(): AbortSignal {
    return this.#closing.signal;
  }

  get isFailing(): boolean {
    return performance.now() - this.lastFailedAt < AWAY_AFTER_MS;
  }

  /** Rejects with a `ServerError` if the server cannot be used now. */
  async check(signal = this.closed): Promise<void> {
    const { namespace, address } = this.settings;
    const { namespaceInfo } = await this.#once((api) => api.describeNamespace({ namespace }), signal, CHECK_MS);
    if (!namespaceInfo?.capabilities?.standaloneActivities) throw noStandaloneActivities(address);
  }

  /** A server that has just started may not know its namespace yet, so this repeats the call for some seconds. */
  async onceNamespaceExists<T>(call: () => Promise<T>, signal: AbortSignal): Promise<T> {
    for (let tries = 1; ; tries++) {
      try {
        return await call();
      } catch (error) {
        if (tries === NAMESPACE_TRIES || !hasStatus(error, STATUS.notFound)) throw error;
      }
      await sleep(500, null, { signal });
    }
  }

  /** Resolves with false if the id exists already. */
  async start({ id, type, queue, input, timeouts, maxAttempts }: Activity, signal: AbortSignal): Promise<boolean> {
    const request: StartRequest = {
      ...this.#from,
      requestId: randomUUID(),
      activityId: id,
      activityType: { name: type },
      taskQueue: { name: queue },
      input: encode(input),
      startToCloseTimeout: durationOf(timeouts.attempt),
      scheduleToCloseTimeout: durationOf(timeouts.total),
      scheduleToStartTimeout: durationOf(timeouts.queued),
      heartbeatTimeout: durationOf(timeouts.heartbeat),
      retryPolicy: { initialInterval: durationOf(200), backoffCoefficient: 1, maximumAttempts: maxAttempts },
      idReusePolicy: REJECT_DUPLICATE,
      idConflictPolicy: USE_EXISTING,
    };
    try {
      return (await this.#retrying((api) => api.startActivityExecution(request), signal)).started;
    } catch (error) {
      if (hasStatus(error, STATUS.alreadyExists)) return false;
      throw error;
    }
  }

  /** Waits for the end. Resolves with `null` if the server does not know the id. */
  async outcome(activityId: string, signal: AbortSignal): Promise<ActivityOutcome | null> {
    const request = { ...this.#from, activityId };
    for (;;) {
      const polled = await orNull(this.#retrying((api) => api.pollActivityExecution(request), signal, LONG_POLL_MS));
      if (!polled) return null;
      const { result, failure } = polled.outcome ?? {};
      if (result) return { result: decode(result) };
      if (!failure) continue;
      const message = failure.message ?? "";
      if (failure.canceledFailureInfo) return { failure: "cancelled", message };
      if (failure.terminatedFailureInfo) return { failure: "terminated", message };
      const neverStarted = failure.timeoutFailureInfo?.timeoutType === SCHEDULE_TO_START;
      return { failure: neverStarted ? "never started" : "failed", message };
    }
  }

  async describe(activityId: string, signal: AbortSignal): Promise<ActivityState | null> {
    const request = { ...this.#from, activityId };
    const info = (await orNull(this.#retrying((api) => api.describeActivityExecution(request), signal)))?.info;
    if (!info) return null;
    const phase = info.status !== RUNNING ? "ended" : info.runState === SCHEDULED ? "queued" : "running";
    return { runId: info.runId ?? "", attempt: info.attempt ?? 1, phase, worker: info.lastWorkerIdentity ?? "" };
  }

  /** Whether that attempt is the one whose result the server waits for. */
  async isCurrent(id: string, { runId, attempt }: Execution, signal: AbortSignal): Promise<boolean> {
    const state = await this.describe(id, signal);
    return state?.phase === "running" && state.runId === runId && state.attempt === attempt;
  }

  /** Does nothing if the activity is unknown, has ended or has been asked before. */
  async cancel(activityId: string, signal: AbortSignal): Promise<void> {
    const request = { ...this.#from, activityId, requestId: randomUUID() };
    await this.#retrying((api) => api.requestCancelActivityExecution(request), signal).catch((error) => {
      if (!hasStatus(error, STATUS.notFound, STATUS.failedPrecondition)) throw error;
    });
  }

  /** Waits for the queue's next activity. */
  async take(
    queue: string,
    signal: AbortSignal,
  ): Promise<{ input: unknown; finish(result: unknown): Promise<unknown> }> {
    const request = { ...this.#from, taskQueue: { name: queue } };
    for (;;) {
      const { taskToken, input } = await this.#retrying(
        (api) => api.pollActivityTaskQueue(request),
        signal,
        LONG_POLL_MS,
      );
      if (!taskToken?.length) continue;
      const finish = (result: unknown) =>
        this.#retrying(
          (api) => api.respondActivityTaskCompleted({ ...this.#from, taskToken, result: encode(result) }),
          this.closed,
        );
      return { input: decode(input), finish };
    }
  }

  async close(): Promise<void> {
    if (this.closed.aborted) return;
    this.#closing.abort(new Error("The connection to the Temporal server was closed."));
    await this.#connection.close();
  }

  async #retrying<T>(call: (api: Service) => Promise<T>, signal: AbortSignal, ms = CALL_MS): Promise<T> {
    let failingSince: number | undefined;
    for (let pause = 100; ; pause = Math.min(2 * pause, 1000)) {
      try {
        const response = await this.#once(call, signal, ms);
        this.#setAway(null);
        return response;
      } catch (error) {
        if (signal.aborted || this.closed.aborted || !(error as ServerError).mayPass) throw error;
        if (hasStatus(error, STATUS.unavailable, STATUS.deadlineExceeded)) {
          this.lastFailedAt = performance.now();
          failingSince ??= this.lastFailedAt;
          if (this.lastFailedAt - failingSince > AWAY_AFTER_MS) this.#setAway(error as ServerError);
        }
      }
      await sleep(pause * (0.5 + Math.random()), null, { signal }).catch(() => {});
    }
  }

  #setAway(error: ServerError | null): void {
    if (this.#isAway === (error !== null)) return;
    this.#isAway = error !== null;
    this.onAway(error);
  }

  async #once<T>(call: (api: Service) => Promise<T>, signal: AbortSignal, ms: number): Promise<T> {
    const signals = [signal, this.closed];
    for (const each of signals) each.throwIfAborted();
    // The client never removes its listener, so it gets a signal of its own.
    const own = new AbortController();
    const abort = () => own.abort();
    for (const each of signals) each.addEventListener("abort", abort);
    const connection = this.#connection;
    try {
      return await connection.withAbortSignal(own.signal, () =>
        connection.withDeadline(Date.now() + ms, () => call(connection.workflowService)),
      );
    } catch (error) {
      for (const each of signals) each.throwIfAborted();
      throw explain(error, this.settings, this.access);
    } finally {
      for (const each of signals) each.removeEventListener("abort", abort);
    }
  }
}

const orNull = <T>(call: Promise<T>): Promise<T | null> =>
  call.catch((error) => (hasStatus(error, STATUS.notFound) ? null : Promise.reject(error)));
