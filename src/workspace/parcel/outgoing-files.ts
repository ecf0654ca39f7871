// Decides which of a worktree's files may leave this machine.
import { SecretFiles } from "../../secrets/secret-files.ts";
import type { Origin, WorktreeRecord } from "../../store/worktrees.ts";
import { hasFileAt } from "../disk.ts";
import { ALLOW_EXIT_1, type Git } from "../git/git.ts";
import { joinNul, type RawPath, splitNul } from "../git/raw-path.ts";
import { changesBetween, createCommit, editTree, SUBMODULE, type TreeChange } from "../git/trees.ts";
import { SourceTree } from "../worktree/source-tree.ts";
import type { Worktree } from "../worktree/worktree.ts";
import { creatorsIn } from "./file-creators.ts";
import type { Sender } from "./parcel.ts";
import { filtersOf, namesOf, secretChangesAmong } from "./secret-changes.ts";

export interface OutgoingFiles {
  commit: string;
  notices: string[];
}

/**
 * Commits what may travel of `tree`, which is the worktree's snapshot, on top of `base`, which the remote has. A file
 * that stays behind is as in `base`.
 */
export async function commitOutgoing(
  sender: Sender,
  worktree: Worktree,
  { tree, base, origin }: { tree: string; base: string | null; origin: Origin },
): Promise<OutgoingFiles> {
  const { services, location } = sender;
  const { objects, record } = worktree;
  const checkout = new SourceTree(services, location, null, record.session);
  // No tool may have run yet, so the project's env files may not all have been read.
  const usersRoot = services.store.branches.usersRootOf(checkout.root);
  new SecretFiles(services.secrets, usersRoot, services.userHome, services.env).watchPath(checkout.root);

  const creatorOf = creatorsIn(services.store, record.session, checkout.root);
  const [changes, isPrivate] = await Promise.all([
    changesBetween(objects, base ?? (await objects.runTrimmed(["mktree"])), tree),
    privateFileTest(sender, checkout, record, origin, (path) => creatorOf(path) === "agent"),
  ]);
  const shared = changes.filter((change) => !isPrivate(change));
  const secret = new Set([
    ...(await secretChangesAmong(objects, shared, services.secrets)),
    ...(await unfilteredAmong(shared, checkout.git, worktree, tree)),
  ]);
  const withheld = [...changes.filter(isPrivate), ...secret];
  const asPublished = withheld.map(({ path, before }) => [path, before] as const);
  const files = withheld.length > 0 ? await editTree(objects, tree, asPublished) : tree;
  const commit = await createCommit(objects, files, base ? [base] : [], "The files that the task starts from");
  const notices = await describeMissingContent(worktree, tree);
  const unsure = changes.filter((change) => isPrivate(change) && creatorOf(change.path) === "unsure");
  if (unsure.length > 0)
    notices.unshift(
      `The worker lacks ${namesOf(unsure)}, as Covey cannot be sure that an agent made it. A file travels after git add.`,
    );
  if (secret.size > 0)
    notices.unshift(
      `Secrets do not travel, so the worker lacks ${namesOf([...secret])}, or has the git remote's version.`,
    );
  return { commit, notices };
}

/** Returns a test for the user's untracked and ignored files, which a worktree holds as it holds any other. */
async function privateFileTest(
  { services }: Sender,
  checkout: SourceTree,
  record: WorktreeRecord,
  origin: Origin,
  isAgents: (path: RawPath) => boolean,
) {
  const { git } = checkout;
  const entries = splitNul(await git.run(["ls-tree", "-r", "-z", origin.snapshot]));
  const blobOf = new Map(entries.map((line) => [line.slice(line.indexOf("\t") + 1), line.split(/[ \t]/, 3)[2]]));
  const changes = await changesBetween(git, origin.head, origin.snapshot);
  const added = new Set(changes.flatMap(({ path, before }) => (before ? [] : path)));
  const provided: RawPath[] = [];
  const { worktrees } = services.store;
  for (let one: WorktreeRecord | undefined = record; one; one = worktrees.find(one.parent ?? ""))
    provided.push(...Object.keys(one.provided));
  const tracked = new Set(splitNul(await git.run(["ls-files", "-z", "--recurse-submodules"])));
  // A committed file that is still on disk has been taken out of the index. Any other has been deleted since.
  const isUntracked = (path: RawPath) => !tracked.has(path) && (added.has(path) || hasFileAt(checkout.root, path));
  const untracked = [...[...blobOf.keys()].filter(isUntracked), ...provided.filter((path) => !tracked.has(path))];
  const ignored = await ignoredAmong(git, untracked.filter(isAgents));
  const paths = new Set(untracked.filter((path) => !isAgents(path) || ignored.has(path)));
  const blobs = new Set([...paths].map((path) => blobOf.get(path)));
  // A conflict between a file and a folder moves the file to a name with a tilde.
  return ({ path, after }: TreeChange) =>
    after !== null && (paths.has(path) || (path.includes("~") && blobs.has(after.oid) && !tracked.has(path)));
}

async function ignoredAmong(git: Git, paths: readonly RawPath[]): Promise<Set<RawPath>> {
  if (paths.length === 0) return new Set();
  // This command refuses literal pathspecs. The prefix keeps a leading colon from being read as magic.
  const input = joinNul(paths.map((path) => `./${path}`));
  const options = { ...ALLOW_EXIT_1, input, env: { GIT_LITERAL_PATHSPECS: "0" } };
  const output = await git.run(["check-ignore", "--no-index", "-z", "--stdin"], options);
  return new Set(splitNul(output).map((path) => path.slice(2)));
}

/** The files whose filter an agent has switched off, so that git may have stored their clear text. */
async function unfilteredAmong(changes: readonly TreeChange[], checkout: Git, { folder }: Worktree, tree: string) {
  const drivers = (await folder.filterDrivers()).filter((name) => name !== "lfs");
  if (drivers.length === 0) return [];
  const written = changes.filter(({ after }) => after);
  const paths = written.map(({ path }) => path);
  const [wanted, applied] = await Promise.all([filtersOf(checkout, paths), filtersIn(folder.git, tree, paths)]);
  return written.filter(
    ({ path }) => drivers.includes(wanted.get(path) ?? "") && applied.get(path) !== wanted.get(path),
  );
}

const filtersIn = (git: Git, tree: string, paths: readonly RawPath[]) =>
  git.withScratchIndex(async (scratch) => {
    await scratch.run(["read-tree", tree]);
    return filtersOf(scratch, paths, "--cached");
  });

async function describeMissingContent({ folder, objects }: Worktree, tree: string): Promise<string[]> {
  const entries = splitNul(await objects.run(["ls-tree", "-r", "-z", tree])).map((line) => ({
    isSubmodule: line.startsWith(SUBMODULE),
    path: line.slice(line.indexOf("\t") + 1),
  }));
  const hasAttributes = entries.some(({ path }) => path.endsWith(".gitattributes"));
  const filters = hasAttributes
    ? await filtersIn(
        folder.git,
        tree,
        entries.map(({ path }) => path),
      )
    : new Map();
  const filtered = entries.filter(({ path }) => filters.has(path));
  const submodules = entries.filter(({ isSubmodule }) => isSubmodule);
  return [
    ...(filtered.length > 0
      ? [
          `A worker runs no git filter, so it has ${namesOf(filtered)} as git stores it, such as an LFS pointer or encrypted.`,
        ]
      : []),
    ...(submodules.length > 0
      ? [`A submodule that is not checked out is empty on the worker: ${namesOf(submodules)}.`]
      : []),
  ];
}
