export const HIDDEN = "[key hidden]";

const SHORTEST_KEY = 8;

/** Local servers take placeholders such as "lm-studio", and hiding those would garble ordinary text. */
const looksLikeKey = (key: string) => /\d/.test(key) || key.length >= 20;

const insideJson = (text: string) => JSON.stringify(text).slice(1, -1);

const hide = (keys: readonly string[], text: string) =>
  keys.reduce((clean, key) => clean.replaceAll(key, HIDDEN), text);

/** The keys that this runtime has seen, so that they can be kept out of everything it stores, sends and prints. */
export class Secrets {
  /** Longest first, so that a key which contains another is hidden whole. */
  #all: string[] = [];
  #keys: string[] = [];
  #keysInJson: string[] = [];

  add(key: string | undefined): void {
    if (!key || key.length < SHORTEST_KEY) return;
    this.#all = [...new Set([...this.#all, key, insideJson(key)])].sort((a, b) => b.length - a.length);
    this.#keys = this.#all.filter(looksLikeKey);
    this.#keysInJson = this.#keys.map(insideJson);
  }

  redact(text: string): string {
    return hide(this.#keys, text);
  }

  /** For what a provider says, which may quote the key. Here even a seeming placeholder is hidden. */
  redactError(text: string): string {
    return hide(this.#all, text);
  }

  /** JSON with every string in it redacted. */
  stringify(value: unknown): string {
    const json = JSON.stringify(value);
    // A replacer is slow, and hardly ever has anything to do.
    if (!this.#keysInJson.some((key) => json?.includes(key))) return json;
    return JSON.stringify(value, (_, inner) => (typeof inner === "string" ? this.redact(inner) : inner));
  }

  redactValue<T>(value: T): T {
    return JSON.parse(this.stringify(value));
  }

  /** For text that arrives in pieces, which may split a key. `end` passes on what was held back. */
  redactStream(onText: (text: string) => void): { write(piece: string): void; end(): void } {
    let held = "";
    const release = (length: number) => {
      if (length > 0) onText(held.slice(0, length));
      held = held.slice(length);
    };
    return {
      write: (piece) => {
        held = this.redact(held + piece);
        release(this.#startOfPartialKey(held));
      },
      end: () => release(held.length),
    };
  }

  #startOfPartialKey(text: string): number {
    const longest = this.#keys[0]?.length ?? 0;
    for (let start = Math.max(0, text.length - longest); start < text.length; start++) {
      const ending = text.slice(start);
      if (this.#keys.some((key) => key.startsWith(ending))) return start;
    }
    return text.length;
  }
}
