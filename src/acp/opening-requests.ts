// Requests that are made while a session opens. The editor does not know the session yet, so only a form can show them.
import { setTimeout as sleep } from "node:timers/promises";
import type { CreateElicitationRequest, RequestId } from "@agentclientprotocol/sdk";
import { dig } from "../base/json.ts";
import { oneLine } from "../base/text.ts";
import { summarizeRequest, type UserRequest } from "../client/requests.ts";
import type { SessionClient } from "../client/session-client.ts";
import type { Wire } from "./wire.ts";

const MAX_QUOTED_LENGTH = 300;
/** A request that the session does not wait for is asked as usual, once the session is open. */
const OPENING_WAIT_MS = 1000;

/** Resolves with the user's answer, or with `null` if the editor has not given one. */
export type Confirm = (request: UserRequest, signal: AbortSignal) => Promise<boolean | null>;

/** The form belongs to the editor's call with the id `requestId`. */
export const confirmInForm =
  (wire: Wire, requestId: RequestId): Confirm =>
  async (request, signal) => {
    const form: CreateElicitationRequest = {
      requestId,
      mode: "form",
      message: summarizeRequest(request).summary,
      requestedSchema: { type: "object", properties: {} },
    };
    const action = dig(await wire.request("elicitation/create", form, signal), "action");
    return action === undefined ? null : action === "accept";
  };

export class OpeningRequests {
  readonly #opened = new AbortController();

  constructor(
    private readonly client: SessionClient,
    private readonly confirm: Confirm | undefined,
    private readonly warn: (text: string) => void,
  ) {}

  open(request: UserRequest): void {
    // It rejects if the session has opened, or has failed to.
    this.#answer(request).catch(() => {});
  }

  /** Call this once the session is open. The requests that are left stay open. */
  withdraw(): void {
    this.#opened.abort();
  }

  async #answer(request: UserRequest): Promise<void> {
    const { signal } = this.#opened;
    const answer = request.kind === "confirm" && this.confirm ? await this.confirm(request, signal) : null;
    if (answer === null) {
      await sleep(OPENING_WAIT_MS, undefined, { signal });
      const asked = oneLine(summarizeRequest(request).summary, MAX_QUOTED_LENGTH);
      this.warn(`This was asked as the session opened, and declined because the editor cannot show it then: ${asked}`);
    }
    await this.client.answer(request.id, answer);
  }
}
