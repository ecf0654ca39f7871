import type { BudgetLimits } from "../../contract/enums.ts";
import type { Amount } from "../../store/reservations.ts";

export const LIMIT_KINDS = ["tokens", "costUsd"] as const;

export const sum = (amounts: readonly Amount[]): Amount => ({
  tokens: amounts.reduce((total, { tokens }) => total + tokens, 0),
  costUsd: amounts.reduce((total, { costUsd }) => total + costUsd, 0),
});

export const minus = (amount: Amount, part: Amount): Amount => ({
  tokens: Math.max(0, amount.tokens - part.tokens),
  costUsd: Math.max(0, amount.costUsd - part.costUsd),
});

/** A budget's limits, and what is spent and reserved of them. */
export class Balance {
  /** For the calls in flight, the shares and the holds. */
  readonly reserved = new Set<Amount>();

  constructor(
    public limits: BudgetLimits,
    /** Includes the worst case of every earlier call whose usage is unknown. */
    public spent: Amount,
  ) {}

  get isLimited(): boolean {
    return LIMIT_KINDS.some((kind) => this.limits[kind] !== null);
  }

  /** What is not spent: infinite in a kind without a limit. */
  get remaining(): Amount {
    return minus(this.#whole, this.spent);
  }

  /** What is neither spent nor reserved. */
  get free(): Amount {
    return minus(this.remaining, sum([...this.reserved]));
  }

  get #whole(): Amount {
    const { tokens, costUsd } = this.limits;
    return { tokens: tokens ?? Number.POSITIVE_INFINITY, costUsd: costUsd ?? Number.POSITIVE_INFINITY };
  }

  /** Whether the amount is more than that fraction of either limit. */
  exceeds(amount: Amount, fraction = 1): boolean {
    return LIMIT_KINDS.some((kind) => amount[kind] > fraction * this.#whole[kind]);
  }

  charge(amount: Amount): void {
    this.spent = sum([this.spent, amount]);
  }

  refund(amount: Amount): void {
    this.spent = minus(this.spent, amount);
  }
}
