// Node gives a child sockets for its output, and Linux cannot open a socket again by name. So `echo x > /dev/stderr`
// needs a real pipe, which Node can get only from a FIFO.
import { execFileSync } from "node:child_process";
import { closeSync, constants, existsSync, mkdirSync, openSync, rmSync } from "node:fs";
import { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Not looked up on the PATH, which may lead into the project. */
const MKFIFO = ["/usr/bin/mkfifo", "/bin/mkfifo", "/run/current-system/sw/bin/mkfifo"];
/** Making them takes a process, so they are made for many commands at once. */
const BATCH = 32;

/** Where the FIFOs have names for a moment. It is named after the process scope, so that it can be found after a crash. */
export const pipesFolderOf = (scopeId: string): string => join(tmpdir(), `covey-pipes-${scopeId}`);

export interface OutputPipe {
  reader: Socket;
  /** The descriptor for the child. Close it once the child has started. */
  writer: number;
}

/** The pipes for the output of one process scope's commands. Each is used once. */
export class OutputPipes {
  /** The reading ends of FIFOs whose names are deleted. */
  readonly #unused: number[] = [];

  constructor(private readonly scopeId: string) {}

  /** For standard output and standard error. Empty where sockets do as well, or no pipe can be made, as on a full disk. */
  take(): OutputPipe[] {
    if (process.platform !== "linux") return [];
    const writers: number[] = [];
    try {
      if (this.#unused.length < 2) this.#makeMore();
      for (const fd of this.#unused.slice(0, 2)) writers.push(openSync(`/proc/self/fd/${fd}`, constants.O_WRONLY));
    } catch {
      for (const fd of writers) closeSync(fd);
      return [];
    }
    return writers.map((writer) => ({
      writer,
      reader: new Socket({ fd: this.#unused.shift(), readable: true, writable: false }),
    }));
  }

  close(): void {
    for (const fd of this.#unused.splice(0)) closeSync(fd);
  }

  #makeMore(): void {
    const mkfifo = MKFIFO.find(existsSync);
    if (!mkfifo) throw new Error("mkfifo is not installed.");
    const folder = pipesFolderOf(this.scopeId);
    // This fails if the name is taken, so the folder is always the user's own.
    mkdirSync(folder, { mode: 0o700 });
    try {
      const paths = Array.from({ length: BATCH }, (_, at) => join(folder, String(at)));
      execFileSync(mkfifo, paths, { env: {}, stdio: "ignore" });
      for (const path of paths) this.#unused.push(openSync(path, constants.O_RDONLY | constants.O_NONBLOCK));
    } finally {
      rmSync(folder, { recursive: true, force: true });
    }
  }
}
