import { untilAborted } from "../base/async.ts";
import { RefusalError } from "../base/refusal.ts";
import { count, omissionMarker } from "../base/text.ts";
import type { CommandOptions, OnOutput, RunningCommand } from "../process/command.ts";
import { waitForCommand } from "../process/wait-for-command.ts";
import type { FolderRecord } from "../store/folders.ts";

const TIMEOUT_MINUTES = 30;
/** How many characters of output to keep. The end gets more, since that is where a test runner says what failed. */
const KEPT = { start: 2000, end: 8000 };

export interface WorktreeCommandOptions extends CommandOptions {
  setting: "worktree.setup" | "merge.check";
  /** The worktree to run in, and the root of the user's checkout. */
  folder: FolderRecord;
  checkout: string;
  /** Set if the command is a check that Covey found, or a step of one: the whole check, which must be judged. */
  foundCheck?: string;
}

export type ExecInWorktree = (
  command: string,
  options: WorktreeCommandOptions & { onOutput: OnOutput },
) => Promise<RunningCommand>;

export interface Failure {
  /** The exit code, or why there is none. */
  ending: number | "refused" | "no sandbox" | "timeout" | "killed";
  /** Such as "exit code 1". */
  how: string;
  output: string;
}

interface RunOptions {
  /** Gets all of the output, of which a `Failure` keeps only a part. */
  onOutput?: OnOutput;
  /** A time limit that several commands can share. The command's time is added to `usedMs`. */
  time?: { limitMs: number; usedMs: number };
}

/** Runs `worktree.setup` or `merge.check`. Returns `null` if it succeeds, and rejects if the signal aborts. */
export async function runUserCommand(
  exec: ExecInWorktree,
  command: string,
  place: WorktreeCommandOptions,
  { onOutput: passOn, time = { limitMs: TIMEOUT_MINUTES * 60_000, usedMs: 0 } }: RunOptions = {},
): Promise<Failure | null> {
  const { signal } = place;
  let [start, end, length] = ["", "", 0];
  const onOutput: OnOutput = (text, stream) => {
    passOn?.(text, stream);
    const room = KEPT.start - start.length;
    start += text.slice(0, room);
    end = (end + text.slice(room)).slice(-KEPT.end);
    length += text.length;
  };
  const running = await exec(command, { ...place, onOutput }).catch((error) => {
    if (error instanceof RefusalError) return error;
    throw error;
  });
  if (running instanceof RefusalError) return { ending: "refused", how: "it did not run", output: running.message };

  type End = Omit<Failure, "output"> | null;
  let endSoFar: End = { ending: "timeout", how: `timed out after ${inMinutes(time.limitMs)}` };
  const ended = running.ended.then(({ code, signal: exitSignal }) => {
    if (exitSignal || code === null) endSoFar = { ending: "killed", how: `killed by ${exitSignal}` };
    else endSoFar = code === 0 ? null : { ending: code, how: `exit code ${code}` };
  });
  const startedAt = performance.now();
  let failure: End;
  try {
    await waitForCommand(Math.max(0, time.limitMs - time.usedMs), untilAborted(ended, signal), running.network);
    failure = endSoFar;
  } finally {
    time.usedMs += performance.now() - startedAt - (running.network?.msWaitedForUser() ?? 0);
    await running.stop();
  }
  signal.throwIfAborted();
  const leftOut = length - start.length - end.length;
  const output = start + (leftOut > 0 ? omissionMarker(`${leftOut} characters`) : "") + end;
  if (failure === null) return null;
  const note = running.explain(output, true);
  // The round trip through UTF-8 replaces any surrogate pair that the clipping cut in half.
  return { ...failure, output: `${Buffer.from(output).toString().trim()}\n${note}`.trim() };
}

export const inMinutes = (ms: number): string => count(Math.ceil(ms / 60_000), "minute");

export const describeFailure = (command: string, { how, output }: Failure): string =>
  `\`${command}\` failed (${how})${output ? `:\n${output}` : "."}`;
