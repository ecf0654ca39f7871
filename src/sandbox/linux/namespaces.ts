import { type ChildProcess, type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readFileSync } from "node:fs";
import type { Server, Socket } from "node:net";
import { join } from "node:path";
import type { Duplex, Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { untilAborted, waitAtMost } from "../../base/async.ts";
import { oneLine } from "../../base/text.ts";
import { type Environment, NO_RC } from "../../process/processes.ts";
import type { Loopback } from "../confinement.ts";

/** In the folder that the holder deletes: paths, each ended by a NUL, that it removes after a crash if they are empty. */
export const MOUNT_POINTS_FILE = "mount-points";

/**
 * The process that keeps the namespaces alive. Its input closes when Covey closes it or dies, even by `kill -9`, and it
 * then ends the agent's processes and deletes the temp folder. As process 1, no command can kill it. It prints a line
 * when it is ready, and one when it has cleaned up. Covey sends it a line unless Covey has crashed.
 */
const HOLDER = `trap '' PIPE; echo; read -r || crashed=1; [ $$ = 1 ] && kill -KILL -1
[ "$crashed" ] && while IFS= read -rd '' path; do rmdir -- "$path"; done < "$0/${MOUNT_POINTS_FILE}"
chmod -R u+rwX -- "$0"; rm -rf -- "$0"; echo`;

const EXIT_MS = 200;

/** A listening socket stays in the network where it was made, so Covey can serve it with no relay process inside. */
export const SEND_LISTENERS = `(async () => {
  for (const port of process.argv.slice(1)) {
    // Only the channel to Covey keeps this process alive, so it ends if Covey dies.
    const server = net.createServer().listen(Number(port)).unref();
    const error = await events.once(server, "listening").then(() => null, (error) => error);
    if (error && port === "0") throw error;
    if (error) continue;
    // Node holds back a socket until the one before it has arrived, so this must not exit before Covey answers.
    process.send(port, server);
    await events.once(process, "message");
  }
  process.exit();
})()`;

/**
 * Copies between descriptor 3 and a server. Bash cannot close half of a socket, so a client that has stopped sending
 * gets two seconds for the answer. `kill 0` ends the relay's own process group.
 */
const RELAY = 'exec 4<>"/dev/tcp/$0/$1" || exit; { cat <&3 >&4 && sleep 2 && kill 0; } & cat <&4 >&3; kill 0';

export interface NamespaceOptions {
  /** Its PATH must hold no folder of the project's, since the helper programs run unconfined. */
  env: Environment;
  /** The absolute paths of the two programs. */
  bwrap: string;
  nsenter: string;
  hasOwnProcesses: boolean;
  /** Gives up on opening. */
  signal: AbortSignal;
}

/** One agent's own network and processes, which outlast each of its commands. */
export class Namespaces implements Loopback {
  readonly isPrivate = true;
  readonly #ended: Promise<unknown>;
  readonly #cleanedUp: Promise<unknown>;

  private constructor(
    private readonly holder: ChildProcess,
    readonly pid: number,
    private readonly options: NamespaceOptions,
  ) {
    this.#ended = once(holder, "exit");
    this.#cleanedUp = new Promise((resolve) => holder.stdout?.once("data", resolve));
    for (const handle of [holder, ...(holder.stdio as (Socket | null)[])]) handle?.unref();
  }

  /** `temp` is deleted when the namespaces end. Containers that mask /proc do not allow `hasOwnProcesses`. */
  static async open(temp: string, options: NamespaceOptions): Promise<Namespaces> {
    const processes = options.hasOwnProcesses ? ["--unshare-pid", "--as-pid-1", "--proc", "/proc"] : [];
    const args = ["--unshare-user", "--unshare-net", "--unshare-ipc", "--cap-drop", "ALL", "--dev-bind", "/", "/"];
    const command = ["--info-fd", "3", "--", "bash", ...NO_RC, "-c", HOLDER, temp];
    // If this were a pipe and Covey died now, bwrap would die writing to it, and leave its child waiting for ever.
    const infoFile = join(temp, "info");
    const info = openSync(infoFile, "w");
    // It is not started through `Processes`, which would kill it before it could clean up.
    const holder = spawn(options.bwrap, [...args, ...processes, ...command], {
      cwd: "/",
      env: { PATH: options.env.PATH },
      stdio: ["pipe", "pipe", "pipe", info],
      detached: true,
    }) as ChildProcessWithoutNullStreams;
    closeSync(info);
    holder.stdin.on("error", () => {});
    const errors = text(holder.stderr).catch(() => "");
    const failed = once(holder, "exit").then(async ([code]) => {
      throw new Error(oneLine(await errors, 200) || `exit code ${code}`);
    });
    await untilAborted(Promise.race([once(holder.stdout, "data"), failed]), options.signal).catch((error) => {
      if (holder.pid && holder.exitCode === null && !holder.signalCode) process.kill(-holder.pid, "SIGKILL");
      for (const stream of holder.stdio) stream?.destroy();
      throw error;
    });
    return new Namespaces(holder, JSON.parse(readFileSync(infoFile, "utf8"))["child-pid"], options);
  }

  get isOpen(): boolean {
    return this.holder.exitCode === null && this.holder.signalCode === null && this.holder.stdin?.writable === true;
  }

  /** The program and arguments that run a command in the namespaces. */
  get prefix(): string[] {
    return this.#enter("--mount", "--ipc", ...(this.options.hasOwnProcesses ? ["--pid"] : []));
  }

  async listen(ports: readonly number[]): Promise<Server[]> {
    const helper = this.#spawnInNetwork(
      [process.execPath, "-e", SEND_LISTENERS, ...ports.map(String)],
      ["ignore", "ignore", "pipe", "ipc"],
    );
    const servers: Server[] = [];
    helper.on("message", (_, server) => {
      servers.push((server as Server).unref());
      helper.send("received", () => {});
    });
    const [errors, [code]] = await Promise.all([text(helper.stderr as Readable), once(helper, "close")]);
    if (code === 0) return servers;
    for (const server of servers) server.close();
    throw new Error(
      `The sandbox's network could not be set up: ${/Error: (.*)/.exec(errors)?.[1] ?? oneLine(errors, 200)}`,
    );
  }

  connect({ host, port }: { host: string; port: number }): Duplex {
    const relay = this.#spawnInNetwork(
      ["bash", ...NO_RC, "-c", RELAY, host, String(port)],
      ["ignore", "ignore", "ignore", "pipe"],
    );
    // If the relay cannot start, its socket just closes.
    relay.on("error", () => {}).unref();
    return relay.stdio[3] as Duplex;
  }

  async close(): Promise<void> {
    this.holder.ref();
    this.holder.stdin?.end("\n");
    await Promise.race([this.#ended, this.#cleanedUp]);
    // The holder cannot exit until a stopped command has been reaped, which a container's process 1 may never do.
    await waitAtMost(EXIT_MS, this.#ended);
    this.holder.kill("SIGKILL");
    await this.#ended;
  }

  #enter(...more: string[]): string[] {
    return [this.options.nsenter, "--target", String(this.pid), "--preserve-credentials", "--user", "--net", ...more];
  }

  #spawnInNetwork(command: string[], stdio: ("ignore" | "pipe" | "ipc")[]): ChildProcess {
    const [program = "", ...args] = [...this.#enter(), ...command];
    return spawn(program, args, { cwd: "/", env: { PATH: this.options.env.PATH }, stdio, detached: true });
  }
}
