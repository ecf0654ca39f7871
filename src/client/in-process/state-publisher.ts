import type { SessionEvent } from "../../contract/events.ts";
import type { SessionReader } from "../../session/session-reader.ts";
import type { Figures } from "../session-client.ts";
import type { EventLog } from "./event-log.ts";

/** About one frame of a terminal. The totals add up all of a session's model calls, which is too slow to do for each event. */
const FIGURES_DELAY_MS = 16;
/** With thousands of agents even that is too often, so the delay is at least this many times as long as the last sum took. */
const DELAY_PER_WORK = 30;
const MAX_DELAY_MS = 2000;

/** Sends the `row` and `figures` events that keep a snapshot current. It exists only once a snapshot has been taken. */
export class StatePublisher {
  readonly #mainId: string;
  /** The agents whose figures may have changed since the last `figures` event. */
  readonly #changedAgents = new Set<string>();
  /** Set while a `figures` event is due. */
  #timer: NodeJS.Timeout | undefined;
  #model: { ref: string; loaded?: { readonly contextWindow: number } } | undefined;
  #delayMs = FIGURES_DELAY_MS;
  #isStopped = false;

  constructor(
    private readonly reader: SessionReader,
    private readonly log: EventLog,
  ) {
    this.#mainId = reader.main.id;
  }

  onEvent(event: SessionEvent): void {
    if (event.type === "text" || this.#isStopped) return;
    if (event.type !== "agent") {
      this.schedule("agent" in event ? event.agent : undefined);
      return;
    }
    this.log.append({ type: "row", row: this.reader.agent(event.id), figures: this.reader.figuresOf(event.id) });
    this.schedule(event.parent ?? undefined);
    // A front must not show the main agent's turn as over beside totals from the middle of that turn.
    if (event.id === this.#mainId) this.flush();
  }

  /** Notes that the totals may have changed, and with them the figures of that agent. */
  schedule(agentId?: string): void {
    if (this.#isStopped) return;
    if (agentId) this.#changedAgents.add(agentId);
    this.#timer ??= setTimeout(() => this.flush(), this.#delayMs);
  }

  /** Sends the `figures` event now, if one is due. */
  flush(): void {
    if (!this.#timer) return;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const startedAt = performance.now();
    try {
      // A group's figures include those of all agents below it. The loop also visits the ids that it adds.
      for (const id of this.#changedAgents) this.#changedAgents.add(this.reader.parentOf(id) ?? id);
      this.log.append({ type: "figures", ...this.read([...this.#changedAgents]) });
      this.#changedAgents.clear();
    } catch {
      // The store has failed. The front learns that from the call whose work it stopped.
    }
    const restMs = DELAY_PER_WORK * (performance.now() - startedAt);
    this.#delayMs = Math.min(MAX_DELAY_MS, Math.max(FIGURES_DELAY_MS, restMs));
  }

  read(agentIds: readonly string[]): Figures {
    const totals = this.reader.totals();
    if (this.#model?.ref !== totals.model) void this.#loadModel(totals.model);
    return {
      totals,
      contextWindow: this.#model?.loaded?.contextWindow ?? null,
      figures: Object.fromEntries(agentIds.map((id) => [id, this.reader.figuresOf(id)])),
    };
  }

  stop(): void {
    this.flush();
    this.#isStopped = true;
  }

  async #loadModel(ref: string): Promise<void> {
    this.#model = { ref };
    const model = this.#model;
    // If the model cannot be used, the first turn reports why.
    model.loaded = await this.reader.mainModel().catch(() => undefined);
    this.schedule();
    this.flush();
  }
}
