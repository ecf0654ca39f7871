// A session's end of one task's calls.
import { orAfter } from "../base/async.ts";
import { messageOf } from "../base/errors.ts";
import { send } from "./messages.ts";
import { workerQueue } from "./queues.ts";
import { scopeOf } from "./scope.ts";
import type { Server } from "./server.ts";
import type { TaskHandlers } from "./transport.ts";
import { type Answer, type CallMessage, isTooLarge, type ToWorker } from "./wire.ts";

/** An answer that takes longer goes in a message of its own, so that a long wait costs the server nothing. */
const QUICK_ANSWER_MS = 500;

export class IncomingCalls {
  /** The highest attempt that has called. */
  attempt = 0;
  readonly #open = new Map<string, { scope: AbortController; receipt: Promise<Answer | null> }>();

  constructor(
    private readonly server: Server,
    private readonly onCall: TaskHandlers<unknown, unknown>["onCall"],
    private readonly signal: AbortSignal,
  ) {}

  /** Resolves with the answer, or with `null` if that will follow. */
  async take(message: CallMessage): Promise<Answer | null> {
    const { id, task, attempt, execution } = message;
    // Only the server knows that an attempt has timed out before its successor has called.
    const isCurrent = await this.server.isCurrent(task, execution, this.signal);
    if (!isCurrent || attempt < this.attempt) return { isReplaced: true };
    if (attempt > this.attempt) this.withdrawAll();
    this.attempt = attempt;
    if (this.signal.aborted) return null;
    // A worker that repeats a call no longer waits for the first receipt, so the repeat gets the same one.
    let open = this.#open.get(id);
    if (!open) {
      const scope = scopeOf(this.signal);
      open = { scope, receipt: this.#answer(message, scope) };
      this.#open.set(id, open);
    }
    return open.receipt;
  }

  async #answer({ id, task, worker, attempt, call }: CallMessage, scope: AbortController): Promise<Answer | null> {
    const { signal } = scope;
    const answering = (async (): Promise<Answer> => ({
      reply: await this.onCall(call, { attempt, worker, signal }),
    }))().catch((error): Answer => ({ error: messageOf(error) }));
    const quick = await orAfter(QUICK_ANSWER_MS, answering, null);
    // A handler that was aborted has not answered. The worker asks again when the task is joined.
    if (signal.aborted) return null;
    if (quick && !isTooLarge(quick)) {
      this.withdraw(id);
      return quick;
    }
    const queue = workerQueue(this.server.settings.taskQueue, worker);
    void answering
      .then((answer) => send(this.server, queue, { kind: "answer", id, task, answer } satisfies ToWorker, signal))
      .catch(() => {})
      .finally(() => this.#open.get(id)?.scope === scope && this.withdraw(id));
    return null;
  }

  withdraw(id: string): void {
    this.#open.get(id)?.scope.abort();
    this.#open.delete(id);
  }

  withdrawAll(): void {
    for (const id of this.#open.keys()) this.withdraw(id);
  }
}
