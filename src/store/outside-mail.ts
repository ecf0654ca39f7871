import { OUTSIDE_KEY_PREFIX } from "./agent-spec.ts";
import type { Database } from "./database.ts";
import { FOR_OUTSIDE, type Inbox, type Mail } from "./inbox.ts";

interface AgentRow {
  id: string;
  session: string;
  title: string;
  name: string | null;
  depth: number;
  endedAt: number | null;
}

const IN_LIST = "IN (SELECT value FROM json_each(?))";
const TO_PARENT = `FROM mail WHERE held = ${FOR_OUTSIDE} AND recipient IN
  (SELECT id FROM agents WHERE parent IS NULL AND session ${IN_LIST})`;

/** The agents that an outside parent has started, and its mail, which is kept apart in the main agent's inbox. */
export class OutsideMail {
  constructor(
    private readonly db: Database,
    private readonly inbox: Inbox,
  ) {}

  /** Those of all sessions in `cwd`, with their descendants, oldest first. */
  agentsIn(cwd: string): AgentRow[] {
    const sql = `WITH RECURSIVE found (id) AS (
        SELECT id FROM agents WHERE spawn_key GLOB '${OUTSIDE_KEY_PREFIX}*' AND session IN (SELECT id FROM sessions WHERE cwd = ?)
        UNION SELECT agents.id FROM agents JOIN found ON parent = found.id)
      SELECT id, session, spec ->> 'title' AS title, spec ->> 'name' AS name, depth, ended_at AS endedAt
      FROM agents WHERE id IN found ORDER BY number`;
    return this.db.all<AgentRow>(sql, cwd);
  }

  /** Oldest first, and without the bodies, which may be long. */
  list(sessions: readonly string[]): { id: number; sender: string; kind: Mail["kind"]; delivered: number }[] {
    return this.db.all(`SELECT id, sender, kind, delivered ${TO_PARENT} ORDER BY id`, JSON.stringify(sessions));
  }

  /**
   * Stores a prompt that the main agent never reads, and returns its id. As any prompt does, it gives the session a
   * title, and marks where a job begins for `/undo` and for `subagents.maxAgents`.
   */
  beginJob(main: string, text: string): number {
    return this.db.transaction(() => {
      this.inbox.post(main, null, { kind: "prompt", text });
      const id = this.inbox.lastTask(main, Number.MAX_SAFE_INTEGER)?.id ?? 0;
      this.db.run("UPDATE mail SET delivered = 1 WHERE id = ?", id);
      return id;
    });
  }

  /** For a job none of whose tasks could start. */
  withdrawJob(id: number): void {
    this.db.run("DELETE FROM mail WHERE id = ?", id);
  }
}
