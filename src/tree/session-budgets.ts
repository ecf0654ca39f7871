import type { Budget } from "./budget.ts";

/** The session's budget, and those of its live groups. */
export class SessionBudgets {
  /** Keyed by group id. A group without spending limits of its own has no entry. */
  readonly byGroup = new Map<string, Budget>();
  /** On a worker, what the task's own session lets it spend. */
  allowance: Budget | undefined;

  constructor(
    readonly ofSession: Budget,
    /** The ids of the groups that contain an agent, innermost first. */
    private readonly enclosingGroups: (agent: string) => string[],
  ) {}

  /** The budgets that an agent's model calls count against, innermost first. */
  forAgent(agent: string): [...Budget[], Budget] {
    const ofGroups = this.enclosingGroups(agent).flatMap((id) => this.byGroup.get(id) ?? []);
    return [...ofGroups, ...(this.allowance ? [this.allowance] : []), this.ofSession];
  }
}
