// What git commands destroy: branches, tags, stashes, history and the files that `git clean` removes.
import { statSync } from "node:fs";
import { resolve } from "node:path";
import { physicalPath } from "../../base/paths.ts";
import { isKnown, UNKNOWN } from "../../policy/shell/expansion.ts";
import type { ShellWord } from "../../policy/shell/invocation.ts";
import type { GitCall } from "./git-call.ts";
import { pushOf } from "./git-push.ts";
import type { Removal } from "./removals.ts";

const [BRANCH, TAG] = ["refs/heads/", "refs/tags/"];
const REWRITES = "rewrite history";
const PRUNES = "delete commits that only the reflog or no ref still holds";

const isHead = ({ text }: ShellWord) => text === "HEAD" || text === "@";

/** What the call may destroy on a remote, worded to follow "may". */
export async function remoteLossOf(call: GitCall): Promise<string | null> {
  return (await pushOf(call))?.isForced ? "overwrite or delete a remote's branches or tags" : null;
}

/**
 * What the call may destroy in its repository, worded to follow "may". A commit that was made after `startedAt` counts
 * as the session's own.
 */
export async function localLossOf(call: GitCall, startedAt: number): Promise<string | null> {
  const args = call.arguments("-m --message -F --file");
  const [first, second] = args.operands;
  const action = first?.text ?? "";
  const ifAny = async (prefix: string, names: readonly (ShellWord | undefined)[], what: string) => {
    for (const name of names.length > 0 ? names : [undefined]) if (await call.mayHave(prefix, name)) return what;
    return null;
  };
  switch (call.subcommand) {
    case "branch": {
      const own = call.arguments();
      if (own.has("-r --remotes") || !own.has("-D -M -C -f --force")) return null;
      if (own.has("-D -d --delete")) return ifAny(BRANCH, own.operands, "delete a branch that is not merged");
      return ifAny(BRANCH, [own.operands.at(own.has("-M -C -m -c --move --copy") ? -1 : 0)], "overwrite a branch");
    }
    case "worktree":
    case "checkout":
    case "switch": {
      if (call.subcommand === "worktree" && action === "remove")
        return args.has("-f --force") ? "delete a worktree with its uncommitted work" : null;
      const names = call.arguments("-b -c -B -C --force-create").valuesOf("-B -C --force-create");
      return names.length > 0 ? ifAny(BRANCH, names, "overwrite a branch") : null;
    }
    case "tag":
      if (args.has("-d --delete")) return ifAny(TAG, args.operands, "delete a tag");
      return args.has("-f --force") ? ifAny(TAG, [first], "overwrite a tag") : null;
    case "stash":
      if (action !== "drop" && action !== "clear") return null;
      return ifAny("refs/", [{ text: "stash", kind: "literal" }], "delete a stash");
    case "reset": {
      if (!first || second || isHead(first) || call.namesPaths || args.has("-p --patch")) return null;
      const isCommit = args.has("--hard --soft --mixed --keep --merge") || /[~^]|@\{/.test(action);
      return isCommit || (await call.mayHave("", first)) ? "take commits off the branch" : null;
    }
    case "rebase":
      return args.has("--abort --continue --quit --show-current-patch -h --help") ? null : REWRITES;
    case "pull":
      return args.has("-r --rebase") && args.valuesOf("--rebase")[0]?.text !== "false" ? REWRITES : null;
    case "filter-branch":
    case "filter-repo":
      return REWRITES;
    case "commit":
      if (!args.has("--amend") || (await isHeadOwn(call, startedAt))) return null;
      return "replace a commit that is pushed, or that this session did not make";
    case "fetch": {
      const isForced = ({ text }: ShellWord) =>
        (text.startsWith("+") || args.has("-f --force")) && /:(?!refs\/remotes\/)./.test(text);
      const overwrites =
        args.operands.slice(1).some(isForced) ||
        args.has("-P") ||
        args.options.some(({ name }) => name === "--prune-tags");
      return overwrites ? "overwrite or delete branches or tags" : null;
    }
    case "update-ref":
      return ifAny("", [first], "overwrite or delete a ref");
    case "reflog":
      return /^(expire|delete|drop)$/.test(action) && !args.has("-n --dry-run") ? "erase the reflog" : null;
    case "gc":
      return args.has("--prune") && args.valuesOf("--prune")[0]?.text !== "never" ? PRUNES : null;
    case "prune":
      return args.has("-n --dry-run") ? null : PRUNES;
    case "submodule":
      return action === "deinit" && args.has("-f --force") ? "delete a submodule's uncommitted work" : null;
    default:
      return null;
  }
}

/** A commit's own date can be set to anything, so the time of its file is used. A packed commit is not a new one. */
async function isHeadOwn(call: GitCall, startedAt: number): Promise<boolean> {
  const id = await call.query("rev-list", "--max-count=1", "HEAD", "--not", "--remotes");
  const file = id && (await call.query("rev-parse", "--git-path", `objects/${id.slice(0, 2)}/${id.slice(2)}`));
  const stats = file && statSync(resolve(call.directory, file), { throwIfNoEntry: false });
  return Boolean(stats && stats.mtimeMs >= startedAt);
}

/** What `git clean` or `git stash --all` would take from the working tree. Git's own dry run tells. */
export async function cleanedBy(call: GitCall): Promise<Removal[]> {
  const { command, subcommand } = call;
  const args = call.arguments("-e --exclude -m --message");
  const isClean = subcommand === "clean" && !args.has("-n --dry-run");
  if (!isClean && !(subcommand === "stash" && args.has("-a --all"))) return [];
  const textsOf = (words: ShellWord[]) =>
    words.some(({ kind }) => kind === "dynamic") ? [] : words.map(({ text }) => text);
  const flags = isClean
    ? args.options.flatMap(({ name }) => (/^(-[dxXf]|--force)$/.test(name) ? name : []))
    : ["-d", "-X"];
  const excludes = textsOf(args.valuesOf("-e --exclude")).map((pattern) => `--exclude=${pattern}`);
  const paths = isClean || call.namesPaths ? textsOf(args.operands).filter((text) => isClean || text !== "push") : [];
  // Unlike `git clean`, a stash takes the whole working tree, from any directory.
  const pathspecs = isClean || paths.length > 0 ? paths : [":/"];
  const output = await call.query("clean", "--dry-run", ...flags, ...excludes, "--", ...pathspecs);
  const directory = isKnown(call.directory) ? call.directory : call.directory.slice(0, call.directory.indexOf(UNKNOWN));
  const names = output === null ? ["."] : (output.match(/(?<=^Would remove ).*/gm) ?? []);
  // Git quotes a name with a control character or a quotation mark. The folder that holds it stands in for it.
  const unquoted = names.map((name) => (name.startsWith('"') ? name.slice(1).replace(/[^/\\]*\\.*/, "") : name));
  const entryOf = (name: string) => resolve(physicalPath(directory, "."), name);
  return unquoted.map((name) => ({ command, verb: "remove", path: entryOf(name) }));
}
