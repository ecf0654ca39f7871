import { forkBrief, forkFrom } from "../agent/fork.ts";
import { checkLimit, LIMITS } from "../base/limits.ts";
import { RefusalError } from "../base/refusal.ts";
import { oneLine } from "../base/text.ts";
import type { GroupPlan, Task } from "../contract/agents.ts";
import { isFamily } from "../model/model-matcher.ts";
import { rulesNaming } from "../policy/rules/named-rules.ts";
import { findRole, GENERAL_PURPOSE, normalizeName, type Role, roleNamed } from "../roles/roles.ts";
import { citeRule } from "../settings/rule.ts";
import { type AgentSpec, hasAttempts, isExternal, isGroup, isRemote } from "../store/agent-spec.ts";
import { type AgentRecord, isRunning } from "../store/agents.ts";
import type { Lease } from "../store/lease.ts";
import type { Store } from "../store/store.ts";
import type { AgentResolver } from "../tree/agent-resolver.ts";
import type { Launch } from "../tree/launcher.ts";
import type { Tree } from "../tree/tree.ts";
import type { Workspace } from "../workspace/workspace.ts";
import { externalModelOf } from "./acp/naming.ts";
import type { ExternalSpending } from "./acp/spending.ts";
import { launchWithAttempts } from "./attempts/attempt-specs.ts";
import { modelForRole, modelNamesOf, type SessionCatalog } from "./catalog.ts";
import { type InspectorRole, inspectorModel } from "./inspectors/inspector-spec.ts";
import { childSpec, modelForTask, resumedSpec } from "./specs.ts";
import { resolveOrder } from "./task-order.ts";
import { withTaskScope } from "./task-scope.ts";

export interface SpawnerServices {
  store: Store;
  tree: Tree;
  catalog: SessionCatalog;
  resolver: AgentResolver;
  workspace: Workspace;
  groupKinds: readonly string[];
  spending: ExternalSpending;
  /** Throws if a cost budget cannot be enforced on that model. */
  getModel(ref: string): Promise<unknown>;
  /** Throws if the git remote is not known, or the server cannot be used. */
  checkRemote(): Promise<void>;
  /** Set on a worker. Throws if no such agent may start there. */
  checkChild?(spec: AgentSpec): void;
  /** Throws if another Covey process has the session open. */
  leaseSession(session: string): Lease;
  warn(text: string): void;
}

const inspectorsOf = (spec: AgentSpec): InspectorRole[] => [
  ...(spec.isVerified && spec.isolation === "worktree" && !spec.isNeverMerged ? (["verifier"] as const) : []),
  ...(hasAttempts(spec) ? (["judge"] as const) : []),
];

/** Turns tasks into agents: fresh, forked or resumed. */
export class Spawner {
  readonly #warned = new Set<string>();

