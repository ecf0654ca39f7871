import { text } from "node:stream/consumers";
import { untilAborted } from "../base/async.ts";
import { oneLine } from "../base/text.ts";
import type { Environment, Processes } from "../process/processes.ts";
import type { SandboxMode } from "../settings/schema.ts";
import type { Enclosure } from "./confinement.ts";
import { ProgramFinder } from "./program-finder.ts";
import type { CommandPrefix, Obstacle, SandboxSystem } from "./system.ts";
import type { WriteLimit } from "./write-limits.ts";

const START_TIMEOUT_MS = 15_000;
const DO_NOTHING = ["/bin/sh", "-c", ":"];

interface SandboxServices {
  processes: Processes;
  env: Environment;
  /** A folder for the sandbox's own files. */
  scratch: string;
  /** The project, and other folders from which the sandbox's programs must not be taken. */
  untrustedFolders?: readonly string[];
  startTimeoutMs?: number;
}

/** Confines commands with the system's sandbox program, where there is one that works. */
export class Sandbox {
  readonly program: "bwrap" | "sandbox-exec";
  #loading: Promise<SandboxSystem> | undefined;
  #probe: Promise<Obstacle | null> | undefined;
  #writeLimitProbe: Promise<Obstacle | null> | undefined;
  /** The probe's enclosure, until the first agent takes it. */
  #spare: Enclosure | undefined;

  constructor(
    readonly mode: SandboxMode,
    private readonly services: SandboxServices,
  ) {
    this.program = process.platform === "darwin" ? "sandbox-exec" : "bwrap";
  }

  /** Why no enclosure can be made here, or `null`. The answer never changes, so that a verdict can rely on it. */
  obstacle(): Promise<Obstacle | null> {
    this.#probe ??= this.#obstacleTo((system) => this.#tryEnclosure(system));
    return this.#probe;
  }

  /** The same for `limitWrites`, which needs less of the system and may work where enclosures do not. */
  async obstacleToWriteLimits(): Promise<Obstacle | null> {
    if (this.#probe && !(await this.#probe)) return null;
    this.#writeLimitProbe ??= this.#obstacleTo(async (system) => {
      const { argv, finish } = system.limitWrites({ kind: "read-only", visibleFolders: [] });
      await this.run([...argv, ...DO_NOTHING]).finally(finish);
    });
    return this.#writeLimitProbe;
  }

  /** If nothing will keep a read-only role's commands from writing, the reason as a clause. */
  async whyUnconfined(): Promise<string | undefined> {
    if (this.mode === "off") return '"sandbox" is set to "off"';
    return this.mode === "auto" ? (await this.obstacleToWriteLimits())?.cause : undefined;
  }

  /** Makes a place for one agent's commands. */
  async open(): Promise<Enclosure> {
    const spare = this.#spare;
    this.#spare = undefined;
    if (spare?.isOpen) return spare;
    await spare?.close();
    const system = await this.system();
    return this.#inTime((signal) => system.open(signal)).catch((error) => {
      throw new SandboxStartError(system.obstacleOf(error));
    });
  }

  /** What to put before a command to limit its writing, and nothing else. Empty where that does not work. */
  async limitWrites(limit: WriteLimit): Promise<CommandPrefix> {
    if (this.mode === "off" || (await this.obstacleToWriteLimits())) return { argv: [] };
    return (await this.system()).limitWrites(limit);
  }

  /** Runs a short command that tests the sandbox, and returns its output. Throws its error output if it fails. */
  run([program = "", ...args]: readonly string[], env?: Environment): Promise<string> {
    return this.#inTime(async (signal) => {
      const group = this.services.processes.start(program, args, "/", env);
      const outputs = [group.stdout, group.stderr].map((stream) => text(stream).catch(() => ""));
      const { code } = await untilAborted(group.ended, signal).finally(() => group.kill());
      const [stdout = "", stderr = ""] = await Promise.all(outputs);
      if (code !== 0) throw new Error(oneLine(stderr, 200) || `exit code ${code}`);
      return stdout;
    });
  }

  /** This operating system's part, whose code is loaded when a command first needs it. */
  system(): Promise<SandboxSystem> {
    this.#loading ??= this.#load();
    return this.#loading;
  }

  /** Closes the probe's enclosure, if no agent has taken it. Agents close their own. */
  async close(): Promise<void> {
    await this.#probe;
    const spare = this.#spare;
    this.#spare = undefined;
    await spare?.close();
  }

  async #load(): Promise<SandboxSystem> {
    const { env, scratch, untrustedFolders = [] } = this.services;
    const services = { env, scratch, programs: new ProgramFinder(env.PATH, untrustedFolders) };
    if (this.program === "bwrap") return new (await import("./linux/system.ts")).LinuxSystem(services);
    return new (await import("./macos/system.ts")).MacSystem(services);
  }

  async #obstacleTo(attempt: (system: SandboxSystem) => Promise<void>): Promise<Obstacle | null> {
    const system = await this.system();
    return attempt(system).then(
      () => null,
      (error) => system.obstacleOf(error),
    );
  }

  async #tryEnclosure(system: SandboxSystem): Promise<void> {
    let enclosure: Enclosure | undefined;
    try {
      enclosure = await this.#inTime((signal) => system.open(signal));
      await this.run([...enclosure.prefixFor({ cwd: "/", paths: [], visible: [] }).argv, ...DO_NOTHING]);
      this.#spare = enclosure;
    } catch (error) {
      await enclosure?.close();
      if (!system.fallBackAfter(error)) throw error;
      await this.#tryEnclosure(system);
    }
  }

  async #inTime<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const { startTimeoutMs = START_TIMEOUT_MS } = this.services;
    const timeout = new AbortController();
    const abort = () => timeout.abort(new Error(`it did not start within ${startTimeoutMs / 1000} s`));
    const timer = setTimeout(abort, startTimeoutMs);
    return work(timeout.signal).finally(() => clearTimeout(timer));
  }
}

/** The sandbox worked when it was probed, and has failed since. */
export class SandboxStartError extends Error {
  constructor(readonly obstacle: Obstacle) {
    super(
      `The command did not run, as its sandbox could not start: ${obstacle.cause}. Try it again, or ask the user with unconfined: true.`,
    );
  }
}
