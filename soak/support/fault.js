import { resolve } from "node:path";

/**
 * The prefix that runs Covey with a fault. `steps` names the step at which it strikes, counted from the `start` of the
 * process, or of a `landing` or a `batch` of several merges. The first that is reached counts. It kills the process, or
 * fills the small disk at `fills`.
 */
export const withFault = (steps, fills) => [
  "env",
  `SOAK_FAULT=${JSON.stringify({ steps, fills })}`,
  `NODE_OPTIONS=--require ${JSON.stringify(resolve("soak/support/fault.cjs"))}`,
];

/** The innermost phase in which the fault struck, if it did. */
export const phaseStruck = ({ stderr }) => /SOAK: struck in (\w+)/.exec(stderr)?.[1];

/** How many steps a process took whose disk was never filled. */
export const stepsTaken = ({ stderr }) => Number(/SOAK: (\d+) steps/.exec(stderr)[1]);
