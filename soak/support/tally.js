import { afterAll } from "vitest";
import { SEED } from "./chance.js";

/** Counts what a file's tests did, and prints that when they are over, whether or not they passed. */
export function tallyOf(title) {
  const counts = new Map();
  afterAll(() => {
    const lines = [...counts].sort().map(([what, times]) => `${String(times).padStart(6)}  ${what}`);
    console.log([`${title} (SOAK_SEED=${SEED})`, ...lines].join("\n"));
  });
  return (what, times = 1) => void counts.set(what, (counts.get(what) ?? 0) + times);
}
