import { untilAborted } from "../base/async.ts";
import type { Clock } from "../base/clock.ts";
import { type AgentRecord, isIsolated, type Outcome } from "../store/agents.ts";
import type { Job } from "../tools/shell/shell-job.ts";
import { factsOf } from "../tools/tool.ts";
import type { LiveAgent } from "../tree/lifecycle.ts";
import { AgentEnvironment, type EnvironmentServices } from "./agent-environment.ts";
import type { AgentWorktrees } from "./agent-worktrees.ts";

/** The environments of a session's live agents, each from the agent's first turn until its end. */
export class SessionEnvironments {
  readonly #byAgent = new Map<string, AgentEnvironment>();

  constructor(
    private readonly services: EnvironmentServices & { clock: Clock },
    private readonly worktrees: AgentWorktrees,
    /** The main agent's background commands, which outlast a switch of session. */
    private readonly mainJobs: Job[],
  ) {}

  /** The background commands of each live agent, the main agent first. */
  jobs(mainAgent: string): [agent: string, jobs: readonly Job[]][] {
    const jobs = [...this.#byAgent].map(([agent, environment]) => [agent, environment.jobs] as const);
    return [...new Map([[mainAgent, this.mainJobs], ...jobs])];
  }

  /**
   * Returns the agent's environment. It is created at the first turn, so that a queued agent takes no memory and has no
   * worktree.
   */
  async open(agent: Pick<LiveAgent, "record">, signal: AbortSignal): Promise<AgentEnvironment> {
    const { record } = agent;
    const existing = this.#byAgent.get(record.id);
    if (existing) return existing;
    const worktree = await untilAborted(this.worktrees.worktreeOf(record), signal);
    await this.services.manualWorktrees.resume(record, signal);
    // The user's command and the main agent's first turn may both be here at once.
    const environment =
      this.#byAgent.get(record.id) ??
      new AgentEnvironment(agent, worktree, record.parent ? [] : this.mainJobs, this.services);
    this.#byAgent.set(record.id, environment);
    return environment;
  }

  /** The main agent's environment, for what the user does in its place, even before its first turn. */
  ofMain(tree: { readonly main: AgentRecord }, signal: AbortSignal): Promise<AgentEnvironment> {
    const agent = {
      get record() {
        return tree.main;
      },
    };
    return this.open(agent, signal);
  }

  /**
   * Updates a persistent agent's worktree to its parent's current files, unless the agent is in the middle of a task.
   * Does the same for an agent that is about to read a task which comes after others.
   */
  async updateToParent({ id, parent, spec }: AgentRecord): Promise<void> {
    const { agents, inbox } = this.services.store;
    if (spec.isPersistent && !inbox.owesAnswer(id)) await this.worktrees.updateToParent(id);
    const { after } = parent && spec.attempt !== undefined ? agents.get(parent).spec : spec;
    if (after && inbox.hasPending(id, "prompt")) await this.worktrees.catchUpWithLeaders(id);
  }

  async merge(agent: AgentRecord, signal: AbortSignal): Promise<void> {
    await this.#endJobs(agent.id);
    const hasWorktreeStill = await this.worktrees.merge(agent, signal);
    if (!hasWorktreeStill) await this.#forget(agent);
  }

  async setWorkAside(agent: AgentRecord, outcome: Outcome): Promise<void> {
    if (!isIsolated(agent)) return;
    await this.#endJobs(agent.id);
    if (await this.worktrees.setWorkAside(agent, outcome)) await this.#forget(agent);
  }

  async close(agent: AgentRecord, outcome: Outcome, isInterrupted: boolean): Promise<void> {
    if (agent.parent) await this.#endJobs(agent.id);
    await this.#forget(agent);
    await this.services.manualWorktrees.release(agent.id);
    await this.worktrees.settle(agent, outcome, isInterrupted);
  }

  async #forget(agent: AgentRecord): Promise<void> {
    const environment = this.#byAgent.get(agent.id);
    if (!environment) return;
    this.#byAgent.delete(agent.id);
    const { worktree, jobs, sandbox } = environment;
    await environment.stopPrograms();
    if (worktree && isIsolated(agent)) this.services.checkpoints.forget(worktree.id);
    // The main agent's background jobs outlast a switch of session, and need their sandbox until they end.
    const running = jobs.flatMap(({ ending, ended }) => (ending === null ? ended : []));
    if (running.length === 0) await sandbox.close();
    else
      Promise.all(running)
        .then(() => sandbox.close())
        .catch(() => {});
  }

  /** Stops the agent's background jobs, and records the files changed by jobs whose output it never read. */
  async #endJobs(agent: string): Promise<void> {
    const { store, clock } = this.services;
    const environment = this.#byAgent.get(agent);
    if (!environment) return;
    const { cwd, worktree, jobs } = environment;
    await Promise.all(jobs.map((job) => job.fail("still running when the agent ended")));
    const span = { startedAt: clock.now(), endedAt: clock.now() };
    for (const facts of jobs.flatMap((job) => job.takeFacts() ?? []))
      store.ledger.addToolCall(agent, { tool: null, ...factsOf(facts, { cwd, worktree: worktree?.id }) }, span);
  }
}
