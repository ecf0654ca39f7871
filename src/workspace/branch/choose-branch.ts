// Finds or plans the branch of a session that is about to open. Every check comes before anything is created.
import { join } from "node:path";
import { UsageError } from "../../base/errors.ts";
import type { BranchRecord } from "../../store/branches.ts";
import type { SessionRecord } from "../../store/sessions.ts";
import { Git } from "../git/git.ts";
import { GitInspector } from "../git/inspector.ts";
import { locateRepository, WorktreesUnavailableError } from "../git/repository.ts";
import { type GitTrust, RepositoryGuard } from "../git/repository-guard.ts";
import { worktreesFolderOf } from "../pool/pool.ts";
import type { WorkspaceOptions } from "../services.ts";
import { checkNewName, checkNotCheckedOut, commitAt } from "./users-branch.ts";

type Services = Pick<WorkspaceOptions, "home" | "userHome" | "env" | "store" | "settings" | "newId">;

interface BranchChoice {
  /** The name that the user gave, if any. */
  name: string | undefined;
  /** The id of the session that this one replaces. A new session may go on in that one's branch. */
  replaces: string | undefined;
  trust: GitTrust;
}

/** Returns `null` if the session works in the user's checkout. A new branch's record is not stored yet. */
export async function chooseBranch(
  services: Services,
  session: SessionRecord,
  { name, replaces, trust }: BranchChoice,
): Promise<BranchRecord | null> {
  const { store, env } = services;
  const gitGuard = new RepositoryGuard(new GitInspector(env), () => trust);
  const branchOf = (id: string | undefined) => {
    const branch = id && store.sessions.get(id)?.choices.branch;
    return branch ? store.branches.get(branch) : null;
  };
  if (store.sessions.get(session.id)) {
    const own = branchOf(session.id);
    if (name !== undefined && name !== own?.name)
      throw new UsageError(
        `Session ${session.id} works ${own ? `on the branch ${own.name}` : "in your checkout"}. Start a new session for --branch ${name}.`,
      );
    if (own) await checkNotCheckedOut({ env, gitGuard }, own);
    return own;
  }
  if (name === undefined) return null;
  const previous = branchOf(replaces);
  if (previous?.name === name) return previous;

  const unavailable = (why: string) => new UsageError(`--branch needs a git worktree, but ${why}.`);
  const location = await locateRepository(session.cwd, env).catch((error) => {
    throw error instanceof WorktreesUnavailableError ? unavailable(error.message) : error;
  });
  const obstacle = await gitGuard.whyNoSnapshot(location.checkout);
  if (obstacle) throw unavailable(obstacle);
  await checkNewName(Git.ofRepository(location.repository, { env, gitGuard }), name);
  const start = await commitAt(Git.of(location.checkout, { env, gitGuard }), "HEAD");
  const id = services.newId();
  return {
    ...location,
    id,
    name,
    root: join(worktreesFolderOf(services, location), id),
    start,
    tip: start,
    session: session.id,
    state: "closed",
    keptFor: null,
    provided: {},
    setupChanges: null,
    request: null,
    merges: [],
  };
}
