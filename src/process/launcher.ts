// Runs short programs for less CPU. On Linux, Node forks itself for each child, which blocks it for several
// milliseconds and often costs more than the program does. A small shell that is kept waiting forks much faster.
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import type { Socket } from "node:net";
import type { Readable } from "node:stream";
import { quoteWord } from "../base/quote-word.ts";
import type { Environment } from "./processes.ts";

const MAX_SHELLS = 8;
/** The input is written into the shell's command. */
const MAX_INPUT_BYTES = 16_000;
/** A shell gives 128 plus the number of the signal that ended a program. 129 is left out: it also means wrong usage. */
const SIGNAL_CODES = { first: 130, last: 192 };
const CODE_DIGITS = 3;

export interface Launch {
  /** The program and its arguments. */
  words: readonly string[];
  cwd: string;
  env: Environment;
  /** One character for each byte. */
  input: string;
}

export interface Exit {
  /** `null` if the program was killed. */
  code: number | null;
  stdout: Buffer;
  stderr: Buffer;
}

export class Launcher {
  readonly #shells = new Set<Shell>();

  /** Returns `null`, and runs nothing, if the caller must start the program itself. */
  tryRun(launch: Launch): Promise<Exit> | null {
    const texts = [...launch.words, launch.cwd, ...Object.values(launch.env)];
    const fits = launch.input.length <= MAX_INPUT_BYTES && !texts.some((text) => text?.includes("\0"));
    if (!fits) return null;
    const shell = [...this.#shells].find(({ isIdle }) => isIdle) ?? this.#addShell(launch.env);
    return shell?.run(launch) ?? null;
  }

  /** Starts shells ahead of their use, until there are `count`. */
  prepare(count: number, env: Environment): void {
    for (let missing = count - this.#shells.size; missing > 0; missing--) this.#addShell(env);
  }

  /** Ends the shells that are idle. The others end with this process. */
  async close(): Promise<void> {
    await Promise.all([...this.#shells].flatMap((shell) => (shell.isIdle ? shell.end() : [])));
  }

  #addShell(env: Environment): Shell | null {
    if (process.platform !== "linux" || this.#shells.size >= MAX_SHELLS) return null;
    const shell = new Shell(env);
    this.#shells.add(shell);
    void shell.ended.then(() => this.#shells.delete(shell));
    return shell;
  }
}

/** Whether a shell passes the variable on, and is not changed by it. */
const isPlainName = (name: string) => /^[A-Za-z_]\w*$/.test(name) && name !== "SHELLOPTS";

/** Runs one program at a time. It has its own process group, so that Ctrl+C does not kill a program halfway. */
class Shell {
  isIdle = true;
  /** Resolves with the error for a program that was still running. */
  readonly ended: Promise<Error>;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #env: Environment;
  /** Follows each program's output. No program can know it. */
  readonly #marker = randomBytes(16).toString("hex");
  #fail: (error: Error) => void = () => {};

  constructor(env: Environment) {
    this.#env = Object.fromEntries(Object.entries(env).filter(([name]) => isPlainName(name)));
    this.#child = spawn("/bin/sh", [], { cwd: "/", env: this.#env, detached: true });
    this.ended = once(this.#child, "exit").then(
      () => new Error("The shell that ran it ended."),
      (error) => error,
    );
    void this.ended.then((error) => this.#fail(error));
    for (const event of ["exit", "error"])
      this.#child.on(event, () => {
        this.isIdle = false;
      });
    this.#child.stdin.on("error", () => {});
    this.#setIdle(true);
  }

  async run(launch: Launch): Promise<Exit> {
    const { stdin, stdout, stderr } = this.#child;
    this.#setIdle(false);
    const report = `printf '${this.#marker}%0${CODE_DIGITS}d' $?; printf '${this.#marker}%0${CODE_DIGITS}d' 0 >&2`;
    stdin.write(`${this.#commandFor(launch)}; ${report}\n`);
    const [output, errors] = await new Promise<[Output, Output]>((resolve, reject) => {
      this.#fail = reject;
      Promise.all([this.#read(stdout), this.#read(stderr)]).then(resolve, reject);
    });
    if (this.#child.exitCode === null && this.#child.signalCode === null) this.#setIdle(true);
    const wasKilled = output.code >= SIGNAL_CODES.first && output.code <= SIGNAL_CODES.last;
    return { code: wasKilled ? null : output.code, stdout: output.bytes, stderr: errors.bytes };
  }

  async end(): Promise<void> {
    this.#setIdle(false);
    this.#child.stdin.end();
    await this.ended;
    for (const stream of [this.#child.stdout, this.#child.stderr]) stream.destroy();
  }

  #commandFor({ words, cwd, env, input }: Launch): string {
    const changes = Object.keys({ ...this.#env, ...env })
      .filter((name) => env[name] !== this.#env[name] && isPlainName(name))
      .map((name) => (env[name] === undefined ? `unset ${name}; ` : `export ${name}=${quoteWord(env[name])}; `));
    const enter = `cd -P ${quoteWord(cwd)} || exit ${SIGNAL_CODES.last}`;
    const program = `(${enter}; ${changes.join("")}exec ${words.map(quoteWord).join(" ")})`;
    const escaped = input.replace(/\W/g, (byte) => `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`);
    return input ? `printf '${escaped}' | ${program}` : `${program} </dev/null`;
  }

  #read(stream: Readable): Promise<Output> {
    const marker = this.#marker;
    const chunks: Buffer[] = [];
    let recent = Buffer.alloc(0);
    return new Promise((resolve) => {
      stream.on("data", function onData(chunk: Buffer) {
        chunks.push(chunk);
        recent = Buffer.concat([recent.subarray(-marker.length - CODE_DIGITS), chunk]);
        const at = recent.indexOf(marker);
        const digits = at < 0 ? "" : recent.toString("latin1", at + marker.length, at + marker.length + CODE_DIGITS);
        if (digits.length < CODE_DIGITS) return;
        stream.off("data", onData);
        resolve({ bytes: Buffer.concat(chunks).subarray(0, at - recent.length), code: Number(digits) });
      });
    });
  }

  /** An idle shell does not keep Node running. It ends when its input closes. */
  #setIdle(isIdle: boolean): void {
    this.isIdle = isIdle;
    const { stdin, stdout, stderr } = this.#child;
    for (const handle of [this.#child, stdin as Socket, stdout as Socket, stderr as Socket])
      if (isIdle) handle.unref();
      else handle.ref();
  }
}

interface Output {
  bytes: Buffer;
  code: number;
}
