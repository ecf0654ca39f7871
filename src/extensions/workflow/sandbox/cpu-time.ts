// A script's time is the processor's, so that a busy machine does not fail a good script.
import { readFileSync } from "node:fs";
import { parseProcStat } from "../../../base/proc-stat.ts";

export function processCpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/** Outside Linux, the time of the whole process stands in for that of the calling thread. */
export function threadCpuMs(): number {
  try {
    return parseProcStat(readFileSync("/proc/thread-self/stat", "latin1")).cpuMs;
  } catch {
    return processCpuMs();
  }
}

/** Returns a function that says whether `ms` have passed, both on the wall and on `cpuMs`, which it seldom reads. */
export function cpuDeadline(ms: number, cpuMs: () => number, wallMs = () => performance.now()): () => boolean {
  const end = cpuMs() + ms;
  let notBefore = wallMs() + ms;
  return () => {
    if (wallMs() < notBefore) return false;
    const left = end - cpuMs();
    if (left > 0) notBefore = wallMs() + left;
    return left <= 0;
  };
}
