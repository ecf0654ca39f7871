import { resolve } from "node:path";
import { displayPath } from "../base/paths.ts";
import { fromSubfolder, subfolderOf } from "../policy/scope/scope.ts";
import type { AgentRecord } from "../store/agents.ts";
import type { Activity } from "../store/ledger.ts";
import type { Store } from "../store/store.ts";
import { fromRaw } from "../workspace/git/raw-path.ts";

/**
 * What the agent itself has done. The ledger has the files that its calls named. Those that a command found for itself,
 * as a formatter does, are only in its checkpoints.
 */
export function activityOf({ ledger, checkpoints }: Store, { id, session, spec: { cwd } }: AgentRecord): Activity {
  const activity = ledger.activityOf(id);
  const found = checkpoints
    .madeBy(session, [id])
    .flatMap(({ kind, authorship, files }) => (kind === "command" && authorship !== "unknown" ? files : []));
  if (found.length === 0) return activity;
  const subfolder = subfolderOf(cwd);
  const paths = found.map(({ path }) => displayPath(cwd, resolve(cwd, fromSubfolder(subfolder, fromRaw(path)))));
  return { ...activity, filesChanged: [...new Set([...activity.filesChanged, ...paths])] };
}
