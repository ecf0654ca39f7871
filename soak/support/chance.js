import { createHash } from "node:crypto";
import { inject } from "vitest";

export const SEED = inject("seed");

/** Numbers from 0 to 1, which depend only on the seed and the name. */
export function randomFor(name) {
  let drawn = 0;
  return () => createHash("sha256").update(`${SEED} ${name} ${drawn++}`).digest().readUInt32BE() / 2 ** 32;
}

export const pick = (random, choices) => choices[Math.floor(random() * choices.length)];

/** A whole number from 1 to `max`. */
export const upTo = (random, max) => 1 + Math.floor(random() * max);
