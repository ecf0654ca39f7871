// Runs the job in a background session that asks for approvals, and kills its process and its clients.
import { BackgroundJob } from "./background-job.js";
import { pick, upTo } from "./chance.js";
import { createJob } from "./job.js";
import { PHASES } from "./phases.js";

const MAX_KILLS = 24;
const MAX_CLIENTS_OF_A_KIND = 2;
/** Every part's change runs this command, so each needs an approval. */
const ASK_RULE = { command: "tee", decision: "ask" };

async function start(session, random, { onKill, tally }) {
  const inTerminal = random() < 0.5;
  if (random() < 0.4) {
    const hadBegun = await session.startAndKillStarter(inTerminal);
    onKill(PHASES.client);
    if (hadBegun) return;
  }
  await (inTerminal ? session.startInTerminal() : session.startInBackground());
  tally(`starts ${inTerminal ? "in a terminal" : "with covey -b"}`);
}

async function addClient(session, random, { tally }) {
  if (random() < 0.6) {
    if (session.terminals.length >= MAX_CLIENTS_OF_A_KIND) return;
    await session.attach();
    tally("terminals that attached");
  } else if (session.waiters.filter((waiter) => !waiter.hasEnded()).length < MAX_CLIENTS_OF_A_KIND) {
    session.wait();
    tally("starts of covey wait");
  }
}

async function disturbClient(session, random, { onKill, tally }) {
  const client = pick(random, [...session.terminals, ...session.waiters.filter((waiter) => !waiter.hasEnded())]);
  if (!client) {
    await session.attachAndKill();
    return onKill(PHASES.client);
  }
  const isTerminal = session.terminals.includes(client);
  const name = `${client.isFrozen ? "a frozen" : "a"} ${isTerminal ? "terminal" : "covey wait"}`;
  const how = pick(random, ["kill", "kill", "freeze", "freeze", ...(isTerminal ? ["close", "detach"] : [])]);
  if (how !== "freeze") await session.end(client, how);
  else if (client.isFrozen) client.thaw();
  else client.freeze();
  if (how === "kill") onKill(PHASES.client);
  else tally(`${how === "freeze" && !client.isFrozen ? "thaw" : how} of ${name}`);
}

async function crashAndRecover(session, random, { onKill }) {
  await session.untilProgress(upTo(random, 4));
  let hasWorkLeft = await session.crash();
  onKill(PHASES.session);
  if (hasWorkLeft && random() < 0.3) {
    hasWorkLeft = await session.recoverAndCrash();
    onKill(PHASES.session);
  }
  if (hasWorkLeft) await session.recover();
}

async function runJob(session, random, total) {
  const maxKills = Math.min(MAX_KILLS, total.maxKills);
  let kills = 0;
  const count = {
    ...total,
    onKill(phase) {
      kills++;
      total.onKill(phase);
    },
  };
  await start(session, random, count);
  while (await session.check()) {
    session.job.expectNothingUnchecked();
    session.job.expectNoRepeats();
    // Nothing is drawn for each request, since their number depends on timing.
    const [step, isRace] = [random(), random() < 0.15];
    const answered = session.requests.slice(random() < 0.3 && kills < maxKills ? 1 : 0);
    await Promise.all(answered.map((request) => session.answer(request, isRace ? 2 : 1)));
    count.tally(`requests that got ${isRace ? "two answers at once" : "one answer"}`, answered.length);
    if (kills >= maxKills) await session.untilProgress(4);
    else if (step < 0.25) await addClient(session, random, count);
    else if (step < 0.55) await disturbClient(session, random, count);
    else await crashAndRecover(session, random, count);
  }
  await session.expectDone();
}

/** Resolves with the finished job. */
export async function killBackgroundJob(random, count) {
  const job = await createJob({ sandboxed: { rules: [ASK_RULE] } });
  const session = new BackgroundJob(job, random);
  await runJob(session, random, count).catch(async (fault) => {
    console.log(await session.describe());
    throw fault;
  });
  return job;
}
