import { describeSharedFallback } from "../agent/worktree-messages.ts";
import { checkLimit, LIMITS } from "../base/limits.ts";
import type { AgentInfo, Agents, Ending, GroupPlan, Task } from "../contract/agents.ts";
import type { ListedTask } from "../contract/moments.ts";
import { scopeRemarks } from "../drivers/task-scope.ts";
import { throwIfBlocked } from "../environment/moments.ts";
import { isGroup } from "../store/agent-spec.ts";
import type { AgentRecord } from "../store/agents.ts";
import { endingOf, infoOf, infoOfNew, subjectOf } from "../tree/agent-info.ts";
import type { ActiveSession } from "./active-session.ts";

/** What differs between acting from a tool call and acting from an extension's own code. */
interface CallContext {
  signal: AbortSignal;
  /**
   * The idempotency key of the next spawn, so that repeating it after a crash starts nothing twice. `null` means that
   * the user started it.
   */
  keyFor(what: "tasks" | "group"): string | null;
  onStarted?(agents: readonly AgentRecord[]): void;
}

/** The `Agents` API for extensions: spawns, messages, pauses and stops agents on behalf of the agent `self`. */
export class AgentControl implements Agents {
  constructor(
    protected readonly self: AgentRecord,
    private readonly callContext: CallContext,
    protected readonly session: ActiveSession,
  ) {}

  async spawn(tasks: readonly Task[], group?: string) {
    const { keyFor, signal, onStarted } = this.callContext;
    const parent = group ? this.subordinate(group) : this.self;
    if (group && !isGroup(parent.spec)) throw new Error(`${group} is not a group.`);
    const children = await this.session.spawner.spawn(parent, tasks, keyFor("tasks"), signal);
    onStarted?.(children);
    const ofScopes = scopeRemarks(this.session.store, parent, tasks, children);
    return children.map((child, at) => {
      const isNew = child.state === "queued" && child.startedAt === null && !tasks[at]?.resume;
      const obstacle = child.spec.worktreeObstacle;
      const remarks = [obstacle && describeSharedFallback(obstacle), ofScopes.get(child.id)];
      return { ...(isNew ? infoOfNew(child) : this.#info(child)), remark: remarks.filter(Boolean).join(" ") || null };
    });
  }

  startGroup(plan: GroupPlan): AgentInfo {
    const { keyFor, signal, onStarted } = this.callContext;
    signal.throwIfAborted();
    const group = this.session.spawner.startGroup(this.self, plan, keyFor("group"));
    onStarted?.([group]);
    return this.#info(group);
  }

  children(): AgentInfo[] {
    const { agents, rewinds } = this.session.store;
    const rewound = rewinds.rewoundAgentsIn(this.self.session);
    return agents.childrenOf(this.self.id).flatMap((child) => (rewound.has(child.id) ? [] : this.#info(child)));
  }

  find(reference: string): AgentInfo {
    return this.#info(this.subordinate(reference));
  }

  send(to: string, text: string) {
    checkLimit(LIMITS.message, text);
    const recipient = this.session.resolver.findRecipient(this.self, to);
    const delivery = this.session.tree.send(this.self.id, recipient.id, text);
    return { recipient: this.#info(recipient), delivery };
  }

  pause(id: string): boolean {
    return this.session.tree.updateAgent(this.subordinate(id).id, { isPaused: true });
  }

  resume(id: string): boolean {
    return this.session.tree.updateAgent(this.subordinate(id).id, { isPaused: false });
  }

  async stop(id: string, { byUser = false } = {}): Promise<void> {
    const { self } = this;
    const agent = this.subordinate(id);
    // An agent of an earlier session is not running in this tree, so this session must not end it.
    if (agent.session !== self.session) return;
    const who = byUser ? "the user" : self.parent ? self.id : "the main agent";
    await this.session.tree.stop(agent.id, `It was stopped by ${who}.`, { holdsReport: byUser });
  }

  async untilEnded(reference: string): Promise<Ending> {
    const { id } = this.subordinate(reference);
    await this.session.tree.untilEnded(id);
    return endingOf(this.session.store, id);
  }

  async announce(moment: "taskCreate" | "taskComplete", task: ListedTask): Promise<void> {
    const { store, moments, worktrees } = this.session;
    if (!moments.has(moment)) return;
    const worktree = await worktrees.worktreeOf(this.self);
    await worktree?.ready;
    const place = {
      cwd: worktree?.cwd ?? this.self.spec.cwd,
      env: worktree?.folder.env,
      signal: this.callContext.signal,
    };
    const answers = await moments.dispatch(moment, { agent: subjectOf(store, this.self), task }, place);
    moments.recordStopRequest(this.self.id, answers);
    throwIfBlocked(answers, "That");
  }

  protected subordinate(reference: string): AgentRecord {
    return this.session.resolver.findControllable(this.self, reference);
  }

  #info(agent: AgentRecord): AgentInfo {
    return infoOf(this.session.store, agent);
  }
}

/**
 * `Host.agents`, which acts for the main agent outside any tool call. A group counts as started by the user, while
 * tasks count against the tree's limit as a model's do.
 */
export function agentsOfHost(extension: string, session: ActiveSession): Agents {
  const { tree, store, newId, closed } = session;
  function onStarted(agents: readonly AgentRecord[]): void {
    session.rememberMode();
    if (agents.some(({ parent }) => parent !== tree.main.id)) return;
    // Otherwise the main agent would get a report from a child that it knows nothing of.
    const names = agents.map(({ id, spec }) => `${id} "${spec.title}"`).join(", ");
    const text = `[The user's extension ${extension} started ${names}. Pass on what you hear from there.]`;
    store.inbox.post(tree.main.id, null, { kind: "notice", text });
  }
  return new AgentControl(
    tree.main,
    { signal: closed, keyFor: (what) => (what === "group" ? null : newId()), onStarted },
    session,
  );
}
