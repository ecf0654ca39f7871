import type { Usage } from "../base/usage.ts";
import type { ProofSummary } from "../contract/describe-proof.ts";
import type { ShellEntry } from "../contract/entries.ts";
import { OUTSIDE_KEY_PREFIX, VERIFIER_KEY_PREFIX } from "./agent-spec.ts";
import type { Outcome } from "./agents.ts";
import type { Database } from "./database.ts";
import type { Activity } from "./ledger.ts";
import type { StoredProof } from "./proof.ts";
import type { WorktreeRecord } from "./worktrees.ts";

/** What a parent gets when a child ends: the child's answer, and what Covey itself recorded of its activity. */
export interface Report extends Outcome, Activity {
  id: string;
  title: string;
  role: string;
  usage: Usage;
  elapsedMs: number;
  /** How many messages to the child were still unread when it ended. */
  delayedMessages: number;
  /** Why the child worked in its parent's directory, although it should have had a worktree. */
  obstacle?: string;
  /** The child's work was to be verified, which the `obstacle` prevented. */
  isUnverified?: boolean;
  worktree?: WorktreeSummary;
  /** Other kept worktrees: those of the child's descendants, and those that it made with `enter_worktree`. */
  alsoKept?: WorktreeSummary[];
  /** The files outside its scope that a child without a worktree has changed. */
  strays?: string[];
  /** Set on the copy for an agent that comes after the child. That mail is from Covey, and has no sender. */
  isOfLeader?: true;
  /** What the merges from those other worktrees showed. */
  alsoMerged?: ProofSummary;
  /** For a task with `attempts`: a line on the choice, and one for each attempt that was not chosen. */
  attempts?: string[];
}

export type WorktreeSummary = Pick<
  WorktreeRecord,
  "id" | "title" | "path" | "patch" | "outcome" | "reason" | "setupFailure" | "notes" | "proof"
>;

/** A file, folder or image that a prompt names, as the model gets it. */
export interface Attachment {
  text: string;
  /** As the prompt has it. Missing if the text only says why a file was left out. */
  path?: string;
  image?: { mediaType: string; base64: string };
  /** The lines that the text shows, from `first` up to `next`, which is `null` at the end of the file. */
  read?: { file: string; digest: string; first: number; next: number | null };
}

/** The content of one piece of mail. */
export type Letter =
  /** `attachments` is kept only until the prompt is delivered. `attached` has their paths, and stays. */
  | { kind: "prompt"; text: string; attachments?: Attachment[]; attached?: string[] }
  | { kind: "report"; report: Report }
  /** From the user or another agent. Covey sets `title` to the sender's title, or within a group to its member name. */
  | { kind: "message"; text: string; title: string; inGroup?: true; isTask?: boolean }
  /** A persistent agent's answer at the end of a turn. `unmerged` is its worktree, if that was not merged. */
  | {
      kind: "answer";
      text: string;
      title: string;
      isForTask: boolean;
      hasNextPrompt: boolean;
      isBlocked?: true;
      unmerged?: WorktreeSummary;
      strays?: Report["strays"];
      /** Set if the turn's work was merged. */
      proof?: StoredProof;
    }
  /** `key` identifies the tool call that asked, so that repeating the call after a crash does not ask twice. */
  | { kind: "question"; text: string; title: string; key: string }
  /** From Covey: the recipient's work or answer was rejected, and the recipient must fix it. */
  | { kind: "rework"; text: string }
  /** The user asks for the recipient's conversation to be compacted. The model never sees this letter. */
  | { kind: "compact" }
  /** From Covey. A notice does not wake the recipient, and is delivered with the next other mail. */
  | {
      kind: "notice";
      text: string;
      /** It accompanies the prompt that is posted next, and a rewind drops it with that prompt. */
      isForNextPrompt?: true;
      /** The number of the undo or redo that it tells of. */
      checkpoint?: number;
      /** The user's own command that it tells of. */
      shell?: ShellEntry;
    };

