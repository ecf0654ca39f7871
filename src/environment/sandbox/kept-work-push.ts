// `refs/covey` holds the user's uncommitted work. A mirror or a wildcard pushes it along with all other refs, and
// whoever approves that command cannot tell.
import { matchesWildcard } from "../../base/wildcard.ts";
import { GitCall } from "../../checkpoints/losses/git-call.ts";
import { pushOf } from "../../checkpoints/losses/git-push.ts";
import { CommandFiles } from "../../policy/files/command-files.ts";
import { parseScript } from "../../policy/shell/parse.ts";
import { WorkingDirectories } from "../../policy/shell/working-directories.ts";
import type { MachineFolders } from "./confinement-for.ts";

const REFUSAL = `Refused: this push would publish refs/covey/*, where Covey keeps worktrees' work and the user's uncommitted changes. To mirror all else, run: git push --prune <url> '+refs/*:refs/*' '^refs/covey/*'. To push a worktree's work, merge and commit it first.`;

export async function refusalOfKeptWorkPush(
  command: string,
  cwd: string,
  machine: MachineFolders,
): Promise<string | undefined> {
  const script = parseScript(command);
  if (!script) return undefined;
  const { scopes } = new CommandFiles(script, new WorkingDirectories(script, cwd, machine.userHome), machine);
  for (const call of await GitCall.allIn(scopes, machine.env)) if (await pushesKeptWork(call)) return REFUSAL;
  return undefined;
}

async function pushesKeptWork(call: GitCall): Promise<boolean> {
  const push = await pushOf(call);
  if (!push || call.arguments("-o --push-option").has("-d --delete")) return false;
  const sources = push.refspecs.map((refspec) => refspec.replace(/^\+|:.*/g, ""));
  if (!push.isMirror && !sources.some((source) => /\*|covey\//.test(source))) return false;
  const listed = await call.query("for-each-ref", "--format=%(refname)", "refs/covey/", "refs/heads/covey/");
  const refs = new Set(listed?.split("\n"));
  // Git takes a short name for the branch, if there is one.
  const fullNames = sources.map((source) => (refs.has(`refs/heads/${source}`) ? source : `refs/${source}`));
  const isPushed = (ref: string) =>
    (push.isMirror || fullNames.includes(ref) || sources.some((source) => matchesWildcard(source, ref))) &&
    !sources.some((source) => matchesWildcard(source, `^${ref}`) && source.startsWith("^"));
  return [...refs].some((ref) => ref.startsWith("refs/covey/") && isPushed(ref));
}
