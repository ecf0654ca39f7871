import { open } from "node:fs/promises";

const FLUSH_AFTER_MS = 200;

/**
 * Flushes the write-ahead log to the disk soon after a write, on another thread. SQLite would do so only at a
 * checkpoint, so a power cut would lose more, and each checkpoint would block for longer.
 */
export class LogFlusher {
  #timer: NodeJS.Timeout | undefined;
  #lastFlush = Promise.resolve();

  /** Unlike the database's file, the log holds none of SQLite's locks, so closing it here drops none. */
  constructor(private readonly log: string) {}

  noteWrite(): void {
    this.#timer ??= setTimeout(async () => {
      await this.#lastFlush;
      this.#timer = undefined;
      // SQLite meets any failure again at its own flush, and reports it.
      this.#lastFlush = this.#flush().catch(() => {});
    }, FLUSH_AFTER_MS).unref();
  }

  stop(): void {
    clearTimeout(this.#timer);
  }

  async #flush(): Promise<void> {
    const file = await open(this.log, "r+");
    await file.datasync().finally(() => file.close());
  }
}
