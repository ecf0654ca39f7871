import type { Permit } from "../../base/permit.ts";
import type { Tokens } from "../../base/usage.ts";
import type { Amount } from "../../store/reservations.ts";
import type { Budget } from "./budget.ts";
import type { NextCall } from "./left-over.ts";
import { Overcharges } from "./overcharges.ts";
import { fitsIn, leastAmountFor, type PlannedCall } from "./planned-call.ts";
import { roomIfStranded } from "./stranded.ts";
import { roomForText } from "./text-room.ts";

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
  /** By agent, what its last call needed, and its bill. Its next one sends that conversation again, and so needs no less. */
  readonly #lastCalls = new Map<string, { least: Amount; bill?: Tokens }>();
  /** By model. */
  readonly #overcharges = new Map<string, Overcharges>();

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
    signal.throwIfAborted();
    const overcharges = this.#overcharges.get(call.model) ?? new Overcharges();
    this.#overcharges.set(call.model, overcharges);
    const planned = overcharges.addTo(call);
    const budgets = this.forAgent(call.agent);
    const isBound = budgets.length > 1 || this.ofSession.isLimited;
    const permit = isBound
      ? await this.whileBlocked(call.agent, reserveInAll(budgets, planned, signal))
      : this.ofSession.startUnlimited(planned);
    const settle: Permit["settle"] = (bill) => {
      if (bill.usage) overcharges.noteBill(call, bill.usage, permit.maxOutputTokens);
      if (!call.isOptional && budgets.some(({ isLimited }) => isLimited))
        this.#lastCalls.set(call.agent, { least: leastAmountFor(planned), bill: bill.usage ?? undefined });
      permit.settle(bill);
    };
    return { maxOutputTokens: permit.maxOutputTokens, settle };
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
      .filter((agent) => !this.#blocked.has(agent) && mayFit(this.#lastCalls.get(agent)?.least))
      .some((agent) => this.forAgent(agent).includes(budget));
  }

  /** How many tokens the input of the agent's next call may grow by. Infinite if it may reach `most`. */
  roomForText(call: NextCall & { agent: string }, most: number): number {
    const lastBill = this.#lastCalls.get(call.agent)?.bill;
    return Math.min(...this.#binding(call.agent).map((budget) => roomForText({ ...call, lastBill }, budget, most)));
  }

  /**
   * How many input tokens fit, if the agent's next call does not and that would leave much of a cost budget unused.
   * `storedBill` stands in for the agent's last bill until it has had one under this process's budget.
   */
  roomIfStranded(call: PlannedCall, storedBill: () => Tokens | undefined): number | undefined {
    const lastBill = () => this.#lastCalls.get(call.agent)?.bill ?? storedBill();
    return roomIfStranded(this.#overcharges.get(call.model)?.addTo(call) ?? call, lastBill, this.#binding(call.agent));
  }

  /** Without a worker's allowance, which grows when it runs short. */
  #binding(agent: string): Budget[] {
    return this.forAgent(agent).filter((budget) => budget.isLimited && budget !== this.allowance);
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
