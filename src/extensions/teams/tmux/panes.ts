import type { SessionEvent } from "../../../api/index.ts";
import { messageOf } from "../../../base/errors.ts";
import { count } from "../../../base/text.ts";
import { shipped } from "../../shipped.ts";
import { Feed, type Source } from "./feed.ts";
import { Layout } from "./tmux.ts";

interface Shown {
  id: string;
  name: string;
  isRunning: boolean;
}

/** A pane for each running member of a team. A pane only looks on and sends mail, so closing one loses nothing. */
export class Panes {
  readonly #layout: Layout;
  /** By member. One whose pane the user has closed stays, so that it is not opened again unasked. */
  readonly #feeds = new Map<string, Feed>();
  /** One at a time, as each pane is split off the last. */
  #opening: Promise<unknown> = Promise.resolve();
  #hasToldWhere = false;

  constructor(private readonly team: Source & { id: string; members(): Shown[] }) {
    this.#layout = new Layout(team.host, team);
  }

  attend(members: readonly Shown[]): void {
    const running = members.filter(({ isRunning }) => isRunning);
    for (const [id, feed] of this.#feeds) {
      if (running.some((member) => member.id === id)) continue;
      feed.close();
      this.#feeds.delete(id);
    }
    for (const member of running) if (!this.#feeds.has(member.id)) this.#open(member);
  }

  show(event: Exclude<SessionEvent, { type: "warning" }>): void {
    this.#feeds.get(event.type === "agent" ? event.id : event.agent)?.show(event);
  }

  reopen(): string {
    const closed = [...this.#feeds].filter(([, feed]) => feed.isClosed);
    this.#hasToldWhere = false;
    for (const [id] of closed) this.#feeds.delete(id);
    this.attend(this.team.members());
    return `Opened ${count(closed.length, "pane")} again.`;
  }

  async close(): Promise<void> {
    this.attend([]);
    await this.#opening;
  }

  #open({ id, name }: Shown): void {
    const { host } = this.team;
    const feed = new Feed(this.team, id, name);
    this.#feeds.set(id, feed);
    const open = async () => {
      if (feed.isClosed) return;
      const where = await this.#layout.open(name, [
        process.execPath,
        shipped("dist/pane.js"),
        await feed.listen(),
        name,
      ]);
      if (where && !this.#hasToldWhere) host.warn(`To see the members of ${this.team.name}: ${where}`);
      this.#hasToldWhere ||= where !== null;
    };
    this.#opening = this.#opening.then(open).catch((error) => {
      feed.close();
      host.warn(`${name} works on without a pane, which tmux could not open. ${messageOf(error)}`);
    });
  }
}
