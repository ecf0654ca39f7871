// Ends the processes that a program has started, even those that have left its process group and Unix session.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import type { Socket } from "node:net";
import { descendantsOf } from "./process-scan.ts";
import { type Environment, NO_RC } from "./processes.ts";

const VARIABLE = "COVEY_PROGRAM";

/**
 * Waits for its input to close, which also happens when Covey is killed. It then kills the processes that its input
 * named and those that have the variable, with their process groups and their descendants. It looks again, as one may
 * just have started another.
 */
const WATCHDOG = `while read -r line; do noted=$line; done
marked() {
  if [ -d /proc/self ]; then grep -lszxF "${VARIABLE}=$0" /proc/[0-9]*/environ | cut -d/ -f3
  else ps -axEww -o pid=,command= | awk -v id="$0" 'index($0, "${VARIABLE}=" id) { print $1 }'; fi
}
end() {
  kill -STOP "$1" || return
  for child in $(cat /proc/"$1"/task/*/children || pgrep -P "$1"); do end "$child"; done
  kill -KILL -- "-$1" "$1"
}
for pid in $noted; do end "$pid"; done
for round in 1 2 3 4 5; do
  pids=$(marked)
  [ "$pids" ] || break
  for pid in $pids; do end "$pid"; done
done`;

interface DescendantWatch {
  /** Give this to the program. */
  env: Environment;
  /** Call this just before the program is stopped, after which nothing leads to a process that dropped the variable. */
  note(pid: number): void;
  kill(): Promise<void>;
}

/** `path` is the PATH of the watchdog, which is not confined. */
export function watchDescendants(bash: string, path: string): DescendantWatch {
  const id = randomUUID();
  // It is not started through `Processes`, which would kill it before it could do its work.
  const watchdog = spawn(bash, [...NO_RC, "-c", WATCHDOG, id], {
    cwd: "/",
    env: { PATH: path },
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
  });
  const ended = new Promise<void>((resolve) => watchdog.once("exit", () => resolve()).once("error", () => resolve()));
  watchdog.unref();
  (watchdog.stdin as Socket | null)?.on("error", () => {}).unref();
  return {
    env: { [VARIABLE]: id },
    note: (pid) => void watchdog.stdin?.write(`${descendantsOf(pid).join(" ")}\n`),
    kill() {
      watchdog.ref();
      watchdog.stdin?.end();
      return ended;
    },
  };
}
