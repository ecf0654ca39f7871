// Fills a small disk just before one step of a job or of its undo, for steps that are spread over the whole of it.
import { describe, expect, test } from "vitest";
import { createMounts } from "../test/support/mounts.js";
import { randomFor, SEED } from "./support/chance.js";
import { createErrand, expectClear, FULL, START } from "./support/errand.js";
import { stepsTaken, withFault } from "./support/fault.js";
import { tallyOf } from "./support/tally.js";

const POINTS = Number(process.env.SOAK_POINTS ?? 16);
const UNDO = ["-c", "-p", "/undo"];
const tally = tallyOf("A disk that fills");

/** Runs the command with `folder` on a disk that fills at that step, and then makes room again. */
async function runFilling(errand, folder, args, step) {
  const mounts = await createMounts(errand);
  const disk = mounts.smallDisk(folder);
  const ended = await errand.start(args, { through: [...mounts.through, ...withFault({ start: step }, folder)] }).ended;
  disk.free();
  disk.end();
  expectClear(ended.stderr, ...(ended.code === 0 ? [] : FULL));
  return ended;
}

async function fillDuringJob(errand, folder, step) {
  const ended = await runFilling(errand, folder, START, step);
  await errand.finish();
  // The checkpoints are whole too. There may be one set for each prompt that finished the job.
  while (errand.partsThatAre("after").length > 0) expect((await errand.cli(...UNDO)).code).toBe(0);
  errand.expectFiles("before");
  return ended;
}

async function fillDuringUndo(errand, folder, step) {
  expect((await errand.cli(...START)).code).toBe(0);
  const ended = await runFilling(errand, folder, UNDO, step);
  expect(await errand.kept()).toEqual([]);
  if (ended.code !== 0 && errand.partsThatAre("after").length > 0) {
    errand.expectFiles("after");
    expect((await errand.cli(...UNDO)).code).toBe(0);
  }
  errand.expectFiles("before");
  expect((await errand.cli("-c", "-p", "/redo")).code).toBe(0);
  await errand.expectAllMerged();
  return ended;
}

describe.each([
  ["a job", "the user directory", fillDuringJob, "home"],
  ["a job", "the project", fillDuringJob, "cwd"],
  ["an undo", "the user directory", fillDuringUndo, "home"],
  ["an undo", "the project", fillDuringUndo, "cwd"],
])("%s fills %s", (work, place, fillDuring, folder) => {
  let steps;
  async function run(step) {
    const errand = await createErrand({ settings: { merge: { check: "test -e mine" } } });
    return fillDuring(errand, errand[folder], step);
  }

  test.each(Array.from({ length: POINTS }, (_, at) => at + 1))("at point %i.", { timeout: 240_000 }, async (point) => {
    steps ??= stepsTaken(await run(undefined));
    const name = `${work} fills ${place} at point ${point}`;
    const step = Math.ceil(((point - randomFor(name)()) / POINTS) * steps);
    const repeat = `SOAK_SEED=${SEED} SOAK_POINTS=${POINTS} npm run soak -- full-disk -t '${name}\\.'`;
    const { code } = await run(step).catch((fault) => {
      throw Object.assign(fault, { message: `At step ${step} of ${steps}. Repeat it: ${repeat}\n${fault.message}` });
    });
    tally(`${work}, ${place}: commands that ${code === 0 ? "ended all the same" : "stopped"}`);
  });
});
