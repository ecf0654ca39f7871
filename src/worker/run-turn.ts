import { realpathSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../base/errors.ts";
import { isUsed } from "../base/usage.ts";
import type { TaskAborted } from "../remote/transport.ts";
import type { Allowance, TurnOutput, TurnResult } from "../remote/turn.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { SessionOptions } from "../session/session-options.ts";
import { sessionFolder } from "../store/session-folder.ts";
import { Store } from "../store/store.ts";
import { HostedTurn } from "./hosted-turn.ts";
import { SessionLink, type TurnAttempt } from "./session-link.ts";
import { claimTask, sweepTasks, taskFoldersOf, worktreesOfTask } from "./task-folder.ts";
import { parseTurnInput } from "./turn-input.ts";
import { UpdateSender } from "./update-sender.ts";
import type { WarmClone } from "./warm-clone.ts";

/** The worker's own choices, from its command line. */
export type WorkerFlags = Pick<SessionOptions, "trust" | "settings" | "mode" | "budget">;

/** The ticket's allowance was the first attempt's, so a later one starts with nothing, and asks. */
const emptied = ({ tokens, costUsd }: Allowance): Allowance => ({
  tokens: tokens === null ? null : 0,
  costUsd: costUsd === null ? null : 0,
});

/** Runs one attempt at a task. Rejects only with the `TaskAborted` of an attempt that is lost. */
export async function runTurn(
  attempt: TurnAttempt,
  { runtime, clone, flags }: { runtime: Runtime; clone: Pick<WarmClone, "checkOut">; flags: WorkerFlags },
): Promise<TurnResult> {
  const { secrets, home, newId } = runtime.services;
  const { signal } = attempt;
  const lost = whenLost(signal);
  const id = newId();
  const link = new SessionLink(attempt, secrets);
  const updates = new UpdateSender(link);
  // It ends only when the link is closed.
  updates.run().catch(() => {});
  // Not through the link, which closes before the work is sent.
  const tellStopping = () => void (lost.aborted || attempt.call({ name: "stopping", params: {} }).catch(() => {}));
  signal.addEventListener("abort", tellStopping, { once: true });
  const cleanUps: (() => unknown)[] = [() => sweepTasks(home)];
  let store: Store | undefined;
  try {
    cleanUps.unshift(claimTask(home, id));
    const checkout = await clone.checkOut(attempt.ticket.parcel, signal, flags);
    cleanUps.unshift(() => checkout.release());
    const input = parseTurnInput(checkout.note);
    if (attempt.attempt > 1) input.allowance = emptied(input.allowance);
    // The session's store is the truth, so the worker keeps nothing of a task, even if it is killed.
    store = await Store.inMemory(secrets);
    const taskFolders = taskFoldersOf(home, [...checkout.readable, sessionFolder(home, id), worktreesOfTask(home, id)]);
    const patchFolder = join(sessionFolder(home, id), "patches");
    const services = { ...runtime.services, store, taskFolders, patchFolder, entered: new Set<never>() };
    const turn = new HostedTurn({ id, root: realpathSync(checkout.root), input, services, link, updates });
    const { trust, settings, mode, budget } = flags;
    const { unmerged, ...ending } = await turn.run({ trust, settings, mode, budget }, signal);
    link.close();
    lost.throwIfAborted();
    const output: TurnOutput = secrets.redactValue({ ...ending, updates: updates.unconfirmed });
    return { attempt: attempt.attempt, parcel: await checkout.sendBack(output, attempt.attempt, lost, unmerged) };
  } catch (error) {
    lost.throwIfAborted();
    const usage = store?.ledger.usageOfSession(id);
    const failure = secrets.redactError(messageOf(error));
    return { attempt: attempt.attempt, failure, usage: usage && isUsed(usage) ? usage : null };
  } finally {
    link.close();
    // A failure here must not run the task again. A later sweep removes what is left.
    for (const cleanUp of [() => store?.close(), ...cleanUps]) await (async () => cleanUp())().catch(() => {});
  }
}

/** Aborts as `signal` does, unless the task was only cancelled: its files and usage are still wanted then. */
function whenLost(signal: AbortSignal): AbortSignal {
  const lost = new AbortController();
  const follow = () => (signal.reason as TaskAborted).why === "cancelled" || lost.abort(signal.reason);
  if (signal.aborted) follow();
  else signal.addEventListener("abort", follow, { once: true });
  return lost.signal;
}
