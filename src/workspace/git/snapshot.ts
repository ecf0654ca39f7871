import { copyFileSync, existsSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import type { Checkout } from "../../store/folders.ts";
import { hasFileAt, namesIn, statsAt } from "../disk.ts";
import { FileLister } from "./file-lister.ts";
import { Git, type GitOptions, type GitServices } from "./git.ts";
import { fromRaw, joinNul, type RawPath } from "./raw-path.ts";
import { withinSizeLimits } from "./size-limits.ts";
import { SUBMODULE, setEntries } from "./trees.ts";

/** From version 2.40, git can write an index without its checksum, which a temporary copy does not need. */
const UNHASHED_INDEX: GitOptions = { config: ["index.skipHash=true"] };

export interface SnapshotOptions {
  /** Whether to include a file that is neither tracked nor ignored. */
  includesUntracked(path: RawPath): boolean | "if small";
  /**
   * Paths that are always read from disk if they exist, even if they are ignored or the index says that they are
   * unchanged.
   */
  forcedPaths: readonly RawPath[];
  /** Whether to include the files of checked-out submodules, as plain folders. */
  includesSubmodules: boolean;
  /** Promises that a tree with new objects is committed before it is stored anywhere. That flushes them all at once. */
  isCommittedNext?: boolean;
  /** For a checkout whose index seldom changes between snapshots. */
  lister?: FileLister;
}

export interface Snapshot {
  /** The number of the newest checkpoint when it was taken, which tells the merges that it holds. */
  lastCheckpoint?: number;
  tree: string;
  /** The commit at HEAD, and its tree. */
  head: string;
  headTree: string;
  /** The ref that HEAD points to; `null` if HEAD is detached. */
  branch: string | null;
  /** Every path that may be in the tree, except those inside submodules. */
  allFiles(): RawPath[];
  /** Tracked files that are outside a sparse checkout, and so not on disk. */
  notCheckedOut: Set<RawPath>;
  /**
   * Paths that exist and are not ignored, but are not in the tree: files that were not selected, and nested
   * repositories.
   */
  leftOut: RawPath[];
  /** The files in the tree that git does not track. */
  untracked: Set<RawPath>;
  /**
   * Selected paths that could not be included: they are too large, git rejects them, or they are nested repositories.
   */
  missed: RawPath[];
}

/**
 * Writes a working tree's current files to a git tree. It works on a copy of the index, so it only adds git objects.
 */
export function takeSnapshot(checkout: Checkout, services: GitServices, options: SnapshotOptions): Promise<Snapshot> {
  const { root, gitDir } = checkout;
  const real = Git.of(checkout, services);
  const writing = { ...UNHASHED_INDEX, isFlushedLater: options.isCommittedNext };
  return real.withScratchIndex(async (git, { index }) => {
    copyIndex(join(gitDir, "index"), index);
    const [, { tracked, untracked }, heads] = await Promise.all([
      git.run(["add", "--update", "--sparse"], writing),
      (options.lister ?? new FileLister()).list(real, gitDir),
      git.run(["rev-parse", "HEAD", "HEAD^{tree}", "--symbolic-full-name", "HEAD"]),
    ]);
    const { unusual } = tracked;
    const [head = "", headTree = "", name = ""] = heads.split("\n");
    const branch = name.startsWith("refs/") ? fromRaw(name) : null;
    const submodules = unusual.filter(([path, { mode }]) => mode === SUBMODULE && statsAt(root, path)?.isDirectory());
    const nonEmptySubmodules = submodules.map(([path]) => path).filter((path) => namesIn(root, path).length > 0);
    const isInSubmodule = (path: RawPath) => submodules.some(([folder]) => path.startsWith(`${folder}/`));

    const decisions = untracked.map((path) => !path.endsWith("/") && options.includesUntracked(path));
    const untrackedWith = (decision: true | "if small") => untracked.filter((_, at) => decisions[at] === decision);
    const { small, tooLarge } = withinSizeLimits(root, untrackedWith("if small"), (folder) =>
      tracked.hasAnyBelow(folder),
    );
    const flagged = unusual.filter(([, { tag }]) => tag !== "H" && tag !== "M");
    // A file outside a sparse checkout is missing without having been deleted.
    const isAbsent = ([path, { tag }]: (typeof flagged)[number]) => tag !== "h" && !hasFileAt(root, path);
    const notCheckedOut = new Set(flagged.filter(isAbsent).map(([path]) => path));
    const flaggedOnDisk = flagged.flatMap(([path]) => (notCheckedOut.has(path) ? [] : path));
    const forced = options.forcedPaths.filter((path) => !isInSubmodule(path) && hasFileAt(root, path));
    const toReread = [...new Set([...untrackedWith(true), ...flaggedOnDisk, ...forced])];
    const known = tracked.entriesAt(toReread);
    await setEntries(git, known, head);
    const rejected = await addFiles(git, [...toReread, ...small], writing).then(
      (): RawPath[] => [],
      () => addFiles(git, toReread).then(() => addWhatGitAccepts(git, small)),
    );
    const included = new Set([...untrackedWith(true), ...small]);
    for (const path of rejected) included.delete(path);
    const repositories = untracked.filter((path) => path.endsWith("/") && options.includesUntracked(path));

    const entered = options.includesSubmodules
      ? nonEmptySubmodules.filter((path) => statsAt(root, `${path}/.git`))
      : [];
    for (const path of entered) await inlineSubmodule(git, path, services, options);
    const leftOut = [
      ...untracked.filter((path) => !included.has(path)),
      ...nonEmptySubmodules.filter((path) => !entered.includes(path)),
    ];
    const added = [...new Set([...toReread.filter((path) => !known.has(path)), ...included])];
    const missed = [...tooLarge, ...rejected, ...repositories];
    const tree = await git.runTrimmed(["write-tree"], writing);
    return {
      tree,
      head,
      headTree,
      branch,
      allFiles: () => tracked.paths().concat(added),
      notCheckedOut,
      leftOut,
      untracked: included,
      missed,
    };
  });
}

async function addFiles(git: Git, paths: readonly RawPath[], options = UNHASHED_INDEX): Promise<void> {
  if (paths.length > 0)
    await git.run(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], {
      ...options,
      input: joinNul(paths),
    });
}

