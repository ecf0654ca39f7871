// With no input, Vim waits for keys on its standard error. A socket can tell it that none will come, and a pipe cannot.
import { readFileSync, readlinkSync, statSync } from "node:fs";
import { basename } from "node:path";
import { childrenOf } from "./process-scan.ts";

const NAMES_VIM = /(?<![\w.-])(vi|n?vim|vimdiff)(?![\w./-])|(^|[;&|(\n])[ \t]*(ex|view)\s/;
const VIM_PROGRAM = /^vim?([.\d-]|$)/;
/** Vim wakes every second during `:sleep`, so one that has not run for this long waits for a key. */
const IDLE_MS = 1200;
const MAX_INTERVAL_MS = 10_000;
const INTERVAL_GROWTH = 1.2;

/** Whether the command should get sockets, on which Vim exits by itself. */
export const namesVim = (command: string): boolean => NAMES_VIM.test(command);

/** Calls `onWaiting` for each Vim below the process that waits for keys on a pipe, until `ended` settles. */
export function watchForWaitingVim(leader: number, ended: Promise<unknown>, onWaiting: (pid: number) => void): void {
  let earlier = new Map<number, string>();
  let timer = setTimeout(look, IDLE_MS, IDLE_MS).unref();
  function look(interval: number): void {
    const found = sleepingVimsFrom(leader);
    for (const [pid, switches] of found) if (earlier.get(pid) === switches) onWaiting(pid);
    earlier = found;
    const next = found.size > 0 ? IDLE_MS : Math.min(interval * INTERVAL_GROWTH, MAX_INTERVAL_MS);
    timer = setTimeout(look, next, next).unref();
  }
  const stop = () => clearTimeout(timer);
  ended.then(stop, stop);
}

/** Each with its count of context switches, which grows whenever it runs. One with a child waits for that child. */
function sleepingVimsFrom(leader: number): Map<number, string> {
  const [pids, found] = [[leader], new Map<number, string>()];
  for (const pid of pids) {
    const children = childrenOf(pid);
    pids.push(...children);
    const switches = children.length === 0 && switchesOfSleepingVim(pid);
    if (switches) found.set(pid, switches);
  }
  return found;
}

function switchesOfSleepingVim(pid: number): string | undefined {
  try {
    const link = (name: string) => readlinkSync(`/proc/${pid}/${name}`);
    if (!VIM_PROGRAM.test(basename(link("exe")))) return undefined;
    // Vim replaces an input that has ended with its standard error. On a terminal, keys may still come.
    if (link("fd/0") !== link("fd/2") || !statSync(`/proc/${pid}/fd/0`).isFIFO()) return undefined;
    return /^State:\s+S.*^voluntary_ctxt_switches:\s+(\d+)/ms.exec(readFileSync(`/proc/${pid}/status`, "latin1"))?.[1];
  } catch {
    // The process has ended, or belongs to another user.
    return undefined;
  }
}
