import { readdirSync, watch } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { fromProc, sessionProcesses, signal } from "../../test/support/covey-processes.js";
import { GO } from "../../test/support/script.js";
import { eventually, startCommand, terminalsOf } from "./clients.js";
import { LAST_WORDS } from "./job.js";

const STATUS_LINE = " tokens";
/** About how long a process takes to open a session. One that is starting shows no event at which to aim. */
const START_MS = 600;
const STACK_TRACE = /^\s+at .*:\d+/m;
/** The line that an approved command writes to the log. */
const tagOf = ({ summary }) => /echo (\S+) >>/.exec(summary)[1];

/**
 * The soak's job in a session with a process of its own, and what a user can do to it. It keeps its own record of what
 * must be true, and checks Covey against that.
 */
export class BackgroundJob {
  terminals = [];
  waiters = [];
  /** The requests that `covey ps` listed last, and that have not been answered since. */
  requests = [];
  #id;
  #pid;
  #crashes = 0;
  #answeredIds = new Set();
  #askedTags = new Set();
  #allowedTags = new Set();
  /** A process that is killed while it holds no session leaves a socket, which Covey deletes only after a day. */
  #excusedSockets = new Set();
  #openTerminal;

  constructor(job, random) {
    Object.assign(this, { job, random });
    this.#openTerminal = terminalsOf(job);
  }

  async startInBackground() {
    const { code, stdout, stderr } = await this.job.cli("-b", GO);
    expect(code, stderr).toBe(0);
    await this.#findSession();
    expect(stdout).toBe(`${this.#id}\n`);
  }

