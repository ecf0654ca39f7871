import type { Host } from "../../api/index.ts";
import { checkLimit, LIMITS } from "../../base/limits.ts";

const MAX_KEY_LENGTH = 100;

/** Stored, so the field names must not change. */
interface Note {
  key: string;
  value: string;
}

/** The key-value notes that a swarm's members share. All methods are synchronous, so writes cannot interleave. */
export class Board {
  constructor(
    private readonly records: Host["records"],
    private readonly swarm: string,
  ) {}

  all(): Note[] {
    return this.records.list(`${this.swarm}/board/`);
  }

  read(key: string): string | undefined {
    return this.records.get<Note>(`${this.swarm}/board/${key}`)?.value;
  }

  /** Replaces or appends to a key's value. Returns whether the value changed. */
  write(key: string, text: string, isAppended: boolean): boolean {
    if (key.length > MAX_KEY_LENGTH || key.includes("\n"))
      throw new Error(`A key is one line of at most ${MAX_KEY_LENGTH} characters.`);
    const before = this.read(key);
    const value = isAppended ? [before, text].filter(Boolean).join("\n") : text;
    const others = this.#size - (before === undefined ? 0 : key.length + before.length);
    // The limit is on all notes together, so that a member can always read the whole board.
    checkLimit(LIMITS.board, others + key.length + value.length);
    this.records.transaction(() => {
      this.records.set(`${this.swarm}/board/${key}`, { key, value });
      // Read again, since hiding a secret changes the length.
      this.records.set(`${this.swarm}/board-size`, others + key.length + (this.read(key)?.length ?? 0));
    });
    return value !== before;
  }

  describe(): string {
    return (
      this.all()
        .map(({ key, value }) => `## ${key}\n${value}`)
        .join("\n\n") || "The board is empty."
    );
  }

  /** The characters in all keys and values. An earlier Covey did not store this. */
  get #size(): number {
    const stored = this.records.get<number>(`${this.swarm}/board-size`);
    return stored ?? this.all().reduce((sum, { key, value }) => sum + key.length + value.length, 0);
  }
}
