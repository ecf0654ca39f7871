import { appendFileSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { characterBoundary, clipMiddle, head, omissionMarker } from "../base/text.ts";
import { appendWhole } from "../base/whole-files.ts";

/** Gives a text as it would be under a limit on its characters. */
export type Show = (limit: number) => string;
/** How many characters that text may have. */
export type LimitFor = (show: Show) => number;

/** The folder where a session keeps output that was too long to show. */
export class SavedOutputs {
  constructor(
    private readonly folder: string,
    private readonly newId: () => string,
  ) {}

  /** Returns the new file's path. */
  save(text: string): string {
    const path = this.newPath("txt");
    this.saveAt(path, text);
    return path;
  }

  newPath(extension: string): string {
    return join(this.folder, `${this.newId()}.${extension}`);
  }

  saveAt(path: string, content: string | Buffer): void {
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    appendWhole(path, content, 0o600);
  }

  clip(text: string, most: number | LimitFor): string {
    const limit = typeof most === "number" ? most : most((tried) => clipMiddle(text, tried));
    if (text.length <= limit) return text;
    try {
      return clipMiddle(text, limit, this.save(text));
    } catch {
      // The call has had its effects, so its result must be stored even if the whole of it does not fit on the disk.
      return clipMiddle(text, limit);
    }
  }
}

/**
 * Collects output of any length in bounded memory. The start and the end stay in memory, and once the output is longer
 * than the limit all of it is also written to a file.
 */
export class OutputCapture {
  /** The number of characters written so far. */
  length = 0;
  #path: string | undefined;
  /** All the output so far, until it is long enough to be saved to a file. */
  #unsaved = "";
  #unread = { start: "", end: "", length: 0 };
  /** The end of all the output, whether or not it was taken. */
  #end = "";

  constructor(
    private readonly saved: SavedOutputs,
    private readonly limit: number,
  ) {}

  write(text: string): void {
    this.length += text.length;
    this.#end = (this.#end + text).slice(-this.limit);
    const unread = this.#unread;
    if (unread.start.length < this.limit) unread.start += text;
    unread.end = (unread.end + text).slice(-this.limit);
    unread.length += text.length;

    if (this.#path) appendFileSync(this.#path, text);
    else this.#unsaved += text;
    if (this.#unsaved.length > this.limit) this.#save();
  }

  #save(): void {
    this.#path ??= this.saved.save(this.#unsaved);
    this.#unsaved = "";
  }

  /** At most the last `length` characters. It takes nothing from what `take` returns next. */
  latest(length: number): string {
    const text = this.#end.slice(-length);
    if (text.length === this.length) return text;
    const wholeLines = text.slice(text.indexOf("\n") + 1) || text;
    return omissionMarker(`${this.length - wholeLines.length} characters`, this.#path).trimStart() + wholeLines;
  }

  /** What was written since the last call, clipped in the middle. `limitFor` may lower the limit. */
  take(limitFor?: LimitFor): string {
    const { start, end, length } = this.#unread;
    this.#unread = { start: "", end: "", length: 0 };
    const show = (wanted: number) => {
      const limit = Math.min(wanted, this.limit);
      if (length <= limit) return start;
      const half = Math.floor(limit / 2);
      return (
        head(start, half) +
        omissionMarker(`${length - 2 * half} characters`, this.#path) +
        end.slice(characterBoundary(end, end.length - half))
      );
    };
    const limit = limitFor?.(show) ?? this.limit;
    try {
      if (length > limit) this.#save();
    } catch {
      // The command has had its effects, so its result must be stored even if the whole of it does not fit on the disk.
    }
    return show(limit);
  }
}
