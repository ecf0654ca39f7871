// A worker's end of the transport: takes its repositories' tasks from the server until it has drained.
import { setTimeout as sleep } from "node:timers/promises";
import type { Worker } from "@temporalio/worker";
import { untilAborted } from "../base/async.ts";
import { count, oneLine } from "../base/text.ts";
import { receive } from "./messages.ts";
import { pingQueue, repositoryQueue, workerQueue } from "./queues.ts";
import { scopeOf } from "./scope.ts";
import type { Server } from "./server.ts";
import { ServerError } from "./server-errors.ts";
import { Slots } from "./slots.ts";
import { type ActivityContext, HEARTBEAT_MS, type ServedRepository, TaskRunner } from "./task-runner.ts";
import { TaskAborted } from "./transport.ts";
import { TASK_TYPE, type TaskEnvelope, type ToWorker } from "./wire.ts";
import type { WorkerPackage } from "./worker-package.ts";

interface Options {
  server: Server;
  temporal: WorkerPackage;
  repositories: ServedRepository[];
  slots: number;
  log(line: string): void;
  /** Hides the worker's secrets in an error that goes to the server. */
  redact(text: string): string;
  /** Once it aborts no new task starts, and `serveTasks` resolves when the last has ended. */
  drain: AbortSignal;
  /** Once it aborts, the tasks that run are given up, so that other workers take them. */
  leave: AbortSignal;
}

/** The package allows this once in a process. Covey handles the signals, and logs what a user can act on. */
export function installRuntime(
  { Runtime, DefaultLogger, makeTelemetryFilterString }: WorkerPackage,
  log: Options["log"],
): void {
  Runtime.install({
    shutdownSignals: [],
    logger: new DefaultLogger("ERROR", ({ message }) => log(`Temporal: ${oneLine(message, 300)}`)),
    telemetryOptions: {
      logging: { filter: makeTelemetryFilterString({ core: "ERROR", other: "ERROR" }), forward: {} },
    },
  });
}

export async function serveTasks(options: Options): Promise<void> {
  const { server, temporal, log } = options;
  const { namespace, taskQueue, address } = server.settings;
  const leaving = scopeOf();
  const draining = scopeOf(leaving.signal);
  onAbort(options.drain, () => draining.abort(new TaskAborted("leaving")));
  onAbort(options.leave, () => leaving.abort(new TaskAborted("leaving")));
  const connection = await untilAborted(connect(options, draining.signal), draining.signal).catch((error) =>
    draining.signal.aborted ? null : Promise.reject(error),
  );
  if (!connection) return;

  const slots = new Slots(options.slots);
  const runner = new TaskRunner({
    server,
    slots,
    log,
    redact: options.redact,
    draining: draining.signal,
    leaving: leaving.signal,
  });
  const queues = new Map(options.repositories.map((each) => [repositoryQueue(taskQueue, each.url), each]));
  const unused = { type: "fixed-size", numSlots: 2 } as const;
  const workers: Worker[] = [];
  for (const [queue, repository] of queues) {
    const run = (context: ActivityContext, envelope?: TaskEnvelope) =>
      runner.run(repository, context, envelope ?? null);
    workers.push(
      await temporal.Worker.create({
        connection,
        namespace,
        identity: server.identity,
        taskQueue: queue,
        activities: { [TASK_TYPE]: run },
        // `Context.current()` is in another package, which Covey may not find from where it is installed.
        interceptors: {
          activity: [
            (context) => ({
              inbound: { execute: (input, next) => next({ ...input, args: [context, ...input.args] }) },
            }),
          ],
        },
        tuner: {
          activityTaskSlotSupplier: slots.supplierFor(queue),
          workflowTaskSlotSupplier: unused,
          localActivityTaskSlotSupplier: unused,
          nexusTaskSlotSupplier: unused,
        },
        // Each open poll of a frozen worker costs a task one attempt.
        maxConcurrentActivityTaskPolls: 1,
        maxHeartbeatThrottleInterval: 2 * HEARTBEAT_MS,
        shutdownGraceTime: "7 days",
      }),
    );
  }

  const serving = scopeOf(server.closed);
  server.onAway = (error) => log(error ? `${error.message} Waiting for it.` : "The Temporal server is back.");
  const own = { queue: workerQueue(taskQueue, server.identity), pollers: 2, signal: serving.signal };
  receive<ToWorker>(server, own, (message) => runner.onMessage(message));
  for (const queue of queues.keys())
    receive(server, { queue: pingQueue(queue), pollers: 1, signal: draining.signal }, () => null);
  const running = workers.map((worker) => worker.run().finally(() => draining.abort(new TaskAborted("leaving"))));
  onAbort(draining.signal, () => {
    for (const worker of workers) if (worker.getState() === "RUNNING") worker.shutdown();
  });
  const urls = [...queues.values()].map(({ url }) => url).join(", ");
  log(`Ready: serving ${urls} with ${count(options.slots, "slot")}, on the task queue "${taskQueue}" at ${address}.`);
  const ends = await Promise.allSettled(running);
  serving.abort();
  await connection.close();
  for (const end of ends) if (end.status === "rejected") throw end.reason;
}

function onAbort(signal: AbortSignal, act: () => void): void {
  if (signal.aborted) act();
  else signal.addEventListener("abort", act, { once: true });
}

/** Waits for a server that is not up yet. */
async function connect({ server, temporal, log }: Options, signal: AbortSignal) {
  for (let tries = 0; ; tries++) {
    try {
      await server.onceNamespaceExists(() => server.check(signal), signal);
      return await temporal.NativeConnection.connect(server.access);
    } catch (error) {
      if (!(error instanceof ServerError && error.mayPass)) throw error;
      if (tries === 0) log(`${error.message} Waiting for it.`);
    }
    await sleep(500, null, { signal });
  }
}
