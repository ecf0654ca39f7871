import { isUsed, NO_TOKENS, sumUsage, type Tokens, type Usage } from "../base/usage.ts";
import { SUBTREE } from "./agents.ts";
import type { Database } from "./database.ts";

export interface FailedCommand {
  command: string;
  /** Such as "exit code 1" or "timed out". */
  how: string;
}

/** What Covey records about one tool call. */
export interface ToolFacts {
  /** `null` for what a background job did after its call had returned. */
  tool: string | null;
  /** Paths inside the agent's working directory are relative to it. */
  filesChanged?: string[];
  failedCommand?: FailedCommand;
  /** The worktree that the agent worked in, if any. */
  worktree?: string;
  /** The call was not allowed. */
  refused?: boolean;
  /** What the sandbox blocked of an external agent, which is not told so and cannot report it. */
  blocked?: string[];
}

export interface Activity {
  toolCalls: number;
  refusedCalls: number;
  filesChanged: string[];
  failedCommands: FailedCommand[];
  blockedBySandbox?: string[];
}

export interface Span {
  startedAt: number;
  endedAt: number;
}

/** A period that an agent spent on one thing. `label` is the model's or the tool's name, and empty for a wait. */
export interface TimelineSpan extends Span {
  kind: "queued" | "model" | "tool" | "merge";
  label: string;
}

// One call without a price makes the sum unknown, rather than too low. An external agent's turn without tokens did not
// report them.
const SUM_USAGE = `SELECT total(input) AS input, total(output) AS output,
  total(cache_read) AS cacheRead, total(cache_write) AS cacheWrite,
  iif(count(cost_usd) = count(*), round(sum(cost_usd), 10), NULL) AS costUsd,
  round(total(cost_usd), 10) AS knownCostUsd, total(model GLOB 'acp/*') AS externalTurns,
  total(model GLOB 'acp/*' AND input + output + cache_read + cache_write = 0) AS uncountedTurns FROM model_calls`;

/** A query for the ids of one agent and all its ancestors. */
const LINEAGE = `WITH RECURSIVE above (id) AS (SELECT ? UNION ALL SELECT parent FROM agents JOIN above USING (id))
  SELECT id FROM above`;

// As in the index `changes_by_worktree`.
const MAY_CHANGE_FILES = "json_valid(facts) AND (facts ->> 'tool' = 'bash' OR facts ->> '$.filesChanged[0]' NOT NULL)";

type UsageRow = Usage & { knownCostUsd: number; externalTurns: number; uncountedTurns: number };

/** Records each agent's model calls, tool calls and waits. */
export class Ledger {
  /** Told of each call as it is recorded. */
  observer?: {
    onModelCall(model: string, usage: Usage, span: Span): void;
    onToolCall(agent: string, facts: ToolFacts, span: Span): void;
  };

  /** See `keepTotalUnder`. A total is `null` until it is read, and again when it has to be added up anew. */
  readonly #keptTotals = new Map<string, Usage | null>();

  constructor(private readonly db: Database) {}

