// JSON-RPC over a program's standard streams. The protocol's SDK skips lines that are not messages. Here they are
// fatal, except for a banner before the first message.
import { type Deferred, deferred, orAfter } from "../../base/async.ts";
import { messageOf } from "../../base/errors.ts";
import { dig, isObject, type JsonObject, parseJson } from "../../base/json.ts";
import { readLines } from "../../base/read-lines.ts";
import { megabytes, oneLine } from "../../base/text.ts";
import type { Server } from "../../contract/tool-sources.ts";
import { MAX_BANNER_LINES, MAX_LINE_BYTES } from "./limits.ts";

const METHOD_NOT_FOUND = -32601;
const INTERNAL_ERROR = -32603;
const EXIT_WAIT_MS = 2000;
const MAX_QUOTE_LENGTH = 200;
const MAX_ERROR_LENGTH = 1000;

/** The agent's own answer that a request has failed. The connection still works. */
export class AgentError extends Error {
  readonly code: unknown;

  constructor(error: unknown) {
    const data = dig(error, "data");
    const details = [dig(error, "message"), isObject(data) ? (data.details ?? data.message) : data];
    const text = [...new Set(details.filter((part) => typeof part === "string"))].join(": ");
    super(`It answered with an error: ${oneLine(text, MAX_ERROR_LENGTH) || "it gave no reason."}`);
    this.code = dig(error, "code");
  }
}

export interface Handlers {
  /** A throw ends the connection. */
  onNotification(method: string, params: JsonObject): void;
  /** Returns `undefined` for a method that Covey does not offer. */
  onRequest(method: string, params: JsonObject): Promise<object> | undefined;
  redact(text: string): string;
}

export class Connection {
  readonly #pending = new Map<unknown, Deferred<JsonObject>>();
  #lastId = 0;
  #failure: Error | undefined;
  #hasSpoken = false;
  #banner: { lines: number; noise: Error; timer: NodeJS.Timeout } | undefined;

  constructor(
    private readonly server: Server,
    private readonly handlers: Handlers,
    /** How long the first message may take after a banner, in milliseconds. */
    private readonly bannerLimit: number,
  ) {
    this.#read().catch((error) => this.fail(error));
  }

  get isOpen(): boolean {
    return this.#failure === undefined;
  }

  request(method: string, params: object): Promise<JsonObject> {
    if (this.#failure) return Promise.reject(this.#failure);
    const reply = deferred<JsonObject>();
    this.#pending.set(++this.#lastId, reply);
    this.#send({ id: this.#lastId, method, params });
    return reply.promise;
  }

  notify(method: string, params: object): void {
    this.#send({ method, params });
  }

  /** Rejects the open requests and all later ones, and ignores whatever else the agent sends. */
  fail(error: Error): void {
    clearTimeout(this.#banner?.timer);
    this.#failure ??= error;
    for (const reply of this.#pending.values()) reply.reject(this.#failure);
    this.#pending.clear();
  }

  /** Resolves when the program and its processes have ended. */
  close(): Promise<void> {
    this.fail(new Error("It was stopped."));
    return this.server.stop();
  }

  #send(message: object): void {
    if (this.isOpen) this.server.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  }

  async #read(): Promise<void> {
    for await (const line of readLines(this.#chunks(), Number.POSITIVE_INFINITY)) {
      if (!this.isOpen) return;
      if (line?.trim()) this.#receive(line);
    }
  }

  /** Never ends without an error, so that half a line from a program that has died is not taken for noise. */
  async *#chunks(): AsyncGenerator<Buffer> {
    let lineBytes = 0;
    try {
      for await (const chunk of this.server.stdout as AsyncIterable<Buffer>) {
        const lastBreak = chunk.lastIndexOf("\n");
        lineBytes = lastBreak < 0 ? lineBytes + chunk.length : chunk.length - lastBreak - 1;
        if (lineBytes > MAX_LINE_BYTES) break;
        yield chunk;
      }
    } catch {
      // The stream is destroyed when the program ends, and `ended` says why that was.
    }
    if (lineBytes > MAX_LINE_BYTES) throw new Error(`It printed a line of over ${megabytes(MAX_LINE_BYTES)}.`);
    const how = await orAfter(EXIT_WAIT_MS, this.server.ended, "It closed its standard output.");
    throw new Error(`It ended before it had answered. ${how} ${this.#banner?.noise.message ?? ""}`.trim());
  }

  #receive(line: string): void {
    const message = parseJson(line);
    const isReply = isObject(message) && "id" in message && ("result" in message || "error" in message);
    if (!isObject(message) || !(isReply || typeof message.method === "string")) {
      this.#onNoise(line);
      return;
    }
    clearTimeout(this.#banner?.timer);
    [this.#hasSpoken, this.#banner] = [true, undefined];
    const { id, method, params, result, error } = message;
    if (typeof method === "string") {
      if (id === undefined) this.handlers.onNotification(method, isObject(params) ? params : {});
      else this.#answer(id, method, isObject(params) ? params : {});
      return;
    }
    // An error without an id says that it could not read a request, which would otherwise never be answered.
    if (id === null && error) throw new AgentError(error);
    if (error) this.#pending.get(id)?.reject(new AgentError(error));
    else this.#pending.get(id)?.resolve(isObject(result) ? result : {});
    this.#pending.delete(id);
  }

  #onNoise(line: string): void {
    const quote = oneLine(this.handlers.redact(line), MAX_QUOTE_LENGTH);
    const noise = new Error(
      `It printed noise on its standard output, which must carry only protocol messages: ${quote}`,
    );
    if (this.#hasSpoken) throw noise;
    this.#banner ??= { lines: 0, noise, timer: setTimeout(() => this.fail(noise), this.bannerLimit) };
    if (++this.#banner.lines > MAX_BANNER_LINES) throw this.#banner.noise;
  }

  #answer(id: unknown, method: string, params: JsonObject): void {
    const answer = this.handlers.onRequest(method, params);
    if (!answer) this.#send({ id, error: { code: METHOD_NOT_FOUND, message: "Covey does not offer this method." } });
    answer?.then(
      (result) => this.#send({ id, result }),
      (error) => this.#send({ id, error: { code: INTERNAL_ERROR, message: this.handlers.redact(messageOf(error)) } }),
    );
  }
}
