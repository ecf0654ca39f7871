// Finds, among the files that a command may remove, one that checkpoints do not hold.

import { basename, join, relative } from "node:path";
import { setImmediate as yieldToEvents } from "node:timers/promises";
import { entriesOf } from "../../base/glob.ts";
import { isInside } from "../../base/paths.ts";
import { wordSet } from "../../base/text.ts";
import { tryLstat } from "../../base/try-stat.ts";
import type { Environment } from "../../process/processes.ts";
import type { Checkpoint } from "../../store/checkpoints.ts";
import { fromRaw, parentFolders, type RawPath, toRaw } from "../../workspace/git/raw-path.ts";
import { MAX_VERSION_BYTES } from "../../workspace/versions/file-version.ts";
import { isBuildOutput, isDisposable, mayHoldSources } from "../../workspace/worktree/build-output.ts";
import { ProjectGit } from "../project-git.ts";
import { MAX_BYTES_PER_SCAN, MAX_SCANNED_BYTES } from "../record/file-copies.ts";
import { MAX_UNTRACKED } from "../record/file-index.ts";
import { COMPILED } from "../record/ignored-files.ts";
import type { Removal } from "./removals.ts";

const MAX_VISITED = 300_000;
const ENTRIES_BETWEEN_PAUSES = 2000;
/** Names that mean build output only if git ignores them. */
const OUTPUT_IF_IGNORED =
  wordSet(`out obj htmlcov .hypothesis .nox .angular .astro .docusaurus .output .expo .dart_tool .build .zig-cache zig-out
  storybook-static playwright-report test-results CMakeFiles CMakeCache.txt DerivedData Pods`);
/** A checkpoint copies such a file if a command names it, and nobody keeps work in one. */
const SCRATCH_FILE = /\.(log|tmp|pid)$/;

interface SelectedFile {
  path: RawPath;
  size: number;
  removal: Removal;
}

/** `what` is a noun phrase, such as "the repository vendor/x/.git". */
export interface UnheldFile {
  removal: Removal;
  what: string;
}

export class UnheldFiles {
  readonly #git: ProjectGit;
  #visited = 0;

  constructor(
    private readonly root: string,
    private readonly session: { env: Environment; checkpoints(): Checkpoint[] },
  ) {
    this.#git = new ProjectGit(root, session.env);
  }

