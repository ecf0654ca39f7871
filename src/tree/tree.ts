import { orAfter } from "../base/async.ts";
import type { AgentSpec } from "../store/agent-spec.ts";
import { type AgentRecord, isInterrupted } from "../store/agents.ts";
import type { Attachment, Letter } from "../store/inbox.ts";
import { type Launch, Launcher, type LauncherServices, newRecord } from "./launcher.ts";
import { Lifecycle } from "./lifecycle.ts";
import { askParent, type Delivery, deliver, send } from "./messaging.ts";
import { Halt, Node } from "./node.ts";
import { listAgents, markRunningAsInterrupted, recordEnd, stoppedOutcome } from "./stored-agents.ts";

/** An outside parent may have left, and the work must go on. */
const OUTSIDE_ANSWER_MS = 600_000;

export interface TreeOptions extends LauncherServices {
  main: AgentSpec;
}

/**
 * A session's agents, and the operations on them: spawn, send, wait and stop. The caller must hold the session's lease.
 */
export class Tree {
  readonly #root: Node;
  readonly #lifecycle: Lifecycle;
  readonly #launcher: Launcher;

  constructor(private readonly options: TreeOptions) {
    const { store, session, main } = options;
    const root: AgentRecord = {
      ...(store.agents.mainOf(session) ?? newRecord(options, null, main)),
      spec: main,
      state: "idle",
    };
    store.transaction(() => {
      store.agents.save(root);
      markRunningAsInterrupted(store, session);
    });
    this.#root = new Node(root, null, null);
    this.#lifecycle = new Lifecycle(this.#root, options);
    this.#launcher = new Launcher(this.#lifecycle, options);
  }

  get main(): AgentRecord {
    return this.#root.record;
  }

  /** Why all work is suspended, if it is. */
  get suspension(): Halt | null {
    return this.#lifecycle.suspension;
  }

  /** Whether the main agent is idle, with no child at work. */
  get isQuiet(): boolean {
    return this.#lifecycle.isQuiet;
  }

