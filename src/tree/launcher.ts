import { Slots } from "../base/slots.ts";
import { type AgentSpec, isGroup } from "../store/agent-spec.ts";
import { type AgentRecord, isInterrupted, isRunning } from "../store/agents.ts";
import type { Lifecycle, LifecycleServices } from "./lifecycle.ts";
import { checkLimits, type TreeLimits } from "./limits.ts";
import { Node } from "./node.ts";
import { recordEnd, stoppedOutcome } from "./stored-agents.ts";

export interface LauncherServices extends LifecycleServices {
  session: string;
  limits: TreeLimits;
  newId(): string;
}

/** An agent that another comes after: its id, or the index of its launch in the same call. */
export type Leader = string | number;

/** A request to start or resume one agent. */
export interface Launch {
  spec: AgentSpec;
  prompt: string;
  /** Identifies the parent's call that starts the agent. `null` when the user starts it. */
  spawnKey: string | null;
  /**
   * The id of an existing agent whose conversation continues. A live, persistent agent only gets the prompt. Any other
   * agent becomes a child of the spawning parent.
   */
  resumes?: string;
  after?: readonly Leader[];
  /** Runs in the transaction that stores the agent. */
  onCreate?(id: string): void;
}

export function newRecord(services: LauncherServices, parent: AgentRecord | null, spec: AgentSpec): AgentRecord {
  const { newId, session, clock } = services;
  return {
    id: newId(),
    session,
    parent: parent?.id ?? null,
    depth: parent ? parent.depth + 1 : 0,
    createdAt: clock.now(),
    startedAt: null,
    endedAt: null,
    earlierMs: 0,
    spec,
    spawnKey: null,
    state: "queued",
    outcome: null,
    firstAnswer: "",
    isPaused: false,
  };
}

/** Creates and starts the nodes of new, resumed and interrupted agents. */
export class Launcher {
  readonly #slots: Slots;
  /** No more tasks than this count against `maxAgents`. Counting them reads all the session's agents. */
  #tasksAtMost = Number.POSITIVE_INFINITY;

  constructor(
    private readonly lifecycle: Lifecycle,
    private readonly services: LauncherServices,
  ) {
    this.#slots = new Slots(services.limits.maxConcurrent);
  }

