import type { SessionEvent } from "../../contract/events.ts";
import type { AgentStatus } from "../../contract/states.ts";
import { type Activity, noActivity, updateActivity } from "../activity.ts";

/** The `Activity` of each agent that is in a turn, kept from the session's events. */
export class AgentActivities {
  readonly #byAgent = new Map<string, Activity>();

  constructor(private readonly isLive: (agentId: string) => boolean) {}

  onEvent(event: SessionEvent): void {
    if (event.type === "agent") {
      if (!this.#isInTurn(event)) this.#byAgent.delete(event.id);
    } else if (event.type !== "session" && "agent" in event) {
      const activity = this.#byAgent.get(event.agent) ?? noActivity();
      this.#byAgent.set(event.agent, activity);
      updateActivity(activity, event);
    }
  }

  copy(): Record<string, Activity> {
    return structuredClone(Object.fromEntries(this.#byAgent));
  }

  #isInTurn({ id, state }: AgentStatus): boolean {
    // "paused" is shown both for a live agent that the user holds and for one that a provider's outage has suspended.
    if (state === "paused") return this.isLive(id);
    return state === "working" || state === "queued";
  }
}
