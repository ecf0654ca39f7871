import { listOf } from "../base/text.ts";
import { type Activity, noActivity, updateActivity } from "../client/activity.ts";
import type { ClientEvent, Snapshot } from "../client/session-client.ts";
import type { AgentFigures, AgentRow } from "../contract/session-state.ts";

const MAX_NAMED = 5;

/** The terminal's copy of a session's agents. It starts from a snapshot, and events keep it current. */
export class Roster {
  main: AgentRow;
  /** In order of creation. */
  #children = new Map<string, AgentRow>();
  /** Worked out from `#children` on demand, since each frame asks several times and there may be thousands. */
  #derived: { list: readonly AgentRow[]; liveParents?: Set<string | null> } | undefined;
  readonly #figures = new Map<string, AgentFigures & { receivedAt: number }>();
  /**
   * An agent's `Activity` object is mutated but never replaced, because the agent's transcript keeps a reference to it.
   */
  readonly #activities = new Map<string, Activity>();

  constructor(
    snapshot: Snapshot,
    private readonly waitsForUser: (agent: string) => boolean,
  ) {
    this.main = snapshot.main;
    this.reset(snapshot);
  }

  reset({ main, agents, figures, activities }: Snapshot): void {
    this.main = main;
    this.#children = new Map(agents.map((agent) => [agent.id, agent]));
    this.#derived = undefined;
    this.#setFigures(figures);
    for (const id of [...this.#activities.keys(), ...Object.keys(activities)])
      Object.assign(this.activityOf(id), activities[id] ?? noActivity());
  }

  apply(update: ClientEvent): void {
    if (update.type === "figures") this.#setFigures(update.figures);
    else if (update.type === "row") this.#setRow(update.row, update.figures);
    else if (update.type === "session" && update.event.type !== "session" && "agent" in update.event)
      updateActivity(this.activityOf(update.event.agent), update.event);
  }

  /** The same list until an agent changes. */
  get children(): readonly AgentRow[] {
    return this.#derive().list;
  }

  child(id: string): AgentRow | undefined {
    return this.#children.get(id);
  }

  /** The agent's latest figures, with the elapsed time brought up to the present. */
  figuresOf(id: string): AgentFigures {
    const figures = this.#figures.get(id);
    if (!figures) throw new Error(`The session has no agent ${id}.`);
    const sinceReceivedMs = figures.isClockRunning ? Date.now() - figures.receivedAt : 0;
    return { ...figures, elapsedMs: figures.elapsedMs + sinceReceivedMs };
  }

  activityOf(id: string): Activity {
    const activity = this.#activities.get(id) ?? noActivity();
    this.#activities.set(id, activity);
    return activity;
  }

  /** A few words on what the agent is doing. For an agent that has ended, why it ended early. */
  describeActivity({ id, isLive, isUnmerged, note, state }: AgentRow): string {
    if (!isLive) return [isUnmerged && "Not merged.", note].filter(Boolean).join(" ");
    const row = this.child(id);
    if (row?.isBlocked) return note ?? "";
    const leaders = row?.waitsFor?.flatMap((leader) => this.child(leader) ?? []).filter((leader) => leader.isLive);
    if (leaders?.length)
      return `waiting for ${listOf(
        leaders.map(({ name, title }) => name ?? title),
        MAX_NAMED,
      )}`;
    if (this.waitsForUser(id)) return "waiting for you";
    const { reply, calls, notice } = this.activityOf(id);
    const isThinking = state === "working" && !this.#hasLiveChild(id);
    return notice || (calls.at(-1)?.summary ?? (reply.text ? "writing" : isThinking ? "thinking" : ""));
  }

  #derive() {
    this.#derived ??= { list: [...this.#children.values()] };
    return this.#derived;
  }

  #hasLiveChild(id: string): boolean {
    const derived = this.#derive();
    derived.liveParents ??= new Set(derived.list.filter(({ isLive }) => isLive).map(({ parent }) => parent));
    return derived.liveParents.has(id);
  }

  #setRow(row: AgentRow, figures: AgentFigures): void {
    if (row.id === this.main.id) this.main = row;
    else this.#children.set(row.id, row);
    this.#derived = undefined;
    this.#setFigures({ [row.id]: figures });
    if (!row.isLive || row.state === "idle") Object.assign(this.activityOf(row.id), noActivity());
  }

  #setFigures(byAgent: Record<string, AgentFigures>): void {
    const receivedAt = Date.now();
    for (const [id, figures] of Object.entries(byAgent)) this.#figures.set(id, { ...figures, receivedAt });
  }
}
