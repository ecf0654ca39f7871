import { setMaxListeners } from "node:events";
import { type Deferred, deferred, untilAborted } from "../base/async.ts";
import { Slots } from "../base/slots.ts";
import { groupLimitsOf, hasAttempts, isOfOutsideParent, isRemote } from "../store/agent-spec.ts";
import type { AgentRecord } from "../store/agents.ts";

/** Why an agent or its turn is stopped. It becomes the `reason` of the agent's abort signal. */
export class Halt extends Error {
  constructor(
    note: string,
    readonly how: {
      /** If set, the agent does not end or report. It is stored in this state, and can be recovered later. */
      interruptedAs?: "stopped" | "paused";
      /** The agent's report is held until the user's next prompt. */
      holdsReport?: boolean;
      /** The agent is idle and no longer needed, so it ends as "done" and not as "stopped". */
      isDismissal?: boolean;
    } = {},
  ) {
    super(note);
  }
}

/** Resolves with whether an answer came. */
type Question = Deferred<boolean> & { key: string };

/** The in-memory state of a live agent. Its stored state is in `record`. */
export class Node {
  readonly children = new Set<Node>();
  readonly ended = deferred();
  /**
   * Whether mail may have arrived since the last turn began. Only then does unread mail wake the agent. Otherwise an
   * agent whose turns fail before reading their mail would be woken for ever.
   */
  mayHaveMail = false;
  /** If true, the next turn continues from the last stored step, and starts even without mail. */
  isRecovering = false;
  /** How many messages have counted against `maxMessages` since the agent was started or resumed. */
  messageCount = 0;
  /** How many promises passed to `Tree.hold` are still pending. The agent counts as busy while there are any. */
  pendingHolds = 0;
  #question: Question | null = null;
  /** The children that wait for an answer, or have a descendant that does, with the number of such questions. */
  #asking: Map<Node, number> | undefined;
  #childless: Deferred<void> | undefined;
  readonly #lifetime = new AbortController();
  #turn: AbortController | null = null;
  #wakeUp: Deferred<void> | undefined;
  #slot: Promise<unknown> | null = null;
  #hasSlot = false;
  /** The agent needs a slot in each of these pools to work: those of the groups above it, then the tree's. */
  readonly #pools: Slots[];
  /** Set if the node is a group. `size` counts the agents started below it since it was started or resumed. */
  readonly group: { slots: Slots; size: number; maxAgents: number } | null;

  constructor(
    public record: AgentRecord,
    readonly parent: Node | null,
    /** The slots that limit how many children work at once. `null` for the main agent, which needs no slot. */
    slots: Slots | null,
  ) {
    const limits = groupLimitsOf(record.spec);
    this.group = limits ? { slots: new Slots(limits.maxConcurrent), size: 0, maxAgents: limits.maxAgents } : null;
    // A remote agent works in a worker's slot, so only its groups limit it here.
    const ofTree = slots && !isRemote(record.spec) ? [slots] : [];
    this.#pools = slots && !limits ? [...this.lineage.flatMap(({ group }) => group?.slots ?? []), ...ofTree] : [];
    parent?.children.add(this);
  }

  removeChild(child: Node): void {
    this.children.delete(child);
    if (this.children.size > 0) return;
    this.#childless?.resolve();
    this.#childless = undefined;
  }

  async untilChildless(): Promise<void> {
    if (this.children.size === 0) return;
    this.#childless ??= deferred();
    await this.#childless.promise;
  }

  /** Set while the agent waits for an answer. */
  get question(): Question | null {
    return this.#question;
  }

