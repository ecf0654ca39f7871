import { KnownCounts } from "../../agent/input-bound.ts";
import type { Permit } from "../../model/model.ts";
import type { Budget } from "./budget.ts";
import { inputThatFits, type PlannedCall } from "./planned-call.ts";

type Budgets = readonly [...Budget[], Budget];

interface BudgetedTree {
  /** The ids of the groups that contain an agent, innermost first. */
  enclosingGroups(agent: string): string[];
  workingAgents(): string[];
}

/** The session's budget, and those of its live groups. */
export class SessionBudgets {
  /** Keyed by group id. A group without spending limits of its own has no entry. */
  readonly byGroup = new Map<string, Budget>();
  /** On a worker, what the task's own session lets it spend. */
  allowance: Budget | undefined;
  readonly counts = new KnownCounts();
  /** The agents that wait for a budget, or for another agent's model call. */
  readonly #blocked = new Set<string>();

  constructor(
    readonly ofSession: Budget,
    private readonly tree: () => BudgetedTree,
  ) {}

  /** The budgets that an agent's model calls count against, innermost first. */
  forAgent(agent: string): Budgets {
    const ofGroups = this.tree()
      .enclosingGroups(agent)
      .flatMap((id) => this.byGroup.get(id) ?? []);
    return [...ofGroups, ...(this.allowance ? [this.allowance] : []), this.ofSession];
  }

  /** Waits until the call fits in each of its agent's budgets. */
  reserve(call: PlannedCall, signal: AbortSignal): Promise<Permit> {
    return this.whileBlocked(call.agent, reserveInAll(this.forAgent(call.agent), call, signal));
  }

  /** No call is expected of the agent until `awaited` settles. */
  whileBlocked<T>(agent: string, awaited: Promise<T>): Promise<T> {
    this.#blocked.add(agent);
    return awaited.finally(() => this.#blocked.delete(agent));
  }

  /** Whether an agent that the budget binds is on its way to another model call. */
  expectsCallIn(budget: Budget): boolean {
    return this.tree()
      .workingAgents()
      .some((agent) => !this.#blocked.has(agent) && this.forAgent(agent).includes(budget));
  }

  /** How many input tokens, up to `most`, are left for the agent's next call. `null` if no limit binds it. */
  affordableInput(call: Pick<PlannedCall, "agent" | "costOf">, most: number): number | null {
    // A worker's allowance grows when it runs short.
    const binding = this.forAgent(call.agent).filter((budget) => budget.isLimited && budget !== this.allowance);
    return binding.length > 0
      ? Math.min(...binding.map(({ remaining }) => inputThatFits(call, remaining, most)))
      : null;
  }
}

async function reserveInAll([inner, ...outer]: Budgets, call: PlannedCall, signal: AbortSignal): Promise<Permit> {
  const innerPermit = await inner.reserve(call, signal);
  if (outer.length === 0) return innerPermit;
  const cappedCall = { ...call, maxOutputTokens: innerPermit.maxOutputTokens };
  const outerPermit = await reserveInAll(outer as [Budget], cappedCall, signal).catch((error) => {
    innerPermit.settle({ usage: null, unknown: "nothing" });
    throw error;
  });
  // Settle the session's budget first, because that writes the ledger. A crash between the two then overcharges the
  // group, and does not lose the call.
  const settle: Permit["settle"] = (bill) => {
    for (const permit of [outerPermit, innerPermit]) permit.settle(bill);
  };
  return { maxOutputTokens: outerPermit.maxOutputTokens, settle };
}
