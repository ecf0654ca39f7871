// How a task gets from a session to a worker, and how the two talk while it runs. It knows nothing of agents.

/** A worker refuses a task with another number. Raise it with any change to this file's or `turn.ts`'s data. */
export const PROTOCOL_VERSION = 1;

export interface RemoteTask<Ticket> {
  /** Starting a task whose id exists joins that task, whether it still runs or has ended. */
  id: string;
  /** The git remote's URL, without a login. Only a worker that serves it takes the task. */
  repository: string;
  /** Small JSON. Whatever may be large travels in a parcel. */
  ticket: Ticket;
}

export interface TaskHandlers<Call, Reply> {
  /**
   * Answers a call from the worker. Calls and replies may have any size. A call may come twice, also after a restart of
   * this process. Those of an attempt that has been replaced are refused before they get here. `signal` aborts when the
   * answer is no longer wanted.
   */
  onCall(call: Call, from: { attempt: number; worker: string; signal: AbortSignal }): Promise<Reply>;
  /** For the user, such as that no worker serves the repository, or that the server cannot be reached. */
  onNotice(text: string): void;
  /** Ends the waiting and the answering of calls. The task goes on, and can be joined again. */
  signal: AbortSignal;
}

/** A session's end of the transport. */
export interface Dispatcher {
  /** Resolves with the one result that counts, which is small JSON. Rejects with a clear error if there will be none. */
  run<Ticket, Call, Reply, Result>(task: RemoteTask<Ticket>, handlers: TaskHandlers<Call, Reply>): Promise<Result>;
  /** Asks the worker to stop within about a second. A `run` that still waits gets the result that it then returns. */
  cancel(id: string): Promise<void>;
  close(): Promise<void>;
}

/** One attempt at a task, as a worker sees it. The transport keeps it alive. */
export interface TaskAttempt<Ticket, Call, Reply> extends RemoteTask<Ticket> {
  /** Counts from 1. A task is tried again only if its worker was lost. */
  attempt: number;
  /** Aborts with a `TaskAborted`. */
  signal: AbortSignal;
  /** Waits, however long that takes, until the session's process has answered. */
  call(call: Call, signal?: AbortSignal): Promise<Reply>;
}

/**
 * After "cancelled", the attempt still returns its result. After the others it is lost, and returns none: another
 * attempt has "replaced" it, or its worker is "leaving".
 */
export class TaskAborted extends Error {
  constructor(readonly why: "cancelled" | "replaced" | "leaving") {
    super(`The task was aborted (${why}).`);
  }
}
