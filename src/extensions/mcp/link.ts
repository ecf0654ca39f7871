import {
  type CallToolResult,
  Client,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  type Tool,
} from "@modelcontextprotocol/client";
import { CfWorkerJsonSchemaValidator } from "@modelcontextprotocol/client/validators/cf-worker";
import type { Host, Server } from "../../api/index.ts";
import { atMost } from "../../base/async.ts";
import { messageOf } from "../../base/errors.ts";
import { describeLimit, LIMITS } from "../../base/limits.ts";
import { VERSION } from "../../base/version.ts";
import type { Address } from "./address.ts";
import { httpTransport } from "./http.ts";
import { StdioTransport } from "./stdio.ts";

const FAREWELL_MS = 1000;
const MOST_PAGES = 1000;
/** The protocol says 404, and the reference server 400. */
const SESSION_GONE = [400, 404];

export type { CallToolResult, Tool };

export interface LinkEvents {
  onToolsChanged(): void;
  /** Called at most once, and not after `close`. */
  onLost(why: string): void;
}

/** One connection to a server, from its start to its loss. */
export class Link {
  readonly #client = new Client(
    { name: "covey", version: VERSION },
    { listMaxPages: MOST_PAGES, jsonSchemaValidator: new CfWorkerJsonSchemaValidator() },
  );
  readonly #transport;
  readonly #process: Server | undefined;
  #isOver = false;
  #wasCutOff = false;

  constructor(
    host: Host,
    address: Address,
    private readonly events: LinkEvents,
  ) {
    const onTooLong = () => this.#cutOff();
    if ("command" in address) {
      this.#process = host.startServer(address.command, address);
      this.#transport = new StdioTransport(this.#process, onTooLong);
      void this.#process.ended.then((why) => this.#lose(why));
    } else {
      this.#transport = httpTransport(host, address, onTooLong);
    }
    this.#client.setNotificationHandler("notifications/tools/list_changed", () => events.onToolsChanged());
  }

  connect(seconds: number): Promise<void> {
    return this.#explained(seconds, this.#client.connect(this.#transport, { timeout: seconds * 1000 }));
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
    if (wasOpen && "terminateSession" in this.#transport)
      await atMost(
        FAREWELL_MS,
        this.#transport.terminateSession().catch(() => {}),
      );
    await Promise.all([this.#client.close(), this.#process?.stop()]);
  }

  async #explained<Result>(seconds: number, request: Promise<Result>, signal?: AbortSignal): Promise<Result> {
    try {
      return await request;
    } catch (error) {
      if (signal?.aborted || error instanceof ProtocolError) throw error;
      if (this.#wasCutOff) throw new Error(describeLimit(LIMITS.mcpMessage));
      const code = error instanceof SdkError ? error.code : undefined;
      if (code === SdkErrorCode.RequestTimeout) throw new Error(`It did not answer within ${seconds} s.`);
      if (this.#process) throw code === SdkErrorCode.ConnectionClosed ? new Error(await this.#process.ended) : error;
      // Over HTTP, only a request shows that the server is gone or has forgotten the session.
      if (error instanceof SdkHttpError ? SESSION_GONE.includes(error.status) : code === undefined)
        this.#lose(messageOf(error));
      throw error;
    }
  }

  /** Which call a message answers is known only once it is read, so one that is too long ends them all. */
  #cutOff(): void {
    if (this.#wasCutOff) return;
    this.#wasCutOff = true;
    this.#lose(describeLimit(LIMITS.mcpMessage));
    this.close().catch(() => {});
  }

  #lose(why: string): void {
    if (this.#isOver) return;
    this.#isOver = true;
    this.events.onLost(why);
  }
}
