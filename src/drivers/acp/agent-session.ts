// One process of an external agent, and the one session that Covey has in it.
import type {
  InitializeRequest,
  NewSessionRequest,
  PromptRequest,
  RequestPermissionOutcome,
} from "@agentclientprotocol/sdk";
import { orAfter, untilAborted } from "../../base/async.ts";
import { dig, isObject, type JsonObject, numberAt, objectsIn } from "../../base/json.ts";
import { duration } from "../../base/text.ts";
import { VERSION } from "../../base/version.ts";
import type { Server } from "../../contract/tool-sources.ts";
import { AgentError, Connection, type Handlers } from "./connection.ts";
import type { ExternalAgent } from "./external-agents.ts";
import type { TimeLimits } from "./limits.ts";

const PROTOCOL_VERSION = 1;
const AUTH_REQUIRED = -32000;

export const CANCELLED: RequestPermissionOutcome = { outcome: "cancelled" };

export const needsLogIn = (error: unknown): boolean => error instanceof AgentError && error.code === AUTH_REQUIRED;

/** Gets what the agent sends during one prompt. */
export interface PromptListener {
  onUpdate(update: JsonObject): void;
  /** `amount` is in dollars, and counts from the start of this prompt. */
  onCost(amount: number): void;
  onPermissionRequest(request: JsonObject): Promise<RequestPermissionOutcome>;
}

/** A session of an earlier process, and the running cost that it last reported. */
export interface EarlierSession {
  id: string;
  costUsd: number;
  mayHaveBeenKilled?: boolean;
}

export class AgentSession {
  /** Set by `open`. */
  id = "";
  /** The running cost that the agent last reported. */
  costUsd = 0;
  readonly #connection: Connection;
  #listener: PromptListener | undefined;
  /** The cost that no prompt has been told of yet, or that the current one has. */
  #costOfPrompt = 0;
  /** `costUsd` is from an earlier process, and this one may count from zero. */
  #isCostInherited = false;
  #mode: unknown;
  /** The id of the option that sets the mode, for an agent that has no `session/set_mode`. */
  #modeOption: unknown;

  constructor(
    server: Server,
    private readonly agent: ExternalAgent,
    private readonly limits: TimeLimits,
    redact: (text: string) => string,
  ) {
    const handlers: Handlers = {
      redact,
      onNotification: (method, { sessionId, update }) => {
        if (method === "session/update" && sessionId === this.id && isObject(update)) this.#onUpdate(update);
      },
      onRequest: (method, params) => {
        if (method !== "session/request_permission") return undefined;
        const outcome = this.#listener?.onPermissionRequest(params) ?? Promise.resolve(CANCELLED);
        return outcome.then((outcome) => ({ outcome }));
      },
    };
    this.#connection = new Connection(server, handlers, limits.banner);
  }

  get isOpen(): boolean {
    return this.#connection.isOpen;
  }

