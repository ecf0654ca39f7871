import { untilAborted } from "../base/async.ts";
import type { Effort } from "../contract/enums.ts";
import { InputCounter } from "./count/input-counter.ts";
import type { AssistantMessage } from "./messages.ts";
import type { CountRequest, Model, ModelRequest } from "./model.ts";
import { type FailureKind, ModelError } from "./model-error.ts";
import type { ModelLimits } from "./providers/limits.ts";
import { LOCAL_SERVERS, type LocalServer } from "./providers/local-servers.ts";
import { fetchModelInfo } from "./providers/server-info.ts";
import { attempt, type ModelServices, type ModelTarget } from "./request/attempt.ts";
import { retryDelay } from "./retry/backoff.ts";
import type { Repair } from "./retry/rejections.ts";
import { type AttemptOptions, effortToSend, type RequestDraft, RequestRepairer } from "./retry/repairs.ts";

/** A model that a provider serves. Repairs rejected requests, and retries failed ones for as long as that can help. */
export class RemoteModel implements Model {
  readonly ref: string;
  readonly costOf: Model["costOf"];
  readonly #repairer: RequestRepairer;
  readonly #counter: InputCounter;
  readonly #effortsReported = new Set<Effort>();
  #localServer: LocalServer | undefined;
  #pendingRefresh: Promise<void> | undefined;
  #needsRefresh: boolean;

  constructor(
    private readonly target: ModelTarget,
    private readonly limits: ModelLimits,
    private readonly services: ModelServices,
  ) {
    const { name, api } = target.endpoint.provider;
    this.ref = target.ref;
    this.costOf = target.costOf;
    this.#repairer = new RequestRepairer(target.ref, limits);
    this.#counter = new InputCounter(target, services);
    this.#localServer = LOCAL_SERVERS.get(name);
    this.#needsRefresh = this.#localServer !== undefined || (api === "openai-chat" && !limits.areKnown);
  }

  get contextWindow(): number {
    return this.limits.contextWindow;
  }

  get maxOutputTokens(): number {
    return this.limits.usualCap;
  }

  get outputLimit(): number {
    return this.limits.outputLimit;
  }

  get isAtKnownServer(): boolean {
    return this.target.endpoint.provider.isVendor || this.#localServer !== undefined;
  }

  get howToRaiseWindow(): string | undefined {
    const { id, endpoint } = this.target;
    const isLimitedBySetting = endpoint.provider.models[id]?.contextWindow === this.contextWindow;
    return isLimitedBySetting ? undefined : this.#localServer?.howToRaiseWindow;
  }

  async refreshLimits(signal: AbortSignal): Promise<void> {
    if (!this.#needsRefresh) return;
    this.#pendingRefresh ??= this.#fetchLimits().finally(() => {
      this.#pendingRefresh = undefined;
    });
    await untilAborted(this.#pendingRefresh, signal);
  }

  async #fetchLimits(): Promise<void> {
    const { id, endpoint } = this.target;
    const { provider, credentials } = endpoint;
    const { http, closed: signal } = this.services;
    const headers = credentials.headersFor(await credentials.key());
    const { server, ...limits } = await fetchModelInfo(id, { http, provider, headers, signal }, this.#localServer);
    if (limits.contextWindow) this.limits.learnFromServer(limits);
    this.#localServer = server;
    // Keep asking a local server, which may be restarted with another window, and a server that has never answered,
    // which may not have started yet.
    this.#needsRefresh = server !== undefined || !(limits.contextWindow || endpoint.everReached);
  }

  countInput(request: CountRequest): Promise<number | undefined> {
    const { messages, effort } = request;
    this.#repairer.restoreQuirks(messages);
    const options = this.#repairer.optionsFor({ messages, effort, dropping: [] }, this.maxOutputTokens);
    return this.#counter.count({ ...request, ...options, effort: effortToSend(effort, options.quirks) });
  }

