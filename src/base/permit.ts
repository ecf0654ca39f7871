// What a budget and a model call tell each other.
import type { Usage } from "./usage.ts";

/** What one attempt cost, as far as the provider said. */
export interface Bill {
  /** `null` if no reply came. */
  usage: Usage | null;
  /** Which tokens the provider may have charged for without reporting them in `usage`. */
  unknown: "nothing" | "output" | "everything";
}

/** The budget's permission to make one attempt. */
export interface Permit {
  maxOutputTokens: number;
  /** Must be called once, however the attempt ends. */
  settle(bill: Bill): void;
}
