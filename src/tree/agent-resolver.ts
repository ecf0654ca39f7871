import type { AgentRecord } from "../store/agents.ts";
import type { Store } from "../store/store.ts";
import { findAgent } from "./find-agent.ts";

/** Resolves a reference to an agent, such as an id or a name, among the agents that the caller may address. */
export class AgentResolver {
  constructor(
    private readonly store: Store,
    /** The sessions whose agents the main agent can address. */
    private readonly sessions: ReadonlySet<string>,
  ) {}

  /**
   * Finds an agent that `self` may read, stop or resume: a descendant, or for the main agent any agent in `sessions`.
   */
  findControllable(self: AgentRecord, reference: string): AgentRecord {
    const { agents } = this.store;
    const reachable = self.parent
      ? agents.descendantsOf(self.id)
      : [...this.sessions].flatMap((session) => this.#addressableIn(session, reference));
    return findAgent(reachable, reference);
  }

  /** Finds an agent that `self` may send a message to. A child can reach every other agent in its session. */
  findRecipient(self: AgentRecord, reference: string): AgentRecord {
    const { agents } = this.store;
    if (!self.parent) return this.findControllable(self, reference);
    if (reference.trim().toLowerCase() === "parent") {
      const parent = agents.get(self.parent);
      return self.spec.attempt === undefined ? parent : this.findRecipient(parent, reference);
    }
    const others = [agents.mainOf(self.session) ?? [], this.#addressableIn(self.session, reference)]
      .flat()
      .filter(({ id }) => id !== self.id);
    return findAgent(others, reference);
  }

  /** A rewound agent is found only by its id, since its name or title may have been given again. */
  #addressableIn(session: string, reference: string): AgentRecord[] {
    const rewound = this.store.rewinds.rewoundAgentsIn(session);
    return this.store.agents.inSession(session).filter(({ id }) => id === reference || !rewound.has(id));
  }
}
