// How a run ended is stored, so that `covey wait` can print it after the session's process has left.
import { messageOf } from "../base/errors.ts";
import { oneLine } from "../base/text.ts";
import { MAX_NOTIFICATION_LENGTH } from "../contract/notifications.ts";
import type { RunResult } from "../contract/sessions.ts";
import type { RunEnding } from "../store/sessions.ts";
import type { Store } from "../store/store.ts";
import { listedInfoOf } from "../tree/agent-info.ts";

const NOTHING_DONE: RunEnding = {
  status: "done",
  text: "",
  error: null,
  recoverable: false,
  refused: [],
  changes: { files: [], uncertain: [] },
};

/** The ending of a run whose process died. */
export const CRASHED: RunEnding = { ...NOTHING_DONE, status: "interrupted", recoverable: true };

export const STOPPED: RunEnding = { ...NOTHING_DONE, status: "interrupted" };

/** The ending of a run that a fatal error, such as a full disk, has stopped. */
export const failedBy = (error: unknown): RunEnding => ({ ...CRASHED, status: "failed", error: messageOf(error) });

/** Adds the session's usage and agents, as they are now. */
export function resultOf(store: Store, session: string, ending = NOTHING_DONE): RunResult {
  const agents = store.agents.inSession(session).map((agent) => listedInfoOf(store, agent));
  const { status, text, error, recoverable, ...rest } = ending;
  return { status, text, error, recoverable, session, usage: store.ledger.usageOfSession(session), ...rest, agents };
}

const STATUS_SENTENCES = {
  done: "The job is done.",
  failed: "The job failed.",
  budget: "The job has spent its budget.",
  interrupted: "The job was interrupted.",
};

export const describeStatus = ({ status, error }: RunEnding): string =>
  `${STATUS_SENTENCES[status]} ${error ?? ""}`.trim();

/** One line for a notification, with the start of the answer. */
export const describeEnding = (ending: RunEnding): string =>
  oneLine(`${describeStatus(ending)} ${ending.status === "done" ? ending.text : ""}`.trim(), MAX_NOTIFICATION_LENGTH);
