import { mkdirSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { entriesOf } from "../base/glob.ts";
import { physicalPath } from "../base/paths.ts";
import type { TaskFolders } from "../policy/files/credentials.ts";
import { killProcessesOf } from "../process/processes.ts";
import { takeLease } from "../store/lease.ts";
import { sessionFolder } from "../store/session-folder.ts";

const tasksFolder = (home: string) => join(home, "worker-tasks");
const tryLease = (home: string, id: string) => takeLease(join(tasksFolder(home), id, "lease"), { waitMs: 0 });

/** Where the task's own children have their worktrees. */
export const worktreesOfTask = (home: string, id: string): string => join(home, "worktrees", `task-${id}`);

/** What a task may not read in the worker's user directory. `own` are the exceptions. */
export function taskFoldersOf(home: string, own: readonly string[]): TaskFolders {
  const hidden = ["clones", "worktrees", "sessions", "toolchains", "landings", "set-aside"].map((name) =>
    physicalPath(home, name),
  );
  // The sandbox can hide only what exists when a command starts.
  for (const folder of hidden) mkdirSync(folder, { recursive: true, mode: 0o700 });
  return { hidden, own: own.map((folder) => physicalPath("/", folder)) };
}

/** Marks a task's session and process scope, which both have this id, as in use. Returns what removes all their traces. */
export function claimTask(home: string, id: string): () => Promise<void> {
  mkdirSync(join(tasksFolder(home), id), { recursive: true, mode: 0o700 });
  const lease = tryLease(home, id);
  return () => removeTask(home, id).finally(() => lease?.release());
}

/** Ends the processes and removes the folders of tasks whose worker was killed. */
export async function sweepTasks(home: string): Promise<void> {
  for (const { name: id } of entriesOf(tasksFolder(home))) {
    const lease = tryLease(home, id);
    if (!lease) continue;
    killProcessesOf(id);
    await removeTask(home, id).finally(() => lease.release());
  }
}

async function removeTask(home: string, id: string): Promise<void> {
  // The mark goes last, so that a later sweep finishes what this could not.
  for (const folder of [worktreesOfTask(home, id), sessionFolder(home, id), join(tasksFolder(home), id)])
    await rm(folder, { recursive: true, force: true, maxRetries: 3 });
}
