import { randomBytes, timingSafeEqual } from "node:crypto";
import type { IncomingMessage } from "node:http";
import type { AddressInfo, Server, Socket } from "node:net";
import { messageOf } from "../../base/errors.ts";
import type { RefusedCall } from "../../contract/sessions.ts";
import type { CommandNetwork, DevServer } from "../../process/command.ts";
import type { Environment } from "../../process/processes.ts";
import { type Destination, LOCALHOST, withPort } from "../../settings/host-pattern.ts";
import type { Loopback } from "../confinement.ts";
import { DevServers } from "./dev-servers.ts";
import type { Dialer, DialerServices, Route } from "./dialer.ts";
import { BlockedConnection, type ProviderHosts } from "./host-access.ts";
import { type Listener, listenersOf, usersListenersSync } from "./listening-ports.ts";
import { NetworkCommand } from "./network-command.ts";
import { ANY_ADDRESS } from "./private-addresses.ts";
import { proxyVariables } from "./proxy-variables.ts";
import { refusedPorts } from "./refused-ports.ts";
import { Connections, splice } from "./sockets.ts";

/** What the networks of a session's agents share. */
export interface NetworkServices extends DialerServices {
  /** The agents' servers that the user can open now. */
  devServers: Set<DevServer>;
  announce(server: DevServer): void;
  onRefused(call: RefusedCall): void;
  warn(text: string): void;
}

export interface PreparedNetwork extends CommandNetwork {
  /** The variables that lead to the proxy. */
  env: Environment;
  /** Call this when the command has started. */
  follow(ended: Promise<unknown>): void;
}

/** The last byte of an address. Further commands share it. */
const MAX_COMMAND_NUMBER = 254;
/** A command that only reads may still look at the proxy variables, or open a socket through bash. */
const MENTIONS_NETWORK = /proxy|\b(print)?env\b|\/dev\/tcp/i;

const portOf = (server: Server) => (server.address() as AddressInfo).port;

/** Connects one agent's loopback with the world outside the sandbox. */
export class AgentNetwork {
  readonly #connections = new Connections();
  /** Covey's own servers on the agent's loopback, by port: the proxy, and those that lead to the user's servers. */
  readonly #servers = new Map<number, Server>();
  readonly #triedPorts = new Set<number>();
  readonly #devServers: DevServers;
  /** Where other programs share the loopback, only this agent's commands may use its proxy. */
  readonly #token: string | undefined;
  #running: NetworkCommand[] = [];
  #latest: NetworkCommand | undefined;
  #proxy: { port: number; dialer: Dialer } | undefined;
  #lastSetUp: Promise<unknown> = Promise.resolve();
  #isClosed = false;

