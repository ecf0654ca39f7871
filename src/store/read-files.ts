import type { Database } from "./database.ts";
import { RecordTable } from "./records.ts";

/** A file that a child has read. The numbers are those of the newest checkpoint at each time. */
export interface ReadFile {
  /** Relative to the project's root. */
  path: string;
  readAt: number;
  /** When the child was last told that merges had changed the file. */
  toldAt: number;
}

/** The files that each child has read. They are pruned with its session. */
export class ReadFileTable {
  readonly #records: RecordTable;

  constructor(db: Database) {
    this.#records = new RecordTable(db, "covey/read-files");
  }

  of(agent: string): ReadFile[] {
    return this.#records.list(`${agent}/`);
  }

  save(agent: string, file: ReadFile): void {
    this.#records.set(`${agent}/${file.path}`, file);
  }
}
