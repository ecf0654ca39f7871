import type { AgentRecord } from "../store/agents.ts";
import type { Store } from "../store/store.ts";
import { findAgent } from "./find-agent.ts";

/**
 * Resolves a reference to an agent, such as an id or a name, among the agents that the caller may address. One call may
 * name thousands, so all agents are read only for the start of an id, or to list them in an error.
 */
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
    if (!self.parent) return this.#findIn([...this.sessions], reference, ({ parent }) => parent !== null);
    const { agents } = this.store;
    const withId = agents.find(reference);
    if (withId && this.#isBelow(withId, self.id)) return withId;
    const labelled = agents.labelled(self.session, labelOf(reference)).filter((agent) => this.#isBelow(agent, self.id));
    return findAgent(labelled.length > 0 ? labelled : agents.descendantsOf(self.id), reference);
  }

  /** Finds an agent that `self` may send a message to. A child can reach every other agent in its session. */
  findRecipient(self: AgentRecord, reference: string): AgentRecord {
    if (!self.parent) return this.findControllable(self, reference);
    if (labelOf(reference) === "parent") {
      const parent = this.store.agents.get(self.parent);
      return self.spec.attempt === undefined ? parent : this.findRecipient(parent, reference);
    }
    return this.#findIn([self.session], reference, ({ id }) => id !== self.id);
  }

  #findIn(sessions: readonly string[], reference: string, isWanted: (agent: AgentRecord) => boolean): AgentRecord {
    const { agents, rewinds } = this.store;
    const withId = agents.find(reference);
    if (withId && sessions.includes(withId.session) && isWanted(withId)) return withId;
    const among = (candidatesIn: (session: string) => AgentRecord[]) =>
      sessions.flatMap((session) => {
        // A rewound agent is found only by its id, since its name or title may have been given again.
        const rewound = rewinds.rewoundAgentsIn(session);
        return candidatesIn(session).filter((agent) => !rewound.has(agent.id) && isWanted(agent));
      });
    const labelled = among((session) => agents.labelled(session, labelOf(reference)));
    return findAgent(labelled.length > 0 ? labelled : among((session) => agents.allIn(session)), reference);
  }

  #isBelow({ parent }: AgentRecord, ancestor: string): boolean {
    return parent !== null && (parent === ancestor || this.#isBelow(this.store.agents.get(parent), ancestor));
  }
}

const labelOf = (reference: string) => reference.trim().toLowerCase();
