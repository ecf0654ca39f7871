import { hash } from "node:crypto";

export const digestOf = (content: Uint8Array | string): string => hash("sha1", content, "base64");

/** What one agent knows of each file, by physical path, so that it never overwrites a change that it has not seen. */
export class SeenFiles {
  readonly #seenDigests = new Map<string, string>();
  /** For each file that changed after the agent last saw it: how far the agent has read it again, without a gap. */
  readonly #rereadProgress = new Map<string, { digest: string; nextLine: number }>();
  /** Called for each file that the agent is shown, or writes. */
  onSeen: ((file: string) => void) | undefined;

  /**
   * Records that the agent was shown the lines from `first` up to `next`, which is `null` at the end of the file. `now`
   * is the digest of the whole file.
   */
  recordRead(file: string, now: string, first: number, next: number | null): void {
    this.onSeen?.(file);
    if (!this.#seenDigests.has(file)) this.#seenDigests.set(file, now);
    if (this.#seenDigests.get(file) === now) return;
    // The change could be on any line, so the file counts as seen only once every line has been read again.
    const progress = this.#rereadProgress.get(file);
    const nextLine = progress?.digest === now ? progress.nextLine : 1;
    if (first > nextLine) return;
    if (next === null) this.#seenDigests.set(file, now);
    else this.#rereadProgress.set(file, { digest: now, nextLine: Math.max(next, nextLine) });
  }

  recordWrite(file: string, text: string): void {
    this.onSeen?.(file);
    this.#seenDigests.set(file, digestOf(text));
  }

  stateOf(file: string, bytes: Uint8Array): "none" | "stale" | "current" {
    if (!this.#seenDigests.has(file)) return "none";
    return this.#seenDigests.get(file) === digestOf(bytes) ? "current" : "stale";
  }
}