  async startInTerminal() {
    this.terminals.push(await this.#openTerminal([GO]));
    await this.#findSession();
  }

  /** Resolves with whether the job had begun. If it had not, its process must have left. */
  async startAndKillStarter(inTerminal) {
    const starter = inTerminal ? await this.#openTerminal([GO]) : startCommand(this.job, ["-b", GO]);
    await sleep(this.random() * 1.5 * START_MS);
    await starter.kill();
    const hasBegun = () => this.job.model.requests.length > 0;
    const isDecided = () => hasBegun() || sessionProcesses(this.job).length === 0;
    await eventually(isDecided, "The session's process begins the job or leaves").toBe(true);
    if (hasBegun()) await this.#findSession();
    else expect(await this.#ps()).toEqual([]);
    return hasBegun();
  }

  async #findSession() {
    await eventually(() => this.job.model.requests.length, "Requests to the model").toBeGreaterThan(0);
    [{ session: this.#id }] = await this.#ps();
    [this.#pid] = sessionProcesses(this.job);
  }

  /** On a busy machine a process may answer too late, and is then listed like a frozen one. */
  async #ps(triesLeft = 3) {
    const { code, stdout, stderr } = await this.job.cli("ps", "--json");
    expect(code, stderr).toBe(0);
    const listed = JSON.parse(stdout);
    const isLate = listed.some(({ state, pid }) => state === "working" && pid === null);
    return isLate && triesLeft > 0 ? this.#ps(triesLeft - 1) : listed;
  }

  /** Checks `covey ps`, and that nothing but an answer has changed the session. Resolves with whether the job goes on. */
  async check() {
    const listed = await this.#ps();
    const { state = "gone", requests = [] } = listed[0] ?? {};
    if (this.job.hasAllReports() && ["gone", "idle"].includes(state)) return false;
    const truth = { session: this.#id, cwd: this.job.cwd, state: requests.length > 0 ? "waiting" : "working" };
    expect(listed, "What ps says of a live session").toMatchObject([truth]);
    // At the very end, the process may be leaving or be replaced by a terminal that reopens the session.
    if (!this.job.hasAllReports()) {
      expect([listed[0].pid], "The session keeps its process").toEqual([this.#pid]);
      expect(sessionProcesses(this.job), "Session processes").toEqual([this.#pid]);
      for (const terminal of this.terminals) expect(terminal.hasEnded(), terminal.text()).toBe(false);
    }
    expect(requests, "A request stays open until it is answered").toEqual(expect.arrayContaining(this.requests));
    expect(requests.filter(({ id }) => this.#answeredIds.has(id))).toEqual([]);
    for (const tag of requests.map(tagOf)) {
      this.#askedTags.add(tag);
      if (!this.#allowedTags.has(tag)) expect(this.job.commands(), "Ran before its approval").not.toContain(tag);
    }
    this.requests = requests;
    return true;
  }

  /** Sends that many answers at once. Only one of them may count. */
  async answer(request, times = 1) {
    this.requests = this.requests.filter((open) => open !== request);
    this.#answeredIds.add(request.id);
    this.#allowedTags.add(tagOf(request));
    const ends = await Promise.all(Array.from({ length: times }, () => this.job.cli("answer", request.id, "allow")));
    const codes = ends.map(({ code }) => code).sort();
    expect(codes, ends.map(({ stderr }) => stderr).join("")).toEqual([0, ...Array(times - 1).fill(2)]);
  }

  async attach() {
    const terminal = await this.#openTerminal(this.random() < 0.5 ? ["attach", this.#id] : ["-c"]);
    this.terminals.push(terminal);
    await eventually(terminal.text, "An attached terminal").toContain(STATUS_LINE);
  }

  async attachAndKill() {
    const terminal = await this.#openTerminal(["attach", this.#id]);
    await sleep(this.random() * START_MS);
    await terminal.kill();
  }

  wait() {
    const waiter = startCommand(this.job, ["wait", this.#id, "--output-format", "json"]);
    this.waiters.push(Object.assign(waiter, { crashesBefore: this.#crashes }));
  }

  /** `how` is "kill", or for a terminal also "close" or "detach". */
  async end(client, how) {
    this.terminals = this.terminals.filter((other) => other !== client);
    this.waiters = this.waiters.filter((other) => other !== client);
    if (how === "kill") return client.kill();
    client.thaw();
    if (how === "close") client.close();
    else client.submit("/detach");
    await eventually(client.hasEnded, `The terminal ends after a ${how}`).toBe(true);
    if (how === "detach") await eventually(client.text).toContain("Exit code 0.");
  }

  /** Resolves after that many model requests, as soon as a merge begins to write, or if the agents seem to be waiting. */
  async untilProgress(requests) {
    const watchers = [];
    await new Promise((resolve) => {
      setTimeout(resolve, START_MS);
      this.job.afterRequests(requests, resolve);
      watchers.push(...this.job.partsThatAre("before").map((part) => watch(this.job.path(part), resolve)));
    });
    for (const watcher of watchers) watcher.close();
  }

  /** Kills the session's process. Resolves with whether that left work to recover. */
  async crash({ isStarting = false } = {}) {
    for (const pid of sessionProcesses(this.job)) {
      const scope = /COVEY_PROCESS=(\w+)/.exec(fromProc(`${pid}/environ`))?.[1];
      signal(pid, "SIGKILL");
      if (isStarting || this.job.hasAllReports()) this.#excusedSockets.add(`${scope}.sock`);
      await eventually(() => fromProc(`${pid}/cmdline`)).toBe("");
    }
    this.#crashes++;
    this.requests = [];
    for (const terminal of this.terminals.splice(0)) {
      terminal.thaw();
      await eventually(terminal.text, "A terminal whose session was killed").toMatch(/process has ended.*Exit code 1/s);
      expect(terminal.text()).not.toMatch(STACK_TRACE);
    }
    const listed = await this.#ps();
    if (listed.length === 0 && this.job.hasAllReports()) return false;
    const truth = { session: this.#id, state: "interrupted", pid: null, requests: [] };
    expect(listed, "What ps says of a killed session").toMatchObject([truth]);
    return true;
  }

  async recover() {
    const torn = this.job.partsThatAre("torn");
    const { code, stdout, stderr } = await this.#startRecovery().ended;
    expect([code, stdout], stderr).toEqual([0, `${this.#id}\n`]);
    expect(stderr).not.toContain("Could not");
    const stillTorn = this.job.partsThatAre("torn").filter((part) => torn.includes(part));
    expect(stillTorn, "Half-applied after the next start").toEqual([]);
    [this.#pid] = sessionProcesses(this.job);
  }

  /** Kills the new process while it starts, or puts the last crash in order. Resolves as `crash` does. */
  async recoverAndCrash() {
    const starter = this.#startRecovery();
    await eventually(() => starter.hasEnded() || sessionProcesses(this.job).length > 0).toBe(true);
    await sleep(this.random() * START_MS);
    const hasWorkLeft = await this.crash({ isStarting: true });
    expect((await starter.ended).stderr).not.toMatch(STACK_TRACE);
    return hasWorkLeft;
  }

  #startRecovery() {
    return startCommand(this.job, ["-b", "--recover", ...(this.random() < 0.5 ? ["-r", this.#id] : ["-c"])]);
  }

  /** What helps to explain a fault: the output of the session's processes, and how the session ended if it has. */
  async describe() {
    const folder = join(this.job.home, "run");
    const files = readdirSync(folder).map(
      (name) => `${name} ${name.endsWith(".log") ? this.job.read(join(folder, name)) : ""}`,
    );
    const pids = sessionProcesses(this.job);
    const ending = pids.length === 0 ? (await this.job.cli("wait", "--output-format", "json")).stdout : "";
    return [`Session processes: ${pids.join(" ") || "none"}`, ...files, ending.slice(0, 500)].join("\n");
  }

  /** Call this once the job has ended. It ends the clients, and checks the work and that nothing is left. */
  async expectDone() {
    for (const terminal of this.terminals) await this.end(terminal, terminal.isFrozen ? "kill" : "close");
    // A frozen `covey wait` must not keep the process.
    await eventually(() => sessionProcesses(this.job), "Session processes that are left").toEqual([]);
    for (const waiter of this.waiters) {
      waiter.thaw();
      const { code, stdout, stderr } = await waiter.ended;
      const endings = [[0, "done", LAST_WORDS]];
      if (this.#crashes > waiter.crashesBefore) endings.push([130, "interrupted", ""]);
      const { status, text } = JSON.parse(stdout || "{}");
      expect(endings, `How "covey wait" ended: ${stderr}`).toContainEqual([code, status, text]);
    }
    await this.job.expectDone(await this.job.cli("wait", this.#id, "--output-format", "json"));
    expect(await this.#ps()).toEqual([]);
    expect(this.#allowedTags, "A request is asked again after a crash").toEqual(this.#askedTags);

    const folder = join(this.job.home, "run");
    const isLeft = (name) =>
      name.endsWith(".sock") ? !this.#excusedSockets.has(name) : this.job.read(join(folder, name)) !== "";
    expect(readdirSync(folder).filter(isLeft), "Sockets that are left, and logs with output").toEqual([]);
  }
}
