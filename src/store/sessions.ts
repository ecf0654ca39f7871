import type { RunResult } from "../contract/sessions.ts";
import type { Database } from "./database.ts";

/** What the user chose for a session with flags. These choices still apply when the session is reopened. */
interface SessionChoices {
  model?: string;
  effort?: string;
  role?: string;
  /** The id of its `BranchRecord`, if it works on a branch of its own. */
  branch?: string;
  /** The permission mode in which the session last worked. It applies only when that work is recovered. */
  mode?: string;
  /** Set while the session is in a plan mode that the user switched to. */
  modeBeforePlan?: string;
  /** The deny and ask rules and the disabled tools from `--settings`. They apply again while work is interrupted. */
  restrictions?: { rules: object[]; disabledTools: string[] };
  budget?: { tokens?: number | null; costUsd?: number | null };
}

export interface SessionRecord {
  id: string;
  cwd: string;
  choices: SessionChoices;
  usedAt: number;
  /**
   * The id of the process scope that has the session open. If it is set while nobody holds the lease, that process
   * crashed. It is stored in the column `run`.
   */
  scopeId: string | null;
}

/** What a run's result holds that the other tables do not. */
export type RunEnding = Omit<RunResult, "session" | "usage" | "agents">;

/** Since when a session has worked with no terminal, and its newest warnings from that time. */
interface AbsenceRecord {
  since: number;
  warnings: string[];
}

type Row = Omit<SessionRecord, "choices"> & { choices: string };

const SELECT = "SELECT id, cwd, choices, used_at AS usedAt, run AS scopeId FROM sessions";
const PROMPTS = "SELECT body FROM agents JOIN mail ON recipient = agents.id WHERE kind = 'prompt' AND sender IS NULL";
const HAS_MAIL = "EXISTS (SELECT 1 FROM agents JOIN mail ON recipient = agents.id WHERE session = sessions.id)";
const NEWEST_MAIL = "(SELECT max(mail.id) FROM agents JOIN mail ON recipient = agents.id WHERE session = sessions.id)";

export class SessionTable {
  constructor(private readonly db: Database) {}

  readonly #fromRow = (row: Row): SessionRecord => ({ ...row, choices: this.db.decode(row.choices) });

  save({ id, cwd, choices, usedAt, scopeId }: SessionRecord): void {
    this.db.run(
      `INSERT INTO sessions (id, cwd, choices, used_at, run) VALUES (?, ?, ?, ?, ?)
       ON CONFLICT DO UPDATE SET choices = excluded.choices, used_at = excluded.used_at, run = excluded.run`,
      id,
      cwd,
      this.db.encode(choices),
      usedAt,
      scopeId,
    );
  }

  /**
   * The sessions in `cwd`, most recently used first. Leaves out sessions that never got a prompt, unless they go on with
   * no terminal, as for a slash command that waits for a confirmation.
   */
  recentIn(cwd: string, limit: number): SessionRecord[] {
    const isInUse = `(${HAS_MAIL} OR (run NOT NULL AND absence NOT NULL))`;
    const sql = `${SELECT} WHERE cwd = ? AND ${isInUse} ORDER BY used_at DESC, rowid DESC LIMIT ?`;
    return this.db.all<Row>(sql, cwd, limit).map(this.#fromRow);
  }

  /** The sessions that have had a prompt, newest first. Without `cwd`, those of every directory. */
  page(cwd: string | undefined, after: { usedAt: number; id: string } | undefined, limit: number): SessionRecord[] {
    const { usedAt = Number.MAX_SAFE_INTEGER, id = "" } = after ?? {};
    const sql = `${SELECT} WHERE cwd = coalesce(?, cwd) AND (used_at, id) < (?, ?) AND ${HAS_MAIL}
      ORDER BY used_at DESC, id DESC LIMIT ?`;
    return this.db.all<Row>(sql, cwd ?? null, usedAt, id, limit).map(this.#fromRow);
  }

  /** Every job begins with mail, so this tells whether one has begun whose ending is not stored. */
  hasMailSinceLastEnding(id: string): boolean {
    return this.db.count(`FROM sessions WHERE id = ? AND mail_at_last_ending IS NOT ${NEWEST_MAIL}`, id) > 0;
  }

  /** The sessions, in all directories, that may be open or have interrupted work. Most recently used first. */
  possiblyUnfinished(): SessionRecord[] {
    const hasAgents = "id IN (SELECT session FROM agents WHERE parent IS NOT NULL AND ended_at IS NULL)";
    const sql = `${SELECT} WHERE run IS NOT NULL OR last_ending ->> 'recoverable' OR ${hasAgents} ORDER BY used_at DESC`;
    return this.db.all<Row>(sql).map(this.#fromRow);
  }

  lastEndingOf(id: string): RunEnding | undefined {
    return this.db.bodies<RunEnding>("SELECT last_ending AS body FROM sessions WHERE id = ? AND body NOT NULL", id)[0];
  }

  saveLastEnding(id: string, ending: RunEnding): void {
    this.db.run(
      `UPDATE sessions SET last_ending = ?, mail_at_last_ending = ${NEWEST_MAIL} WHERE id = ?`,
      this.db.encode(ending),
      id,
    );
  }

  absenceOf(id: string): AbsenceRecord | undefined {
    return this.db.bodies<AbsenceRecord>("SELECT absence AS body FROM sessions WHERE id = ? AND body NOT NULL", id)[0];
  }

  saveAbsence(id: string, absence: AbsenceRecord | null): void {
    this.db.run("UPDATE sessions SET absence = ? WHERE id = ?", absence && this.db.encode(absence), id);
  }

  firstPromptOf(session: string): string {
    const row = this.db.get<{ body: string }>(`${PROMPTS} AND session = ? ORDER BY mail.id`, session);
    return row ? this.db.decode<{ text: string }>(row.body).text : "";
  }

  /** The user's prompts in all sessions in `cwd`, newest first. */
  promptsIn(cwd: string, limit: number): string[] {
    const sql = `${PROMPTS} AND session IN (SELECT id FROM sessions WHERE cwd = ?) ORDER BY mail.id DESC LIMIT ?`;
    return this.db.bodies<{ text: string }>(sql, cwd, limit).map(({ text }) => text);
  }

  get(id: string): SessionRecord | undefined {
    return this.db.all<Row>(`${SELECT} WHERE id = ?`, id).map(this.#fromRow)[0];
  }

  /** Most recently used first. */
  withIdPrefix(prefix: string): SessionRecord[] {
    return this.db.all<Row>(`${SELECT} WHERE instr(id, ?) = 1 ORDER BY used_at DESC`, prefix).map(this.#fromRow);
  }
}
