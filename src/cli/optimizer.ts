import { setFlagsFromString } from "node:v8";

/** How much bytecode a function runs before V8 11, which is Node 20's, optimizes it. Later ones have no such flag. */
const BUDGETS = { usual: 67_584, patient: 1_000_000 };

function setBudget(budget: number): void {
  if (process.versions.v8.startsWith("11.")) setFlagsFromString(`--interrupt-budget=${budget}`);
}

/**
 * Optimizing code that mostly waits takes a seventh of a fan-out's CPU and gains little time, so it is put off.
 * But V8 takes compiled code only under the flags that it was saved with, so the usual ones hold in the scope of a load.
 */
export function createLoadScope(): <T>(load: () => T) => T {
  let depth = 0;
  return (load) => {
    if (depth++ === 0) setBudget(BUDGETS.usual);
    try {
      return load();
    } finally {
      if (--depth === 0) setBudget(BUDGETS.patient);
    }
  };
}