  /** How many agents could work at once now: the main agent, plus the other live agents up to `maxConcurrent`. */
  get parallelism(): number {
    return 1 + Math.min(this.options.limits.maxConcurrent, this.#lifecycle.live.size - 1);
  }

  /** Posts the user's prompt to the main agent, releases the mail that was held until now, and ends any suspension. */
  prompt(text: string, attachments: Attachment[] = []): void {
    const { store, session } = this.options;
    const { id } = this.#liveNode(this.#root.id);
    const interrupted = store.agents.unendedIn(session).filter((agent) => agent.parent === id && isInterrupted(agent));
    const notice = `[These agents were interrupted and are not running. A task with "resume" carries one on.\n${listAgents(interrupted)}]`;
    store.transaction(() => {
      store.inbox.releaseAll(id);
      if (interrupted.length > 0) store.inbox.post(id, null, { kind: "notice", text: notice, isForNextPrompt: true });
      const attached = attachments.flatMap(({ path }) => path ?? []);
      store.inbox.post(id, null, { kind: "prompt", text, ...(attachments.length > 0 && { attachments, attached }) });
    });
    this.#lifecycle.suspension = null;
    this.#root.notifyMail();
  }

  /**
   * Waits until the main agent is idle, with no mail and no busy child. Rejects after a fatal error, such as a store
   * failure.
   */
  untilQuiet(): Promise<void> {
    return this.#lifecycle.untilQuiet();
  }

  /** Starts children of `parent`. Either all of them start, or none does. */
  spawn(parent: string, launches: readonly Launch[]): AgentRecord[] {
    return this.#launcher.spawn(this.#liveNode(parent), launches);
  }

  /** Restarts a group's member or a verifier from its last stored step, unless it is live or has succeeded. */
  restartMember(group: string, member: AgentRecord): void {
    this.#launcher.restartMember(this.#liveNode(group), member);
  }

  /** The ids of the groups that contain the agent, innermost first. A group contains itself. */
  enclosingGroups(id: string): string[] {
    return this.#lifecycle.live.get(id)?.lineage.flatMap((node) => (node.group ? node.id : [])) ?? [];
  }

  /** The ids of the agents that are at work in this process, and wait for no agent, user or slot. */
  workingAgents(): string[] {
    return [...this.#lifecycle.live.values()].flatMap((node) => (node.isWorking ? node.id : []));
  }

  hasBusyChild(id: string): boolean {
    const node = this.#lifecycle.live.get(id);
    return node !== undefined && this.#lifecycle.hasBusyChild(node);
  }

  /** Whether the agent is live, and is not a persistent agent that only waits for mail. */
  isBusy(id: string): boolean {
    const node = this.#lifecycle.live.get(id);
    return node !== undefined && this.#lifecycle.isBusy(node);
  }

  /** The agent counts as busy until the work settles. */
  hold(id: string, work: Promise<unknown>): void {
    const node = this.#liveNode(id);
    node.pendingHolds++;
    const release = () => {
      node.pendingHolds--;
      node.wakeAncestors();
    };
    work.then(release, release);
  }

  /** Ends an idle agent as done. */
  dismiss(id: string): void {
    if (!this.isBusy(id)) this.#lifecycle.live.get(id)?.stop(new Halt("It is done.", { isDismissal: true }));
  }

  async untilEnded(id: string): Promise<void> {
    await this.#lifecycle.live.get(id)?.ended.promise;
  }

  /** Stops every agent because of a fatal error. `untilQuiet` then rejects with that error. */
  fail(error: unknown): void {
    this.#lifecycle.fail(error);
  }

  /** Sends a message from one agent to another. The recipient's `maxMessages` limit may delay it. */
  send(from: string, to: string, text: string): Delivery {
    const { store, limits } = this.options;
    return send(
      store.inbox,
      { from: this.#liveNode(from), to, live: this.#lifecycle.live.get(to), text },
      limits.maxMessages,
    );
  }

  /**
   * Posts a letter that does not count against `maxMessages`. A `from` of `null` is the user. Returns false, and posts
   * nothing, if the recipient is not live.
   */
  post(id: string, letter: Letter, from: string | null = null): boolean {
    const node = this.#lifecycle.live.get(id);
    if (!node || node.halt) return false;
    deliver(this.options.store.inbox, node, from, letter);
    return true;
  }

  /**
   * Changes a live agent's record, for example to pause it or to switch its model. Returns false if the agent is not
   * live.
   */
  updateAgent(id: string, change: Partial<Pick<AgentRecord, "isPaused" | "spec" | "state">>): boolean {
    const node = this.#lifecycle.live.get(id);
    if (!node || node.halt) return false;
    this.#lifecycle.update(node, change);
    // Marks the group's members too, so that they are shown as paused or resumed with the group.
    const { isPaused } = change;
    if (node.group && isPaused !== undefined)
      for (const member of node.children) this.updateAgent(member.id, { isPaused });
    node.wakeDescendants();
    return true;
  }

  /** Has every agent that waits look again at what it waits for. */
  wakeAll(): void {
    this.#root.wakeDescendants();
  }

  askParent(child: string, text: string, key: string): Promise<boolean> {
    const node = this.#liveNode(child);
    const asked = askParent(this.options.store.inbox, node, text, key);
    const { question } = node;
    if (!question || !node.asksOutside) return asked;
    // No turn of the main agent follows, so only this event tells that there is a question.
    this.options.onChange(node.record);
    orAfter(OUTSIDE_ANSWER_MS, asked, false).then(question.resolve, () => {});
    return asked;
  }

  /** The agents that wait for an outside parent's answer, and whether it has read each question. */
  questionsForOutside(): { agent: string; isRead: boolean }[] {
    const { inbox } = this.options.store;
    return [...this.#lifecycle.live.values()].flatMap((node) => {
      const status =
        node.question && node.asksOutside && inbox.questionStatus(node.id, this.#root.id, node.question.key);
      return status && status !== "answered" ? { agent: node.id, isRead: status === "read" } : [];
    });
  }

  /** Waits until the agents in `ids` have ended, or a child asks the waiter a question. Ignores persistent agents. */
  async wait(waiter: string, ids: readonly string[]): Promise<void> {
    const awaited = ids
      .flatMap((id) => this.#lifecycle.live.get(id) ?? [])
      .filter(({ record }) => !record.spec.isPersistent);
    if (awaited.length > 0) await this.waitFor(waiter, Promise.all(awaited.map(({ ended }) => ended.promise)));
  }

  /** Waits until `awaited` settles, or a child asks the waiter a question. The waiter holds no slot meanwhile. */
  async waitFor(waiterId: string, awaited: Promise<unknown>): Promise<void> {
    const ended = awaited.then(() => true);
    // Handled first, since the next line throws for a waiter that was stopped.
    ended.catch(() => {});
    const waiter = this.#liveNode(waiterId);
    const untilDoneOrAsked = async () => {
      while (!this.options.store.inbox.hasPending(waiterId, "question")) {
        waiter.dismissQuestions();
        if (await Promise.race([ended, waiter.untilWoken()])) return;
      }
    };
    await waiter.whileWaiting(untilDoneOrAsked());
  }

  /** The agent holds no slot until `awaited` settles. */
  whileWaiting<T>(id: string, awaited: Promise<T>): Promise<T> {
    return this.#lifecycle.live.get(id)?.whileWaiting(awaited) ?? awaited;
  }

  /**
   * Stops the agent and its descendants for good, even if the agent is interrupted and not live. An agent that has
   * already ended keeps its result.
   */
  async stop(id: string, note: string, { holdsReport = false } = {}): Promise<void> {
    const { store, clock, onChange } = this.options;
    const node = this.#lifecycle.live.get(id);
    node?.stop(new Halt(note, { holdsReport }));
    await node?.ended.promise;
    if (node === this.#root) return;
    const agent = store.agents.get(id);
    const held = holdsReport && agent.parent === this.#root.id;
    if (isInterrupted(agent)) onChange(recordEnd(store, agent, stoppedOutcome(agent, note), clock.now(), held));
  }

  /** Aborts the main agent's current turn. Its children keep running. */
  interrupt(note: string): void {
    this.#root.interrupt(new Halt(note));
  }

  /**
   * Call this as the main agent's turn ends. Stops its children and holds their reports. Of the mail that has arrived
   * so far, only a prompt wakes the main agent again.
   */
  async stopUntilNextPrompt(note: string): Promise<void> {
    const root = this.#root;
    await Promise.all([...root.children].map(({ id }) => this.stop(id, note, { holdsReport: true })));
    root.mayHaveMail = this.options.store.inbox.hasPending(root.id, "prompt");
  }

  /**
   * Ends the main agent's turn, stops all its children for good, interrupted ones too, and then runs `work` while no agent
   * can start. The children's reports are held, and no mail that has arrived by the end wakes the main agent.
   */
  async whileStopped<T>(note: string, work: () => Promise<T>): Promise<T> {
    const [root, lifecycle] = [this.#liveNode(this.#root.id), this.#lifecycle];
    const wasInTurn = root.isInTurn;
    lifecycle.standstill = new Halt(note);
    try {
      root.interrupt(lifecycle.standstill);
      const children = this.options.store.agents.childrenOf(root.id).filter(({ endedAt }) => endedAt === null);
      await Promise.all(children.map(({ id }) => this.stop(id, note, { holdsReport: true })));
      await lifecycle.untilQuiet();
      lifecycle.suspension = null;
      const result = await work();
      // Otherwise the outcome of the turn that was cut short would pass for the result of `work`.
      if (wasInTurn) lifecycle.update(root, { outcome: null });
      return result;
    } finally {
      root.mayHaveMail = root.isRecovering = false;
      lifecycle.standstill = null;
    }
  }

  /**
   * Suspends all work in a state that `recover` can continue from. No child reports, and the main agent is not woken.
   */
  suspend(note: string, interruptedAs: "stopped" | "paused"): void {
    const halt = this.#lifecycle.suspension ?? new Halt(note, { interruptedAs });
    this.#lifecycle.suspension = halt;
    for (const child of this.#root.children) child.stop(halt);
    this.#root.interrupt(halt);
  }

  /** Continues the main agent and every interrupted agent from its last stored step. */
  recover(): void {
    const root = this.#liveNode(this.#root.id);
    this.#lifecycle.suspension = null;
    root.isRecovering = !root.isInTurn;
    this.#launcher.reviveChildrenOf(root);
    root.notifyMail();
  }

  /** As `recover`, for some of the main agent's children. The main agent itself takes no turn. */
  recoverChildren(isWanted: (child: AgentRecord) => boolean): void {
    this.#lifecycle.suspension = null;
    this.#launcher.reviveChildrenOf(this.#liveNode(this.#root.id), isWanted);
  }

  #liveNode(id: string): Node {
    return this.#lifecycle.liveNode(id);
  }
}
