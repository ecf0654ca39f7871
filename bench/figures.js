import { grouped, table } from "../src/base/text.ts";

export async function timed(work) {
  const start = performance.now();
  const result = await work();
  return { result, ms: performance.now() - start };
}

export const percentile = (samples, rank) =>
  samples.toSorted((a, b) => a - b)[Math.ceil((rank / 100) * samples.length) - 1];

/** Runs each case `rounds` times, in turns so that all meet the same machine. Gives the median of each of its figures. */
export async function medians(rounds, cases, run) {
  const samples = cases.map(() => []);
  for (let round = 0; round < rounds; round++)
    for (const [at, one] of cases.entries()) samples[at].push(await run(one));
  const medianOf = (runs, figure) =>
    percentile(
      runs.map((one) => one[figure]),
      50,
    );
  return samples.map((runs) =>
    Object.fromEntries(Object.keys(runs[0]).map((figure) => [figure, medianOf(runs, figure)])),
  );
}

export const whole = (amount) => grouped(Math.round(amount));

/** A target is printed with its verdict, and never fails the run: a time depends on the machine. */
export const target = (what, value, most) =>
  `${value <= most ? "met   " : "MISSED"}  ${what}: ${value < 10 ? value.toFixed(2) : whole(value)} (at most ${grouped(Number(most.toFixed(2)))})`;

export const NO_PEER = 'No peer is installed to compare with. "npm run bench:peers" installs them.';

export function print(title, rows, ...lines) {
  process.stdout.write(`\n${[title, table(rows), ...lines].join("\n")}\n`);
}
