// Takes a finished job back and restores it, again and again, with a kill in each command.
import { expect } from "vitest";
import { pick, upTo } from "./chance.js";
import { phaseStruck, withFault } from "./fault.js";
import { PHASES } from "./phases.js";

const ROUNDS = 12;
/** About how many steps it takes to stage the files of one part, and to land them. */
const STEPS_OF_A_PART = { staging: 70, landing: 28 };
/** It opens the session, and shows whether the conversation is rewound. */
const LIST = ["-c", "-p", "/rewind --list"];

export async function killUndos(job, random, { onKill, maxKills }) {
  const steps = (kind) => upTo(random, job.parts.length * STEPS_OF_A_PART[kind]);
  const agentsLines = job.read("roll").slice(job.rollsHead.length);
  let head = job.rollsHead;
  /** The command whose effect holds, or `null` while the job's work is in place. */
  let inEffect = null;

  /** The user edits the top of a file to which agents have added. */
  function editRoll(round) {
    const edited = head.replace(/.*/, `edited in round ${round}`);
    job.write("roll", job.read("roll").replace(head, edited));
    head = edited;
  }

  for (let round = 1; round <= Math.min(ROUNDS, maxKills); round++) {
    const command = inEffect ? "/redo" : pick(random, ["/undo", "/rewind"]);
    editRoll(round);
    const aim = random() < 0.75 ? { landing: steps("landing") } : { start: steps("staging") };
    const ended = await job.start(["-c", "-p", command], { through: withFault(aim) }).ended;
    if (ended.code !== null) expect(ended.code, `${command}: ${ended.stderr}`).toBe(0);
    else onKill(phaseStruck(ended) === "landing" ? PHASES[command] : `${command}, before or after its landing`);
    job.editOwnFile();
    // Between the crash and the next start, the user edits a file that the landing may or may not have reached.
    if (random() < 0.3) editRoll(`${round}, after the kill`);

    let listed = await job.start(LIST, { through: withFault(random() < 0.4 ? { start: steps("landing") } : {}) }).ended;
    if (listed.code === null) {
      onKill(PHASES.starting);
      listed = await job.cli(...LIST);
    }
    expect(listed.code, listed.stderr).toBe(0);

    const side = job.partsThatAre("before").length > 0 ? "before" : "after";
    const hasTakenEffect = (side === "after") === (command === "/redo");
    if (ended.code === 0) expect(hasTakenEffect, `${command} took effect: ${ended.stdout}`).toBe(true);
    if (hasTakenEffect) inEffect = command === "/redo" ? null : command;
    job.expectFiles(side, { roll: head + (side === "after" ? agentsLines : "") });
    const isRewound = !listed.stdout.includes("/rewind 1");
    expect(isRewound, `The conversation goes with the files:\n${listed.stdout}`).toBe(inEffect === "/rewind");
  }
  await job.expectNothingLeft();
}
