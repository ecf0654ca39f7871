import { setMaxListeners } from "node:events";
import { oneLine } from "../../base/text.ts";
import type { BlockedConnection, ProviderHosts, Requester } from "./host-access.ts";

const MAX_NOTES = 10;
const LEAVING = 'To ask the user to run a command outside the sandbox, set "unconfined": true.';

/** One command's dealings with the network: what was blocked, and how long it waited for the user. */
export class NetworkCommand implements Requester {
  isBackground = false;
  readonly #end = new AbortController();
  readonly #reasons = new Set<string>();
  #notes: string[] = [];
  #openWaits = 0;
  #waitingSince = 0;
  #waitedMs = 0;

  constructor(
    readonly agent: { id: string; title: string },
    readonly command: string,
    /** Tells it from the agent's other running commands. It is part of the proxy's URL. */
    readonly number: number,
    private readonly onRefused: (reason: string) => void,
    readonly provider?: ProviderHosts,
  ) {
    // Each connection that waits for an answer listens to it.
    setMaxListeners(0, this.#end.signal);
  }

  get ended(): AbortSignal {
    return this.#end.signal;
  }

  get msWaitedForUser(): number {
    return this.#waitedMs + (this.#openWaits > 0 ? performance.now() - this.#waitingSince : 0);
  }

  async whileWaiting<T>(answer: Promise<T>): Promise<T> {
    if (this.#openWaits++ === 0) this.#waitingSince = performance.now();
    try {
      return await answer;
    } finally {
      if (--this.#openWaits === 0) this.#waitedMs += performance.now() - this.#waitingSince;
    }
  }

  /** Tells the model, and lists it in the run's result. A client that retries is reported once. */
  noteRefusal(blocked: BlockedConnection): void {
    if (!this.#reasons.has(blocked.message)) this.onRefused(blocked.message);
    this.noteBlocked(blocked);
  }

  noteBlocked({ message, isUsersChoice }: BlockedConnection): void {
    this.#note(message, `${message} ${isUsersChoice ? "Do not try it another way." : LEAVING}`);
  }

  /** Clients rarely show the body of a proxy's error, so the model is told the cause. */
  noteFailure(cause: string): void {
    this.#note(cause, oneLine(cause, 500));
  }

  takeNotes(): string[] {
    const notes = this.#notes;
    this.#notes = [];
    const more = notes.length - MAX_NOTES;
    return more > 0 ? [...notes.slice(0, MAX_NOTES), `[Sandbox: ${more} more connections failed.]`] : notes;
  }

  end(): void {
    this.#end.abort();
  }

  #note(reason: string, text: string): void {
    if (!this.#reasons.has(reason)) this.#notes.push(`[Sandbox: ${text}]`);
    this.#reasons.add(reason);
  }
}
