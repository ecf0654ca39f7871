import { SUBTREE } from "./agents.ts";
import type { Database } from "./database.ts";

export interface Amount {
  tokens: number;
  costUsd: number;
}

/**
 * Stores the worst-case cost of each model call whose usage is unknown: the call is in flight, broke off, or was lost
 * in a crash.
 */
export class Reservations {
  constructor(private readonly db: Database) {}

  /** The account is the id of the session, or of a group with a budget of its own. Returns the reservation's id. */
  add(session: string, account: string, { tokens, costUsd }: Amount): number {
    const sql = "INSERT INTO reservations (session, account, tokens, cost_usd) VALUES (?, ?, ?, ?)";
    return this.db.run(sql, session, account, tokens, costUsd);
  }

  remove(id: number): void {
    this.db.run("DELETE FROM reservations WHERE id = ?", id);
  }

  /** What a session or a group is known to have spent, and the sum of its reservations. */
  chargedTo(session: string, account: string): { billed: Amount; unbilled: Amount } {
    const sum = (tokens: string, from: string, id: string) => ({
      ...(this.db.get(`SELECT total(${tokens}) AS tokens, total(cost_usd) AS costUsd FROM ${from}`, id) as Amount),
    });
    const calls = `model_calls WHERE ${account === session ? "session = ?" : `agent IN (${SUBTREE})`}`;
    return {
      billed: sum("input + output + cache_read + cache_write", calls, account),
      unbilled: sum("tokens", "reservations WHERE account = ?", account),
    };
  }
}
