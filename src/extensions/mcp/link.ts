import { setTimeout as sleep } from "node:timers/promises";
import {
  type CallToolResult,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  SseError,
  type Tool,
} from "@modelcontextprotocol/client";
import type { Host, Server } from "../../api/index.ts";
import { atMost, untilAborted } from "../../base/async.ts";
import { messageOf } from "../../base/errors.ts";
import { describeLimit, LIMITS } from "../../base/limits.ts";
import { VERSION } from "../../base/version.ts";
import type { Address } from "./address.ts";
import { type Handshake, NEWEST_REVISION } from "./handshake.ts";
import { httpTransport } from "./http.ts";
import { StdioTransport } from "./stdio.ts";
import { TolerantClient } from "./tolerant-client.ts";

const FAREWELL_MS = 1000;
const MAX_PAGES = 1000;
const [MIN_RESUBSCRIBE_MS, MAX_RESUBSCRIBE_MS] = [250, 30_000];
/** The protocol says 404, and the reference server 400. */
const SESSION_GONE = [400, 404];

export type { CallToolResult, Tool };

export interface LinkEvents {
  onToolsChanged(): void;
  onWarning(text: string): void;
  /** Called at most once, and not after `close`. */
  onLost(why: string): void;
}

/** One connection to a server, from its start to its loss. */
export class Link {
  readonly #client: TolerantClient;
  readonly #transport;
  readonly #process: Server | undefined;
  readonly #closing = new AbortController();
  readonly #warnings = new Set<string>();
  #isOver = false;
  /** Why Covey ended the connection, if the server gave it cause. */
  #cutOffBecause: string | undefined;

  constructor(
    host: Host,
    address: Address,
    private readonly handshake: Handshake,
    private readonly events: LinkEvents,
  ) {
    this.#client = new TolerantClient(
      { name: "covey", version: VERSION },
      {
        listMaxPages: MAX_PAGES,
        versionNegotiation: { mode: handshake === "discover" ? { pin: NEWEST_REVISION } : "legacy" },
        // By default the SDK writes to the console, which would break the terminal's screen.
        logger: { warn: (text) => this.#warnOnce(String(text)) },
      },
    );
    // The session of a server on SSE ends with its stream.
    this.#client.onerror = (error) =>
      error instanceof SseError &&
      this.#cutOff(`Its event stream failed or ended. ${error.event.message ?? ""}`.trim());
    // Which call a message answers is known only once it is read, so one that is too long ends them all.
    const onTooLong = () => this.#cutOff(describeLimit(LIMITS.mcpMessage));
    if ("command" in address) {
      this.#process = host.startServer(address.command, address);
      this.#transport = new StdioTransport(this.#process, onTooLong);
      void this.#process.ended.then((why) => this.#lose(why));
    } else {
      this.#transport = httpTransport(host, address, handshake === "sse", onTooLong);
    }
    this.#client.setNotificationHandler("notifications/tools/list_changed", () => events.onToolsChanged());
  }

  async connect(seconds: number): Promise<void> {
    const connecting = this.#client.connect(this.#transport, { timeout: seconds * 1000 });
    // The SDK's timeout covers requests, but not the wait for an event stream to begin.
    const timeUp = new SdkError(SdkErrorCode.RequestTimeout, "Timed out");
    const timer = setTimeout(() => this.#closing.abort(timeUp), seconds * 1000);
    await this.#explained(seconds, untilAborted(connecting, this.#closing.signal)).finally(() => clearTimeout(timer));
    if (this.handshake === "discover" && this.#client.getServerCapabilities()?.tools?.listChanged)
      void this.#subscribe();
  }

  get instructions(): string {
    return this.#client.getInstructions() ?? "";
  }

  /** All the pages. */
  async tools(seconds: number): Promise<Tool[]> {
    if (!this.#client.getServerCapabilities()?.tools) return [];
    const listing = this.#client.listTools(undefined, { timeout: seconds * 1000, cacheMode: "refresh" });
    return (await this.#explained(seconds, listing)).tools;
  }

  /** If the signal aborts or the time is up, the server is told to cancel it. */
  call(name: string, input: Record<string, unknown>, seconds: number, signal: AbortSignal): Promise<CallToolResult> {
    const calling = this.#client.callTool({ name, arguments: input }, { signal, timeout: seconds * 1000 });
    return this.#explained(seconds, calling, signal);
  }

  async close(): Promise<void> {
    const wasOpen = !this.#isOver;
    this.#isOver = true;
    this.#closing.abort();
    if (wasOpen && "terminateSession" in this.#transport)
      await atMost(
        FAREWELL_MS,
        this.#transport.terminateSession().catch(() => {}),
      );
    await Promise.all([this.#client.close(), this.#process?.stop()]);
  }

  /** Under the newest revision, a server tells of changes to its tools only while a subscription is open. */
  async #subscribe(): Promise<void> {
    const { signal } = this.#closing;
    for (let pause = MIN_RESUBSCRIBE_MS; !this.#isOver; pause = Math.min(2 * pause, MAX_RESUBSCRIBE_MS)) {
      try {
        const { closed } = await this.#client.listen({ toolsListChanged: true });
        // They may have changed while none was open.
        this.events.onToolsChanged();
        await closed;
      } catch (error) {
        if (error instanceof ProtocolError) return;
      }
      await sleep(pause, undefined, { signal, ref: false }).catch(() => {});
    }
  }

  async #explained<Result>(seconds: number, request: Promise<Result>, signal?: AbortSignal): Promise<Result> {
    try {
      return await request;
    } catch (error) {
      if (signal?.aborted || error instanceof ProtocolError) throw error;
      if (this.#cutOffBecause) throw new Error(this.#cutOffBecause);
      const code = error instanceof SdkError ? error.code : undefined;
      if (code === SdkErrorCode.RequestTimeout)
        throw new Error(`It did not answer within ${seconds} s.`, { cause: error });
      if (this.#process) throw code === SdkErrorCode.ConnectionClosed ? new Error(await this.#process.ended) : error;
      // Over HTTP, only a request shows that the server is gone or has forgotten the session.
      if (error instanceof SdkHttpError ? SESSION_GONE.includes(error.status) : code === undefined)
        this.#lose(messageOf(error));
      throw error;
    }
  }

  /** Ends the connection, and fails every open call with the reason. */
  #cutOff(why: string): void {
    if (this.#cutOffBecause) return;
    this.#cutOffBecause = why;
    this.#lose(why);
    this.close().catch(() => {});
  }

  /** The SDK repeats a warning about a tool at every listing. */
  #warnOnce(text: string): void {
    if (!this.#warnings.has(text)) this.events.onWarning(text);
    this.#warnings.add(text);
  }

  #lose(why: string): void {
    if (this.#isOver) return;
    this.#isOver = true;
    this.events.onLost(why);
  }
}
