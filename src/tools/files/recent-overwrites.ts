import { createHash } from "node:crypto";

const MAX_CHARS = 2_000_000;

export interface Write {
  agent: string;
  /** As the model wrote it. */
  path: string;
  /** With secrets hidden, as the call's event has it. */
  content: string;
}

const keyOf = ({ agent, path, content }: Write) =>
  createHash("sha256").update(`${agent}\0${path}\0`).update(content).digest("base64");

/** What the latest calls of `write` replaced, for a front's diffs. An agent's own worktree has no checkpoints of that. */
export class RecentOverwrites {
  /** Oldest first. */
  readonly #texts = new Map<string, string>();
  #chars = 0;

  add(write: Write, replaced: string): void {
    const key = keyOf(write);
    this.#remove(key);
    if (replaced.length > MAX_CHARS) return;
    this.#texts.set(key, replaced);
    this.#chars += key.length + replaced.length;
    for (const oldest of this.#texts.keys()) {
      if (this.#chars <= MAX_CHARS) break;
      this.#remove(oldest);
    }
  }

  replacedBy(write: Write): string | undefined {
    return this.#texts.get(keyOf(write));
  }

  #remove(key: string): void {
    const text = this.#texts.get(key);
    if (text !== undefined) this.#chars -= key.length + text.length;
    this.#texts.delete(key);
  }
}
