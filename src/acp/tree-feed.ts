import type { SessionUpdate, StateUpdate, ToolCallStatus } from "@agentclientprotocol/sdk";
import { duration, oneLine } from "../base/text.ts";
import type { SessionClient, Snapshot } from "../client/session-client.ts";
import { describeMergeWithProof, describeProofBriefly } from "../contract/describe-proof.ts";
import type { SessionEvent } from "../contract/events.ts";
import type { AgentRow } from "../contract/session-state.ts";
import { type AgentStatus, stateLabel } from "../contract/states.ts";
import { AgentFeed } from "./agent-feed.ts";
import { CODES } from "./errors.ts";
import type { Capabilities } from "./params.ts";
import { fenced, textContent } from "./tool-calls.ts";
import type { Wire } from "./wire.ts";

const MAX_LABEL_LENGTH = 40;

interface Child {
  status: AgentStatus;
  answer: string;
  /** The account of its last merge, with the proof. */
  merge: string;
}

const isAtWork = ({ state }: AgentStatus) => state === "queued" || state === "working" || state === "paused";

/** Sends a session's agents to the editor: children as sessions of their own if it can show those, or as tool calls. */
export class TreeFeed {
  readonly #feeds = new Map<string, AgentFeed>();
  readonly #children = new Map<string, Child>();
  readonly #idCounts = new Map<string, number>();
  /** Keeps the ids apart from those that the editor has from before a `session/resume`. */
  readonly #started = Date.now().toString(36);

  constructor(
    private readonly wire: Wire,
    private readonly capabilities: Capabilities,
    private readonly client: SessionClient,
    private readonly session: { id: string; cwd: string; mainId: string },
  ) {}

  get main(): AgentFeed {
    return this.feedOf(this.session.mainId);
  }

  /** The id of the session in which the editor sees that agent. */
  sessionOf(agent: string | null): string {
    const hasOwn = agent !== null && this.capabilities.subagents && this.#children.has(agent);
    return hasOwn ? `${this.session.id}/${agent}` : this.session.id;
  }

  send(update: SessionUpdate, agent: string | null = null): void {
    this.wire.notify("session/update", { sessionId: this.sessionOf(agent), update });
  }

  feedOf(agent: string): AgentFeed {
    const known = this.#feeds.get(agent);
    if (known) return known;
    const title = this.capabilities.subagents ? undefined : this.#children.get(agent)?.status.title;
    const feed = new AgentFeed({
      cwd: this.session.cwd,
      send: (update) => this.send(update, agent),
      uniqueId: (wanted) => this.#uniqueId(wanted),
      overwrittenText: (path, content) => this.client.overwrittenText(agent, path, content).catch(() => null),
      label: title === undefined ? undefined : `${oneLine(title, MAX_LABEL_LENGTH)}: `,
    });
    this.#feeds.set(agent, feed);
    return feed;
  }

  /** Without the editor's support for notices, a warning is a message, and anything else is a thought. */
  tell(severity: "info" | "warning", text: string, agent = this.session.mainId): void {
    if (this.capabilities.session?.notices) this.send({ sessionUpdate: "notice", severity, title: text }, agent);
    else if (severity === "warning") this.main.warn(text);
    else this.send({ sessionUpdate: "agent_thought_chunk", content: { type: "text", text: `${text}\n\n` } }, agent);
  }

  async apply(event: SessionEvent): Promise<void> {
    if (event.type === "warning") return this.tell("warning", event.text);
    if (event.type === "agent") return this.#onStatus(event);
    if (event.type === "session" || event.type === "changes") return;
    const child = this.#children.get(event.agent);
    if (!child && event.agent !== this.session.mainId) return;
    if (child && event.type === "message") child.answer = event.text;
    if (child && event.type === "merge") this.#onMerge(child, describeMergeWithProof(event));
    if (event.type === "notice") this.tell("info", event.text, event.agent);
    if (event.type === "retry")
      this.tell("info", `Retry ${event.attempt} in ${duration(event.waitMs)}: ${event.reason}`, event.agent);
    await this.feedOf(event.agent).apply(event);
  }