  /**
   * `session` is the session that paid for the call. That stays so if the agent is later resumed in another session.
   */
  addModelCall(session: string, agent: string, model: string, usage: Usage, span: Span): void {
    this.db.run(
      `INSERT INTO model_calls
       (session, agent, model, input, output, cache_read, cache_write, cost_usd, started_at, ended_at)
       VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
      session,
      agent,
      model,
      usage.input,
      usage.output,
      usage.cacheRead,
      usage.cacheWrite,
      usage.costUsd,
      span.startedAt,
      span.endedAt,
    );
    this.#addToKeptTotals(agent, model.startsWith("acp/") ? null : usage);
    this.observer?.onModelCall(model, usage, span);
  }

  /** An external agent's turn is one entry, which grows as the agent reports. */
  updateLastModelCall(agent: string, { input, output, cacheRead, cacheWrite, costUsd }: Usage, endedAt: number): void {
    const sql = `UPDATE model_calls SET input = ?, output = ?, cache_read = ?, cache_write = ?, cost_usd = ?, ended_at = ?
      WHERE rowid = (SELECT max(rowid) FROM model_calls WHERE agent = ?)`;
    this.db.run(sql, input, output, cacheRead, cacheWrite, costUsd, endedAt, agent);
    this.#addToKeptTotals(agent, null);
  }

  addToolCall(agent: string, facts: ToolFacts, span: Span): void {
    const sql = "INSERT INTO tool_calls (agent, facts, started_at, ended_at) VALUES (?, ?, ?, ?)";
    this.db.run(sql, agent, this.db.encode(facts), span.startedAt, span.endedAt);
    this.observer?.onToolCall(agent, facts, span);
  }

  addWait(agent: string, kind: "queued" | "merge", { startedAt, endedAt }: Span): void {
    const sql = "INSERT INTO waits (agent, kind, started_at, ended_at) VALUES (?, ?, ?, ?)";
    this.db.run(sql, agent, kind, startedAt, endedAt);
  }

  timelineOf(agent: string): TimelineSpan[] {
    const spanColumns = "started_at AS startedAt, ended_at AS endedAt";
    return this.db.all<TimelineSpan>(
      `SELECT kind, '' AS label, ${spanColumns} FROM waits WHERE agent = ?
       UNION ALL SELECT 'model', model, ${spanColumns} FROM model_calls WHERE agent = ?
       UNION ALL SELECT 'tool', facts ->> 'tool' AS tool, ${spanColumns} FROM tool_calls WHERE agent = ? AND tool IS NOT NULL
       ORDER BY startedAt`,
      agent,
      agent,
      agent,
    );
  }

  lastBillOf(agent: string): Tokens | undefined {
    const sql = `SELECT input, output, cache_read AS cacheRead, cache_write AS cacheWrite FROM model_calls
      WHERE agent = ? ORDER BY rowid DESC LIMIT 1`;
    return this.db.get<Tokens>(sql, agent);
  }

  usageOfAgent(agent: string): Usage {
    return this.#usageWhere("agent = ?", agent);
  }

  /** The usage of the agent and all its descendants. */
  usageUnder(agent: string): Usage {
    const total = this.#keptTotals.get(agent) ?? this.#usageWhere(`agent IN (${SUBTREE})`, agent);
    if (this.#keptTotals.has(agent)) this.#keptTotals.set(agent, total);
    return { ...total };
  }

  /**
   * Keeps `usageUnder` of a group in memory until `dropTotalUnder`, since it is read at each of the group's steps. Only
   * for a group that runs in this process, so that no other records its calls.
   */
  keepTotalUnder(group: string): void {
    this.#keptTotals.set(group, null);
  }

  dropTotalUnder(group: string): void {
    this.#keptTotals.delete(group);
  }

  /** With a `usage` of `null`, the totals above the agent are added up anew at their next read. */
  #addToKeptTotals(agent: string, usage: Usage | null): void {
    if (![...this.#keptTotals.values()].some(Boolean)) return;
    for (const { id } of this.db.all<{ id: string }>(LINEAGE, agent)) {
      const total = this.#keptTotals.get(id);
      if (total) this.#keptTotals.set(id, usage && plus(total, usage));
    }
  }

  usageOfSession(session: string): Usage {
    // SQL has no sum of no rows, but a session that has called no model has cost nothing.
    const hasCalls = this.db.get("SELECT 1 FROM model_calls WHERE session = ?", session) !== undefined;
    return hasCalls ? this.#usageWhere("session = ?", session) : { ...NO_TOKENS, costUsd: 0 };
  }

  #usageWhere(condition: string, id: string): Usage {
    const row = this.db.get(`${SUM_USAGE} WHERE ${condition}`, id) as UsageRow;
    const { knownCostUsd, externalTurns, uncountedTurns, ...usage } = row;
    return {
      ...usage,
      ...(usage.costUsd === null && externalTurns > 0 && { knownCostUsd }),
      ...(uncountedTurns > 0 && { hasUnknownTokens: true }),
    };
  }

  lastActiveAt(agent: string): number | null {
    const ends =
      "SELECT ended_at FROM model_calls WHERE agent = ? UNION ALL SELECT ended_at FROM tool_calls WHERE agent = ?";
    return this.db.get<{ at: number | null }>(`SELECT max(ended_at) AS at FROM (${ends})`, agent, agent)?.at ?? null;
  }

  /**
   * The files that a session's agents changed in `worktree` (with `null`, in the user's checkout), and when their
   * commands ran. `edited` lists only the files changed by the `write` and `edit` tools.
   */
  changesIn(session: string, worktree: string | null): { files: string[]; edited: string[]; commands: Span[] } {
    // A CROSS JOIN starts from its left table. A worktree has few calls, but the user's checkout has every session's.
    const tables = worktree === null ? "agents CROSS JOIN tool_calls" : "tool_calls CROSS JOIN agents";
    const calls = this.db
      .all<Span & { facts: string }>(
        `SELECT facts, tool_calls.started_at AS startedAt, tool_calls.ended_at AS endedAt
         FROM ${tables} ON agents.id = agent WHERE session = ? AND facts ->> 'worktree' IS ? AND ${MAY_CHANGE_FILES}`,
        session,
        worktree,
      )
      .map(({ facts, ...span }) => ({ ...this.db.decode<ToolFacts>(facts), span }));
    return {
      files: [...new Set(calls.flatMap((call) => call.filesChanged ?? []))],
      edited: calls.flatMap(({ tool, filesChanged = [] }) => (tool === "write" || tool === "edit" ? filesChanged : [])),
      commands: calls.flatMap(({ tool, refused, span }) => (tool === "bash" && !refused ? span : [])),
    };
  }

  activityOf(agent: string): Activity {
    const calls: ToolFacts[] = this.db
      .all<{ facts: string }>("SELECT facts FROM tool_calls WHERE agent = ? ORDER BY rowid", agent)
      .map((row) => this.db.decode(row.facts));
    const blocked = new Set(calls.flatMap((call) => call.blocked ?? []));
    return {
      ...(blocked.size > 0 && { blockedBySandbox: [...blocked] }),
      toolCalls: calls.filter((call) => call.tool).length,
      refusedCalls: calls.filter((call) => call.refused).length,
      filesChanged: [...new Set(calls.flatMap((call) => call.filesChanged ?? []))],
      failedCommands: calls.flatMap((call) => call.failedCommand ?? []),
    };
  }
}

/** As `SUM_USAGE` would add one more call. `null` in the cases whose rules only that knows. */
function plus(total: Usage, call: Usage): Usage | null {
  if (!isUsed(total) || !isUsed(call) || total.knownCostUsd !== undefined) return null;
  const sum = sumUsage([total, call]);
  if (sum.costUsd === null) return total.costUsd === null ? sum : null;
  return { ...sum, costUsd: Number(sum.costUsd.toFixed(10)) };
}
