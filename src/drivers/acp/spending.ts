// Keeps external agents within the budgets, and records what they report. Covey does not make their model calls, so it
// cannot reserve each one: an agent gets a share of the budget for a whole turn, and has to stop itself.
import type { Clock } from "../../base/clock.ts";
import { RefusalError } from "../../base/refusal.ts";
import { dollars, NO_TOKENS, type Tokens, totalTokens, type Usage } from "../../base/usage.ts";
import type { SessionEvent } from "../../contract/events.ts";
import type { AgentRecord } from "../../store/agents.ts";
import type { Store } from "../../store/store.ts";
import type { Budget } from "../../tree/budget/budget.ts";
import type { SessionBudgets } from "../../tree/budget/session-budgets.ts";
import type { Share } from "../../tree/budget/shares.ts";
import type { ExternalAgent } from "./external-agents.ts";

const MIN_SHARE_USD = 0.2;
const UNKNOWN: Usage = { ...NO_TOKENS, costUsd: null };

/** The agent looks at its cap only between calls, so the rest of the share is for the call that passes the cap. */
const capWithin = (shareUsd: number) => Math.floor(100 * (shareUsd - Math.max(shareUsd / 4, MIN_SHARE_USD / 2))) / 100;
const isAmount = (amount: number | undefined): amount is number => Number.isFinite(amount) && Number(amount) >= 0;
const isCount = (amount: number) => Number.isSafeInteger(amount) && amount >= 0;
const hasLimit = ({ limits }: Budget) => limits.tokens !== null || limits.costUsd !== null;
const settingOf = ({ name }: ExternalAgent) => `externalAgents.${name}.unmetered`;

export interface TurnSpend {
  /** The cost at which the agent must stop itself in this turn, if any. */
  readonly maxCostUsd: number | null;
  /** Why the agent has stopped, once it has reached `maxCostUsd`. */
  readonly note: string | null;
  /** The prompt is about to be sent. From now on the turn's usage is unknown until it is reported. */
  start(): void;
  /** What this turn has used so far. */
  report(used: { costUsd?: number; tokens?: Tokens }): void;
  /** Unless the agent answered the prompt, it may have spent more than it reported. */
  end(isAnswered: boolean): void;
}

export interface SpendingServices {
  session: string;
  store: Store;
  clock: Clock;
  budgets: SessionBudgets;
  stop(agent: string, reason: string): void;
  emit(event: SessionEvent): void;
}

/** One session's spending on external agents. */
export class ExternalSpending {
  readonly #announced = new Set<string>();

  constructor(private readonly services: SpendingServices) {}

  /** Throws if a budget applies to `agent` and its children that cannot bind `external`. */
  check(agent: string, external: ExternalAgent): void {
    const budgets = this.services.budgets.forAgent(agent).filter(hasLimit);
    if (budgets.length === 0) return;
    if (external.isUnmetered) this.#announce(external);
    else if (!external.stopsAtCost || budgets.some(({ limits }) => limits.tokens !== null))
      throw new RefusalError(
        `A budget applies, and Covey cannot bound the ${external.stopsAtCost ? "tokens" : "spend"} of acp/${external.name}. Use another model, or have the user set ${settingOf(external)} to true, which lets it pass the budget.`,
      );
  }

