import { tryLstat } from "../../base/try-stat.ts";
import { readWriteActivity, type WriteActivity } from "../../process/write-activity.ts";
import { type RawPath, toRaw } from "../../workspace/git/raw-path.ts";
import { type CommandRecord, WRITE_CALL_MS, wasWritingAt } from "./authorship.ts";
import { toDiskPath } from "./stamps.ts";

const MIN_INTERVAL_MS = 10;
/** The interval is the command's age divided by this, so a server that runs for hours costs a few hundred samples. */
const SAMPLES_PER_AGE = 60;
const MAX_SAMPLED_FILES = 50;
/** Changes to one file that are further apart than this count as separate. */
const SEPARATE_MS = 500;

/** Notes in a command's record when it was writing, and whether someone else may have edited a file that it names. */
export class CommandSampler {
  /** The files that the command names. */
  readonly #files = new Map<RawPath, { modifiedAt: number; hasChanged: boolean }>();
  #pids: readonly number[] = [];
  #activity: WriteActivity | null = { writes: 0, isRunning: false };
  /** The period since the command last finished a write. */
  #computing: [from: number, to: number] | undefined;
  #timer: NodeJS.Timeout | undefined;
  #isStopped = false;

  constructor(
    readonly record: CommandRecord,
    private readonly root: string,
    private readonly onWriting: () => void,
  ) {
    const paths = record.targets.written.slice(0, MAX_SAMPLED_FILES);
    const modifiedAts = this.#modifiedAts(paths);
    for (const path of paths) this.#files.set(path, { modifiedAt: modifiedAts.get(path) ?? 0, hasChanged: false });
  }

  /** Follows the processes and their descendants. Without the first, the command counts as writing all the time. */
  follow(pid: number | undefined, ...others: number[]): void {
    this.#pids = pid === undefined ? [] : [pid, ...others];
    const interval = Math.max(MIN_INTERVAL_MS, (Date.now() - this.record.startedAt) / SAMPLES_PER_AGE);
    this.#timer = setTimeout(() => {
      if (this.sample()) this.onWriting();
      this.follow(pid, ...others);
    }, interval).unref();
  }

  /** Returns whether the command may have written since the last sample. */
  sample(): boolean {
    if (this.#isStopped) return false;
    const { record } = this;
    const [from, sampledAt] = [record.seenAt, Date.now()];
    // The files are read first, so that the activity includes every write that they show.
    const modifiedAts = this.#modifiedAts(this.#files.keys());
    const [earlier, activity] = [this.#activity, readWriteActivity(this.#pids)];
    const hasSameCount = activity !== null && activity.writes === earlier?.writes;
    const mayHaveWritten = !hasSameCount || activity.isRunning || earlier.isRunning;
    this.#activity = activity;
    this.#noteComputing(hasSameCount, sampledAt);
    record.seenAt = sampledAt;
    const last = record.writing.at(-1);
    if (mayHaveWritten && last && last[1] >= from) last[1] = Date.now();
    else if (mayHaveWritten) record.writing.push([from, Date.now()]);
    this.#noteEdits(modifiedAts, from);
    return mayHaveWritten;
  }

  stop(): void {
    clearTimeout(this.#timer);
    // The process has ended, and its id may already be another's.
    this.#pids = [];
    this.sample();
    this.#isStopped = true;
  }

  #noteComputing(hasSameCount: boolean, sampledAt: number): void {
    const { record } = this;
    const period = this.#computing;
    if (!hasSameCount || !period) {
      this.#computing = [Date.now(), Date.now()];
      return;
    }
    period[1] = sampledAt;
    record.computing ??= [];
    if (sampledAt - period[0] > WRITE_CALL_MS && record.computing.at(-1) !== period) record.computing.push(period);
  }

  #noteEdits(modifiedAts: ReadonlyMap<RawPath, number>, lastSampleAt: number): void {
    for (const [path, file] of this.#files) {
      const modifiedAt = modifiedAts.get(path) ?? file.modifiedAt;
      if (modifiedAt === file.modifiedAt) continue;
      const isSecondEdit = file.hasChanged && lastSampleAt - file.modifiedAt > SEPARATE_MS;
      this.#files.set(path, { modifiedAt, hasChanged: true });
      if (!isSecondEdit && (modifiedAt < this.record.startedAt || wasWritingAt(this.record, modifiedAt))) continue;
      this.record.disputed.push(path);
      this.#files.delete(path);
    }
  }

  /** Leaves out empty files, since `>` empties its file long before a slow program fills it. */
  #modifiedAts(paths: Iterable<RawPath>): Map<RawPath, number> {
    const stats = [...paths].map((path) => [path, tryLstat(toDiskPath(`${toRaw(this.root)}/${path}`))] as const);
    return new Map(stats.flatMap(([path, file]) => (file?.isFile() && file.size > 0 ? [[path, file.mtimeMs]] : [])));
  }
}