  constructor(private readonly services: SpawnerServices) {}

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
    const { store, tree, catalog, spending, getModel, leaseSession } = this.services;
    checkLimit(LIMITS.tasksAtOnce, tasks.length);
    for (const { prompt } of tasks) checkLimit(LIMITS.prompt, prompt);
    const keyAt = (index: number) => key && `${key}:${index}`;
    const modelNames = new Set(tasks.flatMap((task) => this.#modelNamesOf(task)));
    const inherited = this.#inheritsFrom(parent).spec.driver.model;
    if (modelNames.size > 0) await catalog.modelMatcher.learn([...modelNames], inherited);
    const existing = tasks.flatMap((_, index) => store.agents.withSpawnKey(keyAt(index) ?? "") ?? []);
    if (existing.length > 0) return existing;

    const launches = tasks.map((task, index) => ({ ...this.#launchFor(parent, task), spawnKey: keyAt(index) }));
    for (const { spec } of launches) this.services.checkChild?.(spec);
    for (const { spec } of launches) this.#refuseDeniedRole(spec.role);
    const starting = launches.flatMap(({ spec, resumes }) =>
      resumes && isRunning(store.agents.get(resumes)) ? [] : spec,
    );
    const modelsOf = (specs: AgentSpec[]) => new Set(specs.map(({ driver }) => driver.model));
    for (const model of modelsOf(starting.filter(isExternal)))
      spending.check(parent.id, catalog.externalAgents.find(model));
    for (const model of modelsOf(starting.filter((spec) => !isExternal(spec) && !isRemote(spec))))
      await getModel(model);
    // An inspector that cannot start is found now, before the work is paid for.
    for (const role of new Set(starting.flatMap(inspectorsOf))) {
      this.#refuseDeniedRole(role);
      await getModel(await inspectorModel(catalog, role, inherited));
    }
    await this.#checkWorktreesAvailable(starting);
    if (starting.some(isRemote)) await this.services.checkRemote();
    signal?.throwIfAborted();
    const fork = tasks.some(({ context }) => context === "fork")
      ? forkFrom(store, this.#inheritsFrom(parent).id)
      : null;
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

  #modelNamesOf({ model, role: name }: Task): string[] {
    const { roles, settings } = this.services.catalog;
    if (model) return isFamily(model) && !externalModelOf(model, settings) ? [model] : [];
    const role = name && roleNamed(roles, name);
    return role ? modelNamesOf(role, settings) : [];
  }

  #warnOnce({ source }: Role, warning: string): void {
    const text = `${source}: ${warning}.`;
    if (!this.#warned.has(text)) this.services.warn(text);
    this.#warned.add(text);
  }

  /** Checked here, as workflows, teams and swarms start agents without a call of `agent`. */
  #refuseDeniedRole(role: string): void {
    const { rules } = this.services.catalog.settings.permissions;
    const rule = rulesNaming(rules, "agent", role).find(({ decision }) => decision === "deny");
    if (rule) throw new RefusalError(`The rule ${citeRule(rule)} denies the role ${role}. No task was started.`);
  }

  /**
   * Marks each spec that asks for a worktree where none can be made, so that its agent runs in the shared directory.
   * Throws if that fallback is not allowed.
   */
  async #checkWorktreesAvailable(specs: AgentSpec[]): Promise<void> {
    const { workspace, catalog } = this.services;
    const isolated = specs.filter(({ isolation }) => isolation === "worktree");
    const obstacles = await Promise.all(isolated.map(({ cwd }) => workspace.whyUnavailableIn(cwd)));
    for (const [index, spec] of isolated.entries()) {
      const obstacle = obstacles[index] ?? undefined;
      if (obstacle && isRemote(spec))
        throw new Error(
          `A remote task needs a worktree for its work to come back to, but ${obstacle}. No task was started.`,
        );
      if (obstacle && catalog.settings.worktree.fallback === "fail") {
        throw new RefusalError(
          `No worktree can be made, as ${obstacle}, and worktree.fallback is "fail". No task was started. Tell the user.`,
        );
      }
      if (obstacle && spec.isNeverMerged)
        throw new Error(`Work that is not to be merged needs a worktree, but ${obstacle}.`);
      if (obstacle && hasAttempts(spec))
        throw new Error(`Each attempt needs a worktree, but ${obstacle}. No task was started. Leave out "attempts".`);
      if (obstacle && isExternal(spec) && !spec.authority.readOnly)
        throw new Error(
          `${spec.driver.model} is an external agent and needs a worktree, but ${obstacle}. No task was started. Use another model, or, if the user agrees that it works in your directory with no merge, set "isolation" to "none".`,
        );
      spec.worktreeObstacle = obstacle;
    }
  }

  /** The agent from which a child inherits its model, authority and conversation: its parent, or a group's parent. */
  #inheritsFrom(parent: AgentRecord): AgentRecord {
    return isGroup(parent.spec) && parent.parent
      ? this.#inheritsFrom(this.services.store.agents.get(parent.parent))
      : parent;
  }

  #launchFor(parent: AgentRecord, task: Task): Omit<Launch, "spawnKey"> {
    return withTaskScope(this.services.store, parent, task, this.#unscopedLaunchFor(parent, task));
  }

  #unscopedLaunchFor(parent: AgentRecord, task: Task): Omit<Launch, "spawnKey"> {
    const { catalog } = this.services;
    if (task.attempts !== undefined) {
      const ofRole = roleNamed(catalog.roles, task.role || GENERAL_PURPOSE)?.isolation;
      const isolation = task.isolation ?? (ofRole === "remote" ? ofRole : undefined);
      return launchWithAttempts({ ...task, isolation }, (single) => this.#launchFor(parent, single));
    }
    if (task.resume) return this.#resumeFor(parent, task, task.resume);
    const role = findRole(catalog.roles, task.role || GENERAL_PURPOSE);
    for (const warning of role.warnings) this.#warnOnce(role, warning);
    const ancestor = this.#inheritsFrom(parent);
    const spec = childSpec(ancestor.spec, task, role, catalog);
    const fallback =
      !task.model && !isRemote(spec) && modelForRole(role, catalog, ancestor.spec.driver.model)?.fallback;
    if (fallback) this.#warnOnce(role, fallback);
    if (task.context !== "fork") return { spec, prompt: task.prompt };

    const missing = spec.authority.tools.filter((tool) => !ancestor.spec.authority.tools.includes(tool));
    if (missing.length > 0) {
      throw new Error(
        `A fork is offered only your tools, and ${role.name} also needs ${missing.join(", ")}. Leave out "context".`,
      );
    }
    return { spec, prompt: forkBrief(spec.driver.kind === "model" ? spec.driver.roleInstructions : "", task.prompt) };
  }

  #resumeFor(parent: AgentRecord, task: Task, reference: string): Omit<Launch, "spawnKey"> {
    const { store, catalog, resolver } = this.services;
    const agent = resolver.findControllable(parent, reference);
    // A resumed agent keeps its directory and its worktree, which merges into the place that it came from.
    if (!store.branches.sharePlace(agent.session, parent.session))
      throw new Error(
        `${agent.id} worked on another branch than this session, so it cannot be resumed. Start a new agent.`,
      );
    const above = store.agents.get(agent.parent ?? agent.id);
    if (hasAttempts(above.spec))
      throw new Error(`${agent.id} is part of ${above.id}, a task with attempts. Resume that task instead.`);
    const owner = [agent, above].find(({ spec }) => isGroup(spec) && !hasAttempts(spec));
    if (owner && owner.id !== parent.id) {
      const what = owner === agent ? `is a ${owner.spec.role}` : `belongs to a ${owner.spec.role}`;
      throw new Error(`${agent.id} ${what}. Only its own tool or command can resume it.`);
    }
    if (task.context === "fork" || (task.role && normalizeName(task.role) !== normalizeName(agent.spec.role))) {
      throw new Error(
        `A resumed agent keeps its conversation and its role, ${agent.spec.role}. Leave out "context" and "role".`,
      );
    }
    const isolation = isRemote(agent.spec) ? "remote" : agent.spec.isolation;
    if (task.isolation && task.isolation !== isolation)
      throw new Error(`A resumed agent keeps its isolation, "${isolation}". Leave out "isolation".`);
    const [ancestor, { model }] = [this.#inheritsFrom(parent), agent.spec.driver];
    if (isRunning(agent) && (modelForTask(task, catalog, ancestor.spec.driver.model) ?? model) !== model)
      throw new Error(`An agent that is running keeps its model, ${model}. Leave out "model".`);
    return { spec: resumedSpec(ancestor.spec, task, agent.spec, catalog), prompt: task.prompt, resumes: agent.id };
  }
}
