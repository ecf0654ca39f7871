// Finds and stops the sessions that are open or have interrupted work, from the store alone.

import type { RunResult } from "../contract/sessions.ts";
import { isInterrupted } from "../store/agents.ts";
import type { SessionRecord } from "../store/sessions.ts";
import type { Store } from "../store/store.ts";
import { markRunningAsInterrupted, recordEnd, stoppedOutcome } from "../tree/stored-agents.ts";
import { CRASHED, resultOf, STOPPED } from "./run-endings.ts";
import { isOpenElsewhere, SessionLease } from "./session-lease.ts";
import type { StoredSessionServices } from "./stored-session-services.ts";

/** `open`: some process holds it. `interrupted`: none does, and `--recover` has work to carry on. */
export type StoredState = "open" | "interrupted" | "closed";

export function storedStateOf({ home, store }: StoredSessionServices, id: string): StoredState {
  if (store.sessions.get(id)?.scopeId && isOpenElsewhere(home, id)) return "open";
  // This reads the row again, since its process may have closed it just before the lease was tried.
  return hasWorkLeft(store, id) ? "interrupted" : "closed";
}

/** For a session that no other process holds. */
export function hasWorkLeft(store: Store, id: string): boolean {
  return lastEndingOf(store, id)?.recoverable || store.agents.unendedIn(id).some(isInterrupted);
}

/** The result of the last job of a session that no process holds. */
export const storedResultOf = ({ store }: StoredSessionServices, id: string): RunResult =>
  resultOf(store, id, lastEndingOf(store, id));

/** A process that was killed while it was idle has cut nothing short. */
const lastEndingOf = ({ sessions }: Store, id: string) =>
  sessions.get(id)?.scopeId && sessions.hasMailSinceLastEnding(id) ? CRASHED : sessions.lastEndingOf(id);

/**
 * Ends the interrupted agents of a session that no process holds, and kills what a crash left running. The main agent
 * gets their reports with its next prompt.
 */
export function stopInterrupted(services: StoredSessionServices, record: SessionRecord): void {
  const { store, clock, newId } = services;
  const wasInterrupted = hasWorkLeft(store, record.id);
  const lease = new SessionLease({ ...services, storeWatch: store.watchForFailure() }, record, newId());
  try {
    store.transaction(() => {
      markRunningAsInterrupted(store, record.id);
      const main = store.agents.mainOf(record.id);
      for (const child of main ? store.agents.childrenOf(main.id).filter(isInterrupted) : [])
        recordEnd(store, child, stoppedOutcome(child, "It was stopped by the user."), clock.now(), true);
      if (wasInterrupted) store.sessions.saveLastEnding(record.id, STOPPED);
    });
  } finally {
    lease.release();
  }
}
