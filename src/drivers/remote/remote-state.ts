// What is stored about a remote agent, so that a later process can join its task and takes nothing from it twice.
import type { Tokens } from "../../base/usage.ts";
import type { Allowance, CallResult, TurnTicket } from "../../remote/turn.ts";
import type { Outcome } from "../../store/agents.ts";
import type { Amount } from "../../store/reservations.ts";
import type { Store } from "../../store/store.ts";

/** No extension can have this name. */
const RECORD_OWNER = "covey/remote";

/** The messages that the agent goes on from: ranges of one stored conversation, without those of lost attempts. */
interface Thread {
  conversation: number;
  ranges: [from: number, to: number][];
}

export interface StoredTask {
  id: string;
  repository: string;
  parcel: TurnTicket["parcel"];
  /** The local worktree whose files the parcel holds. */
  worktree: string;
  /** The thread that the parcel holds. */
  base: Thread | null;
  /** The parcel's allowance. Its `null`s hold for every attempt. */
  allowance: Allowance;
  /** Whether the parcel holds mail that wakes an agent. */
  hasMail: boolean;
  attempt: number;
  /** Set once that attempt has been heard from. */
  worker?: string;
  /** The number of the attempt's last update that was taken. */
  taken: number;
  /** The mail that the attempt has read. */
  read: number[];
  /** What the attempt has reported. */
  used: Tokens & { costUsd: number };
  /** By account, what is left of the attempt's allowance, and the reservation that holds it. */
  held: Record<string, Amount & { reservation: number }>;
  isCancelled?: true;
  /** Its result is no longer wanted, or there will be none. */
  isLost?: true;
}

/** For an agent that has ended while a worker still had its task. */
export const describeLateWork = ({ parcel }: StoredTask): string =>
  `Its worker has not returned its last turn's changes yet. Resume it within a week to get them. They arrive on the git remote, beside ${parcel.ref}.`;

interface Saved {
  /** How many tasks the agent has had. */
  tasks: number;
  thread: Thread | null;
  /** The newest stored conversation, and how many messages it has. */
  newest: { conversation: number; length: number } | null;
  task?: StoredTask;
  /** The outcome of its last turn, if that ended with an answer. */
  finished?: Outcome;
  /** How many answers in a row the hooks on its results have sent back. */
  timesSentBack?: number;
}

export class RemoteState {
  constructor(
    private readonly store: Store,
    private readonly agent: string,
  ) {}

  get saved(): Saved {
    return this.#records.get<Saved>(this.agent) ?? { tasks: 0, thread: null, newest: null };
  }

  get task(): StoredTask {
    const { task } = this.saved;
    if (!task) throw new Error("The task is over.");
    return task;
  }

  save(change: Partial<Saved>): void {
    this.#records.set(this.agent, { ...this.saved, ...change });
  }

  saveTask(change: Partial<StoredTask>): void {
    this.save({ task: { ...this.task, ...change } });
  }

  /** The results of a turn that was stopped or suspended, on which the hooks have yet to run. */
  get postponedResults(): CallResult[] {
    return this.#records.get<CallResult[]>(`${this.agent}/results`) ?? [];
  }

  postponeResults(results: readonly CallResult[]): void {
    this.#records.set(`${this.agent}/results`, results);
  }

  /** The reply that was given to a call of the current attempt, which must get the same if it comes again. */
  replyTo<Reply>(key: string): Reply | undefined {
    return this.#records.get<Reply>(`${this.agent}/${key}`);
  }

  saveReply(key: string, reply: unknown): void {
    this.#records.set(`${this.agent}/${key}`, reply);
  }

  get #records() {
    return this.store.recordsOf(RECORD_OWNER);
  }
}
