import type { Agents, Host } from "../../api/index.ts";
import { oneLine } from "../../base/text.ts";
import { UNLIMITED } from "../crew/crew.ts";
import { Crews } from "../crew/crews.ts";
import type { Plan } from "./plan.ts";
import { Swarm } from "./swarm.ts";

export const KIND = "swarm";

const groupFor = ({ goal, roster, limits }: Plan) => ({
  kind: KIND,
  title: oneLine(goal, 40),
  maxAgents: UNLIMITED,
  maxConcurrent: roster.length,
  budget: limits.budget,
});

/** One session's swarms, of which only the newest can be unfinished. */
export class Swarms extends Crews<Swarm> {
  constructor(host: Host) {
    super(host, KIND, (id) => new Swarm(host, id));
  }

  /** The one that has not ended. It may have been interrupted. */
  get current(): Swarm | undefined {
    const newest = this.all().at(-1);
    return newest && !this.host.inspect(newest.id)?.hasEnded ? newest : undefined;
  }

  demandNewest(): Swarm {
    const newest = this.all().at(-1);
    if (!newest) throw new Error("This session has had no swarm.");
    return newest;
  }

  demandCurrent(): Swarm {
    const swarm = this.demandNewest();
    if (swarm !== this.current) throw new Error("The swarm has ended.");
    return swarm;
  }

  checkRoom(): void {
    if (this.current)
      throw new Error("A swarm of this session has not ended. Wait for it, resume it or stop it first.");
  }

  start(agents: Agents, plan: Plan): string {
    this.checkRoom();
    const onCreate = (id: string) => this.register(id).update({ ...plan, messages: 0, idleTalk: 0, ending: null });
    return agents.startGroup({ ...groupFor(plan), onCreate }).id;
  }

  /** From a pause, or from a crash. */
  resume(agents: Agents): void {
    const swarm = this.demandCurrent();
    if (!this.host.inspect(swarm.id)?.isRunning) agents.startGroup({ ...groupFor(swarm.state), resume: swarm.id });
    swarm.goOn();
  }

  /** The main agent has no part in a swarm's talk. */
  protected postOfficeOfLead(): undefined {
    return undefined;
  }
}
