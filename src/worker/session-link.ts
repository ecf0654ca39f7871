import { setTimeout as sleep } from "node:timers/promises";
import { untilAborted } from "../base/async.ts";
import type { TaskAttempt } from "../remote/transport.ts";
import type { TurnCall, TurnCalls, TurnReply, TurnTicket } from "../remote/turn.ts";
import type { Secrets } from "../secrets/secrets.ts";

const RETRY_MS = 1000;

export type TurnAttempt = TaskAttempt<TurnTicket, TurnCall, TurnReply>;
type Params<Name extends keyof TurnCalls> = TurnCalls[Name]["params"];
type Reply<Name extends keyof TurnCalls> = Promise<TurnCalls[Name]["reply"]>;

/** An attempt's calls to its session. All of them pass here, which hides the worker's secrets. */
export class SessionLink {
  readonly #closing = new AbortController();
  readonly closed = this.#closing.signal;
  #keys = 0;

  constructor(
    private readonly attempt: TurnAttempt,
    private readonly secrets: Secrets,
  ) {}

  newKey(): string {
    return `${this.attempt.id}:${this.attempt.attempt}:${++this.#keys}`;
  }

  async call<Name extends keyof TurnCalls>(name: Name, params: Params<Name>, signal?: AbortSignal): Reply<Name> {
    const wanted = signal ? AbortSignal.any([signal, this.closed]) : this.closed;
    wanted.throwIfAborted();
    const call = this.secrets.redactValue({ name, params }) as TurnCall;
    return untilAborted(this.attempt.call(call, wanted), wanted) as Reply<Name>;
  }

  /** For a call that no agent waits for, so that nobody could be told of its failure. Rejects once the link is closed. */
  async callUntilAnswered<Name extends keyof TurnCalls>(name: Name, params: Params<Name>): Reply<Name> {
    for (;;) {
      try {
        return await this.call(name, params);
      } catch {
        await sleep(RETRY_MS, undefined, { signal: this.closed });
      }
    }
  }

  close(): void {
    this.#closing.abort();
  }
}
