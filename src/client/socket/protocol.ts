// What a client and a session's process say to each other: one line of JSON for each call, and one for its reply.
// Both ends are the same version of Covey. Only `hello` and `stop` must work between versions, so never change those.
import type { ErrorDetails } from "../errors.ts";
import type { RequestSummary } from "../requests.ts";
import type { SessionClient } from "../session-client.ts";
import type { FrontKind, OpenOptions, ProviderConnection } from "../session-launcher.ts";

/** Larger than the prompt size limit, so that any valid prompt fits in a call. Replies have no limit. */
export const MAX_CALL_BYTES = 32_000_000;

/** A process that answers nothing for this long counts as frozen. */
export const ANSWER_TIMEOUT_MS = 10_000;

export interface Call {
  id: number;
  method: string;
  args: unknown[];
}

export interface Reply {
  id: number;
  result?: unknown;
  error?: { message: string; details: ErrorDetails };
}

export interface LiveStatus {
  session: string;
  state: "working" | "waiting" | "idle";
  pid: number;
  requests: RequestSummary[];
}

/** The calls that are about the process. After `open` or `attach`, the connection also takes a `SessionClient`'s calls. */
export interface ProcessCalls {
  /** Must come first. Rejects if the versions differ. */
  hello(version: string): Promise<void>;
  /** Closes the session. The connection ends when the process does. It needs no `hello`. */
  stop(): Promise<void>;
  /** `null` if the process has no session. */
  status(): Promise<LiveStatus | null>;
  connect(connection: ProviderConnection): Promise<void>;
  open(options: OpenOptions, front: FrontKind): Promise<void>;
  /**
   * Resolves with false, once the session is free to be opened again, if it is closing. An `observer` may make any
   * call, but does not keep the process from leaving.
   */
  attach(session: string, options: OpenOptions, front: FrontKind | "observer"): Promise<boolean>;
}

export type RemoteCalls = ProcessCalls & Omit<SessionClient, "disconnect">;

const METHODS: Record<Exclude<keyof SessionClient, "disconnect">, true> = {
  opened: true,
  close: true,
  arrive: true,
  detach: true,
  isAttached: true,
  snapshot: true,
  events: true,
  latestEventNumber: true,
  summary: true,
  listAgents: true,
  findAgent: true,
  transcript: true,
  answer: true,
  stopAnswering: true,
  run: true,
  start: true,
  wait: true,
  steer: true,
  interrupt: true,
  cancel: true,
  listModels: true,
  effort: true,
  checkKey: true,
  overwrittenText: true,
  untilQuiet: true,
  setMode: true,
  setModel: true,
  messageAgent: true,
  stopAgent: true,
  startAsParent: true,
  recoverAsParent: true,
  sendAsParent: true,
  stopAsParent: true,
  stateAsParent: true,
  runShell: true,
  interruptShell: true,
  isCommand: true,
  moreCommands: true,
  command: true,
  changes: true,
  undo: true,
  redo: true,
  renderView: true,
  pressViewKey: true,
  listKeptWorktrees: true,
  diffKeptWorktree: true,
  settleKeptWorktree: true,
  branchSummary: true,
};

export const CLIENT_METHODS = Object.keys(METHODS) as (keyof typeof METHODS)[];
