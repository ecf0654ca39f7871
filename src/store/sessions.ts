import type { Database } from "./database.ts";

/** What the user chose for a session with flags. It holds when the session is reopened. */
interface SessionChoices {
  model?: string;
  effort?: string;
  role?: string;
  /** The mode in which it last worked. It holds only for recovering that work. */
  mode?: string;
  budget?: { tokens?: number | null; costUsd?: number | null };
}

export interface SessionRecord {
  id: string;
  cwd: string;
  choices: SessionChoices;
  usedAt: number;
  /** The run that has it open. Still set when nobody holds the lease, it is a run that crashed. */
  run: string | null;
}

type Row = Omit<SessionRecord, "choices"> & { choices: string };

const SELECT = "SELECT id, cwd, choices, used_at AS usedAt, run FROM sessions";
const PROMPTS = "SELECT body FROM agents JOIN mail ON recipient = agents.id WHERE kind = 'prompt' AND sender IS NULL";

export class SessionTable {
  constructor(private readonly db: Database) {}

  readonly #fromRow = (row: Row): SessionRecord => ({ ...row, choices: this.db.decode(row.choices) });

  save({ id, cwd, choices, usedAt, run }: SessionRecord): void {
    this.db.run(
      `INSERT INTO sessions (id, cwd, choices, used_at, run) VALUES (?, ?, ?, ?, ?)
       ON CONFLICT DO UPDATE SET choices = excluded.choices, used_at = excluded.used_at, run = excluded.run`,
      id,
      cwd,
      this.db.encode(choices),
      usedAt,
      run,
    );
  }

  /** Newest first, without those in which nothing was ever asked. */
  recentIn(cwd: string, limit: number): SessionRecord[] {
    const hasMail = "EXISTS (SELECT 1 FROM agents JOIN mail ON recipient = agents.id WHERE session = sessions.id)";
    const sql = `${SELECT} WHERE cwd = ? AND ${hasMail} ORDER BY used_at DESC, rowid DESC LIMIT ?`;
    return this.db.all<Row>(sql, cwd, limit).map(this.#fromRow);
  }

  firstPromptOf(session: string): string {
    const row = this.db.get<{ body: string }>(`${PROMPTS} AND session = ? ORDER BY mail.id`, session);
    return row ? this.db.decode<{ text: string }>(row.body).text : "";
  }

  /** What the user has asked in that directory, newest first. */
  promptsIn(cwd: string, limit: number): string[] {
    const sql = `${PROMPTS} AND session IN (SELECT id FROM sessions WHERE cwd = ?) ORDER BY mail.id DESC LIMIT ?`;
    return this.db.bodies<{ text: string }>(sql, cwd, limit).map(({ text }) => text);
  }

  get(id: string): SessionRecord | undefined {
    return this.db.all<Row>(`${SELECT} WHERE id = ?`, id).map(this.#fromRow)[0];
  }

  /** Newest first. */
  withIdPrefix(prefix: string): SessionRecord[] {
    return this.db.all<Row>(`${SELECT} WHERE instr(id, ?) = 1 ORDER BY used_at DESC`, prefix).map(this.#fromRow);
  }
}
