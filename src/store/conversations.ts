import { hash } from "node:crypto";
import { parseJson } from "../base/json.ts";
import type { Database } from "./database.ts";

export interface StoredConversation<Prefix, Message> {
  id: number;
  /** The fixed start of every request: the system prompt and the tools. */
  prefix: Prefix;
  /** The same for all conversations with this prefix. */
  prefixHash: string;
  /** In a fork, the first `inherited` messages come from the conversation `forkOf`. */
  messages: Message[];
  inherited: number;
  forkOf: number | null;
  /** The last tool call with side effects that began to run. */
  startedCall: string | null;
}

export interface StoredMessage<Message> {
  id: number;
  conversation: number;
  message: Message;
}

/** A conversation up to and including the message with the id `upTo`, or else to its end. */
export interface ConversationPoint {
  conversation: number;
  upTo?: number;
}

/** `isContinuation`: the conversation is a fork of one of the same agent's, as after a rewind. */
type Section = Required<ConversationPoint> & { isContinuation: boolean };

type Row = Omit<StoredConversation<string, never>, "messages"> & { agent: string; forkAfter: number };

/** Enough for the roles that work side by side. */
const SHARED_PREFIXES = 16;

const NEWEST = Number.MAX_SAFE_INTEGER;

/** Conversations are append-only. Compaction and a rewind start a new one for the same agent, and the old one is kept. */
export class ConversationTable {
  /** Told of each write as it is made. */
  observer?: {
    onStart(agent: string, conversation: number, prefix: unknown): void;
    onAppend(conversation: number, message: unknown): void;
  };

  /** The latest prefixes, by their JSON. Siblings share one object, so what is worked out from it is worked out once. */
  readonly #prefixes = new Map<string, { prefix: unknown; prefixHash: string }>();

  constructor(private readonly db: Database) {}

  start<Prefix, Message>(agent: string, prefix: Prefix): StoredConversation<Prefix, Message> {
    const body = this.db.encode(prefix);
    const shared = this.#shared<Prefix>(body, JSON.parse);
    const { prefixHash } = shared;
    return this.db.transaction(() => {
      this.db.run("INSERT OR IGNORE INTO prefixes (hash, body) VALUES (?, ?)", prefixHash, body);
      const id = this.db.run("INSERT INTO conversations (agent, prefix) VALUES (?, ?)", agent, prefixHash);
      this.observer?.onStart(agent, id, JSON.parse(body));
      return { id, ...shared, messages: [], inherited: 0, forkOf: null, startedCall: null };
    });
  }

  /** Starts a conversation that refers to `source` as it is now, and copies nothing. Returns its id. */
  fork(agent: string, source: StoredConversation<unknown, unknown>): number {
    const sql = `INSERT INTO conversations (agent, prefix, fork_of, inherited, fork_after)
      VALUES (?, ?, ?, ?, (SELECT ifnull(max(id), 0) FROM messages WHERE conversation = ?))`;
    return this.db.run(sql, agent, source.prefixHash, source.id, source.messages.length, source.id);
  }

  /** Makes a fork at that point the newest conversation of the same agent. Returns its id. */
  continueFrom({ conversation, upTo = NEWEST }: ConversationPoint): number {
    const sql = `WITH own AS (SELECT id FROM messages WHERE conversation = ? AND id <= ?)
      INSERT INTO conversations (agent, prefix, fork_of, inherited, fork_after, started_call)
      SELECT agent, prefix, id, inherited + (SELECT count(*) FROM own), (SELECT ifnull(max(id), 0) FROM own), started_call
      FROM conversations WHERE id = ?`;
    return this.db.run(sql, conversation, upTo, conversation);
  }

  newestIdOf(agent: string): number | null {
    const sql = "SELECT max(id) AS id FROM conversations WHERE agent = ?";
    return this.db.get<{ id: number | null }>(sql, agent)?.id ?? null;
  }

  /** The agent's newest conversation. Throws if any part of it is damaged. */
  newestOf<Prefix, Message>(agent: string): StoredConversation<Prefix, Message> | null {
    const newest = this.newestIdOf(agent);
    return newest === null ? null : this.#load(newest);
  }

  get<Prefix, Message>(id: number): StoredConversation<Prefix, Message> {
    return this.#load(id);
  }

  /** The agent's own messages, one list for each of its conversations. */
  historyOf<Message>(agent: string): Message[][] {
    const conversations = this.db.all<{ id: number }>(
      "SELECT id FROM conversations WHERE agent = ? ORDER BY id",
      agent,
    );
    return conversations.map(({ id }) => this.#ownMessages(id));
  }

  /**
   * The agent's own messages, across compactions, that are newer than the one with the id `after`. What a rewind has left
   * behind is not among them. With `newest`, they are those that lead to that conversation's end.
   */
  messagesAfter<Message>(agent: string, after: number, newest?: number): StoredMessage<Message>[] {
    const sql = "SELECT id, body FROM messages WHERE conversation = ? AND id > ? AND id <= ? ORDER BY id";
    return this.#pathTo(agent, newest).flatMap(({ conversation, upTo }) =>
      this.db
        .all<{ id: number; body: string }>(sql, conversation, after, upTo)
        .map(({ id, body }) => ({ id, conversation, message: decode<Message>(conversation, body) })),
    );
  }

