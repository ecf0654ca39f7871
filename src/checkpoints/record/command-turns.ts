// Two commands that rewrite one file at the same time lose one of the changes, so those of different agents take turns.
import { statSync } from "node:fs";
import { join } from "node:path";
import { deferred, untilAborted, waitAtMost } from "../../base/async.ts";
import type { UserFolders } from "../../policy/files/credentials.ts";
import type { RunningCommand } from "../../process/command.ts";
import { fromRaw } from "../../workspace/git/raw-path.ts";
import { targetsOf } from "./command-targets.ts";

/** A command that runs for longer is probably a server or a test run, whose edit is long done. */
const MAX_TURN_MS = 30_000;
/** Appending loses nothing, and neither does changing a file's time. */
const HARMLESS_WRITES = />>\s*[^\s;&|<>()]+|\b(?:touch|tee -a) [^;&|<>()\n]*/g;
/** Such a command may be waiting for the very command that would wait for it. */
const WAITS_FOR_OTHERS =
  /\b(?:while|until)\b.*\bsleep\b.*\bdone\b|\bfor\b(?=.*\bbreak\b).*\bsleep\b.*\bdone\b|\binotifywait\b|\btail -[fF]\b/s;
/** Files that have changed, and are then left alone for this long, have had their edit. */
const SETTLED_MS = 1000;

interface Turn {
  agent: string;
  isRewrite: boolean;
  over: Promise<void>;
}

export class CommandTurns {
  /** By file, the commands that name it and that run or wait. */
  readonly #turns = new Map<string, Set<Turn>>();

  constructor(private readonly folders: UserFolders) {}

  /** Calls `start` once the other agents' earlier commands on the same files have had their turn. */
  async run(
    command: string,
    { agent, signal, ...place }: { agent: string; root: string; cwd: string; signal: AbortSignal },
    start: () => Promise<RunningCommand>,
  ): Promise<RunningCommand> {
    const files = this.#filesChangedBy(command, place);
    if (files.length === 0) return start();
    const rewritten = new Set(this.#filesChangedBy(command.replace(HARMLESS_WRITES, ":"), place));
    const { promise: over, resolve: end } = deferred();
    const earlier = files.flatMap((file) => this.#join(file, { agent, isRewrite: rewritten.has(file), over }));
    try {
      if (earlier.length > 0) await untilAborted(Promise.all(earlier), signal);
      const before = files.map(versionOf);
      const running = await start();
      if (WAITS_FOR_OTHERS.test(command)) end();
      else endOnceEdited(files, before, { over, end });
      waitAtMost(MAX_TURN_MS, Promise.race([running.ended, over])).then(end, () => end());
      return running;
    } catch (error) {
      end();
      throw error;
    }
  }

  /** Returns what the turn must wait for. */
  #join(file: string, turn: Turn): Promise<void>[] {
    const turns = this.#turns.get(file) ?? new Set();
    const earlier = [...turns].filter(({ agent, isRewrite }) => agent !== turn.agent && (isRewrite || turn.isRewrite));
    this.#turns.set(file, turns.add(turn));
    void turn.over.then(() => turns.delete(turn) && turns.size === 0 && this.#turns.delete(file));
    return earlier.map(({ over }) => over);
  }

  /** Only a file that exists has content to lose. */
  #filesChangedBy(command: string, place: { root: string; cwd: string }): string[] {
    const { written, removed } = targetsOf(command, place, this.folders);
    return [...new Set([...written, ...removed])].map((path) => join(place.root, fromRaw(path))).filter(versionOf);
  }
}

/** Otherwise an edit that is followed by a test run would hold up the others for that whole run. */
function endOnceEdited(files: string[], before: Version[], turn: { over: Promise<void>; end(): void }): void {
  let last = before;
  const timer = setInterval(() => {
    const now = files.map(versionOf);
    if (now.every((version, at) => version !== before[at] && version === last[at] && version !== EMPTY)) turn.end();
    last = now;
  }, SETTLED_MS).unref();
  void turn.over.then(() => clearInterval(timer));
}

/** `null` if the path is not a file. */
type Version = string | null;

/** A redirection empties its file long before the program may fill it. */
const EMPTY = "empty";

function versionOf(path: string): Version {
  try {
    const stats = statSync(path);
    if (!stats.isFile()) return null;
    return stats.size === 0 ? EMPTY : `${stats.ino} ${stats.size} ${stats.ctimeMs}`;
  } catch {
    return null;
  }
}
