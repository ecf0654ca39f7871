import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { parseJson } from "../../base/json.ts";
import { appendWhole } from "../../base/whole-files.ts";
import type { RawPath } from "../../workspace/git/raw-path.ts";
import type { IndexEntry } from "./file-index.ts";

interface JournalEntry {
  /** The newest checkpoint at the start of the scan. */
  lastCheckpoint: number;
  updates: [RawPath, IndexEntry | null][];
}

/** Has a line for each scan, so that after a crash the index can tell what a running command had changed. */
export class IndexJournal {
  constructor(private readonly file: string) {}

  append(entry: JournalEntry): void {
    mkdirSync(dirname(this.file), { recursive: true, mode: 0o700 });
    appendWhole(this.file, `${JSON.stringify(entry)}\n`, 0o600);
  }

  /** Leaves out a line that the crash cut short. */
  read(): JournalEntry[] {
    const lines = existsSync(this.file) ? readFileSync(this.file, "utf8").split("\n") : [];
    return lines.flatMap((line) => (parseJson(line) as JournalEntry | undefined) ?? []);
  }
}
