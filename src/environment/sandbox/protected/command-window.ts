// Tells a command's writes from those that the user makes meanwhile, by when the command was writing.

import type { Stats } from "node:fs";
import { dirname } from "node:path";
import { tryLstat } from "../../../base/try-stat.ts";
import { type CommandRecord, wasWritingAt } from "../../../checkpoints/record/authorship.ts";
import { CommandSampler } from "../../../checkpoints/record/command-sampler.ts";
import { ANY_FILE } from "../../../checkpoints/record/command-targets.ts";
import { isWithin } from "./files.ts";

/** A file's times come from a coarser clock than Covey's. */
const CLOCK_LAG_MS = 10;
/** An editor renames its temporary file within this time of writing it. */
const SAVE_MS = 100;

/** `holder` is the process that adopts the orphans of a sandbox, whose writes count too. */
export function startSampling(pid: number | undefined, startedAt: number, holder?: number): CommandSampler {
  const uncovered = { targets: [], files: [] };
  const times = { startedAt, seenAt: startedAt, writing: [] };
  const record = { id: "", agent: "", label: "", targets: ANY_FILE, disputed: [], uncovered, ...times };
  return sample(record, pid, ...(holder === undefined ? [] : [holder]));
}

/** Adds to `record` when the processes are writing. */
export function sample(record: CommandRecord, pid: number | undefined, ...others: number[]): CommandSampler {
  const sampler = new CommandSampler(record, "/", () => {});
  sampler.follow(pid, ...others);
  return sampler;
}

/** False only if the file was provably put at `path` by someone else. `top` is the folder that the command can write. */
export function mayHaveMade(command: CommandRecord, top: string, path: string, stats: Stats): boolean {
  const start = command.startedAt - CLOCK_LAG_MS;
  if (stats.ctimeMs > command.seenAt + 1) return stats.birthtimeMs >= start && wasWritingAt(command, stats.birthtimeMs);
  if (stats.ctimeMs < start) return liesInChangedFolder(path, top, start, command.seenAt + 1);
  // Links, moves and changes of mode are not counted as writing.
  const isPlainSave = stats.isFile() && stats.nlink === 1 && Math.abs(stats.ctimeMs - stats.mtimeMs) < SAVE_MS;
  return !isPlainSave || [stats.mtimeMs, stats.birthtimeMs].some((time) => wasWritingAt(command, time));
}

/** Whether the command was at work when the file at `path` went. */
export function mayHaveRemoved(command: CommandRecord, path: string): boolean {
  const folder = tryLstat(dirname(path));
  return folder ? wasWritingAt(command, folder.ctimeMs) : mayHaveRemoved(command, dirname(path));
}

/** An old file may have been moved here with a folder. */
function liesInChangedFolder(path: string, top: string, from: number, to: number): boolean {
  for (let folder = dirname(path); folder !== top && isWithin(top, folder); folder = dirname(folder)) {
    const changedAt = tryLstat(folder)?.ctimeMs ?? 0;
    if (changedAt >= from && changedAt <= to) return true;
  }
  return !isWithin(top, path);
}
