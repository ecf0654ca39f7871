import { UsageError } from "../base/errors.ts";
import { listOf } from "../base/text.ts";
import { EventFollower } from "../client/event-follower.ts";
import type { NumberedEvent, SessionClient } from "../client/session-client.ts";
import type { OpenOptions, SessionLauncher } from "../client/session-launcher.ts";
import { type BudgetLimits, PERMISSION_MODES } from "../contract/enums.ts";
import type { OutsideAgent } from "../contract/outside-parent.ts";
import type { Totals } from "../contract/session-state.ts";

const MAX_LISTED = 30;

/**
 * The sessions that one MCP client uses. None is held between calls, so each behaves as one of `covey -b` does: its
 * process leaves when the work is done, and the user can then undo that work or go on in the session.
 */
export class Sessions {
  /** The session in which new tasks start, once there is one. */
  own: string | undefined;
  /** The children that this client has started or named. Two clients in one directory do not get each other's reports. */
  readonly mine = new Set<string>();
  /** For the client's next result. */
  readonly warnings = new Set<string>();

  constructor(
    private readonly launcher: SessionLauncher,
    private readonly options: OpenOptions,
    /** How many sessions this server runs within. */
    private readonly depth: number,
  ) {}

  listAgents(): Promise<OutsideAgent[]> {
    return this.launcher.listOutsideAgents(this.options.cwd);
  }

  /** Returns a function that finds an agent by id, name or title. Of several with one name, it takes the newest. */
  async finder(): Promise<(reference: string) => OutsideAgent | undefined> {
    const all = await this.listAgents();
    const children = all.filter(({ isChild }) => isChild);
    const mine = children.filter(({ id }) => this.mine.has(id));
    const titles = new Map<string, OutsideAgent | undefined>();
    for (const agent of mine) {
      const title = agent.title.toLowerCase();
      titles.set(title, titles.has(title) ? undefined : agent);
    }
    const names = new Map([...children, ...mine].map((agent) => [agent.name?.toLowerCase(), agent]));
    const ids = new Map(all.map((agent) => [agent.id, agent]));
    return (reference) => {
      const wanted = reference.trim().toLowerCase();
      const named = names.get(wanted);
      const ownNamed = named && this.mine.has(named.id) ? named : undefined;
      return ids.get(wanted) ?? ownNamed ?? titles.get(wanted) ?? named;
    };
  }

  /** Throws unless all are found. From now on they count as this client's. */
  async claim(references: readonly string[]): Promise<OutsideAgent[]> {
    const find = await this.finder();
    const unknown = references.find((reference) => !find(reference));
    if (unknown !== undefined) {
      const known = labelsOf((await this.listAgents()).filter(({ isChild }) => isChild)) || "none";
      throw new UsageError(
        `No one agent is named "${unknown.slice(0, 200)}". Use an id from start. Known agents: ${known}.`,
      );
    }
    const agents = [...new Set(references.flatMap((reference) => find(reference) ?? []))];
    for (const { id, isChild } of agents) if (isChild) this.mine.add(id);
    return agents;
  }

  /** Attaches to the session or reopens it, or without an id opens a new one, for as long as `work` takes. */
  async use<T>(id: string | undefined, work: (client: SessionClient) => Promise<T>, onChange = () => {}): Promise<T> {
    // A terminal can attach only to a session that was opened for one.
    const client = await this.launcher.open(await this.#optionsFor(id), "terminal");
    try {
      await this.#follow(client, onChange);
      return await work(client);
    } finally {
      await client.detach().catch(() => {});
      await client.disconnect();
    }
  }

  /** Naming an agent of another session must not get the client more than the user has allowed this server. */
  async requireNoLooser(client: SessionClient): Promise<void> {
    const { id, totals } = await client.summary();
    const difference = id !== this.own && (await this.#howLooser(client, totals));
    if (!difference) return;
    throw new UsageError(
      `That agent's session runs ${difference}, so it may allow more than this server does. You can wait for the agent or stop it, and the user can steer it with "covey attach ${id}".`,
    );
  }

  /** A session that was running already has not taken this server's flags. */
  async #howLooser(client: SessionClient, { mode, limits }: Totals): Promise<string | undefined> {
    const { settings, budget } = this.options;
    const own = await this.launcher.preview({ ...this.options, resume: false });
    if (PERMISSION_MODES.indexOf(mode) > PERMISSION_MODES.indexOf(own.mode)) return `in ${mode} mode`;
    const { settings: theirs, depth = 0 } = await client.stateAsParent([]);
    if (theirs !== settings) return "with other --settings";
    // A child that could add tasks to a session around it would start each of them at the top level again.
    if (depth < this.depth) return "less deeply nested than this server";
    const isLarger = (kind: keyof BudgetLimits) => (limits[kind] ?? Infinity) > (budget?.[kind] ?? Infinity);
    return isLarger("costUsd") || isLarger("tokens") ? "with a larger budget or none" : undefined;
  }

  async #optionsFor(id: string | undefined): Promise<OpenOptions> {
    const options = { ...this.options, isForOutsideParent: true };
    if (!id) return options;
    const listed = await this.launcher.listLiveSessions();
    const isForRecovery = listed.some(({ session, state }) => session === id && state === "interrupted");
    // As a switch, it leaves alone what the user has changed in a live session, such as its mode.
    return { ...options, resume: id, role: undefined, branch: undefined, isSwitch: true, isForRecovery };
  }

  /** Resolves once the session is open. */
  async #follow(client: SessionClient, onChange: () => void): Promise<void> {
    let isOpen = await client.isAttached();
    const onEvents = async (events: NumberedEvent[]) => {
      for (const update of events) {
        const event = update.type === "session" ? update.event : undefined;
        if (event?.type === "warning") this.warnings.add(event.text);
        // Nobody could answer before the session is open, as it has no id to be found by.
        if (update.type === "request" && !isOpen) await client.answer(update.request.id, null);
        if (event?.type === "agent" || update.type === "request" || update.type === "requestEnded") onChange();
      }
    };
    const after = isOpen ? await client.latestEventNumber() : 0;
    new EventFollower(client, { onEvents, onLagged: onChange }, after).finished.then(onChange, onChange);
    await client.opened();
    isOpen = true;
  }
}

export const labelOf = ({ id, title }: { id: string; title: string }): string => `${id} "${title}"`;

/** Newest first. */
export const labelsOf = (agents: readonly OutsideAgent[]): string => listOf(agents.map(labelOf).reverse(), MAX_LISTED);

export function bySession(agents: readonly OutsideAgent[]): [session: string, ids: string[]][] {
  const sessions = new Map<string, string[]>();
  for (const { id, session } of agents) if (!sessions.get(session)?.push(id)) sessions.set(session, [id]);
  return [...sessions];
}
