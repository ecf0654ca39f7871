// Reads the command's chunks. An upgrade or a new build deletes them, also under a Covey that is still running.
import { readdirSync, readFileSync } from "node:fs";

export class ChunkFiles {
  readonly #read = new Set<string>();
  readonly #kept = new Map<string, Buffer>();

  constructor(private readonly folder: string) {}

  read(name: string): string {
    const kept = this.#kept.get(name);
    this.#kept.delete(name);
    this.#read.add(name);
    try {
      return kept?.toString("latin1") ?? readFileSync(`${this.folder}/${name}`, "latin1");
    } catch (cause) {
      if ((cause as NodeJS.ErrnoException).code !== "ENOENT") throw cause;
      throw new Error("Covey was upgraded or removed while it ran. Start it again, and reopen the session.", { cause });
    }
  }

  /** Keeps the chunks that have not been read in memory, where they outlast their files. */
  keepUnread(): void {
    try {
      for (const name of readdirSync(this.folder))
        if (!this.#read.has(name)) this.#kept.set(name, readFileSync(`${this.folder}/${name}`));
    } catch {
      // `read` reports a chunk that turns out to be needed.
    }
  }
}