/**
 * Adds the files, and returns those that git rejects. One file that a filter rejects, such as a broken notebook, fails
 * the whole command, so the list is bisected.
 */
async function addWhatGitAccepts(git: Git, paths: readonly RawPath[]): Promise<RawPath[]> {
  try {
    await addFiles(git, paths);
    return [];
  } catch {
    if (paths.length === 1) return [...paths];
    const middle = Math.floor(paths.length / 2);
    return [
      ...(await addWhatGitAccepts(git, paths.slice(0, middle))),
      ...(await addWhatGitAccepts(git, paths.slice(middle))),
    ];
  }
}

/**
 * Git rereads any file that is not older than the index, in case it changed unnoticed. To preserve that, the copy must
 * not be newer than the original.
 */
export function copyIndex(from: string, to: string): void {
  if (!existsSync(from)) return;
  const { atime, mtimeMs } = statSync(from);
  copyFileSync(from, to);
  utimesSync(to, atime, new Date(Math.floor(mtimeMs) - 1));
}

/**
 * Replaces a submodule's index entry with a snapshot of its files, and copies the objects that the outer repository
 * lacks.
 */
async function inlineSubmodule(
  outer: Git,
  path: RawPath,
  services: GitServices,
  options: SnapshotOptions,
): Promise<void> {
  const root = join(outer.root, fromRaw(path));
  const gitDir = fromRaw(await Git.discoverFrom(root, services.env).runTrimmed(["rev-parse", "--absolute-git-dir"]));
  const { tree } = await takeSnapshot({ root, gitDir }, services, {
    includesSubmodules: options.includesSubmodules,
    includesUntracked: (inner) => options.includesUntracked(`${path}/${inner}`),
    forcedPaths: options.forcedPaths.flatMap((file) =>
      file.startsWith(`${path}/`) ? file.slice(path.length + 1) : [],
    ),
  });

  const inner = Git.of({ root, gitDir }, services);
  const objects = await inner.run(["rev-list", "--objects", "--no-object-names", tree]);
  const missing = (await outer.run(["cat-file", "--batch-check"], { input: objects })).match(/^\w+(?= missing$)/gm);
  if (missing) {
    const pack = await inner.run(["pack-objects", "--stdout", "--quiet"], { input: `${missing.join("\n")}\n` });
    await outer.run(["index-pack", "--stdin"], { input: pack });
  }
  await setEntries(outer, [[path, null]], tree);
  await outer.run(["read-tree", `--prefix=${fromRaw(path)}/`, tree]);
}