  /** At most one for each command. */
  async among(removals: readonly Removal[]): Promise<UnheldFile[]> {
    const files: SelectedFile[] = [];
    const unheld: UnheldFile[] = [];
    for (const removal of removals) {
      const what = await this.#collect(removal, files);
      if (what) unheld.push({ removal, what });
    }
    for (const found of await this.#unheldOf(files)) unheld.push(found);
    return [...new Map(unheld.toReversed().map((found) => [found.removal.command, found])).values()].reverse();
  }

  /** Adds the files that the removal takes to `files`. Stops with a description if it can tell that one is not held. */
  async #collect(removal: Removal, files: SelectedFile[]): Promise<string | undefined> {
    const { path: top, selects } = removal;
    if (!isInside(this.root, top) && !isInside(top, this.root)) return undefined;
    const stats = tryLstat(top);
    if (!stats || (isInside(this.root, top) && relative(this.root, top).split("/").some(isGenerated))) return undefined;
    const pending = [{ path: top, isFolder: stats.isDirectory(), isTaken: !selects }];
    for (const { path, isFolder, isTaken } of pending) {
      if (++this.#visited > MAX_VISITED) return "more files than Covey can check";
      if (this.#visited % ENTRIES_BETWEEN_PAUSES === 0) await yieldToEvents();
      const choice = isTaken ? "all" : selects?.(path, isFolder);
      if (choice === "none") continue;
      const name = relative(this.root, path);
      // These can be huge, so they are not listed. A folder named `build` often holds sources and their local files.
      if (isFolder && /^(?!\.\.).*\b(target|dist)$/.test(name) && isDisposable(this.root, toRaw(name))) continue;
      const [repository] = /^(.*\/)?\.git(?=\/|$)/.exec(name) ?? [];
      // A submodule's `.git` is a file that only points to the repository.
      const isRepositoryData =
        repository && !name.endsWith(".lock") && (isFolder || name !== repository || name === ".git");
      if (choice === "all" && isRepositoryData)
        return `${name === repository ? "" : "a part of "}the repository ${repository}`;
      const size = choice === "all" && !isFolder && !repository ? sizeOf(path) : undefined;
      if (size !== undefined) files.push({ path: toRaw(name), size, removal });
      for (const entry of isFolder ? entriesOf(path) : []) {
        const inner = join(path, entry.name);
        const isWanted =
          name.startsWith("..") && !isInside(this.root, path) ? isInside(inner, this.root) : !isGenerated(entry.name);
        if (isWanted) pending.push({ path: inner, isFolder: entry.isDirectory(), isTaken: choice === "all" });
      }
    }
    return undefined;
  }

  async #unheldOf(selected: readonly SelectedFile[]): Promise<UnheldFile[]> {
    const files = selected.filter(({ path, removal }) => !(SCRATCH_FILE.test(path) && isNamedAlone(removal)));
    const outputsAbove = (path: RawPath) => [...parentFolders(path), path].filter(mayBeOutput);
    const ignored = await this.#git.ignoredAmong([
      ...new Set(files.flatMap(({ path }) => [path, ...outputsAbove(path)])),
    ]);
    const kept = files.filter(({ path }) => !outputsAbove(path).some((output) => ignored.has(output)));
    const isLarge = ({ size, removal }: SelectedFile) =>
      size > MAX_VERSION_BYTES || (size > MAX_SCANNED_BYTES && !isNamedAlone(removal));
    const isTooMuch = (some: readonly SelectedFile[]) =>
      some.length > MAX_UNTRACKED || some.reduce((sum, { size }) => sum + size, 0) > MAX_BYTES_PER_SCAN;
    if (!isTooMuch(kept) && !kept.some((file) => ignored.has(file.path) || isLarge(file))) return [];

    const tracked = new Set(await this.#git.trackedAt(""));
    const made = filesMadeIn(this.session.checkpoints());
    const untracked = kept.filter(({ path, size }) => !tracked.has(path) && made.get(path) !== size);
    const unheld = untracked.flatMap((file) => {
      const { path, removal } = file;
      if (ignored.has(path))
        return { removal, what: `${fromRaw(path)}, which git ignores and which is not build output` };
      return isLarge(file) ? { removal, what: `${fromRaw(path)}, which is too large for a checkpoint` } : [];
    });
    const last = isTooMuch(untracked) && untracked.at(-1);
    return last ? [...unheld, { removal: last.removal, what: "more untracked files than a checkpoint holds" }] : unheld;
  }
}

const isGenerated = (name: string) => isBuildOutput(name) && !mayHoldSources(name);

const mayBeOutput = (path: RawPath) =>
  mayHoldSources(path) || OUTPUT_IF_IGNORED.has(basename(path)) || COMPILED.test(basename(path));

const isNamedAlone = ({ isNamed, path }: Removal) => isNamed && tryLstat(path)?.isFile();

/** The latest size of each file that the session's agents made. A file that they only moved is not theirs. */
function filesMadeIn(checkpoints: readonly Checkpoint[]): Map<RawPath, number | undefined> {
  const sizes = new Map<RawPath, number | undefined>();
  for (const { files } of checkpoints.filter(({ agent, authorship }) => agent && authorship !== "unknown")) {
    const earlier = new Set(files.map(({ before }) => before?.id));
    for (const { path, before, after } of files)
      if (sizes.has(path) || (!before && !earlier.has(after?.id))) sizes.set(path, after?.size);
  }
  return sizes;
}

/** `undefined` for what holds no data, such as a link or a socket. */
function sizeOf(path: string): number | undefined {
  const stats = tryLstat(path);
  return stats?.isFile() ? stats.size : undefined;
}
