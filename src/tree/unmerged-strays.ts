import { join } from "node:path";
import { isInside, projectRoot } from "../base/paths.ts";
import { fromSubfolder, isInScope, subfolderOf } from "../policy/scope/scope.ts";
import { isGroup } from "../store/agent-spec.ts";
import { type AgentRecord, isIsolated } from "../store/agents.ts";
import type { FileChange } from "../store/checkpoints.ts";
import type { Store } from "../store/store.ts";
import { fromRaw } from "../workspace/git/raw-path.ts";
import { isSameVersion } from "../workspace/versions/file-version.ts";

/**
 * The files outside its scope that an agent without a worktree has changed, as its checkpoints show. No merge could
 * hold those changes back. They include those of the descendants that share its directory. A group has its members'.
 */
export function straysOf(store: Store, agent: AgentRecord): string[] | undefined {
  const owners = isGroup(agent.spec) ? store.agents.childrenOf(agent.id) : [agent];
  const strays = new Set(owners.flatMap((owner) => straysOfOne(store, owner)));
  return strays.size > 0 ? [...strays] : undefined;
}

function straysOfOne(store: Store, agent: AgentRecord): string[] {
  const { files: scopes, folders = [] } = agent.spec.authority;
  if (!scopes || isIsolated(agent)) return [];
  const sharing = (id: string): string[] => [
    id,
    ...store.agents.childrenOf(id).flatMap((child) => (isIsolated(child) ? [] : sharing(child.id))),
  ];
  const changes = new Map<string, FileChange & { isCertain: boolean }>();
  for (const { files, authorship } of store.checkpoints.madeBy(agent.session, sharing(agent.id)))
    for (const file of files) {
      const first = changes.get(file.path) ?? { ...file, isCertain: false };
      changes.set(file.path, { ...first, after: file.after, isCertain: first.isCertain || authorship !== "unknown" });
    }
  const [root, subfolder] = [projectRoot(agent.spec.cwd), subfolderOf(agent.spec.cwd)];
  const isAllowed = (path: string) =>
    isInScope(scopes, path) || folders.some((folder) => isInside(folder, join(root, path)));
  return [...changes.values()]
    .filter(({ path, before, after }) => !isSameVersion(before, after) && !isAllowed(fromRaw(path)))
    .map(({ path, isCertain }) => fromSubfolder(subfolder, fromRaw(path)) + (isCertain ? "" : " (perhaps by another)"));
}
