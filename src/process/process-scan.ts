import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { isInside } from "../base/paths.ts";
import { parseProcStat } from "../base/proc-stat.ts";

/** The ids of the other processes whose folder under /proc satisfies `matches`. Always empty except on Linux. */
function processesWhere(matches: (folder: string) => boolean): number[] {
  if (process.platform !== "linux") return [];
  const pids = readdirSync("/proc").map(Number).filter(Number.isInteger);
  return pids.filter((pid) => {
    try {
      return pid !== process.pid && matches(`/proc/${pid}`);
    } catch {
      // The process has ended, or belongs to another user.
      return false;
    }
  });
}

/**
 * The processes that have this environment variable. That includes daemons, which leave their process group and Unix
 * session but keep their environment.
 */
export const processesWith = (variable: string, value: string): number[] =>
  processesWhere((folder) => readFileSync(`${folder}/environ`, "utf8").split("\0").includes(`${variable}=${value}`));

const statusOf = (folder: string) => parseProcStat(readFileSync(`${folder}/stat`, "latin1"));

/**
 * The processes in the leader's Unix session. That includes the separate process groups that `timeout` and shells with
 * job control create.
 */
export const processesLedBy = (leader: number): number[] =>
  processesWhere((folder) => statusOf(folder).session === leader);

/** Whether a process still runs in the leader's process group or Unix session. Zombies do not count. */
export const hasRunningMember = (kind: "processGroup" | "session", leader: number): boolean =>
  processesWhere((folder) => {
    const status = statusOf(folder);
    return status[kind] === leader && !status.isZombie;
  }).length > 0;

/** The processes whose working directory is inside `directory`. */
export const processesIn = (directory: string): number[] =>
  processesWhere((folder) => isInside(directory, readlinkSync(`${folder}/cwd`)));

/** The children of the process, their children, and so on. */
export function descendantsOf(ancestor: number): number[] {
  const parents = new Map<string, number>();
  const all = processesWhere((folder) => Boolean(parents.set(folder, statusOf(folder).parent)));
  const found = new Set([ancestor]);
  for (const parent of found) for (const pid of all) if (parents.get(`/proc/${pid}`) === parent) found.add(pid);
  return [...found].slice(1);
}

/** Needs no scan of all processes. Always empty except on Linux. */
export function childrenOf(pid: number): number[] {
  try {
    const lists = readdirSync(`/proc/${pid}/task`).map((id) =>
      readFileSync(`/proc/${pid}/task/${id}/children`, "latin1"),
    );
    return lists.flatMap((list) => list.split(" ").filter(Boolean).map(Number));
  } catch {
    return [];
  }
}

export const hasChildren = (pid: number): boolean => childrenOf(pid).length > 0;