  /** Goes on with `earlier` if the agent can, and else opens a new session. Resolves with whether it went on. */
  async open(place: Omit<NewSessionRequest, "mcpServers">, earlier: EarlierSession | undefined, signal: AbortSignal) {
    const { protocolVersion, agentCapabilities, agentInfo } = await this.#initialize(signal);
    if (protocolVersion !== PROTOCOL_VERSION)
      throw new Error(
        `It speaks version ${JSON.stringify(protocolVersion ?? null)} of the Agent Client Protocol, and Covey speaks version ${PROTOCOL_VERSION}. Install a release that does too.`,
      );
    const params = { ...place, mcpServers: [] };
    const methods = [
      dig(agentCapabilities, "sessionCapabilities", "resume") && "session/resume",
      dig(agentCapabilities, "loadSession") && "session/load",
    ].filter((method) => typeof method === "string");
    // Claude's adapter saves its running cost only when it exits in good order.
    const keepsCost = !(earlier?.mayHaveBeenKilled && /claude/i.test(String(dig(agentInfo, "name"))));
    for (const method of methods) {
      if (!earlier) break;
      [this.id, this.costUsd, this.#isCostInherited] = [earlier.id, keepsCost ? earlier.costUsd : 0, keepsCost];
      const opened = await this.#request(method, { ...params, sessionId: earlier.id }, signal).catch((error) =>
        error instanceof AgentError && !needsLogIn(error) ? null : Promise.reject(error),
      );
      if (opened) return this.#takeUp(opened, true);
    }
    [this.id, this.costUsd, this.#isCostInherited] = ["", 0, false];
    const opened = await this.#request("session/new", params, signal);
    if (typeof opened.sessionId !== "string" || !opened.sessionId) throw new Error("It gave its session no id.");
    this.id = opened.sessionId;
    return this.#takeUp(opened, false);
  }

  /** Call this before each prompt: an agent forgets its mode when it is reopened, and may leave it by itself. */
  async enterAskingMode(signal: AbortSignal): Promise<void> {
    const [sessionId, mode] = [this.id, this.agent.askingMode];
    if (mode === undefined || this.#mode === mode) return;
    const setting = this.#modeOption
      ? this.#request("session/set_config_option", { sessionId, configId: this.#modeOption, value: mode }, signal)
      : this.#request("session/set_mode", { sessionId, modeId: mode }, signal);
    await setting.catch((error) => {
      if (!(error instanceof AgentError) || needsLogIn(error)) throw error;
      throw new Error(`It cannot be put in the mode "${mode}", in which it asks before it acts. ${error.message}`);
    });
    this.#mode = mode;
  }

  /** If `signal` aborts, cancels the prompt, and waits only briefly for its result. */
  async prompt(texts: readonly string[], listener: PromptListener, signal: AbortSignal): Promise<JsonObject> {
    const params: PromptRequest = { sessionId: this.id, prompt: texts.map((text) => ({ type: "text", text })) };
    this.#listener = listener;
    const result = this.#connection.request("session/prompt", params);
    try {
      return await untilAborted(result, signal);
    } catch (error) {
      if (!signal.aborted) throw error;
      this.#connection.notify("session/cancel", { sessionId: this.id });
      const late = await orAfter(this.limits.cancel, result, null);
      if (late) return late;
      throw error;
    } finally {
      this.#listener = undefined;
      this.#costOfPrompt = 0;
    }
  }

  close(): Promise<void> {
    return this.#connection.close();
  }

  #initialize(signal: AbortSignal): Promise<JsonObject> {
    // With no `fs` and no `terminal`, it reads, writes and runs everything itself, inside its sandbox.
    const params: InitializeRequest = {
      protocolVersion: PROTOCOL_VERSION,
      clientCapabilities: { fs: { readTextFile: false, writeTextFile: false }, terminal: false },
      clientInfo: { name: "covey", version: VERSION },
    };
    return this.#request("initialize", params, signal, this.limits.start);
  }

  #takeUp({ modes, configOptions }: JsonObject, isEarlier: boolean): boolean {
    this.#modeOption = modes ? undefined : objectsIn(configOptions).find(({ category }) => category === "mode")?.id;
    this.#mode = undefined;
    // What a replay reports has been paid for already.
    this.#costOfPrompt = 0;
    return isEarlier;
  }

  async #request(method: string, params: object, signal: AbortSignal, ms = this.limits.open): Promise<JsonObject> {
    const result = await orAfter(ms, untilAborted(this.#connection.request(method, params), signal), null);
    if (result) return result;
    const advice = method === "initialize" ? " Check that its command starts it as an ACP agent." : "";
    throw new Error(`It did not answer "${method}" within ${duration(ms)}.${advice}`);
  }

  #onUpdate(update: JsonObject): void {
    if (update.sessionUpdate === "current_mode_update") this.#mode = update.currentModeId;
    const amount = numberAt(update, "cost", "amount");
    const isInDollars = update.sessionUpdate === "usage_update" && dig(update, "cost", "currency") === "USD";
    if (isInDollars && amount !== undefined && amount >= 0) this.#onRunningCost(amount);
    this.#listener?.onUpdate(update);
  }

  #onRunningCost(amount: number): void {
    const hasRestarted = amount < this.costUsd || (this.#isCostInherited && amount === this.costUsd);
    this.#costOfPrompt += hasRestarted ? amount : amount - this.costUsd;
    [this.costUsd, this.#isCostInherited] = [amount, false];
    this.#listener?.onCost(this.#costOfPrompt);
  }
}
