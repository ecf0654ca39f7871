import { existsSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { explainReadOnly } from "../base/disk-errors.ts";
import { oneLine } from "../base/text.ts";
import type { Secrets } from "../secrets/secrets.ts";
import { describeDamage, describeFailure, describeReadOnly } from "./failure-messages.ts";
import { LogFlusher } from "./log-flusher.ts";
import { type Connection, connect, isBusy, type Statement } from "./sqlite.ts";

/** The path of a database that has no file. */
export const IN_MEMORY = ":memory:";

const BUSY_TIMEOUT_MS = 10_000;
/**
 * Most commits add a few short rows, but each writes whole pages to the log, and each checkpoint waits for the disk. So
 * pages are half of SQLite's size, and checkpoints are rarer. A database that exists keeps its page size.
 */
const FOR_SMALL_COMMITS = "PRAGMA page_size = 2048; PRAGMA wal_autocheckpoint = 4000";
const JSON_COLUMNS = `SELECT tables.name AS inTable, columns.name FROM sqlite_schema AS tables, pragma_table_info(tables.name) AS columns
  WHERE tables.type = 'table' AND columns.name IN ('body', 'choices', 'spec', 'outcome', 'first_answer', 'started_call', 'facts')`;

/** The store cannot be read or written. Code need not pass this error on: `Database.watch` reports it in any case. */
export class StoreError extends Error {}

export interface FailureWatch {
  /** Aborts at the first failure of the store, with the `StoreError` as its reason. */
  signal: AbortSignal;
  end(): void;
}

type Value = string | number | null;

export class Database {
  readonly #statements = new Map<string, Statement>();
  readonly #watchers = new Set<AbortController>();
  readonly #flusher: LogFlusher | null;
  #isInTransaction = false;

  private constructor(
    private readonly path: string,
    private readonly connection: Connection,
    private readonly secrets: Secrets,
  ) {
    this.#flusher = path === IN_MEMORY ? null : new LogFlusher(`${path}-wal`);
  }

  static async open(path: string, migrations: readonly string[], secrets: Secrets): Promise<Database> {
    let connection: Connection | undefined;
    try {
      if (path !== IN_MEMORY) prepareFile(path);
      connection = connect(path);
      connection.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}`);
      const database = new Database(path, connection, secrets);
      const outdated = database.#readFormat(migrations) < migrations.length;
      connection.exec(FOR_SMALL_COMMITS);
      await useWriteAheadLog(connection);
      connection.exec("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON");
      if (outdated) database.#migrate(migrations);
      return database;
    } catch (error) {
      connection?.close();
      throw error instanceof StoreError ? error : new StoreError(describeFailure(path, error), { cause: error });
    }
  }

  /**
   * Watches for a failure of the store. After a failure, every write is refused until each watch that saw it has ended.
   * The database thus stays as a crash would have left it, even if some code catches the error and continues, and the
   * work can be recovered.
   */
  watch(): FailureWatch {
    const watcher = new AbortController();
    this.#watchers.add(watcher);
    return { signal: watcher.signal, end: () => this.#watchers.delete(watcher) };
  }

  /** Runs a statement that writes. Returns the id of the inserted row, if any. */
  run(sql: string, ...values: Value[]): number {
    for (const { signal } of this.#watchers) if (signal.aborted) throw this.#notifyWatchers(signal.reason);
    this.#flusher?.noteWrite();
    return this.#reportingFailure(() => Number(this.#prepare(sql).run(...values).lastInsertRowid));
  }

  get<Row>(sql: string, ...values: Value[]): Row | undefined {
    return this.#reportingFailure(() => this.#prepare(sql).get(...values) as Row | undefined);
  }

  all<Row>(sql: string, ...values: Value[]): Row[] {
    return this.#reportingFailure(() => this.#prepare(sql).all(...values) as Row[]);
  }

  /** Runs a query, and parses the JSON in each row's `body` column. */
  bodies<Body>(sql: string, ...values: Value[]): Body[] {
    return this.all<{ body: string }>(sql, ...values).map(({ body }) => this.decode<Body>(body));
  }

  /** Counts rows. `from` is the part of the query after its SELECT clause. */
  count(from: string, ...values: Value[]): number {
    return this.get<{ count: number }>(`SELECT count(*) AS count ${from}`, ...values)?.count ?? 0;
  }

  /**
   * Serializes to JSON with known secrets redacted. All free text is stored this way, so no known secret reaches the
   * file.
   */
  encode(value: unknown): string {
    return this.secrets.stringify(value);
  }

  /**
   * Serializes a record of paths and hashes, which redaction would corrupt. Only the fields in `freeText` are redacted.
   */
  encodeExactly(record: object, freeText: object = {}): string {
    return JSON.stringify({ ...record, ...this.secrets.redactValue(freeText) });
  }

  decode<Decoded>(json: string): Decoded {
    try {
      return JSON.parse(json);
    } catch {
      throw this.#notifyWatchers(new StoreError(describeDamage(this.path, "a row cannot be read")));
    }
  }

  /** Runs `work` in a transaction. Inside another transaction, the work becomes part of the outer one. */
  transaction<T>(work: () => T): T {
    if (this.#isInTransaction) return work();
    this.run("BEGIN IMMEDIATE");
    this.#isInTransaction = true;
    try {
      const result = work();
      this.run("COMMIT");
      return result;
    } catch (error) {
      this.#rollBack();
      throw error;
    } finally {
      this.#isInTransaction = false;
    }
  }

  /** An ordinary transaction survives a crash of the process. This one, and all before it, also survive a power cut. */
  durableTransaction<T>(work: () => T): T {
    this.#reportingFailure(() => this.connection.exec("PRAGMA synchronous = FULL"));
    try {
      return this.transaction(work);
    } finally {
      this.connection.exec("PRAGMA synchronous = NORMAL");
    }
  }

  check(): string {
    const verdict = this.get<{ integrity_check: string }>("PRAGMA integrity_check(1)")?.integrity_check;
    if (verdict !== "ok") throw new StoreError(describeDamage(this.path, oneLine(verdict ?? "", 200)));
    // SQLite keeps no checksums, so damage inside a value shows only on reading it.
    for (const { inTable, name } of this.all<{ inTable: string; name: string }>(JSON_COLUMNS)) {
      if (this.count(`FROM ${inTable} WHERE NOT json_valid(${name})`) > 0)
        throw new StoreError(describeDamage(this.path, `a row of ${inTable} cannot be read`));
    }
    // Check the permissions separately: SQLite reads a read-only database, and even begins a transaction on it.
    const obstacle = explainReadOnly(this.path);
    if (obstacle) throw new StoreError(describeReadOnly(obstacle));
    this.transaction(() => {});
    return `${this.path} passes its check.`;
  }

  /**
   * Checkpoints the write-ahead log, then closes. SQLite would checkpoint on closing, but the binding keeps the
   * connection open while prepared statements exist.
   */
  close(): void {
    this.#flusher?.stop();
    try {
      this.connection.exec("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)");
    } catch {
      // The write-ahead log stays on disk, so nothing is lost.
    }
    this.connection.close();
  }

  #readFormat(migrations: readonly string[]): number {
    const format = this.get<{ user_version: number }>("PRAGMA user_version")?.user_version ?? 0;
    if (format <= migrations.length) return format;
    throw new StoreError(
      `${this.path} was written by a newer Covey (format ${format}; this one reads up to ${migrations.length}). ` +
        "It was left untouched. Upgrade Covey, or set COVEY_HOME to another folder.",
    );
  }

  #migrate(migrations: readonly string[]): void {
    this.transaction(() => {
      // Read again under the write lock: another process may have migrated meanwhile.
      for (const sql of migrations.slice(this.#readFormat(migrations))) this.connection.exec(sql);
      this.connection.exec(`PRAGMA user_version = ${migrations.length}`);
    });
  }

  #rollBack(): void {
    try {
      this.connection.exec("ROLLBACK");
    } catch {
      // On a full disk SQLite has already rolled back, and the first error is the one to report.
    }
  }

  #prepare(sql: string): Statement {
    const statement = this.#statements.get(sql) ?? this.connection.prepare(sql);
    this.#statements.set(sql, statement);
    return statement;
  }

  #reportingFailure<T>(work: () => T): T {
    try {
      return work();
    } catch (error) {
      throw this.#notifyWatchers(new StoreError(describeFailure(this.path, error), { cause: error }));
    }
  }

  #notifyWatchers(failure: StoreError): StoreError {
    for (const watcher of this.#watchers) watcher.abort(failure);
    return failure;
  }
}

function prepareFile(path: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  if (!existsSync(path)) writeFileSync(path, "", { flag: "a", mode: 0o600 });
  else throwIfTruncated(path);
}

/**
 * Throws if the database file is empty but its write-ahead log is not: SQLite would treat the database as new, and
 * delete the log. The log's size is read first, because a database that another process is creating gets content before
 * it gets a log.
 */
function throwIfTruncated(path: string): void {
  const sizeOf = (file: string) => statSync(file, { throwIfNoEntry: false })?.size ?? 0;
  if (sizeOf(`${path}-wal`) > 0 && sizeOf(path) === 0)
    throw new StoreError(describeDamage(path, "it is empty, but its log is not"));
}

/**
 * Switches to WAL mode, with retries. SQLite ignores the busy timeout for this switch, and several processes that
 * create the file together may all attempt it.
 */
async function useWriteAheadLog(connection: Connection): Promise<void> {
  for (const deadline = Date.now() + BUSY_TIMEOUT_MS; ; await sleep(20)) {
    try {
      return connection.exec("PRAGMA journal_mode = WAL");
    } catch (error) {
      if (!isBusy(error) || Date.now() > deadline) throw error;
    }
  }
}
