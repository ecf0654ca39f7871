// `refs/covey` holds the user's uncommitted work. A mirror or a wildcard pushes it along with all other refs, and
// whoever approves that command cannot tell.
import { RefusalError } from "../../base/refusal.ts";
import { matchesWildcard } from "../../base/wildcard.ts";
import { GitCall } from "../../checkpoints/losses/git-call.ts";
import { pushOf } from "../../checkpoints/losses/git-push.ts";
import { CommandFiles } from "../../policy/files/command-files.ts";
import { parseScript } from "../../policy/shell/parse.ts";
import { WorkingDirectories } from "../../policy/shell/working-directories.ts";
import type { MachineFolders } from "./confinement-for.ts";

const REFUSAL = `Refused: this push would publish refs/covey/*, where Covey keeps worktrees' work and the user's uncommitted changes. To mirror all else, run: git push --prune <url> '+refs/*:refs/*' '^refs/covey/*'. To push a worktree's work, merge and commit it first.`;

export async function refuseKeptWorkPush(command: string, cwd: string, machine: MachineFolders): Promise<void> {
  const script = parseScript(command);
  if (!script) return;
  const { scopes } = new CommandFiles(script, new WorkingDirectories(script, cwd, machine.userHome), machine);
  for (const call of await GitCall.allIn(scopes, machine.env))
    if (await pushesKeptWork(call)) throw new RefusalError(REFUSAL);
}

async function pushesKeptWork(call: GitCall): Promise<boolean> {
  const push = await pushOf(call);
  if (!push || call.arguments("-o --push-option").has("-d --delete")) return false;
  const sources = push.refspecs.map((refspec) => refspec.replace(/^\+|:.*/g, ""));
  if (!push.isMirror && !sources.some((source) => /\*|covey\//.test(source))) return false;
  const refs = await call.query("for-each-ref", "--format=%(refname)", "refs/covey/");
  const isPushed = (ref: string) =>
    (push.isMirror || sources.some((source) => matchesWildcard(source, ref) || `refs/${source}` === ref)) &&
    !sources.some((source) => matchesWildcard(source, `^${ref}`) && source.startsWith("^"));
  return refs?.split("\n").filter(Boolean).some(isPushed) ?? false;
}
