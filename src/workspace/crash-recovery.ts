import { isMerge } from "../store/landings.ts";
import type { Store } from "../store/store.ts";
import type { WorktreeRecord } from "../store/worktrees.ts";
import { hasChildWorktrees } from "./branch/retention.ts";
import { SessionBranch } from "./branch/session-branch.ts";
import { GitInspector } from "./git/inspector.ts";
import { RepositoryGuard } from "./git/repository-guard.ts";
import { withFilesLock } from "./merge/landing.ts";
import { WorktreeFolder } from "./pool/folder.ts";
import type { PooledServices } from "./pool/pool.ts";
import { MovedProjects } from "./relocation/moved-projects.ts";
import { Worktree } from "./worktree/worktree.ts";

const WAS_IN_USE = "Covey ended while it was in use.";

/**
 * Cleans up after Covey processes that died: recovers half-applied merges and undos, keeps the worktrees that were in use, and
 * removes folders that belong to no worktree.
 */
export async function recoverFromCrashes(services: PooledServices): Promise<void> {
  const { store, inBackground } = services;
  const projects = new MovedProjects(services);
  for (const landing of store.landings.unfinished()) {
    const { root } = landing;
    const { repository, checkout } = isMerge(landing)
      ? store.worktrees.get(landing.merges[0].worktree)
      : { repository: root, checkout: landing };
    if (projects.isMissing(repository) || projects.isMissing(checkout.root)) continue;
    await withFilesLock(services, { root, gitDir: (store.folders.get(root) ?? checkout).gitDir }, async () => {});
  }

  const worktreeAt = (root: string) => store.worktrees.present().find(({ path }) => path === root);
  const kept = new Set(store.worktrees.present().flatMap(({ state, path }) => (state === "kept" ? path : [])));
  for (const { root, repository } of store.folders
    .all()
    .filter((stored) => !stored.spareAt && !kept.has(stored.root))) {
    if (projects.isMissing(repository) || store.branches.at(root)) continue;
    const checkout = worktreeAt(root)?.checkout;
    const guarded = guardedFor(services, checkout && store.branches.usersRootOf(checkout.root));
    const folder = WorktreeFolder.claim(guarded, root);
    if (!folder) continue;
    const record = worktreeAt(root);
    if (folder.record.spareAt || record?.state === "kept") folder.release();
    else if (!record) inBackground(`remove ${root}`, () => folder.destroy());
    else if (idledAfterJob(store, record)) await new Worktree(guarded, record.id, folder).settle(WAS_IN_USE);
    else await new Worktree(guarded, record.id, folder).keep(WAS_IN_USE);
  }
  await closeAbandonedBranches(services, projects);
}

/** Whether the worktree's agent was a teammate that idled after the session's last job. Nobody is asked to recover it. */
function idledAfterJob({ agents, sessions }: Store, { agent, session, isByHand }: WorktreeRecord): boolean {
  const owner = agent && !isByHand ? agents.find(agent) : undefined;
  if (!owner?.spec.isPersistent || owner.state !== "idle") return false;
  return !sessions.hasMailSinceLastEnding(session) && sessions.lastEndingOf(session)?.recoverable === false;
}

/** Closes the branches that a crash or a switch of session left open, and those whose folder is no longer needed. */
async function closeAbandonedBranches(services: PooledServices, projects: MovedProjects): Promise<void> {
  const { store } = services;
  for (const branch of store.branches.all()) {
    const isNeeded = branch.keptFor !== "worktrees" || hasChildWorktrees(store, branch);
    if ((branch.state === "closed" && isNeeded) || projects.isMissing(branch.repository)) continue;
    // The settings and hooks of another project do not apply to it.
    if (branch.checkout.root !== services.projectRoot || !store.folders.get(branch.root)) continue;
    const folder = WorktreeFolder.claim(services, branch.root);
    if (folder && store.branches.get(branch.id).state === "preparing") await folder.destroy();
    else if (folder) await new SessionBranch(services, branch.id, folder).close();
  }
}

/** The worktree may belong to another project, to which this session's trust and mode do not apply. */
function guardedFor(services: PooledServices, projectRoot: string | undefined): PooledServices {
  const trust = () => (projectRoot && services.isTrusted(projectRoot) ? "everything" : "nothing");
  return { ...services, gitGuard: new RepositoryGuard(new GitInspector(services.env), trust) };
}
