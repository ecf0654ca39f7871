import type { TaskAttempt } from "../remote/transport.ts";
import type { TurnCall, TurnReply, TurnResult, TurnTicket } from "../remote/turn.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { SessionOptions } from "../session/session-options.ts";
import type { WarmClone } from "./warm-clone.ts";

/** The worker's own choices, from its command line. */
export type WorkerFlags = Pick<SessionOptions, "trust" | "settings" | "mode" | "budget">;

/** Rejects only with the `TaskAborted` of an attempt that is lost. */
export declare function runTurn(
  attempt: TaskAttempt<TurnTicket, TurnCall, TurnReply>,
  worker: { runtime: Runtime; clone: WarmClone; flags: WorkerFlags },
): Promise<TurnResult>;