/** A stored letter. A `sender` of `null` is the user, or Covey. */
export type Mail = Letter & { id: number; sender: string | null };

/** Mail without its content. */
export type Envelope = Pick<Mail, "id" | "sender" | "kind">;

type Row = Envelope & { body: string };

export const isTask = (letter: Letter): boolean =>
  letter.kind === "prompt" || (letter.kind === "message" && letter.isTask === true);

export const attachmentsOf = (letter: Letter): Attachment[] => (letter.kind === "prompt" && letter.attachments) || [];

// `delivered` is 1 once mail is read, and 2 once a persistent agent has also answered it. It is -1 while a rewind
// has set the mail aside.
const UNDELIVERED = "recipient = ? AND delivered = 0";

// As in the index `tasks_by_recipient`. Queries write `+delivered`, so that SQLite does not prefer the other index.
const IS_TASK = "(kind = 'prompt' OR (kind = 'message' AND json_valid(body) AND body ->> 'isTask'))";

/** The value of `held` for mail that is for an outside parent. It is never released to the main agent. */
export const FOR_OUTSIDE = 2;

/** The `mail` table, which holds every agent's inbox. */
export class Inbox {
  constructor(private readonly db: Database) {}

  readonly #fromRow = ({ body, ...row }: Row): Mail => ({ ...row, ...this.db.decode<Letter>(body) });

  /** Held mail is not pending until it is released. */
  post(recipient: string, sender: string | null, { kind, ...body }: Letter, { held = false } = {}): void {
    const sql = "INSERT INTO mail (recipient, sender, kind, body, held) VALUES (?, ?, ?, ?, ?)";
    const insert = (how: number) => this.db.run(sql, recipient, sender, kind, this.db.encode(body), how);
    if (!sender || kind === "prompt" || !this.isForOutside(recipient, sender)) return void insert(Number(held));
    this.db.transaction(() => {
      insert(FOR_OUTSIDE);
      // The main agent gets a copy if the user ever writes to it.
      if (kind !== "question") insert(1);
    });
  }

  /** Whether the recipient is a main agent, and the sender works for an outside parent. */
  isForOutside(recipient: string, sender: string): boolean {
    const sql = `WITH RECURSIVE above AS (SELECT parent, spawn_key FROM agents WHERE id = ?
        UNION ALL SELECT agents.parent, agents.spawn_key FROM agents JOIN above ON id = above.parent)
      SELECT 1 FROM above WHERE parent = ? AND spawn_key GLOB '${OUTSIDE_KEY_PREFIX}*'`;
    return this.db.get(sql, sender, recipient) !== undefined;
  }