  /** Starts children of `parent`. Either all of them start, or none does. */
  spawn(parent: Node, launches: readonly Launch[]): AgentRecord[] {
    const { store, onChange } = this.services;
    this.#checkLimits(parent, launches);
    // A resumed agent may bring its earlier tasks from another session.
    this.#tasksAtMost += launches.some(({ resumes }) => resumes) ? Number.POSITIVE_INFINITY : launches.length;
    const records = store.transaction(() => {
      const stored = launches.map((launch) => this.#storeLaunch(parent, launch));
      return stored.map((record, index) => this.#storeOrder(record, launches[index]?.after ?? [], stored));
    });
    for (const [index, record] of records.entries()) {
      const live = this.lifecycle.live.get(record.id);
      if (live) Object.assign(live, { record }).notifyMail();
      else if (launches[index]?.resumes) this.#revive(record, parent, !record.spec.isPersistent);
      else this.#start(record, parent).notifyMail();
    }
    records.forEach(onChange);
    return records;
  }

  /** Restarts a group's member from its last stored step, unless the member is live or has succeeded. */
  restartMember(group: Node, member: AgentRecord): void {
    const { inbox } = this.services.store;
    const { id, state, outcome } = member;
    if (this.lifecycle.live.has(id) || (state === "done" && outcome?.note === null)) return;
    if (state === "done") {
      // The member ended early with a final answer. Only a new prompt makes it work again, and resets its `maxTurns`
      // count.
      const text = `${inbox.lastPrompt(id)}\n\n[Your last try at this ended early. ${outcome?.note} Carry on.]`;
      inbox.post(id, group.id, { kind: "prompt", text });
      this.#tasksAtMost++;
    }
    this.#restore(member, group);
  }

  /**
   * Restarts the interrupted children of `parent`. For a group, restarts only the persistent members: the group's code
   * asks for the others that it still needs. A verifier is ended, and restarted only if a merge asks for it again.
   */
  reviveChildrenOf(parent: Node, isWanted: (child: AgentRecord) => boolean = () => true): void {
    const { store, clock, onChange } = this.services;
    for (const child of store.agents.childrenOf(parent.id).filter(isInterrupted).filter(isWanted))
      if (child.spec.verifies)
        onChange(recordEnd(store, child, stoppedOutcome(child, "Its merge was interrupted."), clock.now()));
      else if (!parent.group || child.spec.isPersistent) this.#restore(child, parent);
  }

  #storeLaunch(parent: Node, { spec, prompt, spawnKey, resumes, onCreate }: Launch): AgentRecord {
    const { agents, inbox } = this.services.store;
    const fresh = newRecord(this.services, parent.record, spec);
    const record = { ...fresh, ...(resumes && this.#fieldsKeptOnResume(resumes)), spawnKey };
    agents.save(record);
    onCreate?.(record.id);
    if (resumes && isGroup(spec)) inbox.withdraw(parent.id, resumes, "report");
    inbox.post(record.id, spawnKey === null ? null : parent.id, { kind: "prompt", text: prompt });
    // Read the record again, because `onCreate` may have changed it.
    return onCreate ? agents.get(record.id) : record;
  }

  /** A second step, since an agent may come after one that is later in the same call, and had no id before. */
  #storeOrder(agent: AgentRecord, leaders: readonly Leader[], inCall: readonly AgentRecord[]): AgentRecord {
    if (leaders.length === 0) return agent;
    const after = leaders.flatMap((leader) => (typeof leader === "string" ? leader : (inCall[leader]?.id ?? [])));
    const record: AgentRecord = { ...agent, spec: { ...agent.spec, after, isWaiting: true } };
    this.services.store.agents.save(record);
    return record;
  }

  #fieldsKeptOnResume(id: string): Partial<AgentRecord> {
    const agent = this.services.store.agents.get(id);
    const { state, spec, createdAt, startedAt, endedAt, earlierMs } = agent;
    if (spec.isPersistent && !isGroup(spec) && this.lifecycle.live.has(id)) return this.lifecycle.liveNode(id).record;
    if (isRunning(agent)) throw new Error(`${id} is still ${state}, so it cannot be resumed. Use send_message.`);
    return { id, createdAt, earlierMs: earlierMs + (startedAt && endedAt ? endedAt - startedAt : 0) };
  }

  #restore(agent: AgentRecord, parent: Node): void {
    const { store, session, onChange } = this.services;
    const { id, spec } = agent;
    const wasIdle = spec.isPersistent && !isGroup(spec) && !store.inbox.owesAnswer(id);
    const position = { session, depth: parent.record.depth + 1 };
    const state = wasIdle ? "idle" : "queued";
    const record: AgentRecord = { ...agent, ...position, state, outcome: null, endedAt: null, isPaused: false };
    store.agents.save(record);
    this.#revive(record, parent, !wasIdle);
    onChange(record);
  }

  #revive(record: AgentRecord, parent: Node, isRecovering: boolean): void {
    const { store, limits } = this.services;
    const messageCount = store.transaction(() => store.inbox.limitPendingMessages(record.id, limits.maxMessages));
    this.reviveChildrenOf(
      Object.assign(this.#start(record, parent), { isRecovering, messageCount, mayHaveMail: true }),
    );
  }

  #start(record: AgentRecord, parent: Node): Node {
    const node = new Node(record, parent, this.#slots);
    for (const { group } of parent.lineage) if (group && !record.spec.verifies) group.size++;
    this.lifecycle.start(node);
    return node;
  }

  #checkLimits(parent: Node, launches: readonly Launch[]): void {
    const { store, session, limits } = this.services;
    const suspension = this.lifecycle.suspension ?? this.lifecycle.standstill;
    if (suspension) throw new Error(`No agent can start. ${suspension.message}`);
    if (launches.every(({ spec }) => spec.verifies)) return;
    const isByUser = launches.every(({ spawnKey }) => spawnKey === null);
    // A task's attempts start later, but a task whose attempts cannot all start is refused now.
    const attempts = launches.map(({ spec: { driver }, resumes }) =>
      driver.kind === "attempts" && !resumes ? driver.count : 0,
    );
    const wanted = attempts.reduce((sum, count) => sum + count, launches.length);
    if (!isByUser && this.#tasksAtMost + wanted > limits.maxAgents)
      this.#tasksAtMost = store.inbox.tasksSinceUserWrote(session);
    checkLimits(limits, parent, wanted, isByUser ? 0 : this.#tasksAtMost);
  }
}
