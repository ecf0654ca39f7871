// Copies the branches and tags that a task created to the user's repository, and reports the task's changes to existing
// refs.
import { existsSync, readFileSync } from "node:fs";
import { messageOf } from "../../base/errors.ts";
import { listOf } from "../../base/text.ts";
import { appendWhole } from "../../base/whole-files.ts";
import { fromRaw } from "../git/raw-path.ts";
import { replayWithoutSnapshots } from "../git/replay.ts";
import { changedRefs, listRefs, publishedRefsFile, type RefChange, updateRefs } from "../pool/private-refs.ts";
import { holdsSnapshot } from "../pool/push-guard.ts";
import type { HeldWorktree } from "./held-worktree.ts";
import { shareShallowCommits } from "./shallow.ts";

const MAX_NAMED = 10;

const describeRef = (name: string) =>
  fromRaw(name)
    .replace(/^refs\/heads\//, "branch ")
    .replace(/^refs\/tags\//, "tag ");

/** Never changes an existing ref of the user's. A second call publishes only the refs that are new since the first. */
export async function publishNewRefs(worktree: HeldWorktree): Promise<void> {
  const file = publishedRefsFile(worktree.folder.record.gitDir);
  const published = new Set(existsSync(file) ? readFileSync(file, "latin1").split("\n") : []);
  const lineOf = ({ name, after }: RefChange) => `${after} ${name}`;
  const changes = (await changedRefs(worktree.folder)).filter((change) => !published.has(lineOf(change)));
  if (changes.length === 0) return;
  await shareShallowCommits(worktree);

  const { direct: usersRefs } = await listRefs(worktree.objects);
  const differing = changes.filter(({ name, after }) => usersRefs.get(name) !== after);
  const ignored = differing.flatMap(({ name, before, after }) =>
    before ? `${describeRef(name)} (${after ? `moved to ${after}` : "deleted"})` : [],
  );
  if (ignored.length > 0)
    worktree.note(`Its changes to existing refs were not applied to the repository: ${listOf(ignored, MAX_NAMED)}.`);

  for (const change of differing) {
    const { name, before, after } = change;
    if (before || !after || !/^refs\/(heads|tags)\//.test(name)) continue;
    const obstacle = await publish(worktree, name, after, usersRefs.get(name));
    if (obstacle) worktree.note(`Its ${describeRef(name)}, at ${after}, was not added to the repository: ${obstacle}`);
    else appendWhole(file, Buffer.from(`${lineOf(change)}\n`, "latin1"));
  }
}

/** Returns why the ref could not be published, or `null` on success. */
async function publish(worktree: HeldWorktree, name: string, oid: string, existing?: string): Promise<string | null> {
  const clean = await withoutSnapshot(worktree, oid);
  if (!clean) return "its commits cannot be separated from the user's uncommitted work.";
  if (existing) return existing === clean ? null : "one of that name is already there.";
  return updateRefs(worktree.objects, [`create ${name} ${clean}`]).then(() => null, messageOf);
}

async function withoutSnapshot({ folder, record }: HeldWorktree, oid: string): Promise<string | null> {
  if (!(await holdsSnapshot(folder, oid))) return oid;
  const replayed = record.origin && (await replayWithoutSnapshots(folder.refsGit, oid, record.origin.head));
  return replayed && !(await holdsSnapshot(folder, replayed)) ? replayed : null;
}
