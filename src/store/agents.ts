import type { AgentState } from "../contract/states.ts";
import { type AgentSpec, hasAttempts } from "./agent-spec.ts";
import type { Database } from "./database.ts";

/** How a turn, or a whole agent, ended. "done" with a `note` means that it ended early, for example at `maxTurns`. */
export interface Outcome {
  state: "done" | "failed" | "stopped";
  answer: string;
  note: string | null;
  /** The agent ended early by its own word: its answer says that it cannot do its task. */
  isBlocked?: true;
}

export interface AgentRecord {
  id: string;
  session: string;
  parent: string | null;
  depth: number;
  /** Identifies the call that started the agent, so that repeating the call after a crash starts no second agent. */
  spawnKey: string | null;
  spec: AgentSpec;
  state: AgentState;
  outcome: Outcome | null;
  createdAt: number;
  startedAt: number | null;
  /**
   * Set when the agent has reported. An agent whose state is "stopped" or "paused" while this is `null` was
   * interrupted, and can be recovered.
   */
  endedAt: number | null;
  /** The time that the agent spent on earlier tasks, before it was resumed. */
  earlierMs: number;
  /**
   * An answer that the agent had already finished when more mail arrived. It stays at the top of the agent's report.
   */
  firstAnswer: string;
  /**
   * The user has paused the agent, which stays live and waits before its next model call. The `state` "paused" is
   * different: it means that the work is suspended and the agent is not live.
   */
  isPaused: boolean;
}

type Row = Omit<AgentRecord, "spec" | "outcome" | "isPaused"> & {
  spec: string;
  outcome: string | null;
  isPaused: number;
};

const SELECT = `SELECT id, session, parent, depth, spawn_key AS spawnKey, spec, state, outcome,
  created_at AS createdAt, started_at AS startedAt, ended_at AS endedAt,
  earlier_ms AS earlierMs, first_answer AS firstAnswer, is_paused AS isPaused FROM agents`;

/** A query for the ids of one agent and all its descendants. */
export const SUBTREE = `WITH RECURSIVE below (id) AS (SELECT ? UNION ALL SELECT agents.id FROM agents JOIN below ON parent = below.id)
  SELECT id FROM below`;

/** What changes as an agent works. */
export type AgentProgress = Pick<
  AgentRecord,
  "state" | "outcome" | "startedAt" | "endedAt" | "firstAnswer" | "isPaused"
>;

export class AgentTable {
  /** For the sessions that `labelled` was asked about: the ids of the agents that have, or had, each label. */
  readonly #idsByLabel = new Map<string, Map<string, Set<string>>>();

  constructor(private readonly db: Database) {}

