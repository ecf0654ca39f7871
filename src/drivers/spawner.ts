import { forkFrom } from "../agent/fork.ts";
import { checkLimit, LIMITS } from "../base/limits.ts";
import { oneLine } from "../base/text.ts";
import type { GroupPlan, Task } from "../contract/agents.ts";
import { type AgentSpec, isGroup } from "../store/agent-spec.ts";
import type { AgentRecord } from "../store/agents.ts";
import type { Lease } from "../store/lease.ts";
import type { Tree } from "../tree/tree.ts";
import { checkLaunches, type StartCheckServices } from "./start-checks.ts";
import { inheritsFrom, type LaunchServices, TaskLaunches } from "./task-launches.ts";
import { resolveOrder } from "./task-order.ts";

export interface SpawnerServices extends LaunchServices, StartCheckServices {
  tree: Tree;
  groupKinds: readonly string[];
  /** Throws if another Covey process has the session open. */
  leaseSession(session: string): Lease;
}

/** Turns tasks into agents: fresh, forked or resumed. */
export class Spawner {
  readonly #launches: TaskLaunches;

  constructor(private readonly services: SpawnerServices) {
    this.#launches = new TaskLaunches(services);
  }

  /**
   * `key` identifies the parent's tool call, or is `null` if the user starts the agents. With a key that was used
   * before, this returns the existing agents and starts none.
   */
  async spawn(
    parent: AgentRecord,
    tasks: readonly Task[],
    key: string | null,
    signal?: AbortSignal,
  ): Promise<AgentRecord[]> {
    const { store, tree, leaseSession } = this.services;
    checkLimit(LIMITS.tasksAtOnce, tasks.length);
    for (const { prompt } of tasks) checkLimit(LIMITS.prompt, prompt);
    const keyAt = (index: number) => key && `${key}:${index}`;
    const ancestor = inheritsFrom(store, parent);
    await this.#launches.learnModelNames(tasks, ancestor);
    const existing = tasks.flatMap((_, index) => store.agents.withSpawnKey(keyAt(index) ?? "") ?? []);
    if (existing.length > 0) return existing;

    const launches = tasks.map((task, index) => ({
      ...this.#launches.launchFor(parent, task),
      spawnKey: keyAt(index),
    }));
    await checkLaunches(this.services, launches, { parent, ancestor });
    signal?.throwIfAborted();
    const fork = tasks.some(({ context }) => context === "fork") ? forkFrom(store, ancestor.id) : null;
    const leaders = resolveOrder(store, parent, tasks, launches);
    for (const [index, launch] of launches.entries()) {
      launch.after = leaders[index];
      const task = tasks[index];
      const steps = [task?.context === "fork" && fork, task?.onCreate].filter((step) => typeof step === "function");
      if (steps.length > 0)
        launch.onCreate = (id) => {
          for (const step of steps) step(id);
        };
    }

    // Resuming an agent of another session moves it to this one, which needs the other session's lease.
    const sessions = new Set(launches.flatMap(({ resumes }) => (resumes ? store.agents.get(resumes).session : [])));
    const leases: Lease[] = [];
    try {
      for (const session of sessions) if (session !== parent.session) leases.push(leaseSession(session));
      return tree.spawn(parent.id, launches);
    } finally {
      for (const lease of leases) lease.release();
    }
  }

  startGroup(parent: AgentRecord, plan: GroupPlan, spawnKey: string | null): AgentRecord {
    const { store, tree, groupKinds } = this.services;
    const { kind, title, maxAgents, maxConcurrent, budget = {}, resume, persistent, onCreate } = plan;
    const existing = store.agents.withSpawnKey(spawnKey ?? "");
    if (existing) return existing;
    if (!groupKinds.includes(kind)) throw new Error(`No extension has added a group of the kind "${kind}".`);
    if (![maxAgents, maxConcurrent].every((limit) => limit >= 1))
      throw new Error("A group's maxAgents and maxConcurrent must be at least 1.");
    const earlier = resume ? store.agents.get(resume) : null;
    if (earlier && (earlier.parent !== parent.id || earlier.spec.role !== kind || !isGroup(earlier.spec)))
      throw new Error(`${resume} cannot be resumed here: it is not a ${kind} that this agent started.`);
    const spec: AgentSpec = {
      title: oneLine(title, 80),
      name: null,
      role: kind,
      cwd: parent.spec.cwd,
      isPersistent: persistent,
      authority: parent.spec.authority,
      isolation: "none",
      driver: { kind: "group", model: parent.spec.driver.model, limits: { maxAgents, maxConcurrent, budget } },
    };
    return tree.spawn(parent.id, [{ spec, prompt: spec.title, spawnKey, resumes: resume, onCreate }])[0] as AgentRecord;
  }
}
