import type { Permit } from "../../base/permit.ts";
import { inputOf, type Usage } from "../../base/usage.ts";
import type { Amount } from "../../store/reservations.ts";
import type { Budget } from "./budget.ts";
import { fitsIn, inputThatFits, leastAmountFor, type PlannedCall, worstCaseOf } from "./planned-call.ts";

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
  /** The agents that wait for a budget, or for another agent's model call. */
  readonly #blocked = new Set<string>();
  /** By agent, what its last call needed. Its next one sends that conversation again, and so needs no less. */
  readonly #leastNeeded = new Map<string, Amount>();
  /** By model, how many times its listed price a provider has been seen to charge. */
  readonly #markups = new Map<string, number>();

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
  async reserve(call: PlannedCall, signal: AbortSignal): Promise<Permit> {
    const costOf: PlannedCall["costOf"] = (tokens) => (call.costOf(tokens) ?? 0) * (this.#markups.get(call.model) ?? 1);
    const budgets = this.forAgent(call.agent);
    const reserving = reserveInAll(budgets, { ...call, costOf }, signal);
    const permit = await this.whileBlocked(call.agent, reserving);
    const settle: Permit["settle"] = (bill) => {
      if (bill.usage) this.#noteMarkup(call, bill.usage);
      if (!call.isOptional && budgets.some(({ isLimited }) => isLimited))
        this.#leastNeeded.set(call.agent, leastAmountFor(call));
      permit.settle(bill);
    };
    return { ...permit, settle };
  }

  #noteMarkup(call: PlannedCall, usage: Usage): void {
    // A search's cost includes fees, which say nothing of the model's price.
    if (call.isOptional || !usage.costUsd) return;
    const listed = worstCaseOf(call, inputOf(usage), usage.output).costUsd;
    if (listed > 0 && usage.costUsd > listed * (this.#markups.get(call.model) ?? 1))
      this.#markups.set(call.model, usage.costUsd / listed);
  }

  /** No call is expected of the agent until `awaited` settles. */
  whileBlocked<T>(agent: string, awaited: Promise<T>): Promise<T> {
    this.#blocked.add(agent);
    return awaited.finally(() => this.#blocked.delete(agent));
  }

  /** Whether an agent that the budget binds is on its way to another model call, which may fit. */
  expectsCallIn(budget: Budget): boolean {
    const mayFit = (least: Amount | undefined) => !least || fitsIn(budget.remaining, least);
    return this.tree()
      .workingAgents()
      .filter((agent) => !this.#blocked.has(agent) && mayFit(this.#leastNeeded.get(agent)))
      .some((agent) => this.forAgent(agent).includes(budget));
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