  readonly #fromRow = (row: Row): AgentRecord => ({
    ...row,
    spec: this.db.decode(row.spec),
    outcome: this.db.decode(row.outcome ?? "null"),
    firstAnswer: this.db.decode(row.firstAnswer),
    isPaused: row.isPaused === 1,
  });

  save(agent: AgentRecord): void {
    this.#noteLabels(agent);
    this.db.run(
      `INSERT INTO agents (id, session, parent, depth, spawn_key, spec, state, outcome, created_at, started_at, ended_at,
         earlier_ms, first_answer, is_paused)
       VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
       ON CONFLICT (id) DO UPDATE SET session = excluded.session, parent = excluded.parent, depth = excluded.depth,
         spawn_key = excluded.spawn_key, spec = excluded.spec, state = excluded.state, outcome = excluded.outcome,
         started_at = excluded.started_at, ended_at = excluded.ended_at, earlier_ms = excluded.earlier_ms,
         first_answer = excluded.first_answer, is_paused = excluded.is_paused`,
      agent.id,
      agent.session,
      agent.parent,
      agent.depth,
      agent.spawnKey,
      this.db.encodeExactly(agent.spec, { ...agent.spec, cwd: undefined, authority: undefined }),
      agent.state,
      agent.outcome && this.db.encode(agent.outcome),
      agent.createdAt,
      agent.startedAt,
      agent.endedAt,
      agent.earlierMs,
      this.db.encode(agent.firstAnswer),
      Number(agent.isPaused),
    );
  }

  /** Much cheaper than `save`, as it encodes no spec and changes no index. */
  saveProgress(id: string, { state, outcome, startedAt, endedAt, firstAnswer, isPaused }: AgentProgress): void {
    this.db.run(
      "UPDATE agents SET state = ?, outcome = ?, started_at = ?, ended_at = ?, first_answer = ?, is_paused = ? WHERE id = ?",
      state,
      outcome && this.db.encode(outcome),
      startedAt,
      endedAt,
      this.db.encode(firstAnswer),
      Number(isPaused),
      id,
    );
  }

  find(id: string): AgentRecord | undefined {
    const row = this.db.get<Row>(`${SELECT} WHERE id = ?`, id);
    return row && this.#fromRow(row);
  }

  get(id: string): AgentRecord {
    const agent = this.find(id);
    if (!agent) throw new Error(`No agent has the id ${id}.`);
    return agent;
  }

  /**
   * The session's agents whose name or title, in lower case, is `label`. It may miss those that another process has
   * stored since the first call.
   */
  labelled(session: string, label: string): AgentRecord[] {
    if (!this.#idsByLabel.has(session)) {
      this.#idsByLabel.set(session, new Map());
      for (const agent of this.allIn(session)) this.#noteLabels(agent);
    }
    return [...(this.#idsByLabel.get(session)?.get(label) ?? [])]
      .flatMap((id) => this.find(id) ?? [])
      .filter((agent) => agent.session === session && labelsOf(agent).includes(label));
  }

  #noteLabels(agent: AgentRecord): void {
    const known = this.#idsByLabel.get(agent.session);
    if (known) for (const label of labelsOf(agent)) known.set(label, (known.get(label) ?? new Set()).add(agent.id));
  }

  has(id: string): boolean {
    return this.db.count("FROM agents WHERE id = ?", id) > 0;
  }

  withSpawnKey(key: string): AgentRecord | undefined {
    return this.db.all<Row>(`${SELECT} WHERE spawn_key = ?`, key).map(this.#fromRow)[0];
  }

  /** The agents that one tool call started. Their spawn keys begin with the call's key and a colon. */
  startedBy(callKey: string): AgentRecord[] {
    const sql = `${SELECT} WHERE spawn_key > ? AND spawn_key < ?`;
    return this.db.all<Row>(sql, `${callKey}:`, `${callKey};`).map(this.#fromRow);
  }

  mainOf(session: string): AgentRecord | undefined {
    return this.db.all<Row>(`${SELECT} WHERE session = ? AND parent IS NULL`, session).map(this.#fromRow)[0];
  }

  /** All but the main agent, in order of creation. */
  inSession(session: string): AgentRecord[] {
    return this.db
      .all<Row>(`${SELECT} WHERE session = ? AND parent IS NOT NULL ORDER BY number`, session)
      .map(this.#fromRow);
  }

  /** Those of `inSession` that are running or interrupted. */
  unendedIn(session: string): AgentRecord[] {
    const sql = `${SELECT} WHERE session = ? AND parent IS NOT NULL AND ended_at IS NULL ORDER BY number`;
    return this.db.all<Row>(sql, session).map(this.#fromRow);
  }

  /** The main agent, and then the others in order of creation. */
  allIn(session: string): AgentRecord[] {
    return [this.mainOf(session) ?? [], this.inSession(session)].flat();
  }

  /** Parents before their children. */
  descendantsOf(ancestor: string): AgentRecord[] {
    return this.childrenOf(ancestor).flatMap((child) => [child, ...this.descendantsOf(child.id)]);
  }

  /** The ids of those that are idle and not paused, in order of creation. */
  idleChildrenOf(parent: string): string[] {
    const sql = "SELECT id FROM agents WHERE parent = ? AND state = 'idle' AND NOT is_paused ORDER BY number";
    return this.db.all<{ id: string }>(sql, parent).map(({ id }) => id);
  }

  childrenOf(parent: string): AgentRecord[] {
    return this.db.all<Row>(`${SELECT} WHERE parent = ? ORDER BY number`, parent).map(this.#fromRow);
  }
}

const labelsOf = ({ spec }: AgentRecord) => [spec.name ?? spec.title, spec.title].map((label) => label.toLowerCase());

export const isInterrupted = ({ state, endedAt }: AgentRecord): boolean =>
  endedAt === null && (state === "stopped" || state === "paused");

/** Whether the agent is stored as running. After a crash this stays true until the session is next opened. */
export const isRunning = (agent: AgentRecord): boolean => agent.endedAt === null && !isInterrupted(agent);

/** Whether the agent really has a worktree of its own, and did not just ask for one. */
export const isIsolated = ({ spec }: AgentRecord): boolean =>
  spec.isolation === "worktree" && spec.worktreeObstacle === undefined && !hasAttempts(spec);
