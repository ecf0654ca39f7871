import { type ChildProcessByStdio, type StdioOptions, spawn } from "node:child_process";
import type { Readable, Writable } from "node:stream";
import { atMost } from "../base/async.ts";
import { processesLedBy, processesWith } from "./census.ts";

export type Environment = Readonly<Record<string, string | undefined>>;

/** How long a process has to end by itself after SIGTERM. */
const GRACE_MS = 1500;
/** How long to wait for output pipes that a process outside the group still holds. */
const DRAIN_MS = 500;
const OWNER_VARIABLE = "COVEY_RUN";

/** A script for `bash -c`. One pipe keeps errors in their place among the output, and the trap keeps bash alive as leader. */
export const asGroupLeader = (command: string): string => `exec 2>&1; trap : EXIT; ${command}`;

/** With a socket as its input, which is what Node gives, bash takes itself for a remote shell and reads ~/.bashrc. */
export const NO_RC = ["--norc"];

/** As the input: it stays open, and so does descriptor 3, which carries nothing and closes when this process dies. */
export const KEEP_OPEN = Symbol("keep standard input open");

type Input = string | typeof KEEP_OPEN;
type Child = ChildProcessByStdio<Writable | null, Readable, Readable>;

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

/** A program in a process group of its own, with no terminal. The group does not outlive its leader. */
export class ProcessGroup {
  readonly stdin: Writable | undefined;
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** Settles when the group is gone and its output is read. Rejects if the program could not start. */
  readonly ended: Promise<Exit>;
  readonly #child: Child;
  #gone = false;
  #mayHaveStrays = false;

  constructor(program: string, args: readonly string[], place: { cwd: string; env: Environment }, input?: Input) {
    const stdio: StdioOptions = [input === undefined ? "ignore" : "pipe", "pipe", "pipe"];
    if (input === KEEP_OPEN) stdio.push("pipe");
    this.#child = spawn(program, args, { ...place, detached: true, stdio }) as Child;
    // It need not read its input.
    this.stdin = this.#child.stdin?.on("error", () => {});
    if (input !== KEEP_OPEN) this.stdin?.end(input);
    this.stdout = this.#child.stdout;
    this.stderr = this.#child.stderr;
    this.ended = this.#awaitEnd();
  }

  async stop(): Promise<void> {
    const ended = this.ended.catch(() => {});
    this.#mayHaveStrays = true;
    this.#signal("SIGTERM");
    await atMost(GRACE_MS, ended);
    this.kill();
    await ended;
  }

  kill(): void {
    this.#signal("SIGKILL");
  }

  async #awaitEnd(): Promise<Exit> {
    const drained = new Promise((resolve) => this.#child.once("close", resolve));
    const exit = await new Promise<Exit>((resolve, reject) => {
      this.#child.once("error", reject).once("exit", (code, signal) => resolve({ code, signal }));
    });
    this.#signal("SIGTERM");
    this.#child.stdio[3]?.destroy();
    await atMost(DRAIN_MS, drained);
    this.#mayHaveStrays ||= !this.stdout.readableEnded;
    this.kill();
    // From here on the system may give the id to another process.
    this.#gone = true;
    this.stdin?.destroy();
    this.stdout.destroy();
    this.stderr.destroy();
    return exit;
  }

  #signal(signal: NodeJS.Signals): void {
    const { pid } = this.#child;
    if (pid === undefined || this.#gone) return;
    send(-pid, signal);
    // Looking costs a scan of all processes, which a command that ended cleanly is spared.
    if (this.#mayHaveStrays) for (const stray of processesLedBy(pid)) send(stray, signal);
  }
}

/** Starts a run's processes, and sees to it that none outlives the run. */
export class Processes {
  readonly #running = new Set<ProcessGroup>();
  readonly #keyVariables = new Set<string>();
  #startedAny = false;

  constructor(
    private readonly run: string,
    private readonly env: Environment,
  ) {}

  /** Keeps these variables from whatever a model runs. */
  hide(keyVariables: readonly string[]): void {
    for (const name of keyVariables) this.#keyVariables.add(name);
  }

  start(program: string, args: readonly string[], cwd: string, extra: Environment = {}, input?: Input): ProcessGroup {
    const env = Object.entries(this.env).filter(([name]) => !this.#keyVariables.has(name));
    return this.#start(program, args, cwd, { ...Object.fromEntries(env), ...extra }, input);
  }

  /** For the user's own commands. */
  startWithKeys(program: string, args: readonly string[], cwd: string): ProcessGroup {
    return this.#start(program, args, cwd, this.env);
  }

  /** Synchronous, so that it can run as this process exits. */
  killAll(): void {
    for (const group of this.#running) group.kill();
    if (this.#startedAny) killProcessesOf(this.run);
  }

  #start(program: string, args: readonly string[], cwd: string, env: Environment, input?: Input): ProcessGroup {
    const group = new ProcessGroup(program, args, { cwd, env: { ...env, [OWNER_VARIABLE]: this.run } }, input);
    const forget = () => this.#running.delete(group);
    this.#startedAny = true;
    this.#running.add(group);
    group.ended.then(forget, forget);
    return group;
  }
}

export const killProcessesOf = (run: string): void => killProcessesWith(OWNER_VARIABLE, run);

/** By the mark in their environment, which a reused process id cannot have. A marked leader's group goes with it. */
export function killProcessesWith(variable: string, value: string): void {
  for (const pid of processesWith(variable, value)) for (const target of [-pid, pid]) send(target, "SIGKILL");
}

function send(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // It has ended already.
  }
}
