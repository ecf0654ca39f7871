// Decides which of the changes in a branch's worktree belong in a commit.
import { readFileSync } from "node:fs";
import { isEnvFile } from "../../secrets/env-file.ts";
import { KEY_FILE, PRIVATE_KEY } from "../../secrets/key-files.ts";
import type { BranchRecord } from "../../store/branches.ts";
import { statsAt } from "../disk.ts";
import type { Git } from "../git/git.ts";
import { fromRaw, isAtOrBelow, onDisk, parentFolders, type RawPath, splitNul } from "../git/raw-path.ts";
import { mergeTrees } from "../git/three-way.ts";
import { changesBetween, editTree, isFile, readBlob, SUBMODULE, type TreeChange } from "../git/trees.ts";
import { shareFinder } from "../pool/dependencies/shared-folders.ts";
import type { WorkspaceServices } from "../services.ts";
import { MAX_VERSION_BYTES } from "../versions/file-version.ts";
import { isDisposable, mayHoldSources } from "../worktree/build-output.ts";
import { isLog } from "../worktree/log-files.ts";

export class CommitFilter {
  /** The files that were left out because they hold secrets. */
  readonly secretFiles = new Set<RawPath>();
  readonly #shareOf: (path: RawPath) => RawPath | undefined;
  #trackedFolders: Promise<Set<RawPath>> | undefined;

  constructor(
    private readonly services: WorkspaceServices,
    private readonly branch: BranchRecord,
    private readonly git: Git,
    /** The commit that the changes are measured against. */
    private readonly head: string,
    /** The files that agents wrote with a file tool, which are no build output wherever they lie. */
    private readonly edited: ReadonlySet<RawPath>,
  ) {
    const shares = services.store.folders.get(branch.root)?.shares ?? {};
    this.#shareOf = shareFinder(services, Object.keys(shares), branch.root);
  }

  /** Returns a predicate for the new files that are worth reading: neither provided, nor dependencies, nor output. */
  async newFileTest(): Promise<(path: RawPath) => boolean> {
    const { root, provided } = this.branch;
    this.#trackedFolders ??= this.git
      .run(["ls-tree", "-r", "-d", "-z", "--name-only", this.head])
      .then((output) => new Set(splitNul(output)));
    const tracked = await this.#trackedFolders;
    const isOutput = (path: RawPath) =>
      parentFolders(path).some((folder) => !tracked.has(folder) && isDisposable(root, folder)) ||
      // A file called "build" is a script.
      (!mayHoldSources(path) && isDisposable(root, path)) ||
      isLog(root, path);
    return (path) =>
      !Object.hasOwn(provided, path) && !this.#shareOf(path) && (this.edited.has(path) || !isOutput(path));
  }

  /** Returns `tree` without the changes that must not be committed. */
  async apply(tree: string): Promise<string> {
    const { git, head, branch } = this;
    const own = await this.#withoutSetupChanges(tree);
    const [changes, isWanted] = await Promise.all([changesBetween(git, head, own), this.newFileTest()]);
    // A merge's snapshot holds a checked-out submodule as a plain folder.
    const submodules = changes.filter(
      ({ path, before, after }) => before?.mode === SUBMODULE && !after && statsAt(branch.root, `${path}/.git`),
    );
    const dropped: TreeChange[] = [];
    for (const change of changes) {
      const { path, before } = change;
      if (submodules.some((submodule) => isAtOrBelow(submodule.path, path)) || (!before && !isWanted(path))) {
        dropped.push(change);
      } else if (await this.#addsSecret(change)) {
        dropped.push(change);
        this.secretFiles.add(path);
      }
    }
    const restored = dropped.map(({ path, before }) => [path, before] as const);
    return restored.length > 0 ? editTree(git, own, restored) : own;
  }

  /** Where an agent changed the same lines as the setup, the file stays as it is. */
  async #withoutSetupChanges(tree: string): Promise<string> {
    const { git, branch } = this;
    if (!branch.setupChanges) return tree;
    const { before, after } = branch.setupChanges;
    const merged = await mergeTrees(git, after, tree, `${before}^{tree}`);
    const conflicting = merged.conflicts.map(({ path, ours }) => [path, ours ?? null] as const);
    return conflicting.length > 0 ? editTree(git, merged.tree, conflicting) : merged.tree;
  }

  /** A file that already holds a secret in the last commit, such as a test's key, may still be changed. */
  async #addsSecret({ path, before, after }: TreeChange): Promise<boolean> {
    if (!isFile(after)) return false;
    if (!before && (isEnvFile(fromRaw(path)) || KEY_FILE.test(path))) return true;
    const holdsSecret = (text: string) => PRIVATE_KEY.test(text) || this.services.secrets.redact(text) !== text;
    // The disk is searched first, which saves a git process for each file.
    const stats = statsAt(this.branch.root, path);
    if (!stats?.isFile() || stats.size > MAX_VERSION_BYTES) return false;
    if (!holdsSecret(readFileSync(onDisk(this.branch.root, path), "utf8"))) return false;
    return !isFile(before) || !holdsSecret(String(await readBlob(this.git, before.oid)));
  }
}
