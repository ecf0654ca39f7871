// Finds the commit that a parcel builds on, so that no history is pushed with it.
import type { Origin } from "../../store/worktrees.ts";
import type { Git } from "../git/git.ts";
import type { GitRemote } from "./git-remote.ts";

/**
 * Returns the newest ancestor of the user's commit that a branch of the remote holds, or `null`. Remote-tracking refs
 * cannot tell, since the remote may have dropped those commits.
 */
export async function publishedBase(git: Git, remote: GitRemote, { head, branch }: Origin, signal: AbortSignal) {
  const tips = await remote.list(["HEAD", "refs/heads/*"], signal);
  let known = await commitsAmong(git, [...tips.values()]);
  // A branch that has moved on says nothing until its commits are here. Without them, all files are uploaded.
  const ahead = ["HEAD", branch ?? "HEAD"].filter((ref) => tips.has(ref) && !known.includes(tips.get(ref) ?? ""));
  if (ahead.length > 0 && !known.includes(head)) {
    await remote.fetch(ahead, [], { signal }).catch(() => signal.throwIfAborted());
    known = await commitsAmong(git, [...tips.values()]);
  }
  if (known.length === 0) return null;
  const input = `${head}\n${known.map((oid) => `^${oid}\n`).join("")}`;
  const unpushed = await git.run(["rev-list", "--boundary", "--date-order", "--stdin"], { input });
  return unpushed === "" ? head : (/^-(\w+)/m.exec(unpushed)?.[1] ?? null);
}

/** Those of the commits that the repository has. */
export async function commitsAmong(git: Git, oids: readonly string[]): Promise<string[]> {
  if (oids.length === 0) return [];
  // A partial clone would try to download each missing one.
  const env = { GIT_NO_LAZY_FETCH: "1", GIT_ALLOW_PROTOCOL: "" };
  const input = `${[...new Set(oids)].join("\n")}\n`;
  const output = await git.run(["rev-list", "--no-walk", "--ignore-missing", "--missing=allow-any", "--stdin"], {
    input,
    env,
  });
  return output.split("\n").filter(Boolean);
}