  /** Marks all read mail as answered, and returns it. Call this in the transaction that posts the answer. */
  markAnswered(recipient: string): Mail[] {
    const sql = "UPDATE mail SET delivered = 2 WHERE recipient = ? AND delivered = 1 RETURNING id, sender, kind, body";
    return this.db.all<Row>(sql, recipient).map(this.#fromRow);
  }

  /** Whether a persistent agent has read mail that it has not answered yet. */
  owesAnswer(recipient: string): boolean {
    return this.db.get("SELECT 1 FROM mail WHERE recipient = ? AND delivered = 1", recipient) !== undefined;
  }

  countUnread(recipient: string): number {
    return this.db.count(`FROM mail WHERE ${UNDELIVERED} AND kind != 'notice'`, recipient);
  }

  /** Oldest first. */
  pending(recipient: string): Mail[] {
    return this.db
      .all<Row>(`SELECT id, sender, kind, body FROM mail WHERE ${UNDELIVERED} AND held = 0 ORDER BY id`, recipient)
      .map(this.#fromRow);
  }

  /** As `pending`, for a reader that may have room for only a few of thousands. */
  pendingEnvelopes(recipient: string): Envelope[] {
    return this.db.all(`SELECT id, sender, kind FROM mail WHERE ${UNDELIVERED} AND held = 0 ORDER BY id`, recipient);
  }

  /** The pending reports of those senders, oldest first. */
  pendingReports(recipient: string, senders: readonly string[]): Envelope[] {
    const sql = `SELECT id, sender, kind FROM mail
      WHERE ${UNDELIVERED} AND held = 0 AND kind = 'report' AND sender IN (SELECT value FROM json_each(?))`;
    return this.db.all<Envelope>(sql, recipient, JSON.stringify(senders)).sort((a, b) => a.id - b.id);
  }

  readonly open = ({ id }: Envelope): Mail =>
    this.#fromRow(this.db.get("SELECT id, sender, kind, body FROM mail WHERE id = ?", id) as Row);

  /** As `pending`, but with the mail that is held. */
  unread(recipient: string): Mail[] {
    const sql = `SELECT id, sender, kind, body FROM mail WHERE ${UNDELIVERED} AND held != ${FOR_OUTSIDE} ORDER BY id`;
    return this.db.all<Row>(sql, recipient).map(this.#fromRow);
  }

  withIds(ids: readonly number[]): Mail[] {
    const sql = "SELECT id, sender, kind, body FROM mail WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id";
    return this.db.all<Row>(sql, JSON.stringify(ids)).map(this.#fromRow);
  }

  /** Whether mail of `kind` is pending. Without `kind`, whether any mail that wakes an agent is pending. */
  hasPending(recipient: string, kind?: Letter["kind"]): boolean {
    // The plus keeps SQLite from planning the query again for each kind, to see whether a partial index fits.
    const sql = `SELECT 1 FROM mail WHERE ${UNDELIVERED} AND held = 0 AND kind ${kind ? "=" : "!="} +?`;
    return this.db.get(sql, recipient, kind ?? "notice") !== undefined;
  }

  hasPendingBesidesReports(recipient: string): boolean {
    const sql = `SELECT 1 FROM mail WHERE ${UNDELIVERED} AND held = 0 AND kind NOT IN ('notice', 'report')`;
    return this.db.get(sql, recipient) !== undefined;
  }

  /** Call this in the transaction that puts the mail into the recipient's conversation. */
  markDelivered(mail: readonly Mail[]): void {
    for (const { id } of mail) this.db.run("UPDATE mail SET delivered = 1 WHERE id = ?", id);
    // The conversation has them now, and every start reads the prompts for its history.
    for (const { id } of mail.filter((item) => attachmentsOf(item).length > 0))
      this.db.run("UPDATE mail SET body = json_remove(body, '$.attachments') WHERE id = ?", id);
  }

  /** For mail that was read by work that is lost. */
  markUnread(ids: readonly number[]): void {
    for (const id of ids) this.db.run("UPDATE mail SET delivered = 0 WHERE id = ?", id);
  }

  /** Deletes the prompts that the agent has not read, and returns their texts, oldest first. */
  withdrawPrompts(recipient: string): string[] {
    const sql = `DELETE FROM mail WHERE ${UNDELIVERED} AND kind = 'prompt' RETURNING id, body`;
    const rows = this.db.all<{ id: number; body: string }>(sql, recipient);
    return rows.sort((a, b) => a.id - b.id).map(({ body }) => this.db.decode<{ text: string }>(body).text);
  }

  /** Deletes the sender's unread letters of `kind`. Use it when they are out of date. */
  withdraw(recipient: string, sender: string, kind: Letter["kind"]): void {
    this.db.run(`DELETE FROM mail WHERE ${UNDELIVERED} AND sender = ? AND kind = +?`, recipient, sender, kind);
  }

  releaseAll(recipient: string): void {
    this.db.run(`UPDATE mail SET held = 0 WHERE ${UNDELIVERED} AND held = 1`, recipient);
  }

  /**
   * Releases the oldest `max` undelivered messages and holds the rest. Messages within a group are left alone. Returns
   * how many were released.
   */
  limitPendingMessages(recipient: string, max: number): number {
    const sql = `SELECT id FROM mail WHERE ${UNDELIVERED} AND kind = 'message' AND body ->> 'inGroup' IS NULL ORDER BY id`;
    const messages = this.db.all<{ id: number }>(sql, recipient);
    for (const [index, { id }] of messages.entries())
      this.db.run("UPDATE mail SET held = ? WHERE id = ?", Number(index >= max), id);
    return Math.min(max, messages.length);
  }

  delayedMessages(recipient: string): number {
    return this.db.count(`FROM mail WHERE ${UNDELIVERED} AND held = 1 AND kind = 'message'`, recipient);
  }

  /** Whether the sender's report is held or waiting, if the recipient has yet to read it. */
  unreadReport(recipient: string, sender: string): "waiting" | "held" | undefined {
    const sql = `SELECT min(held) AS held FROM mail
      WHERE ${UNDELIVERED} AND kind = 'report' AND sender = ? AND held != ${FOR_OUTSIDE}`;
    const held = this.db.get<{ held: number | null }>(sql, recipient, sender)?.held ?? null;
    return held === null ? undefined : held ? "held" : "waiting";
  }

  /** The status of the question that was asked with `key`. */
  questionStatus(asker: string, recipient: string, key: string): "unasked" | "unread" | "read" | "answered" {
    const question = this.db.get<{ id: number; delivered: number }>(
      "SELECT id, delivered FROM mail WHERE recipient = ? AND kind = 'question' AND body ->> 'key' = ?",
      recipient,
      key,
    );
    if (!question?.delivered) return question ? "unread" : "unasked";
    const later = `FROM mail WHERE ${UNDELIVERED} AND held = 0 AND kind = 'message' AND sender = ? AND id > ?`;
    return this.db.count(later, asker, recipient, question.id) > 0 ? "answered" : "read";
  }

  /** The text of the last prompt or task that the agent has read. */
  lastPrompt(recipient: string): string {
    const sql = `SELECT body FROM mail WHERE recipient = ? AND +delivered > 0 AND ${IS_TASK} ORDER BY id DESC`;
    return this.db.decode<{ text?: string }>(this.db.get<{ body: string }>(sql, recipient)?.body ?? "{}").text ?? "";
  }

  /** Oldest first. */
  readPromptsAndMessages(recipient: string): Mail[] {
    const sql = `SELECT id, sender, kind, body FROM mail
      WHERE recipient = ? AND delivered > 0 AND kind IN ('prompt', 'message') ORDER BY id`;
    return this.db.all<Row>(sql, recipient).map(this.#fromRow);
  }

  /** The id of the mail that the agent was started with. */
  firstPromptId(recipient: string): number {
    const sql = "SELECT min(id) AS id FROM mail WHERE recipient = ? AND kind = 'prompt'";
    return this.db.get<{ id: number | null }>(sql, recipient)?.id ?? 0;
  }

  /** The newest prompt or task that was posted to the agent before the mail with the id `before`. */
  lastTask(recipient: string, before: number, { mustBeRead = false } = {}): Pick<Mail, "id" | "sender"> | undefined {
    const sql = `SELECT id, sender FROM mail
      WHERE recipient = ? AND id < ? AND +delivered >= ? AND ${IS_TASK} ORDER BY id DESC`;
    return this.db.get(sql, recipient, before, Number(mustBeRead));
  }

  /** How many tasks agents have delegated in the session since the user's last prompt. */
  tasksSinceUserWrote(session: string): number {
    const prompts = `FROM mail WHERE kind = 'prompt' AND recipient IN
      (SELECT id FROM agents WHERE session = ? AND ifnull(spawn_key, '') NOT GLOB '${VERIFIER_KEY_PREFIX}*')`;
    return this.db.count(
      `${prompts} AND id > (SELECT ifnull(max(id), 0) ${prompts} AND sender IS NULL)`,
      session,
      session,
    );
  }
}
