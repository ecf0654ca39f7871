// What the two ends of the transport put on the server.
export const TASK_TYPE = "covey-task";

/** Temporal allows 2 MiB for an input or a result. */
export const MAX_PAYLOAD_BYTES = 1_000_000;

/** A task's input. Every version keeps `protocol`, and the `failure` of a `TaskEnd`, so that it can refuse another. */
export interface TaskEnvelope {
  protocol: number;
  repository: string;
  /** The queue on which the session takes calls. */
  sessionQueue: string;
  /** How many attempts were made on a server that has since lost the task. */
  earlierAttempts: number;
  ticket: unknown;
}

export type TaskEnd = { result: unknown } | { failure: string } | { isCancelled: true };

/** An attempt as the server knows it. */
export interface Execution {
  runId: string;
  attempt: number;
}

export interface CallMessage {
  kind: "call";
  id: string;
  task: string;
  worker: string;
  attempt: number;
  execution: Execution;
  call: unknown;
}

export type ToSession = CallMessage | { kind: "withdraw"; id: string; task: string };

export type Answer = { reply: unknown } | { error: string } | { isReplaced: true };

export type ToWorker =
  /** An answer that was too late or too large to go back with the call's receipt. */
  | { kind: "answer"; id: string; task: string; answer: Answer }
  /** The session has joined the task anew, and knows none of its open calls. */
  | { kind: "repeat calls"; task: string }
  | { kind: "cancel"; task: string };

export const isTooLarge = (value: unknown): boolean => Buffer.byteLength(JSON.stringify(value)) > MAX_PAYLOAD_BYTES;
