import { hash } from "node:crypto";
import type { Host, SourcedTool } from "../../api/index.ts";
import { untilAborted, waitAtMost } from "../../base/async.ts";
import { messageOf } from "../../base/errors.ts";
import { head, oneLine } from "../../base/text.ts";
import { asToolName } from "../../base/tool-pattern.ts";
import {
  type Address,
  addressOf,
  hasOwnAuthorization,
  isOnThisMachine,
  type ServerSettings,
  urlOf,
} from "./address.ts";
import type { McpConnection, Prompt, Tool } from "./connection.ts";
import type { Handshake } from "./handshake.ts";
import { quoteInstructions } from "./instructions.ts";
import { loginCommand } from "./oauth/advice.ts";
import type { Authorizer } from "./oauth/authorizer.ts";
import { resourceTools } from "./resources.ts";
import { resultOf } from "./results.ts";

const START_TIMEOUT_SECONDS = 60;
const CALL_TIMEOUT_SECONDS = 300;
/** How long the start waits for the lists of prompts and resources, once it has the tools. */
const OTHER_LISTS_WAIT_MS = 1500;
const REFRESH_WAIT_MS = 5000;
const MAX_RESTARTS = 3;
const [MAX_NAME_LENGTH, MAX_DESCRIPTION_LENGTH] = [64, 2000];

/** A configured MCP server. If its connection is lost, the next tool call reconnects. */
export class McpServer {
  state: "not started" | "starting" | "connected" | "lost" | "failed" | "needs login" | "disabled";
  /** The reason, while the state is "lost", "failed" or "needs login". */
  problem = "";
  prompts: readonly Prompt[] = [];
  hasResources = false;
  #ownTools: readonly SourcedTool[] = [];
  #otherLists: Promise<unknown> = Promise.resolve();
  #authorizer: Authorizer | undefined;
  #connection: McpConnection | undefined;
  #starting: Promise<void> | undefined;
  #headerSecrets: string[] = [];
  #isLocal = true;
  /** Automatic restarts since the last successful call. */
  #restarts = 0;
  #listingsBegun = 0;
  #listingInUse = 0;
  #isClosed = false;

  constructor(
    private readonly host: Host,
    readonly name: string,
    readonly settings: ServerSettings,
  ) {
    this.state = settings.disabled ? "disabled" : "not started";
  }

