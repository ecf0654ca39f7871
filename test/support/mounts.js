import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { onTestFinished } from "vitest";
import { failOrSkipOn, problemRunning } from "./prerequisites.js";

const UNSHARE = ["--map-root-user", "--mount"];

/** For a test that calls `createMounts`. Only Linux has mount namespaces, and containers often forbid them. */
export const requireMounts = (context) =>
  failOrSkipOn(
    problemRunning("unshare", ...UNSHARE, "sh", "-c", "nsenter --version && mount -t tmpfs none /tmp"),
    context,
  );

/** A private mount namespace that lasts as long as the test. Unlike file permissions, mounts also restrict root. */
export async function createMounts({ cwd }) {
  const holder = spawn("unshare", [...UNSHARE, "sh", "-c", "echo; exec cat"]);
  onTestFinished(() => holder.kill("SIGKILL"));
  await once(holder.stdout, "data");
  /** The path by which this process reaches `path` as it is inside the namespace. */
  const inside = (path) => `/proc/${holder.pid}/root${path}`;
  const enter = [`--target=${holder.pid}`, "--user", "--mount", "--preserve-credentials"];
  /** The prefix that runs a command inside the namespace. */
  const through = ["nsenter", ...enter, "env", `--chdir=${cwd}`];
  const sh = (script, ...args) => execFileSync("nsenter", [...enter, "sh", "-ec", script, "sh", ...args]);

  /** Moves the folder and its content to a small disk of its own. `end` moves it back. */
  function smallDisk(folder) {
    sh('cp -a "$1" "$1.copy"; mount -t tmpfs -o size=16m none "$1"; cp -a "$1.copy/." "$1"; rm -rf "$1.copy"', folder);
    const fill = 'cat /dev/zero 2>/dev/null >> "$1/.filler" || truncate -s "-$2" "$1/.filler"';
    return {
      fill: (freeBytes = 0) => void sh(fill, folder, String(freeBytes)),
      free: () => void sh('rm -f "$1/.filler"', folder),
      end: () => void sh('cp -a "$1" "$1.copy"; umount "$1"; rm -rf "$1"; mv "$1.copy" "$1"', folder),
    };
  }

  /** Makes the folder read-only. Returns a function that undoes this. */
  function readOnly(folder) {
    sh('mount --bind -o ro "$1" "$1"', folder);
    return () => void sh('umount "$1"', folder);
  }
  return { through, inside, smallDisk, readOnly };
}
