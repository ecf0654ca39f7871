import { rmSync } from "node:fs";
import { killProcessesOf } from "../process/processes.ts";
import { sessionFolder } from "../store/session-folder.ts";
import type { SessionRecord } from "../store/sessions.ts";
import { pruneBranches, reasonNotToPrune } from "../workspace/branch/retention.ts";
import { isOpenElsewhere } from "./session-lease.ts";
import type { StoredSessionServices } from "./stored-session-services.ts";

export interface Pruned {
  removed: number;
  /** The sessions that were old enough to remove but were kept, each with the reason. */
  kept: { session: string; reason: string }[];
}

/** Removes the sessions last used before that time, each in a transaction of its own, so that running work never waits long. */
export function prune({ store, home }: StoredSessionServices, before: number): Pruned {
  const isOpen = ({ id, scopeId }: SessionRecord) => scopeId !== null && isOpenElsewhere(home, id);
  const findWorktreeOwners = () => new Set(store.worktrees.present().map(({ session }) => session));
  const worktreeOwners = findWorktreeOwners();

  function reasonToKeep(id: string): string | null {
    const session = store.sessions.get(id);
    if (!session) return null;
    if (session.usedAt >= before || isOpen(session)) return "it is in use";
    // A session whose process was killed may have made a worktree since they were read.
    if (worktreeOwners.has(id) || (session.scopeId !== null && findWorktreeOwners().has(id)))
      return `it has a worktree that is not merged; "covey worktrees" in ${session.cwd} lists it`;
    const branch = store.branches.find(session.choices.branch ?? "");
    const branchReason = branch?.session === id && reasonNotToPrune(store, branch);
    if (branchReason) return branchReason;
    const dependent = store.pruning.dependentOf(id);
    return dependent ? `the session ${dependent} builds on it` : null;
  }

  function removeUnlessNeeded(id: string): string | null {
    const reason = reasonToKeep(id);
    if (!reason) store.pruning.remove(id);
    return reason;
  }

  const all = () => store.sessions.withIdPrefix("");
  const old = all().filter(({ usedAt }) => usedAt < before);
  // Newest first: removing a later session can free the earlier one that it depends on.
  const kept = old.flatMap(({ id, scopeId }) => {
    const reason = store.transaction(() => removeUnlessNeeded(id));
    if (reason) return { session: id, reason };
    // Kills the processes that a crash left running, since the session will never be reopened to do so.
    if (scopeId) killProcessesOf(scopeId);
    rmSync(sessionFolder(home, id), { recursive: true, force: true });
    return [];
  });
  pruneBranches(store);
  store.pruning.deleteOrphans();
  if (!all().some(isOpen)) store.pruning.shrink();
  return { removed: old.length - kept.length, kept };
}