  constructor(
    private readonly loopback: Loopback,
    private readonly agent: { id: string; title: string },
    private readonly services: NetworkServices,
  ) {
    this.#token = loopback.isPrivate ? undefined : randomBytes(16).toString("hex");
    this.#devServers = new DevServers(agent.id, {
      agentsListeners: () => this.#agentsListeners(),
      isUsersPort: async (port) => (await listenersOf("self")).some((listener) => listener.port === port),
      connect: (listener) => loopback.connect(listener),
      runningCommands: () => this.#running,
      forwarded: services.devServers,
      announce: services.announce,
      connections: this.#connections,
      now: () => performance.now(),
    });
  }

  /**
   * Starts what the command needs to reach the network. Nothing is started for one that `isOffline`. The servers of one
   * that `hidesServers` are not forwarded to the user.
   */
  async prepare(
    text: string,
    options: { isOffline?: boolean; hidesServers?: boolean; provider?: ProviderHosts } = {},
  ): Promise<PreparedNetwork> {
    const { env, onRefused } = this.services;
    const isOffline = options.isOffline && !MENTIONS_NETWORK.test(text);
    const showsServers = !options.hidesServers && this.loopback.isPrivate;
    if (!isOffline) {
      const setUp = this.#lastSetUp.then(() => this.#setUpFor(text, options.provider?.hosts));
      this.#lastSetUp = setUp.catch(() => {});
      await setUp;
    }
    let number = 1;
    while (number < MAX_COMMAND_NUMBER && this.#running.some((other) => other.number === number)) number++;
    const noteRefusal = (reason: string) => onRefused({ agent: this.agent.id, tool: "bash", reason });
    const command = new NetworkCommand(this.agent, text, number, noteRefusal, options.provider);
    return {
      env: proxyVariables(env, this.#proxyUrlFor(command)),
      follow: (ended) => void (isOffline || this.#follow(command, ended, showsServers)),
      markAsBackground() {
        command.isBackground = true;
      },
      msWaitedForUser: () => command.msWaitedForUser,
      devServers: () => this.#devServers.list,
      takeBlocked: (output) => {
        if (!isOffline) this.#noteUsersServers(command, output);
        return command.takeNotes();
      },
    };
  }

  close(): void {
    this.#isClosed = true;
    for (const command of this.#running.splice(0)) command.end();
    for (const server of this.#servers.values()) server.close();
    this.#devServers.close();
    this.#connections.close();
  }

  #follow(command: NetworkCommand, ended: Promise<unknown>, showsServers: boolean): void {
    this.#running.push(command);
    this.#latest = command;
    if (showsServers) this.#devServers.onCommandsChanged();
    const end = () => {
      command.end();
      this.#running = this.#running.filter((other) => other !== command);
      if (showsServers) this.#devServers.onCommandsChanged();
    };
    ended.then(end, end);
  }

  /** A command's number is in the address or the login, so that a request tells which command sent it. */
  #proxyUrlFor({ number }: NetworkCommand): string | undefined {
    if (!this.#proxy) return undefined;
    const authority = this.#token ? `${number}:${this.#token}@127.0.0.1` : `127.0.0.${number}`;
    return `http://${authority}:${this.#proxy.port}`;
  }

  /** A process that has outlived its command counts as part of the latest one. */
  #commandNumbered(number?: number): NetworkCommand {
    const command = this.#running.findLast((other) => other.number === number) ?? this.#running.at(-1) ?? this.#latest;
    if (!command) throw new Error("no command is running");
    return command;
  }

  async #setUpFor(command: string, ownHosts?: readonly string[]): Promise<void> {
    const wanted = this.loopback.isPrivate ? await this.services.access.usersPorts(command, ownHosts) : [];
    const added = wanted.filter(({ port }) => !this.#triedPorts.has(port));
    if (this.#proxy && added.length === 0) return;
    // The free port comes last, so that it cannot take one of the others.
    const ports = [...added.map(({ port }) => port), ...(this.#proxy ? [] : [0])];
    const [servers, { Dialer }, { createProxy }] = await Promise.all([
      this.loopback.listen(ports),
      import("./dialer.ts"),
      import("./proxy.ts"),
    ]);
    const dialer = this.#proxy?.dialer ?? new Dialer(this.services, this.#connections);
    for (const server of servers) {
      const port = portOf(server);
      const usersPort = added.find((entry) => entry.port === port);
      const serve = usersPort
        ? (socket: Socket) => this.#forwardToUser(socket, usersPort, dialer)
        : createProxy({
            admits: (incoming) => this.#admits(incoming),
            open: (destination, kind, incoming) => this.#open(destination, kind, incoming, dialer),
            secure: (stream, host) => dialer.secure(stream, host),
          });
      server.unref().on("error", () => {});
      server.on("connection", (socket) => serve(this.#connections.add(socket.setNoDelay())));
      this.#servers.set(port, server);
      if (!usersPort) this.#proxy = { port, dialer };
    }
    if (this.#isClosed) this.close();
    for (const { port } of added) {
      this.#triedPorts.add(port);
      if (!this.#servers.has(port))
        this.services.warn(
          `"${this.agent.title}" cannot reach your localhost:${port}: in its sandbox the port is taken, or needs root.`,
        );
    }
  }

  #admits(incoming: IncomingMessage): boolean {
    if (!this.#token) return true;
    const [given, token] = [Buffer.from(loginOf(incoming).password), Buffer.from(this.#token)];
    return given.length === token.length && timingSafeEqual(given, token);
  }

  async #open(to: Destination, kind: "request" | "tunnel", incoming: IncomingMessage, dialer: Dialer): Promise<Route> {
    const number = this.#token ? loginOf(incoming).user : incoming.socket.localAddress?.split(".").at(-1);
    const command = this.#commandNumbered(Number(number));
    // A client that ignores NO_PROXY asks the proxy for the agent's own servers too.
    const isLocalhost = to.host === LOCALHOST || ANY_ADDRESS.includes(to.host);
    const isLocal = isLocalhost || /^127(\.\d+){3}$/.test(to.host);
    const own = isLocal && (await this.#agentsListeners()).find(({ port }) => port === to.port);
    if (own) return { stream: this.#connections.add(this.loopback.connect(isLocalhost ? own : to)) };
    return noteErrors(command, to, dialer.open(to, kind, command));
  }

  #forwardToUser(socket: Socket, { port, isRegistry }: { port: number; isRegistry: boolean }, dialer: Dialer): void {
    const destination = { host: LOCALHOST, port };
    const forward = async () => {
      const command = this.#commandNumbered();
      const checked = this.services.access.checkHost(destination, command, isRegistry);
      const connected = checked.then(() => dialer.connect([LOCALHOST], port));
      splice(socket, await noteErrors(command, destination, connected));
    };
    socket.allowHalfOpen = true;
    forward().catch(() => socket.destroy());
  }

  async #agentsListeners(): Promise<Listener[]> {
    const { pid } = this.loopback;
    return pid === undefined ? [] : (await listenersOf(pid)).filter(({ port }) => !this.#servers.has(port));
  }

  /** The kernel refuses a connection to a server of the user's, so only the command's output can tell of it. */
  #noteUsersServers(command: NetworkCommand, output: string): void {
    const forwarded = [...this.services.devServers].map(({ usersPort }) => usersPort);
    const ports = refusedPorts(command.command, output).filter(
      (port) => !this.#servers.has(port) && !forwarded.includes(port),
    );
    if (ports.length === 0 || !this.loopback.isPrivate) return;
    const usersPorts = usersListenersSync().map(({ port }) => port);
    for (const port of ports.filter((candidate) => usersPorts.includes(candidate)))
      command.noteBlocked(this.services.access.whyNotForwarded(port));
  }
}

async function noteErrors<T>(command: NetworkCommand, destination: Destination, connecting: Promise<T>): Promise<T> {
  try {
    return await connecting;
  } catch (error) {
    if (command.provider?.isUnneeded(destination.host)) throw error;
    if (error instanceof BlockedConnection) command.noteRefusal(error);
    else command.noteFailure(`${withPort(destination)} is allowed, but could not be reached: ${messageOf(error)}.`);
    throw error;
  }
}

function loginOf({ headers }: IncomingMessage): { user: string; password: string } {
  const encoded = /^basic +(\S+)/i.exec(headers["proxy-authorization"] ?? "")?.[1] ?? "";
  const [user = "", password = ""] = Buffer.from(encoded, "base64").toString().split(":");
  return { user, password };
}
