import { readdirSync, readFileSync } from "node:fs";

export interface WriteActivity {
  /** How many write calls the processes have finished. */
  writes: number;
  /** Whether one is running right now, and so may be in the middle of a write. */
  isRunning: boolean;
}

/**
 * A reading of some processes and their descendants, from Linux's /proc. Returns `null` if one cannot be inspected, or
 * is waiting for the disk.
 */
export function readWriteActivity(roots: readonly number[]): WriteActivity | null {
  try {
    const pids = roots.map(String);
    const activity = { writes: 0, isRunning: false };
    for (const id of pids) {
      for (const thread of readdirSync(`/proc/${id}/task`)) {
        const read = (name: string) => readFileSync(`/proc/${id}/task/${thread}/${name}`, "latin1");
        const state = /\) (\w) [^)]*$/.exec(read("stat"))?.[1];
        if (state === "D") return null;
        activity.isRunning ||= state === "R";
        pids.push(...read("children").split(" ").filter(Boolean));
      }
      // The count of write calls includes those of the children that have ended.
      activity.writes += Number(/^syscw: (\d+)/m.exec(readFileSync(`/proc/${id}/io`, "latin1"))?.[1]);
    }
    return pids.length === 0 || Number.isNaN(activity.writes) ? null : activity;
  } catch {
    return null;
  }
}