  /**
   * The provider's last token count for the agent's newest conversation. `null` until that conversation has a reply.
   */
  contextTokensOf(agent: string): number | null {
    const sql = `SELECT body ->> 'contextTokens' AS tokens FROM messages
      WHERE conversation = ? AND id <= ? AND tokens IS NOT NULL ORDER BY id DESC`;
    for (const { conversation, upTo, isContinuation } of this.#pathTo(agent).reverse()) {
      const tokens = this.db.get<{ tokens: number }>(sql, conversation, upTo)?.tokens ?? null;
      if (tokens !== null || !isContinuation) return tokens;
    }
    return null;
  }

  /** How often the agent's conversation has been switched to another point of its history. */
  countSwitches(agent: string): number {
    const own = "FROM conversations WHERE agent = ?";
    return this.db.count(`${own} AND fork_of IN (SELECT id ${own})`, agent, agent);
  }

  /** Returns the message as stored, so that what is sent now and after a restart is the same. */
  append<Message>(conversation: number, message: Message): Message {
    const body = this.db.encode(message);
    this.db.run("INSERT INTO messages (conversation, body) VALUES (?, ?)", conversation, body);
    this.observer?.onAppend(conversation, JSON.parse(body));
    return JSON.parse(body);
  }

  lastReplyOf<Message>(agent: string): Message | undefined {
    const sql = `SELECT body FROM messages WHERE conversation IN (SELECT id FROM conversations WHERE agent = ?)
      AND body ->> 'role' = 'assistant' ORDER BY id DESC LIMIT 1`;
    return this.db.bodies<Message>(sql, agent)[0];
  }

  markStarted(conversation: number, call: string): void {
    this.db.run("UPDATE conversations SET started_call = ? WHERE id = ?", this.db.encode(call), conversation);
  }

  /** The sections of the agent's conversations that lead to the end of `newest`, oldest first. */
  #pathTo(agent: string, newest = NEWEST): Section[] {
    const sql = `SELECT id, fork_of AS forkOf, fork_after AS forkAfter FROM conversations
      WHERE agent = ? AND id <= ? ORDER BY id DESC`;
    const rows = this.db.all<Pick<Row, "id" | "forkOf" | "forkAfter">>(sql, agent, newest);
    const own = new Set<number | null>(rows.map(({ id }) => id));
    const path: Section[] = [];
    // A continuation follows its source. A compaction follows the conversation that was the newest at the time.
    let source: { id: number | null; upTo: number } | undefined;
    for (const { id, forkOf, forkAfter } of rows) {
      if (source && source.id !== id) continue;
      path.push({ conversation: id, upTo: source?.upTo ?? NEWEST, isContinuation: own.has(forkOf) });
      source = own.has(forkOf) ? { id: forkOf, upTo: forkAfter } : undefined;
    }
    return path.reverse();
  }

  /** Loads a conversation as it was when the message with the id `upTo` was its newest. */
  #load<Prefix, Message>(id: number, upTo = NEWEST): StoredConversation<Prefix, Message> & { agent: string } {
    const row = this.db.get<Row>(
      `SELECT id, agent, hash AS prefixHash, body AS prefix, fork_of AS forkOf, fork_after AS forkAfter, inherited,
       started_call AS startedCall FROM conversations JOIN prefixes ON hash = conversations.prefix WHERE id = ?`,
      id,
    );
    if (!row) throw damagedError(id);
    const source = row.forkOf === null ? null : this.#load<Prefix, Message>(row.forkOf, row.forkAfter);
    const inherited = source?.messages ?? [];
    if (inherited.length !== row.inherited) throw damagedError(id);
    const messages = [...inherited, ...this.#ownMessages<Message>(id, upTo)];
    // What an agent takes over from its own earlier conversation is not inherited from another agent.
    const origin = source?.agent === row.agent && { inherited: source.inherited, forkOf: source.forkOf };
    const startedCall = decode<string | null>(id, row.startedCall ?? "null");
    const { prefix } = this.#shared<Prefix>(row.prefix, (json) => decode(id, json));
    return { ...row, ...origin, prefix, messages, startedCall };
  }

  #shared<Prefix>(body: string, parse: (json: string) => Prefix): { prefix: Prefix; prefixHash: string } {
    let shared = this.#prefixes.get(body);
    if (!shared) {
      shared = { prefix: parse(body), prefixHash: hash("sha256", body).slice(0, 32) };
      if (this.#prefixes.size === SHARED_PREFIXES) this.#prefixes.clear();
      this.#prefixes.set(body, shared);
    }
    return { ...shared, prefix: shared.prefix as Prefix };
  }

  #ownMessages<Message>(id: number, upTo = NEWEST): Message[] {
    const sql = "SELECT body FROM messages WHERE conversation = ? AND id <= ? ORDER BY id";
    return this.db.all<{ body: string }>(sql, id, upTo).map(({ body }) => decode(id, body));
  }
}

const damagedError = (id: number) =>
  new Error(
    `The stored conversation ${id} is damaged and cannot be read. Start a new session. "covey doctor" checks the rest.`,
  );

function decode<Value>(conversation: number, json: string): Value {
  const value = parseJson(json);
  if (value === undefined) throw damagedError(conversation);
  return value as Value;
}
