// JSON-RPC 2.0 in both directions, one message a line. Nothing that the editor sends ends the connection.
import type { Readable, Writable } from "node:stream";
import { deferred } from "../base/async.ts";
import { isObject, parseJson } from "../base/json.ts";
import { readLines } from "../base/read-lines.ts";
import { megabytes } from "../base/text.ts";
import { CODES, toAcpError } from "./errors.ts";

/** Below the limit of a call to a session's process. */
export const MAX_MESSAGE_BYTES = 30_000_000;
const MAX_UNANSWERED = 1000;

export interface IncomingCall {
  /** A notification has none. */
  id: string | number | null | undefined;
  method: string;
  params: unknown;
  /** Aborts if the editor withdraws the call. */
  signal: AbortSignal;
  /** Runs `work` once the call has been answered. */
  afterAnswer(work: () => void): void;
}

type Handler = (call: IncomingCall) => unknown;

export class Wire {
  readonly #asked = new Map<unknown, (result: unknown) => void>();
  readonly #unanswered = new Map<{ id: unknown; withdrawal: AbortController }, Promise<void>>();
  #lastId = 0;
  #drained: Promise<void> | undefined;

  constructor(private readonly output: Writable) {}

  /** Resolves when the input ends. Calls are handled in parallel. */
  async read(input: Readable, handle: Handler): Promise<void> {
    for await (const line of readLines(input, MAX_MESSAGE_BYTES)) {
      if (line === null) this.#fail(null, CODES.request, `The message is over ${megabytes(MAX_MESSAGE_BYTES)}.`);
      else if (line.trim()) this.#receive(parseJson(line), handle);
    }
  }

  async untilAnswered(): Promise<void> {
    await Promise.all(this.#unanswered.values());
  }

  notify(method: string, params: object): void {
    this.#send({ method, params });
  }

  /** Resolves with `undefined` if the editor answers with an error, or if `signal` withdraws the request. */
  request(method: string, params: object, signal: AbortSignal): Promise<unknown> {
    const id = `covey-${++this.#lastId}`;
    return new Promise((resolve) => {
      const end = (result: unknown) => {
        this.#asked.delete(id);
        resolve(result);
      };
      signal.addEventListener("abort", () => {
        if (this.#asked.has(id)) this.notify("$/cancel_request", { requestId: id });
        end(undefined);
      });
      this.#asked.set(id, end);
      this.#send({ id, method, params });
    });
  }

  /** Resolves once the editor has read what was sent, so that output does not pile up in memory. */
  async untilDrained(): Promise<void> {
    if (!this.output.writableNeedDrain) return;
    if (!this.#drained) {
      const { promise, resolve } = deferred();
      const end = () => {
        this.output.off("drain", end).off("close", end);
        this.#drained = undefined;
        resolve();
      };
      this.output.on("drain", end).on("close", end);
      this.#drained = promise;
    }
    await this.#drained;
  }

  #receive(message: unknown, handle: Handler): void {
    if (message === undefined) this.#fail(null, CODES.parse, "The line is not JSON.");
    else if (!isObject(message)) this.#fail(null, CODES.request, "A message must be one JSON object.");
    else if (!("method" in message) && ("result" in message || "error" in message))
      this.#asked.get(message.id)?.(message.result);
    else this.#receiveCall(message, handle);
  }

  #receiveCall({ jsonrpc, id, method, params }: Record<string, unknown>, handle: Handler): void {
    const isId = id === undefined || id === null || typeof id === "string" || typeof id === "number";
    if (typeof method !== "string" || jsonrpc !== "2.0" || !isId)
      this.#fail(isId ? (id ?? null) : null, CODES.request, "That is not a JSON-RPC 2.0 message.");
    else if (method === "$/cancel_request") this.#withdraw(isObject(params) ? params.requestId : undefined);
    else if (id !== undefined && this.#unanswered.size >= MAX_UNANSWERED)
      this.#fail(id, CODES.request, `${MAX_UNANSWERED} requests are unanswered already. Wait for one of them.`);
    else {
      const call = { id, withdrawal: new AbortController() };
      const answered = this.#answer({ id, method, params, signal: call.withdrawal.signal }, handle);
      const forget = () => this.#unanswered.delete(call);
      this.#unanswered.set(call, answered.finally(forget));
    }
  }

  #withdraw(requestId: unknown): void {
    for (const { id, withdrawal } of this.#unanswered.keys()) if (id === requestId) withdrawal.abort();
  }

  async #answer(call: Omit<IncomingCall, "afterAnswer">, handle: Handler): Promise<void> {
    const { id } = call;
    const later: (() => void)[] = [];
    try {
      const result = await handle({ ...call, afterAnswer: (work) => later.push(work) });
      if (id !== undefined) this.#send({ id, result: result ?? {} });
    } catch (error) {
      const { code, message } = toAcpError(error);
      this.#fail(id, code, message);
    }
    for (const work of later) work();
  }

  #fail(id: unknown, code: number, message: string): void {
    if (id !== undefined) this.#send({ id, error: { code, message } });
  }

  #send(message: object): void {
    // Some readers treat these characters as line ends.
    const json = JSON.stringify({ jsonrpc: "2.0", ...message }).replace(
      /[\u0085\u2028\u2029]/g,
      (separator) => `\\u${separator.charCodeAt(0).toString(16).padStart(4, "0")}`,
    );
    if (this.output.writable) this.output.write(`${json}\n`);
  }
}
