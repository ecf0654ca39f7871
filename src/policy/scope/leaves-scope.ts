import { tmpdir } from "node:os";
import { dirname, relative } from "node:path";
import { displayPath, isInside, physicalPath, projectRoot } from "../../base/paths.ts";
import { type Actor, deny, type Verdict } from "../verdict.ts";
import { describeScopes, IF_MORE_IS_NEEDED, isInScope, subfolderOf } from "./scope.ts";

/** Denies a file tool's write outside the files that the agent may change. `path` has its links resolved. */
export function leavesScope(actor: Actor, path: string): Verdict {
  const { scope, cwd, ownFolders, fence } = actor;
  if (!scope) return null;
  const holds = (folder: string) => isInside(physicalPath(folder, "."), path);
  if (scope.freeFolders.some(holds)) return null;
  const project = fence?.checkout ?? projectRoot(cwd);
  const root = [...ownFolders, project].find(holds);
  if (root ? isInScope(scope.files, relative(physicalPath(root, "."), path)) : isTemporary(holds, project)) return null;
  return deny(
    `${displayPath(cwd, path)} is outside the files that your task may change: ${describeScopes(scope.files, subfolderOf(cwd))}`,
    IF_MORE_IS_NEEDED,
  );
}

/** A project may itself lie deep in the temp folder, and what is beside it is then no scratch file. */
function isTemporary(holds: (folder: string) => boolean, project: string): boolean {
  const around = dirname(project);
  return ["/tmp", tmpdir()].some((temp) => holds(temp) && (isInside(around, temp) || !holds(around)));
}
