// Runs the attempts that a worker has taken: checks each, keeps it alive, and connects it to its session.
import type { ActivityInterceptorsFactory } from "@temporalio/worker";
import { untilAborted, waitAtMost } from "../base/async.ts";
import { messageOf } from "../base/errors.ts";
import { duration, megabytes, oneLine } from "../base/text.ts";
import { VERSION } from "../base/version.ts";
import { OutgoingCalls } from "./outgoing-calls.ts";
import { repositoryQueue } from "./queues.ts";
import { scopeOf } from "./scope.ts";
import type { Server } from "./server.ts";
import type { Slots } from "./slots.ts";
import { PROTOCOL_VERSION, TaskAborted, type TaskAttempt } from "./transport.ts";
import { isTooLarge, MAX_PAYLOAD_BYTES, type TaskEnd, type TaskEnvelope, type ToWorker } from "./wire.ts";

export const HEARTBEAT_MS = 500;
/** How long an attempt that is lost may take to end its processes and remove its files. */
const CLEAN_UP_MS = 3000;

export type ActivityContext = Parameters<ActivityInterceptorsFactory>[0];

export interface ServedRepository {
  url: string;
  run(attempt: TaskAttempt<never, unknown, never>): Promise<unknown>;
}

interface Options {
  server: Server;
  slots: Slots;
  log(line: string): void;
  redact(text: string): string;
  /** Aborts when no new task may start. */
  draining: AbortSignal;
  /** Aborts when the tasks that run are to be given up. */
  leaving: AbortSignal;
}

export class TaskRunner {
  readonly #attempts = new Set<{ task: string; calls: OutgoingCalls; cancel(): void }>();

  constructor(private readonly options: Options) {}

  onMessage(message: ToWorker): void {
    for (const { task, calls, cancel } of this.#attempts) {
      if (task !== message.task) continue;
      if (message.kind === "answer") calls.answer(message.id, message.answer);
      else if (message.kind === "cancel") cancel();
      else calls.repeat();
    }
  }

  /** Rejects only if the attempt is lost, which makes the server offer the task again. */
  async run(repository: ServedRepository, context: ActivityContext, envelope: TaskEnvelope | null): Promise<TaskEnd> {
    const { log } = this.options;
    const name = `Task ${context.info.activityId}, attempt ${context.info.attempt}`;
    const refusal = this.#whyRefuse(envelope, context.info.taskQueue);
    if (refusal || !envelope) {
      log(`${name}: refused. ${refusal}`);
      return { failure: refusal };
    }
    const began = Date.now();
    try {
      const result = await this.#attempt(repository, context, envelope, () =>
        log(`${name}: started in ${repository.url}.`),
      );
      if (isTooLarge({ result })) throw new Error(`Its result has more than ${megabytes(MAX_PAYLOAD_BYTES)}.`);
      log(`${name}: ended after ${duration(Date.now() - began)}.`);
      return { result };
    } catch (error) {
      if (error instanceof TaskAborted && error.why === "cancelled") {
        log(`${name}: cancelled.`);
        return { isCancelled: true };
      }
      if (error instanceof TaskAborted) {
        log(`${name}: ${error.why === "leaving" ? "given up for another worker" : "replaced by another attempt"}.`);
        throw new Error(error.message);
      }
      const cause = oneLine(this.options.redact(messageOf(error)), 2000);
      log(`${name}: failed. ${cause}`);
      return { failure: `The task failed on the worker ${this.options.server.identity}. ${cause}` };
    }
  }

  /** Empty if the task is fine. */
  #whyRefuse(envelope: TaskEnvelope | null, queue: string): string {
    const { identity, settings } = this.options.server;
    if (envelope?.protocol !== PROTOCOL_VERSION)
      return (
        `The task has protocol version ${oneLine(String(envelope?.protocol ?? "none"), 20)}, but the worker ${identity} (Covey ${VERSION}) ` +
        `has protocol version ${PROTOCOL_VERSION}. Install the same version of Covey on both machines.`
      );
    const { repository } = envelope;
    const isServed = typeof repository === "string" && repositoryQueue(settings.taskQueue, repository) === queue;
    return isServed ? "" : `The worker ${identity} does not serve ${oneLine(String(repository), 200)} on this queue.`;
  }

  async #attempt(repository: ServedRepository, context: ActivityContext, envelope: TaskEnvelope, onStart: () => void) {
    const { server, slots, draining, leaving } = this.options;
    const { activityId: id, activityRunId: runId = "", taskQueue } = context.info;
    const attempt = envelope.earlierAttempts + context.info.attempt;
    // A cancelled attempt still makes calls and returns a result, so only `stop` aborts then.
    const lifetime = scopeOf(leaving);
    const stop = scopeOf(lifetime.signal);
    const waiting = scopeOf(stop.signal, draining);
    const from = { task: id, worker: server.identity, attempt, execution: { runId, attempt: context.info.attempt } };
    const calls = new OutgoingCalls(server, envelope.sessionQueue, from, lifetime);
    const entry = { task: id, calls, cancel: () => stop.abort(new TaskAborted("cancelled")) };
    context.cancelled.catch(() => {
      if (context.cancellationDetails?.cancelRequested) entry.cancel();
      else lifetime.abort(new TaskAborted("replaced"));
    });
    const heartbeats = setInterval(() => context.heartbeat(), HEARTBEAT_MS);
    this.#attempts.add(entry);
    const working = slots.use(taskQueue, waiting.signal, async () => {
      // A worker that was frozen may find a task in its open poll long after the server has offered it to another.
      if (!(await server.isCurrent(id, from.execution, lifetime.signal))) throw new TaskAborted("replaced");
      onStart();
      const call = (call: unknown, signal?: AbortSignal) => calls.call(call, signal) as Promise<never>;
      const ticket = envelope.ticket as never;
      return repository.run({ id, repository: envelope.repository, ticket, attempt, signal: stop.signal, call });
    });
    try {
      return await untilAborted(working, lifetime.signal);
    } finally {
      await waitAtMost(
        CLEAN_UP_MS,
        working.catch(() => {}),
      );
      clearInterval(heartbeats);
      this.#attempts.delete(entry);
      lifetime.abort(new Error("The attempt has ended."));
    }
  }
}