  /** The server's own tools, and those for its resources whose names are free. */
  get tools(): readonly SourcedTool[] {
    if (!this.hasResources) return this.#ownTools;
    const added = resourceTools(
      (tool) => toolName(this.name, tool),
      (send, signal) => this.request(send, signal),
    );
    return [...this.#ownTools, ...added.filter(({ name }) => !this.#ownTools.some((own) => own.name === name))];
  }

  /** Starts the server. Later calls return the same promise, which never rejects. */
  start(): Promise<void> {
    this.#starting ??= this.state === "disabled" ? Promise.resolve() : this.#connect();
    return this.#starting;
  }

  restart(): Promise<void> {
    this.#restarts = 0;
    return this.#startAgain();
  }

  #startAgain(): Promise<void> {
    if (this.state !== "starting") this.#starting = undefined;
    return this.start();
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#connection?.close();
    if (this.#authorizer) await waitAtMost(REFRESH_WAIT_MS, this.#authorizer.idle);
  }

  /** Sends a request, after connecting if need be. An error names the server. */
  async request<Result>(
    send: (connection: McpConnection, seconds: number, signal: AbortSignal) => Promise<Result>,
    signal = new AbortController().signal,
  ): Promise<Result> {
    try {
      const connection = await untilAborted(this.#ensureConnected(), signal);
      const result = await send(connection, this.settings.timeoutSeconds ?? CALL_TIMEOUT_SECONDS, signal);
      this.#restarts = 0;
      return result;
    } catch (error) {
      const reason = this.state === "needs login" ? `It needs the user to log in. ${this.problem}` : messageOf(error);
      throw new Error(`The MCP server ${this.name}: ${this.#hideSecrets(reason)}`);
    }
  }

  /** Resolves once the prompts and resources are known, and rejects if the server is not running. */
  async untilListed(): Promise<void> {
    await this.request(() => this.#otherLists);
  }

  /** Connects without a token, to learn where and for which scopes the server wants the user to log in. */
  async askForChallenge(): Promise<Authorizer["challenge"]> {
    const probe = new McpServer(this.host, this.name, { ...this.settings, disabled: false });
    const { Authorizer } = await import("./oauth/authorizer.ts");
    const authorizer = new Authorizer(this.host, this.name, urlOf(this.settings, this.host), { isAnonymous: true });
    probe.#authorizer = authorizer;
    await probe.start();
    const { challenge } = authorizer;
    await probe.close();
    return challenge;
  }

  /** Returns whether there was a log-in. */
  async logOut(): Promise<boolean> {
    return (await import("./oauth/log-in.ts")).logOut(this.host, urlOf(this.settings, this.host));
  }

  async #connect(): Promise<void> {
    this.state = "starting";
    try {
      const address = addressOf(this.settings, this.host);
      this.#isLocal = isOnThisMachine(address);
      if ("headers" in address)
        this.#headerSecrets = Object.values(address.headers).flatMap((value) => value.match(/\S{12,}/g) ?? []);
      if ("url" in address && !hasOwnAuthorization(this.settings)) {
        this.#authorizer ??= new (await import("./oauth/authorizer.ts")).Authorizer(this.host, this.name, address.url);
        // Closing the old connection sends a request too, whose refusal must not be taken for the new one's.
        await this.#connection?.close();
        this.#authorizer.challenge = undefined;
      }
      const { negotiate } = await import("./handshake.ts");
      const connection = await negotiate(address, (handshake, seconds) => this.#open(address, handshake, seconds));
      this.#otherLists = Promise.all([this.#refreshPrompts(connection), this.#refreshResources(connection)]);
      await this.#refreshTools(connection);
      await waitAtMost(OTHER_LISTS_WAIT_MS, this.#otherLists);
      [this.state, this.problem] = ["connected", ""];
    } catch (error) {
      this.#setDown("failed", messageOf(error));
      await this.#connection?.close();
    }
  }

  /** Closes the current connection, if any, and opens a new one. */
  async #open(address: Address, handshake: Handshake, seconds = START_TIMEOUT_SECONDS): Promise<McpConnection> {
    const [{ McpConnection }] = await Promise.all([import("./connection.ts"), this.#connection?.close()]);
    if (this.#isClosed) throw new Error("The session has ended.");
    if (this.#authorizer?.challenge) throw new Error("No other handshake would get past the log-in.");
    const { startServer, fetch } = this.host;
    const connection = new McpConnection({ startServer, fetch: this.#authorizer?.fetch ?? fetch }, address, handshake, {
      // If the refresh fails, the old list of tools stays in use.
      onToolsChanged: () => void this.#refreshTools(connection).catch(() => {}),
      onPromptsChanged: () => void this.#refreshPrompts(connection),
      onResourcesChanged: () => void this.#refreshResources(connection),
      onWarning: (text) => this.host.warn(`The MCP server ${this.name}: ${oneLine(this.#hideSecrets(text), 700)}`),
      onLost: (reason) => this.state === "connected" && this.#setDown("lost", reason),
    });
    this.#connection = connection;
    await connection.connect(seconds);
    return connection;
  }

  #setDown(state: "lost" | "failed", reason: string): void {
    const wasToldToLogIn = this.problem === this.#loginAdvice;
    if (this.#authorizer?.challenge) [this.state, this.problem] = ["needs login", this.#loginAdvice];
    else [this.state, this.problem] = [state, oneLine(this.#hideSecrets(reason), 700)];
    if (this.#isClosed || (wasToldToLogIn && this.state === "needs login")) return;
    const what = this.state === "needs login" ? "needs a log-in" : state === "lost" ? "was lost" : "could not start";
    this.host.warn(`The MCP server ${this.name} ${what}. ${this.problem}`);
  }

  get #loginAdvice(): string {
    return `Run "${loginCommand(this.name)}"${this.host.session ? `, and then "/mcp restart ${this.name}"` : ""}.`;
  }

  /** Hides the secrets in the configured headers, since a server may quote a header that it rejects. */
  #hideSecrets(text: string): string {
    return this.#headerSecrets.reduce((clean, token) => clean.replaceAll(token, "[hidden]"), text);
  }

  async #refreshTools(connection: McpConnection): Promise<void> {
    const listing = ++this.#listingsBegun;
    const tools = await connection.tools(START_TIMEOUT_SECONDS);
    // Listings may overlap. An older listing that finishes last must not replace a newer one.
    if (listing < this.#listingInUse) return;
    this.#listingInUse = listing;
    const instructions = quoteInstructions(this.name, this.#hideSecrets(connection.instructions));
    this.#ownTools = tools.map((tool) => ({ ...this.#toSourcedTool(tool), instructions }));
  }

  /** This and the next keep what they had if the listing fails, since the server's tools may work all the same. */
  async #refreshPrompts(connection: McpConnection): Promise<void> {
    this.prompts = await connection.prompts(START_TIMEOUT_SECONDS).catch(() => this.prompts);
  }

  async #refreshResources(connection: McpConnection): Promise<void> {
    this.hasResources = await connection.hasResources(START_TIMEOUT_SECONDS).catch(() => this.hasResources);
  }

  #toSourcedTool({ name, description = "", inputSchema, annotations }: Tool): SourcedTool {
    return {
      name: toolName(this.name, name),
      description: head(description, MAX_DESCRIPTION_LENGTH),
      parameters: inputSchema,
      isReadOnly: annotations?.readOnlyHint === true,
      changesFiles: this.settings.changesFiles ?? this.#isLocal,
      run: async (input, signal) =>
        resultOf(await this.request((connection, seconds) => connection.call(name, input, seconds, signal), signal)),
    };
  }

  async #ensureConnected(): Promise<McpConnection> {
    const isDown = this.state === "lost" || this.state === "failed";
    // The user may have logged in since the last try.
    const triesAgain = this.state === "needs login" || (isDown && this.#restarts++ < MAX_RESTARTS);
    await (triesAgain ? this.#startAgain() : this.start());
    if (this.state === "connected" && this.#connection) return this.#connection;
    throw new Error(`It is not running. ${this.problem} The user can try "/mcp restart ${this.name}".`);
  }
}

/** The tool's name for the model. A name that must be truncated ends in a hash, so that it stays unique. */
function toolName(server: string, tool: string): string {
  const name = asToolName(`mcp__${server}__${tool}`);
  if (name.length <= MAX_NAME_LENGTH) return name;
  const digest = hash("sha256", name).slice(0, 6);
  return `${name.slice(0, MAX_NAME_LENGTH - digest.length - 1)}_${digest}`;
}
