// Finds what a sandboxed command line may destroy that no checkpoint could restore.
import { isInside, physicalPath, projectRoot } from "../../base/paths.ts";
import { CommandFiles } from "../../policy/files/command-files.ts";
import type { UserFolders } from "../../policy/files/credentials.ts";
import { isKnown } from "../../policy/shell/expansion.ts";
import { parseScript } from "../../policy/shell/parse.ts";
import { WorkingDirectories } from "../../policy/shell/working-directories.ts";
import type { Actor, Loss } from "../../policy/verdict.ts";
import type { Environment } from "../../process/processes.ts";
import type { Checkpoint } from "../../store/checkpoints.ts";
import { toRaw } from "../../workspace/git/raw-path.ts";
import { liesInBuildOutput } from "../../workspace/worktree/build-output.ts";
import { type CacheServices, cacheEditsIn } from "./cache-edits.ts";
import { GitCall } from "./git-call.ts";
import { cleanedBy, localLossOf, remoteLossOf } from "./git-losses.ts";
import { type Removal, Removals } from "./removals.ts";
import { UnheldFiles } from "./unheld-files.ts";

interface LossServices extends UserFolders, CacheServices {
  env: Environment;
  /** When the session was opened. */
  startedAt: number;
  checkpoints(): Checkpoint[];
}

/** A path that `mktemp` returns is new, so nothing in it can be lost. It is given a path at which nothing can exist. */
const MKTEMP = /\$\(mktemp\b[^()]*\)|`mktemp\b[^`]*`|\$TMPDIR\b|\$\{TMPDIR(:?-[^{}]*)?\}/g;
const NOWHERE = "/dev/null/temp";

export async function findLosses(source: string, actor: Actor, services: LossServices): Promise<Loss[]> {
  const script = parseScript(source.replace(MKTEMP, NOWHERE)) ?? parseScript(source);
  if (!script) return [];
  const { cwd, fence, readOnly, mode, ownFolders } = actor;
  const { userHome, env, startedAt } = services;
  const { scopes } = new CommandFiles(script, new WorkingDirectories(script, cwd, userHome), services);
  const calls = await GitCall.allIn(scopes, env);
  const losses: Loss[] = [];
  const add = ({ command }: GitCall, what: string | null) => what && losses.push({ command, what });
  for (const call of calls) add(call, await remoteLossOf(call));
  // The sandbox lets these agents write nothing.
  if (readOnly || mode === "plan") return losses;

  const root = physicalPath(fence?.root ?? projectRoot(cwd), ".");
  const removals = scopes.flatMap((scope) => new Removals(scope, userHome).all());
  losses.push(...(await cacheEditsIn(scopes, removals, root, services)));
  // An isolated agent has files and refs of its own.
  if (fence && !fence.isSessionBranch) return losses;

  const isOwn = (path: string) => ownFolders.some((folder) => !isInside(folder, root) && isInside(folder, path));
  let hasCommitted = false;
  for (const call of calls.filter(
    ({ directory }) => (isInside(root, directory) || !isKnown(directory)) && !isOwn(directory),
  )) {
    const isCommit = call.subcommand === "commit";
    if (!(isCommit && hasCommitted)) add(call, await localLossOf(call, startedAt));
    hasCommitted ||= isCommit;
    for (const removal of await cleanedBy(call)) removals.push(removal);
  }
  const lost = removals.filter((removal) => !isOwn(removal.path) && !isRename(removal, removals, root));
  const unheld = await new UnheldFiles(root, services).among(lost);
  return [...losses, ...unheld.map(({ removal: { command, verb }, what }) => ({ command, what: `${verb} ${what}` }))];
}

/** Whether the files only get another place in the project, and keep it. */
function isRename({ path, movedTo }: Removal, removals: readonly Removal[], root: string): boolean {
  if (!movedTo || !isInside(root, movedTo) || /\/\.git(\/|$)/.test(path.slice(root.length))) return false;
  const isRemovedThere = (other: Removal) => other.verb === "remove" && !other.movedTo && isInside(other.path, movedTo);
  return !removals.some(isRemovedThere) && !liesInBuildOutput(root, toRaw(movedTo.slice(root.length + 1)));
}
