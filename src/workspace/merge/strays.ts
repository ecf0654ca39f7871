// Holds back work that changes files outside its agent's scope.
import { listOf } from "../../base/text.ts";
import { describeScopes, fromSubfolder, IF_MORE_IS_NEEDED, isInScope } from "../../policy/scope/scope.ts";
import type { FileScope } from "../../store/agent-spec.ts";
import { fromRaw } from "../git/raw-path.ts";
import type { Work } from "../worktree/work.ts";
import type { Worktree } from "../worktree/worktree.ts";

const MAX_NAMED = 20;

/** Returns why the work may not land and what its agent should do, or `null` if it stays inside the scopes. */
export function findStrays(
  worktree: Worktree,
  work: Work,
  scopes: readonly FileScope[] | undefined,
): { reason: string; request: string } | null {
  if (!scopes) return null;
  // Covey wrote the side files of a conflict, and no merge goes ahead while they are there.
  const { subfolder, unresolved } = worktree.record;
  // `paths` has both ends of a rename, and the files of which only the permissions changed.
  const changed = work.paths.filter((path) => !unresolved?.sideFiles.includes(path));
  const strays = changed.map(fromRaw).filter((path) => !isInScope(scopes, path));
  if (strays.length === 0) return null;
  const names = listOf(
    strays.map((path) => fromSubfolder(subfolder, path)),
    MAX_NAMED,
  );
  const reason = `It changes ${names}, outside the files that its task may change: ${describeScopes(scopes, subfolder)}.`;
  const advice = `Take those changes back with commands: delete a new file, and restore another with "git restore --source=${work.base} -- <file>".`;
  return { reason, request: `Your work was not merged. ${reason}\n${advice} ${IF_MORE_IS_NEEDED}.` };
}
