// Starts child processes in process groups of their own, and makes sure that they end.
import { type ChildProcessByStdio, type StdioOptions, spawn } from "node:child_process";
import { closeSync } from "node:fs";
import type { Duplex, Readable, Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { waitAtMost } from "../base/async.ts";
import { DEPTH_VARIABLE, depthIn } from "./nesting.ts";
import { NON_INTERACTIVE } from "./non-interactive.ts";
import { type OutputPipe, OutputPipes } from "./output-pipes.ts";
import { hasRunningMember, processesLedBy, processesWith } from "./process-scan.ts";
import { watchForWaitingVim } from "./waiting-vim.ts";
import { type VariableRules, type WithheldVariables, withheldVariables } from "./withheld-variables.ts";

export type Environment = Readonly<Record<string, string | undefined>>;

/** How long a process has to end by itself after SIGTERM. */
const GRACE_MS = 1500;
/** How long to wait for output pipes that a process outside the process group still holds open. */
const DRAIN_MS = 500;
/**
 * The waits between checks for leftover processes. They let a process that outlives its leader finish exiting, or leave
 * the process group as a daemon does.
 */
const SETTLE_MS = [10, 40, 150];
/** Marks every child process with the id of the process scope that started it. */
export const SCOPE_VARIABLE = "COVEY_RUN";

/**
 * Wraps a command for `bash -c`. Sending stderr to stdout keeps the two in order. The trap stops bash from replacing
 * itself with the command, so bash stays the leader of the process group.
 */
export const asProcessGroupLeader = (command: string): string => `exec 2>&1; trap : EXIT; ${command}`;

/** Arguments for bash. Node gives it a socket as stdin, so bash would assume a remote shell and read ~/.bashrc. */
export const NO_RC = ["--norc"];

/**
 * Pass this as the input to keep stdin open. The child also gets descriptor 3, which carries no data and closes when
 * Covey's process dies.
 */
export const KEEP_OPEN = Symbol("keep standard input open");

type Input = string | typeof KEEP_OPEN;
type Child = ChildProcessByStdio<Writable | null, Duplex | null, Duplex | null>;

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

/**
 * A program in a process group of its own, with no terminal. When the program exits, the rest of the process group is
 * killed.
 */
export class ProcessGroup {
  readonly stdin: Writable | undefined;
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** Settles when the process group is gone and its output is read. Rejects if the program could not start. */
  readonly ended: Promise<Exit>;
  readonly #child: Child;
  #isGone = false;
  #isStopping = false;
  #hadLeftovers = false;
  #mayHaveStrays = false;

  /** `pipes` take the place of Node's sockets for standard output and standard error. */
  constructor(
    program: string,
    args: readonly string[],
    options: { cwd: string; env: Environment },
    input?: Input,
    pipes: readonly OutputPipe[] = [],
  ) {
    const [out, errors] = pipes;
    const stdio: StdioOptions = [
      input === undefined ? "ignore" : "pipe",
      out?.writer ?? "pipe",
      errors?.writer ?? "pipe",
    ];
    if (input === KEEP_OPEN) stdio.push("pipe");
    try {
      this.#child = spawn(program, args, { ...options, detached: true, stdio }) as Child;
    } catch (error) {
      for (const { reader } of pipes) reader.destroy();
      throw error;
    } finally {
      for (const { writer } of pipes) closeSync(writer);
    }
    // Ignore write errors, because the program may exit without reading its input.
    this.stdin = this.#child.stdin?.on("error", () => {});
    if (input !== KEEP_OPEN) this.stdin?.end(input);
    this.stdout = out?.reader ?? (this.#child.stdout as Duplex);
    this.stderr = errors?.reader ?? (this.#child.stderr as Duplex);
    // Sockets are two-way, so close our writing side. When stdin has no input, Vim reads keys from them and would wait
    // for ever.
    if (input !== KEEP_OPEN && this.#child.pid)
      for (const output of [this.#child.stdout, this.#child.stderr]) output?.end();
    this.ended = this.#awaitEnd(input === KEEP_OPEN, pipes);
    if (errors && this.pid) watchForWaitingVim(this.pid, this.ended, (vim) => sendSignal(vim, "SIGHUP"));
  }

  /** `undefined` if the program could not start. */
  get pid(): number | undefined {
    return this.#child.pid;
  }

  /**
   * Whether the leader exited by itself and left processes running, which were then killed. Valid once `ended` has
   * settled.
   */
  get hadLeftovers(): boolean {
    return this.#hadLeftovers;
  }

  async stop(): Promise<void> {
    const ended = this.ended.catch(() => {});
    this.#isStopping = true;
    this.#mayHaveStrays = true;
    this.#signal("SIGTERM");
    await waitAtMost(GRACE_MS, ended);
    this.kill();
    await ended;
  }

  kill(): void {
    this.#signal("SIGKILL");
  }

  async #awaitEnd(isServer: boolean, pipes: readonly OutputPipe[]): Promise<Exit> {
    const closing = [this.#child, ...pipes.map(({ reader }) => reader)];
    const drained = Promise.all(closing.map((one) => new Promise((resolve) => one.once("close", resolve))));
    const exit = await new Promise<Exit>((resolve, reject) => {
      this.#child.once("error", reject).once("exit", (code, signal) => resolve({ code, signal }));
    });
    // A server's process group always contains its watchdog, which would look like a leftover.
    const looksForLeftovers = !isServer && !this.#isStopping;
    if (looksForLeftovers) this.#hadLeftovers = await this.#hasLingeringProcesses();
    this.#signal("SIGTERM");
    this.#child.stdio[3]?.destroy();
    await waitAtMost(DRAIN_MS, drained);
    this.#mayHaveStrays ||= !this.stdout.readableEnded;
    if (looksForLeftovers && this.#mayHaveStrays) this.#hadLeftovers ||= this.#hasProcessesIn("session");
    this.kill();
    // From here on the operating system may reuse the process id, so no more signals may be sent to it.
    this.#isGone = true;
    this.stdin?.destroy();
    this.stdout.destroy();
    this.stderr.destroy();
    return exit;
  }

  async #hasLingeringProcesses(): Promise<boolean> {
    for (const ms of SETTLE_MS) {
      if (!this.#hasProcessesIn("processGroup")) return false;
      await sleep(ms);
    }
    return this.#hasProcessesIn("processGroup");
  }

  #hasProcessesIn(kind: "processGroup" | "session"): boolean {
    const { pid } = this.#child;
    if (pid === undefined) return false;
    if (kind === "session") return hasRunningMember(kind, pid);
    // Signal 0 is a cheap test that usually avoids scanning /proc. On Linux it also succeeds for zombies, which only
    // the scan can tell apart.
    return sendSignal(-pid, 0) && (process.platform !== "linux" || hasRunningMember(kind, pid));
  }

  #signal(signal: NodeJS.Signals): void {
    const { pid } = this.#child;
    if (pid === undefined || this.#isGone) return;
    sendSignal(-pid, signal);
    // Finding processes that left the process group takes a scan of /proc, so skip it for a command that ended cleanly.
    if (this.#mayHaveStrays) for (const stray of processesLedBy(pid)) sendSignal(stray, signal);
  }
}

/**
 * Starts the child processes of one process scope (the life of one Covey process), and makes sure that none outlives
 * it.
 */
export class Processes {
  readonly #running = new Set<ProcessGroup>();
  readonly #keyVariables = new Set<string>();
  readonly #pipes: OutputPipes;
  #withheld: WithheldVariables;
  #startedAny = false;

  constructor(
    private readonly scopeId: string,
    private readonly env: Environment,
  ) {
    this.#pipes = new OutputPipes(scopeId);
    this.#withheld = withheldVariables(env, { keyVariables: [], passEnv: [] });
  }

  /** How many sessions this one runs within. */
  get depth(): number {
    return depthIn(this.env);
  }

  get withheld(): WithheldVariables {
    return this.#withheld;
  }

  /**
   * The withheld secret variables, to add back for a command that the user approved, or a hook or server that the user
   * set up.
   */
  get secretVariables(): Environment {
    return Object.fromEntries(Object.keys(this.#withheld.unlessApproved).map((name) => [name, this.env[name]]));
  }

  /**
   * Sets which variables are withheld. API key variables from earlier calls, made for earlier sessions, stay withheld.
   */
  withhold({ keyVariables, passEnv }: VariableRules): void {
    for (const name of keyVariables) this.#keyVariables.add(name);
    this.#withheld = withheldVariables(this.env, { keyVariables: [...this.#keyVariables], passEnv });
  }

  /** Starts a program without the providers' API keys and without variables that look like secrets. */
  start(
    program: string,
    args: readonly string[],
    cwd: string,
    extraEnv: Environment = {},
    input?: Input,
  ): ProcessGroup {
    return this.#start(program, args, cwd, this.envWith(extraEnv), input);
  }

  /** Like `start`, for a shell command, which may open /dev/stdout or /dev/stderr. The caller must read both outputs. */
  startCommand(
    program: string,
    args: readonly string[],
    cwd: string,
    extraEnv: Environment,
    input?: string,
  ): ProcessGroup {
    return this.#start(program, args, cwd, this.envWith(extraEnv), input, this.#pipes.take());
  }

  /** Starts a program with the whole environment, API keys included. Only for the user's own commands. */
  startWithKeys(program: string, args: readonly string[], cwd: string): ProcessGroup {
    return this.#start(program, args, cwd, this.env);
  }

  /** Synchronous, so that it can run as this process exits. */
  killAll(): void {
    for (const processGroup of this.#running) processGroup.kill();
    if (this.#startedAny) killProcessesOf(this.scopeId);
    this.#pipes.close();
  }

  /** The environment that a program gets if it is started with `extraEnv`. */
  envWith(extraEnv: Environment): Environment {
    const { always, unlessApproved } = this.#withheld;
    return { ...this.env, ...always, ...unlessApproved, ...NON_INTERACTIVE, ...extraEnv };
  }

  #start(
    program: string,
    args: readonly string[],
    cwd: string,
    env: Environment,
    input?: Input,
    pipes?: readonly OutputPipe[],
  ): ProcessGroup {
    const processGroup = new ProcessGroup(
      program,
      args,
      { cwd, env: { ...env, [SCOPE_VARIABLE]: this.scopeId, [DEPTH_VARIABLE]: String(this.depth + 1) } },
      input,
      pipes,
    );
    const forget = () => this.#running.delete(processGroup);
    this.#startedAny = true;
    this.#running.add(processGroup);
    processGroup.ended.then(forget, forget);
    return processGroup;
  }
}

export const killProcessesOf = (scopeId: string): void => killProcessesWith(SCOPE_VARIABLE, scopeId);

/**
 * Kills the processes that have this environment variable, and the process groups that they lead. Unlike a stored
 * process id, which may have been reused, the variable cannot match an unrelated process.
 */
export function killProcessesWith(variable: string, value: string): void {
  for (const pid of processesWith(variable, value)) for (const target of [-pid, pid]) sendSignal(target, "SIGKILL");
}

/** Returns whether any process received the signal. A negative `pid` addresses a process group. */
export function sendSignal(pid: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(pid, signal);
  } catch {
    return false;
  }
}
