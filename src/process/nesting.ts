// How many Covey sessions this process runs within, so that Covey within Covey cannot recurse without bound.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { UsageError } from "../base/errors.ts";
import { parseProcStat } from "../base/proc-stat.ts";

type Variables = Readonly<Record<string, string | undefined>>;

/** Everything that a session starts gets this, with the number of sessions that it runs within. */
export const DEPTH_VARIABLE = "COVEY_DEPTH";
const MAX_LEVELS = 3;
const MAX_ANCESTORS = 200;

/** Node running Covey, and not a wrapper such as `timeout` or `sh -c`, which has that command among its arguments. */
const COVEY_COMMAND = /^(\S*\/)?node[\w.]*( -\S+)* (\S*\/)?covey(\.c?js)?( |$)/;
/** Matches also where Covey's path has spaces. */
const SESSION_PROCESS = /\/covey\.cjs session-process$/;

export interface ProcessFacts {
  command: string;
  /** What its environment says. */
  depth: number;
}

export const depthIn = (env: Variables): number => Math.max(0, Number.parseInt(env[DEPTH_VARIABLE] ?? "", 10) || 0);

/**
 * The depth of a session that opens in this process. Some programs pass on only HOME and PATH, so the ancestors count
 * too. Without /proc, listing them takes a program, which runs only if `isThorough`.
 */
export function nestingDepth(env: Variables, { isThorough = false } = {}): number {
  const lineage = process.platform === "linux" ? lineageFromProc() : isThorough ? lineageFromPs() : [];
  return Math.max(depthIn(env), depthOf(lineage));
}

/** Returns `nestingDepth`, or throws if that is too deep. */
export function checkNesting(env: Variables, options: { isThorough?: boolean }): number {
  const depth = nestingDepth(env, options);
  if (depth < MAX_LEVELS) return depth;
  throw new UsageError(
    `Covey is nested too deeply: this session would run within ${depth} others, and the limit is a depth of ${MAX_LEVELS} sessions. Do this work without starting another Covey.`,
  );
}

/** `lineage` is a process and then its ancestors. */
export function depthOf(lineage: readonly ProcessFacts[]): number {
  let depth = 0;
  for (const [at, { command, depth: stated }] of [...lineage.entries()].reverse()) {
    depth = Math.max(depth, stated);
    const child = lineage[at - 1];
    // A front and the process that it starts for its session are one level.
    if (child && isCovey(command) && !SESSION_PROCESS.test(child.command)) depth++;
  }
  return depth;
}

const isCovey = (command: string): boolean => COVEY_COMMAND.test(command) || SESSION_PROCESS.test(command);

function lineageFromProc(): ProcessFacts[] {
  const lineage: ProcessFacts[] = [];
  for (let pid = process.pid; pid > 0 && lineage.length < MAX_ANCESTORS; ) {
    const [command, environment] = [readProc(pid, "cmdline"), readProc(pid, "environ")];
    const stated = new RegExp(`(?:^|\0)${DEPTH_VARIABLE}=(\\d+)`).exec(environment)?.[1];
    lineage.push({ command: command.split("\0", 12).join(" ").slice(0, 2000).trim(), depth: Number(stated ?? 0) });
    pid = parseProcStat(readProc(pid, "stat")).parent;
  }
  return lineage;
}

/** Empty if the process has ended, or belongs to another user. */
function readProc(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch {
    return "";
  }
}

export function lineageFromPs(): ProcessFacts[] {
  let listing: string;
  try {
    listing = execFileSync("/bin/ps", ["-Aww", "-o", "pid=,ppid=,command="], {
      encoding: "utf8",
      timeout: 5000,
      maxBuffer: 2 ** 26,
    });
  } catch {
    return [];
  }
  const rows = new Map([...listing.matchAll(/^ *(\d+) +(\d+) +(.*)$/gm)].map((row) => [row[1], row]));
  const lineage: ProcessFacts[] = [];
  for (let row = rows.get(String(process.pid)); row && lineage.length < MAX_ANCESTORS; row = rows.get(row[2]))
    lineage.push({ command: (row[3] ?? "").slice(0, 2000).trim(), depth: 0 });
  return lineage;
}