  async call(request: ModelRequest): Promise<AssistantMessage> {
    const { credentials } = this.target.endpoint;
    const draft: RequestDraft = { messages: request.messages, effort: request.effort, dropping: [] };
    this.#repairer.restoreQuirks(request.messages);
    let retries = 0;
    let hasRenewed = false;
    for (;;) {
      const { result, key, waitMs, sent } = await this.#send(request, draft, retries + 1);
      if (!(result instanceof ModelError)) {
        this.#warnIfEffortChanged(request.effort, sent);
        return result;
      }
      request.signal.throwIfAborted();

      const { kind, message: reason } = result;
      const tryFirstOf = (repairs: readonly Repair[]) =>
        repairs.some((repair) => this.#repairer.apply(repair, draft, sent, reason));
      if (tryFirstOf(result.repairs)) continue;
      if (kind === "unauthorized") {
        if (hasRenewed || !credentials.renew(key))
          throw new ModelError(`${reason} (check ${credentials.source})`, kind);
        hasRenewed = true;
      } else if (waitMs !== null) {
        request.onRetry({ attempt: ++retries, waitMs, reason });
        // After a 429 the throttle does the waiting, for every agent on this provider.
        if (kind !== "rate limit") await this.services.clock.sleep(waitMs, request.signal);
        // The key may expire during a long outage, so allow another renewal.
        hasRenewed = false;
      } else if (!tryFirstOf(result.lastResorts)) {
        const message = retries > 0 ? `${reason} (tried ${retries + 1} times)` : reason;
        throw new ModelError(message, this.#kindAfterRetries(kind));
      }
    }
  }

  /**
   * Makes one attempt, once the throttle and the budget allow it. `waitMs` is the delay before a retry, or `null` if
   * the same request should not be sent again.
   */
  async #send(request: ModelRequest, draft: RequestDraft, retry: number) {
    const { endpoint } = this.target;
    const { clock, closed } = this.services;
    const pass = await endpoint.throttle.enter(request.signal);
    let releasePass = pass.failed;
    try {
      const key = endpoint.credentials.key();
      // Only a key command can take long.
      const secret = await (endpoint.provider.keyCommand ? untilAborted(key, request.signal) : key);
      const { maxOutputTokens, settle } = await request.permit();
      if (!endpoint.throttle.isClear || request.signal.aborted) {
        await untilAborted(endpoint.throttle.untilClear(), request.signal).catch((reason) => {
          settle({ usage: null, unknown: "nothing" });
          throw reason;
        });
      }
      const sent = this.#repairer.optionsFor(draft, maxOutputTokens);
      const effort = effortToSend(request.effort, sent.quirks);
      const { result, bill } = await attempt(this.target, { ...request, ...sent, effort, key: secret }, this.services);
      settle(bill);

      if (!(result instanceof ModelError)) {
        releasePass = pass.succeeded;
        return { result, key, waitMs: null, sent };
      }
      const { provider, everReached } = endpoint;
      const waitMs = retryDelay(result, retry, {
        maxRetries: provider.maxRetries,
        everReached,
        jitter: clock.random(),
      });
      if (result.kind === "rate limit" && waitMs !== null)
        releasePass = () => pass.rateLimited(clock.sleep(waitMs, closed));
      return { result, key, waitMs, sent };
    } finally {
      releasePass();
    }
  }

  /** The kind to report for a failure that no retry has cured. */
  #kindAfterRetries(kind: FailureKind): FailureKind {
    if (kind === "rate limit") return "quota";
    return kind === "transient" || (kind === "unreachable" && this.target.endpoint.everReached) ? "outage" : kind;
  }

  #warnIfEffortChanged(chosen: Effort | undefined, { quirks }: AttemptOptions): void {
    const used = effortToSend(chosen, quirks);
    if (!chosen || used === chosen || this.#effortsReported.has(chosen)) return;
    this.#effortsReported.add(chosen);
    const instead = used ? `"${used}"` : "its default";
    this.services.warn(`${this.ref} does not take the effort "${chosen}", so it runs at ${instead}.`);
  }
}
