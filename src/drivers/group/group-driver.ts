import { setMaxListeners } from "node:events";
import { deferred, untilAborted, waitAtMost } from "../../base/async.ts";
import type { Clock } from "../../base/clock.ts";
import type { Group, Task } from "../../contract/agents.ts";
import type { SessionEvent } from "../../contract/events.ts";
import type { Host } from "../../contract/host.ts";
import type { GroupListener, Member } from "../../contract/members.ts";
import { groupLimitsOf } from "../../store/agent-spec.ts";
import type { AgentRecord, Outcome } from "../../store/agents.ts";
import type { Mail } from "../../store/inbox.ts";
import type { Store } from "../../store/store.ts";
import { endingOf, infoOf } from "../../tree/agent-info.ts";
import { Budget } from "../../tree/budget/budget.ts";
import type { SessionBudgets } from "../../tree/budget/session-budgets.ts";
import { StartPacer } from "../../tree/start-pacer.ts";
import type { Tree } from "../../tree/tree.ts";
import type { Driver, Turn } from "../driver.ts";
import type { Spawner } from "../spawner.ts";
import { GroupMembers, newsIn } from "./members.ts";

/** How long a stopped group's code gets to return a partial result. */
const STOP_GRACE_MS = 2000;
/** Thousands of members that were set up together would take much memory, and hold up the session for seconds. */
const SPAWNS_PER_PASS = 128;

/** A kind of group, such as a workflow or a team, and the extension's code that runs it. */
export interface GroupKind {
  name: string;
  run: Parameters<Host["addGroup"]>[1];
}

export interface GroupServices {
  store: Store;
  clock: Clock;
  tree: Tree;
  spawner: Spawner;
  kinds: readonly GroupKind[];
  budgets: SessionBudgets;
  /** For each running group's id, the callback to run when one of its members changes. */
  groupWatchers: Map<string, () => void>;
  emit(event: SessionEvent): void;
}

/** Runs a group with an extension's code. A group's whole life is one turn, and it takes no concurrency slot. */
export class GroupDriver implements Driver {
  #isOutOfBudget = false;
  readonly #closed = new AbortController();
  readonly #pacer = new StartPacer(SPAWNS_PER_PASS);
  /** Rejects if the group's listener throws. Never resolves. */
  readonly #listenerFailure = deferred<never>();

  constructor(
    private readonly record: AgentRecord,
    private readonly services: GroupServices,
  ) {}

  async turn({ signal }: Turn): Promise<Outcome> {
    const { role } = this.record.spec;
    const kind = this.services.kinds.find(({ name }) => name === role);
    if (!kind) throw new Error(`No extension here runs a ${role}.`);
    this.#openBudget();
    this.services.store.ledger.keepTotalUnder(this.record.id);
    const stopped = AbortSignal.any([signal, this.#closed.signal]);
    // Each member that is awaited adds a listener, so turn off Node's warning about too many.
    setMaxListeners(0, stopped);
    const running = Promise.race([this.#listenerFailure.promise, kind.run(this.#groupApi(stopped))]);
    let ending: Awaited<typeof running> | undefined;
    const ended = running.then((result) => {
      ending = result;
    });
    await untilAborted(ended, signal).catch((error) =>
      signal.aborted ? waitAtMost(STOP_GRACE_MS, ended) : Promise.reject(error),
    );
    return {
      state: ending?.failure ? "failed" : "done",
      answer: String(ending?.answer ?? ""),
      note: ending?.failure || ending?.cutShort || null,
    };
  }

  close(): void {
    const { store, budgets, groupWatchers } = this.services;
    const { id, spec } = this.record;
    this.#closed.abort();
    budgets.byGroup.delete(id);
    store.ledger.dropTotalUnder(id);
    groupWatchers.delete(id);
    // Mail meant for a listener stays pending, for a later resume. A group without a listener reads its members'
    // results from the store, so its mail can be marked delivered.
    const isForListener = (mail: Mail) => mail.kind === "answer" || (spec.isPersistent && mail.kind === "report");
    store.inbox.markDelivered(store.inbox.pending(id).filter((mail) => !isForListener(mail)));
  }

  #listen(listener: GroupListener): void {
    const { store, tree, groupWatchers } = this.services;
    const { id, spec } = this.record;
    const members = new GroupMembers(id, store, tree);
    // The members are listed again only when this one is no longer busy. The newest is likely to stay so longest.
    let busy: Member | undefined;
    const watch = () => {
      try {
        for (const mail of store.inbox.pending(id))
          store.transaction(() => {
            store.inbox.markDelivered([mail]);
            for (const news of newsIn(mail)) listener.onNews(news);
          });
        listener.onChange();
      } catch (error) {
        groupWatchers.delete(id);
        this.#listenerFailure.reject(error);
      }
      if (spec.isPersistent && !(busy && members.find(busy.id)?.isBusy))
        busy = members.list().findLast(({ isBusy }) => isBusy);
      const state = spec.isPersistent && !busy ? "idle" : "working";
      if (state !== store.agents.get(id).state) tree.updateAgent(id, { state });
    };
    groupWatchers.set(id, watch);
    watch();
  }

  #openBudget(): void {
    const { store, clock, tree, budgets } = this.services;
    const { id, session, spec } = this.record;
    const { tokens = null, costUsd = null } = groupLimitsOf(spec)?.budget ?? {};
    if (tokens === null && costUsd === null) return;
    const parallelism = () => Math.min(tree.parallelism, groupLimitsOf(spec)?.maxConcurrent ?? 1);
    const onExhausted = () => {
      this.#isOutOfBudget = true;
      tree
        .stop(id, "Its budget is spent: no waiting model call fits in what is left.")
        .catch((error) => tree.fail(error));
    };
    const expectsCall = () => budgets.expectsCallIn(budget);
    const services = { session, account: id, store, clock, parallelism, expectsCall, onExhausted };
    const budget: Budget = new Budget({ tokens, costUsd }, services);
    budgets.byGroup.set(id, budget);
  }

  #groupApi(signal: AbortSignal): Group {
    const { store, tree, budgets, emit } = this.services;
    const { id } = this.record;
    const isOutOfBudget = () => this.#isOutOfBudget;
    const minRemaining = (kind: "tokens" | "costUsd") =>
      Math.min(...budgets.forAgent(id).map(({ remaining }) => remaining[kind]));
    return {
      id,
      signal,
      get isOutOfBudget() {
        return isOutOfBudget();
      },
      spawn: (key, task) => this.#spawn(key, task, signal),
      async untilEnded(member) {
        await untilAborted(tree.untilEnded(member), signal);
        return endingOf(store, member);
      },
      listen: (listener) => this.#listen(listener),
      remaining: () => ({ tokens: minRemaining("tokens"), costUsd: minRemaining("costUsd") }),
      tell: (text) => emit({ type: "notice", agent: id, text }),
    };
  }

  async #spawn(key: string, task: Task, signal: AbortSignal) {
    const { store, tree, spawner } = this.services;
    if (task.resume || task.context === "fork")
      throw new Error(
        'Group.spawn takes neither "resume" nor a "fork" context. To resume a member, spawn it again with the same key.',
      );
    await this.#pacer.untilDue();
    signal.throwIfAborted();
    const [member] = (await spawner.spawn(this.record, [task], `${this.record.id}/${key}`, signal)) as [AgentRecord];
    signal.throwIfAborted();
    tree.restartMember(this.record.id, store.agents.get(member.id));
    return infoOf(store, store.agents.get(member.id));
  }
}
