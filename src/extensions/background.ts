// Whether a call waits for the work that it starts.
import type { Caller, Host } from "../api/index.ts";

/** A small model does not know what it is to end a turn, and polls or stops its child instead. */
export const HOW_TO_WAIT = "Do other work, or end your turn to wait: reply in one sentence, and call no tool.";

/** In the default mode the main agent never waits, whatever it asks for: the user must be able to reach it. */
export const neverWaits = (host: Host, caller: Caller): boolean => caller.isMain && host.background === true;

export const runsInBackground = (host: Host, caller: Caller, asked: boolean | undefined) =>
  neverWaits(host, caller) || (asked === true && host.background !== "never");

/** The result of a call that has started a group. It is the group's report where nothing may run in the background. */
export async function afterStarting(host: Host, caller: Caller, group: string, started: string): Promise<string> {
  if (host.background !== "never") return `${started} Its report will come to you. ${HOW_TO_WAIT}`;
  await caller.wait([group]);
  return caller.takeReports([group]) || started;
}
