// A worker's end of one attempt's calls.
import { randomUUID } from "node:crypto";
import { type Deferred, deferred, untilAborted } from "../base/async.ts";
import { send } from "./messages.ts";
import { scopeOf } from "./scope.ts";
import type { Server } from "./server.ts";
import { TaskAborted } from "./transport.ts";
import type { Answer, CallMessage, ToSession } from "./wire.ts";

/** In case a process that no longer holds the session took a call, or its request to repeat them was lost. */
const REPEAT_MS = 60_000;

interface OpenCall {
  message: CallMessage;
  answer: Deferred<Answer>;
  /** The sending that is under way. */
  sending?: AbortController;
}

export class OutgoingCalls {
  readonly #open = new Map<string, OpenCall>();

  /** `lifetime` aborts when the attempt has ended or is lost. This aborts it if the session says so. */
  constructor(
    private readonly server: Server,
    private readonly queue: string,
    private readonly from: Omit<CallMessage, "kind" | "id" | "call">,
    private readonly lifetime: AbortController,
  ) {}

  async call(call: unknown, signal?: AbortSignal): Promise<unknown> {
    for (const each of [this.lifetime.signal, signal]) each?.throwIfAborted();
    const id = randomUUID();
    const open: OpenCall = { message: { kind: "call", id, ...this.from, call }, answer: deferred() };
    this.#open.set(id, open);
    this.#send(open);
    const timer = setInterval(() => open.sending || this.#send(open), REPEAT_MS);
    const answering = untilAborted(open.answer.promise, this.lifetime.signal);
    try {
      const answer = await (signal ? untilAborted(answering, signal) : answering);
      if ("reply" in answer) return answer.reply;
      if ("error" in answer) throw new Error(answer.error);
      if (!("isReplaced" in answer)) return undefined;
      this.lifetime.abort(new TaskAborted("replaced"));
      throw this.lifetime.signal.reason;
    } finally {
      clearInterval(timer);
      this.#open.delete(id);
      // A withdrawal must not overtake its call, so a sending that is under way makes it.
      if (!signal?.aborted) open.sending?.abort();
      else if (!open.sending) this.#withdraw(id);
      open.answer.resolve({ reply: null });
    }
  }

  answer(id: string, answer: Answer): void {
    this.#open.get(id)?.answer.resolve(answer);
  }

  repeat(): void {
    for (const open of this.#open.values()) this.#send(open);
  }

  #send(open: OpenCall): void {
    open.sending?.abort();
    const sending = scopeOf(this.lifetime.signal);
    open.sending = sending;
    const { id } = open.message;
    send(this.server, this.queue, open.message, sending.signal)
      .then((answer) => {
        if (answer) open.answer.resolve(answer as Answer);
        else if (!this.#open.has(id)) this.#withdraw(id);
      })
      .catch((error) => sending.signal.aborted || open.answer.reject(error))
      .finally(() => {
        sending.abort();
        if (open.sending === sending) open.sending = undefined;
      });
  }

  #withdraw(id: string): void {
    const message: ToSession = { kind: "withdraw", id, task: this.from.task };
    send(this.server, this.queue, message, this.lifetime.signal).catch(() => {});
  }
}
