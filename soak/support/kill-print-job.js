// Runs the job in print mode, and kills and recovers it until it ends.
import { watch } from "node:fs";
import { expect } from "vitest";
import { GO, occurrences } from "../../test/support/script.js";
import { unruly } from "../../test/support/servers.js";
import { upTo } from "./chance.js";
import { phaseStruck, withFault } from "./fault.js";
import { createJob, LAST_WORDS } from "./job.js";
import { PHASES } from "./phases.js";

const MAX_KILLS = 80;
const STREAM = ["--output-format", "stream-json"];
/** The events that a recovered job does not print again, so that it gets a little further between two kills. */
const PROGRESS = /"type":"(tool_result|message|merge)"/g;

const hasOpened = ({ stdout }) => stdout.includes('"type":"session"');

/** Calls `then` once, when the process's output so far satisfies `holds`. */
function whenPrinted({ child, output }, holds, then) {
  const look = () => {
    if (!holds(output)) return;
    child.stdout.off("data", look);
    then();
  };
  child.stdout.on("data", look);
}

/** Where one process is to be killed: at the first of these that it reaches. The short phases have aims of their own. */
function drawAim(random) {
  const sometimes = (share, max) => (random() < share ? upTo(random, max) : undefined);
  return {
    event: upTo(random, 8),
    check: sometimes(0.35, 2),
    isAtEnd: random() < 0.5,
    steps: {
      start: sometimes(0.15, 40) ?? sometimes(0.3, 400),
      landing: sometimes(0.8, 35),
      batch: sometimes(0.9, 70),
    },
  };
}

/** Starts Covey, and resolves with how it ended and in which phase. */
async function runUntil(job, args, aim) {
  const torn = job.partsThatAre("torn");
  const checksBefore = occurrences(job.checkLog(), "begun");
  const covey = job.start([...args, ...STREAM], { through: aim ? withFault(aim.steps) : [] });
  let stillTorn = [];
  let wasChecking = false;
  whenPrinted(covey, hasOpened, () => {
    stillTorn = job.partsThatAre("torn").filter((part) => torn.includes(part));
  });
  const isDue = ({ stdout }) =>
    stdout.match(PROGRESS)?.length >= aim.event || (aim.isAtEnd && stdout.includes(LAST_WORDS));
  if (aim) whenPrinted(covey, isDue, covey.crash);
  const watcher = watch(job.checkLogFile, () => {
    const log = job.checkLog();
    if (!log.endsWith("begun\n") || occurrences(log, "begun") !== checksBefore + aim?.check) return;
    wasChecking ||= covey.child.kill("SIGKILL");
  });
  const ended = await covey.ended.finally(() => watcher.close());
  expect(stillTorn, "Half-applied after the next start").toEqual([]);
  const landing = { landing: PHASES.merge, batch: PHASES.batch }[phaseStruck(ended)];
  const other = hasOpened(ended) ? PHASES.working : PHASES.starting;
  return { ...ended, phase: landing ?? (wasChecking ? PHASES.check : other) };
}

/** Resolves with the finished job. */
export async function killPrintJob(random, { onKill, maxKills }) {
  const job = await createJob({
    gathers: true,
    settings: { mcpServers: random() < 0.3 ? { stubborn: unruly({ isStubborn: true }) } : {} },
    sandboxed: random() < 0.5 && { rules: [] },
  });
  let args = ["-p", GO];
  for (let kills = 0; ; ) {
    const ended = await runUntil(job, args, kills < Math.min(MAX_KILLS, maxKills) ? drawAim(random) : null);
    expect(ended.stderr).not.toMatch(/Could not|^\s+at /m);
    job.expectNothingUnchecked();
    job.expectNoRepeats();

    if (ended.stdout.includes('"type":"result"')) {
      await job.expectDone({ ...ended, code: ended.code ?? 0 });
      return job;
    }
    if (ended.code === null) {
      kills++;
      onKill(ended.phase);
      job.editOwnFile();
      args = ["-c", "--recover"];
    } else {
      // Covey was killed before it stored the prompt, so it had done nothing.
      expect([ended.stderr, job.model.requests.length]).toEqual([expect.stringContaining("There is no session"), 0]);
      args = ["-p", GO];
    }
  }
}