  /** Waits for the agent's share of each cost budget. Throws as `check` does, or if too little is left. */
  async begin({ id, spec }: AgentRecord, external: ExternalAgent, signal: AbortSignal): Promise<TurnSpend> {
    const { session, store, clock, stop } = this.services;
    this.check(id, external);
    const budgets = this.services.budgets.forAgent(id);
    const shares = await this.#reserve(external.isUnmetered ? [] : budgets.filter(hasLimit), external, signal);
    const shareUsd = Math.min(...[...shares.values()].map(({ costUsd }) => costUsd));
    const maxCostUsd = shares.size > 0 ? capWithin(shareUsd) : null;
    const { model } = spec.driver;
    let [used, hasStarted, hasEnded] = [UNKNOWN, false, false];

    const whyUnbound = () => {
      if (budgets.some(hasLimit) && external.isUnmetered) this.#announce(external);
      const isUnbound = (budget: Budget) =>
        budget.limits.tokens !== null || (hasLimit(budget) && (!shares.has(budget) || budget.isOvercommitted));
      if (external.isUnmetered || !budgets.some(isUnbound)) return null;
      return `The budget has changed, and cannot bind the turn that ${model} has begun. To let it run under any budget, the user can set ${settingOf(external)} to true.`;
    };
    const unwatch = budgets.map((budget) =>
      budget.onLimitsChange(() => {
        const reason = whyUnbound();
        if (reason) stop(id, reason);
      }),
    );
    const spend: TurnSpend = {
      maxCostUsd,
      get note() {
        if (maxCostUsd === null || (used.costUsd ?? 0) < maxCostUsd) return null;
        return `It has spent its share of the budget, ${dollars(maxCostUsd)}. Resume it to give it another.`;
      },
      start() {
        const now = clock.now();
        if (!hasStarted) store.ledger.addModelCall(session, id, model, used, { startedAt: now, endedAt: now });
        hasStarted = true;
      },
      report: ({ costUsd, tokens }) => {
        if (!hasStarted || hasEnded) return;
        const before = used;
        used = {
          ...(tokens && Object.values(tokens).every(isCount) ? tokens : before),
          costUsd: isAmount(costUsd) ? Math.max(costUsd, before.costUsd ?? 0) : before.costUsd,
        };
        const added = {
          tokens: totalTokens(used) - totalTokens(before),
          costUsd: (used.costUsd ?? 0) - (before.costUsd ?? 0),
        };
        const intact = budgets.filter(({ isPassed }) => !isPassed);
        store.transaction(() => {
          store.ledger.updateLastModelCall(id, used, clock.now());
          for (const budget of budgets) (shares.get(budget) ?? budget).charge(added);
        });
        for (const budget of intact) if (budget.isPassed) this.#warnPassed(model, budget);
        if ((used.costUsd ?? 0) > shareUsd && (before.costUsd ?? 0) <= shareUsd)
          stop(id, `It has spent ${dollars(used.costUsd ?? 0)}, more than its share of the budget.`);
      },
      end(isAnswered) {
        if (hasEnded) return;
        hasEnded = true;
        for (const stopWatching of unwatch) stopWatching();
        const now = clock.now();
        store.transaction(() => {
          if (hasStarted) store.ledger.updateLastModelCall(id, used, now);
          // This entry makes what was reported count as only a part.
          if (!isAnswered && used.costUsd !== null)
            store.ledger.addModelCall(session, id, model, UNKNOWN, { startedAt: now, endedAt: now });
          const isBillKnown = !hasStarted || (isAnswered && used.costUsd !== null);
          for (const share of shares.values()) share.release({ isSpent: !isBillKnown });
        });
      },
    };
    // The limits may have changed while it waited for a share.
    const reason = whyUnbound();
    if (reason || signal.aborted) spend.end(false);
    signal.throwIfAborted();
    if (reason) throw new RefusalError(reason);
    return spend;
  }

  async #reserve(budgets: Budget[], external: ExternalAgent, signal: AbortSignal): Promise<Map<Budget, Share>> {
    const shares = new Map<Budget, Share>();
    let most = Number.POSITIVE_INFINITY;
    try {
      for (const budget of budgets) {
        const share = await budget.shares.reserve({ least: MIN_SHARE_USD, most }, signal);
        if (!share)
          throw new RefusalError(
            `Too little of the budget is left to bound acp/${external.name}, which needs ${dollars(2 * MIN_SHARE_USD)}. Use another model, or have the user raise the budget or set ${settingOf(external)} to true.`,
          );
        shares.set(budget, share);
        most = share.costUsd;
      }
      return shares;
    } catch (error) {
      for (const share of shares.values()) share.release({ isSpent: false });
      throw error;
    }
  }

  #announce(external: ExternalAgent): void {
    if (this.#announced.has(external.name)) return;
    this.#announced.add(external.name);
    const text = `The budget does not bind acp/${external.name}, as ${settingOf(external)} is set. Only what it reports is counted.`;
    this.services.emit({ type: "warning", text });
  }

  #warnPassed(model: string, { limits, spent }: Budget): void {
    const amounts =
      limits.costUsd !== null && spent.costUsd > limits.costUsd
        ? `${dollars(spent.costUsd)} of ${dollars(limits.costUsd)}`
        : `${spent.tokens} of ${limits.tokens} tokens`;
    this.services.emit({ type: "warning", text: `${model} has passed the budget: ${amounts} spent.` });
  }
}