  set question(question: Question | null) {
    const added = Number(question !== null) - Number(this.#question !== null);
    this.#question = question;
    for (const node of this.lineage) {
      if (!node.parent) continue;
      node.parent.#asking ??= new Map();
      const asking = node.parent.#asking;
      const open = (asking.get(node) ?? 0) + added;
      if (open > 0) asking.set(node, open);
      else asking.delete(node);
    }
  }

  /** This node, then its ancestors up to the root. */
  get lineage(): Node[] {
    return [this, ...(this.parent?.lineage ?? [])];
  }

  /**
   * The node that gets this agent's questions: its parent. A member of a persistent group asks the group's parent
   * instead, and a member of any other group can ask nobody. An attempt asks whom its task would ask.
   */
  get questionRecipient(): Node | null {
    const { parent } = this;
    if (!parent?.group) return parent;
    if (hasAttempts(parent.record.spec)) return parent.questionRecipient;
    return parent.record.spec.isPersistent ? parent.parent : null;
  }

  /** Whether an outside parent gets this agent's questions, in the main agent's place. */
  get asksOutside(): boolean {
    return this.questionRecipient?.parent === null && this.lineage.some(({ record }) => isOfOutsideParent(record));
  }

  get id(): string {
    return this.record.id;
  }

  /** Aborts when the agent is stopped, or its current turn is interrupted. */
  get signal(): AbortSignal {
    return (this.#turn ?? this.#lifetime).signal;
  }

  /** Why the agent was stopped, or `undefined` if it has not been. */
  get halt(): Halt | undefined {
    return this.#lifetime.signal.reason;
  }

  get isWorking(): boolean {
    const { state, isPaused, spec } = this.record;
    return this.#hasSlot && state !== "idle" && !isPaused && !this.group && !isRemote(spec);
  }

  get isInTurn(): boolean {
    return this.#turn !== null;
  }

  /**
   * Aborts this node and all its descendants synchronously, so that a slot freed by one of them cannot start another.
   */
  stop(halt: Halt): void {
    this.#lifetime.abort(halt);
    this.interrupt(halt);
    // Only the dismissed node ends as "done". Its descendants end as "stopped".
    const childHalt = halt.how.isDismissal ? new Halt("Its parent ended.") : halt;
    for (const child of this.children) child.stop(childHalt);
  }

  /** Ends only the current turn. */
  interrupt(halt: Halt): void {
    this.#turn?.abort(halt);
  }

  async inTurn<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    this.#lifetime.signal.throwIfAborted();
    this.#turn = new AbortController();
    // Each of a turn's parallel tool calls adds a listener, so turn off Node's warning about too many.
    setMaxListeners(0, this.#turn.signal);
    return work(this.#turn.signal).finally(() => {
      this.#turn = null;
    });
  }

  notifyMail(): void {
    this.mayHaveMail = true;
    this.wake();
  }

  /** Resolves `untilWoken`, so that waiting code checks its condition again. */
  wake(): void {
    this.#wakeUp?.resolve();
    this.#wakeUp = undefined;
  }

  untilWoken(): Promise<void> {
    this.#wakeUp ??= deferred();
    return untilAborted(this.#wakeUp.promise, this.signal);
  }

  /**
   * Waits while the user has paused the agent or a group above it. An agent that is paused alone keeps its slot.
   * Members of a paused group release theirs, because together they could hold every slot.
   */
  async untilResumed(): Promise<void> {
    const isGroupPaused = () => this.lineage.some(({ group, record }) => group && record.isPaused);
    while (this.record.isPaused || isGroupPaused()) {
      if (isGroupPaused()) this.releaseSlot();
      await this.untilWoken();
      if (!isGroupPaused()) await this.takeSlot();
    }
  }

  wakeAncestors(): void {
    for (const node of this.lineage) node.wake();
  }

  wakeDescendants(): void {
    this.wake();
    for (const child of this.children) child.wakeDescendants();
  }

  /** Lets the children that wait for this agent's answer continue without one. */
  dismissQuestions(): void {
    for (const child of this.#asking?.keys() ?? []) {
      // An outside parent answers these.
      if (isOfOutsideParent(child.record)) continue;
      child.question?.resolve(false);
      if (child.group) child.dismissQuestions();
    }
  }

  /** Releases the agent's slot until `awaited` resolves, and then takes one again. */
  async whileWaiting<T>(awaited: Promise<T>): Promise<T> {
    this.releaseSlot();
    const result = await untilAborted(awaited, this.signal);
    await this.takeSlot();
    return result;
  }

  async takeSlot(): Promise<void> {
    this.#slot ??= Slots.takeAll(this.#pools, this.signal, this.record.startedAt !== null);
    const slot = this.#slot;
    await slot;
    this.#hasSlot = this.#slot === slot;
  }

  releaseSlot(): void {
    // A slot that was never granted needs no release.
    this.#slot?.then(
      () => Slots.releaseAll(this.#pools),
      () => {},
    );
    this.#slot = null;
    this.#hasSlot = false;
  }
}