  /** Sends the stored conversation, and returns the snapshot from which the events go on. */
  async replay(): Promise<Snapshot> {
    const { client, session } = this;
    const [snapshot, { entries, unread }] = await Promise.all([
      client.snapshot(),
      client.transcript(session.mainId, 0),
    ]);
    const unshown = new Set(snapshot.agents);
    for (const entry of entries) {
      await this.main.replay(entry);
      if (entry.kind !== "report") continue;
      const row = snapshot.agents.find(
        (row) => row.title === entry.title && row.parent === session.mainId && unshown.has(row),
      );
      if (!row) continue;
      unshown.delete(row);
      await this.#replayChild(row, snapshot, entry.text, entry.proof);
    }
    for (const row of unshown) await this.#replayChild(row, snapshot);
    this.#replayActivity(session.mainId, snapshot);
    for (const text of unread) await this.main.replay({ kind: "prompt", text });
    return snapshot;
  }

  /** Brings the children up to date after events were missed. */
  catchUpWith(snapshot: Snapshot): void {
    for (const feed of this.#feeds.values()) feed.endTurn();
    this.showLiveChildren(snapshot);
  }

  showLiveChildren({ agents }: Snapshot): void {
    for (const row of agents) if (row.isLive || this.#children.has(row.id)) this.#onStatus(row);
  }

  async #replayChild(row: AgentRow, snapshot: Snapshot, answer = "", proof?: string): Promise<void> {
    const merge = proof ?? (row.proof ? describeProofBriefly(row.proof) : "");
    this.#showChild({ status: row, answer, merge });
    if (!this.capabilities.subagents) return;
    for (const entry of (await this.client.transcript(row.id, 0)).entries) await this.feedOf(row.id).replay(entry);
    if (merge) this.feedOf(row.id).say(fenced(merge));
    this.#replayActivity(row.id, snapshot);
    await this.wire.untilDrained();
  }

  #replayActivity(agent: string, { activities }: Snapshot): void {
    const { calls = [], reply } = activities[agent] ?? {};
    this.feedOf(agent).endTurn(calls.map(({ id }) => id));
    if (reply?.text) void this.feedOf(agent).apply({ type: "text", text: reply.text });
  }

  #onStatus(status: AgentStatus): void {
    if (!isAtWork(status)) this.#feeds.get(status.id)?.endTurn();
    if (status.id === this.session.mainId) return;
    const known = this.#children.get(status.id);
    if (known?.status.state === status.state && known.status.note === status.note) return;
    this.#showChild({ answer: "", merge: "", ...known, status });
  }

  #onMerge(child: Child, merge: string): void {
    child.merge = merge;
    if (this.capabilities.subagents) this.feedOf(child.status.id).say(fenced(merge));
    else this.#showChild(child);
  }

  #showChild(child: Child): void {
    const { status, answer, merge } = child;
    const { id, parent, title, role, note } = status;
    const isNew = !this.#children.has(id);
    this.#children.set(id, child);
    if (this.capabilities.subagents) {
      const about = { title, description: role, capabilities: { cancel: {} }, state: stateOf(status) };
      this.send({ sessionUpdate: "subagent_update", sessionId: this.sessionOf(id), ...about }, parent);
      return;
    }
    const ending = note === null ? "" : `${stateLabel(status)}: ${note}`;
    const content = [isAtWork(status) ? "" : answer, ending, fenced(merge)].flatMap(textContent);
    const call = { toolCallId: `agent-${id}`, status: callStatusOf(status), content };
    if (isNew) this.send({ sessionUpdate: "tool_call", title: `${title} (${role})`, kind: "other", ...call });
    else this.send({ sessionUpdate: "tool_call_update", ...call });
  }

  #uniqueId(wanted: string): string {
    const count = (this.#idCounts.get(wanted) ?? 0) + 1;
    this.#idCounts.set(wanted, count);
    return `${wanted}-${this.#started}-${count}`;
  }
}

function callStatusOf({ state }: AgentStatus): ToolCallStatus {
  if (state === "queued" || state === "paused") return "pending";
  if (state === "working") return "in_progress";
  return state === "done" || state === "idle" ? "completed" : "failed";
}

function stateOf({ state, note, isBlocked }: AgentStatus): StateUpdate {
  if (state === "queued" || state === "working") return { state: "running" };
  if (state === "paused") return { state: "requires_action" };
  if (state === "failed" || isBlocked)
    return { state: "idle", stopReason: "error", error: { code: CODES.failed, message: note ?? "It failed." } };
  return { state: "idle", stopReason: state === "stopped" ? "cancelled" : "end_turn" };
}
