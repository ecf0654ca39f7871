import type { Clock } from "../../base/clock.ts";
import type { Store } from "../../store/store.ts";

export interface BudgetServices {
  session: string;
  /** The id of the session, or of the group whose budget this is. */
  account: string;
  store: Store;
  clock: Clock;
  /** How many calls should be able to run side by side. */
  parallelism(): number;
  /** Whether an agent is between two model calls, as in a tool call. Its next one may fit where the waiting ones do not. */
  expectsCall?(): boolean;
  /** Called when the budget is exhausted: no waiting call fits, and no call in flight could free its reservation. */
  onExhausted(): void;
}
