import { forkBrief } from "../agent/fork.ts";
import type { Task } from "../contract/agents.ts";
import { isFamily } from "../model/model-matcher.ts";
import { findRole, GENERAL_PURPOSE, normalizeName, type Role, roleNamed } from "../roles/roles.ts";
import { hasAttempts, isGroup, isRemote } from "../store/agent-spec.ts";
import { type AgentRecord, isRunning } from "../store/agents.ts";
import type { Store } from "../store/store.ts";
import type { AgentResolver } from "../tree/agent-resolver.ts";
import type { Launch } from "../tree/launcher.ts";
import { externalModelOf } from "./acp/naming.ts";
import { launchWithAttempts } from "./attempts/attempt-specs.ts";
import { modelForRole, modelNamesOf, type SessionCatalog } from "./catalog.ts";
import { childSpec, modelForTask, resumedSpec } from "./specs.ts";
import { withTaskScope } from "./task-scope.ts";

export interface LaunchServices {
  store: Store;
  catalog: SessionCatalog;
  resolver: AgentResolver;
  warn(text: string): void;
}

/** The agent from which a child inherits its model, authority and conversation: its parent, or a group's parent. */
export const inheritsFrom = (store: Store, parent: AgentRecord): AgentRecord =>
  isGroup(parent.spec) && parent.parent ? inheritsFrom(store, store.agents.get(parent.parent)) : parent;

/** Works out the spec and the first prompt of a task's agent. It throws if the task's fields do not fit together. */
export class TaskLaunches {
  readonly #warned = new Set<string>();

  constructor(private readonly services: LaunchServices) {}

  /** Call it first, so that a name such as "sonnet" can be matched to a model that the provider has. */
  async learnModelNames(tasks: readonly Task[], ancestor: AgentRecord): Promise<void> {
    const names = new Set(tasks.flatMap((task) => this.#modelNamesOf(task)));
    if (names.size > 0) await this.services.catalog.modelMatcher.learn([...names], ancestor.spec.driver.model);
  }

  launchFor(parent: AgentRecord, task: Task): Omit<Launch, "spawnKey"> {
    return withTaskScope(this.services.store, parent, task, this.#unscopedLaunchFor(parent, task));
  }

  #unscopedLaunchFor(parent: AgentRecord, task: Task): Omit<Launch, "spawnKey"> {
    const { catalog } = this.services;
    if (task.attempts !== undefined) {
      const ofRole = roleNamed(catalog.roles, task.role || GENERAL_PURPOSE)?.isolation;
      const isolation = task.isolation ?? (ofRole === "remote" ? ofRole : undefined);
      return launchWithAttempts({ ...task, isolation }, (single) => this.launchFor(parent, single));
    }
    if (task.resume) return this.#resumeFor(parent, task, task.resume);
    const role = findRole(catalog.roles, task.role || GENERAL_PURPOSE);
    for (const warning of role.warnings) this.#warnOnce(role, warning);
    const ancestor = inheritsFrom(this.services.store, parent);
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
    const [ancestor, { model }] = [inheritsFrom(this.services.store, parent), agent.spec.driver];
    if (isRunning(agent) && (modelForTask(task, catalog, ancestor.spec.driver.model) ?? model) !== model)
      throw new Error(`An agent that is running keeps its model, ${model}. Leave out "model".`);
    return { spec: resumedSpec(ancestor.spec, task, agent.spec, catalog), prompt: task.prompt, resumes: agent.id };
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
}
