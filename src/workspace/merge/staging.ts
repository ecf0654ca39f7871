// Prepares a landing by writing two copies of each file that will change: its current version under `old`, and its
// merged version under `new`.
import { chmodSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { allEnded } from "../../base/async.ts";
import {
  bytesOf,
  copyDiskFile,
  type DiskFile,
  diskFileAt,
  hasSameBytes,
  makeParentFolders,
  replaceBytes,
} from "../disk.ts";
import { checkOutFiles, isAttributesFile, pathsWithFilter } from "../git/check-out-files.ts";
import type { Git } from "../git/git.ts";
import { DOWNLOAD_OPTIONS, fillPointers, pointerIn } from "../git/lfs.ts";
import { isSameIgnoringLineEnds, mergeBytes, withLineEndsOf } from "../git/line-merge.ts";
import { fromRaw, onDisk, type RawPath } from "../git/raw-path.ts";
import { isFile, readBlob } from "../git/trees.ts";
import type { Worktree } from "../worktree/worktree.ts";
import { type LandingFile, landingFiles, type Transition } from "./landing-files.ts";

/**
 * The staging subfolders. `snapshot` and `base` hold the files as git would check them out from the target's snapshot
 * and from the work's base.
 */
type Side = "old" | "new" | "snapshot" | "base";

interface CheckedOut {
  files: LandingFile[];
  /** The merged tree, and the git that has its attributes. */
  to: string;
  renderer: Git;
}

export class Staging {
  constructor(
    /** Bound to the target working tree. */
    private readonly git: Git,
    private readonly worktree: Worktree,
    private readonly folder: string,
    /** The file that is at a path before this merge. An earlier merge of the same batch may have changed it. */
    private readonly present: (path: RawPath) => DiskFile | null,
  ) {}

  /** Has git write its versions of the files. This depends on no earlier merge of the batch. */
  async checkOut(transition: Transition): Promise<CheckedOut> {
    const { from, to, changes, work } = transition;
    const files = await landingFiles(this.git, transition);
    const written = files.flatMap(({ path, after }) => (after ? path : []));
    const { folder } = this.worktree;
    // Git reads attributes from the working tree, and so far only the agent's worktree has the new ones.
    const changesAttributes = changes.some(({ path }) => isAttributesFile(path));
    const renderer = changesAttributes && folder.isLinked ? folder.git : this.git;
    for (const side of ["old", "new"] as const) mkdirSync(this.#rootOf(side), { recursive: true, mode: 0o700 });
    for (const path of written) makeParentFolders(this.#rootOf("new"), path, folder.root);
    await allEnded([
      checkOutFiles(renderer, to, written, this.#rootOf("new")),
      checkOutFiles(
        this.git,
        from,
        files.flatMap(({ path, before }) => (before ? path : [])),
        this.#rootOf("snapshot"),
      ),
      checkOutFiles(
        this.git,
        work.base,
        files.flatMap(({ hidden }) => hidden?.basePath ?? []),
        this.#rootOf("base"),
      ),
    ]);
    return { files, renderer, to };
  }

  /** Stages the files and returns their paths. Rejects if the landing would lose content that git does not record. */
  async fill({ files, renderer, to }: CheckedOut): Promise<RawPath[]> {
    for (const { path } of files) this.#copyOld(path);
    const inLfs = await this.#fillLfsFiles(renderer, to, files);
    const carriedOver = new Set(files.flatMap(({ after, formerPath }) => (isFile(after) ? (formerPath ?? []) : [])));
    for (const file of files) {
      if (!carriedOver.has(file.path)) this.#requireNothingHidden(file.path);
      if (!isFile(file.after)) continue;
      if (!inLfs.has(file.path)) await this.#addWhatGitHides(file);
      this.#setPermissions(file);
    }
    return files.map(({ path }) => path);
  }

  #rootOf(side: Side): string {
    return join(this.folder, side);
  }

  #at(side: Side, path: RawPath | null | undefined): DiskFile | null {
    return path ? diskFileAt(this.#rootOf(side), path) : null;
  }

  #copyOld(path: RawPath): void {
    const old = this.present(path);
    if (!old) return;
    makeParentFolders(this.#rootOf("old"), path, old.root);
    copyDiskFile(old, onDisk(this.#rootOf("old"), path));
  }

  /** Replaces staged LFS pointers with their content, and returns their paths. */
  async #fillLfsFiles(git: Git, tree: string, files: readonly LandingFile[]): Promise<Set<RawPath>> {
    const isPointer = (path: RawPath) => pointerIn(this.#at("new", path)) !== null;
    const paths = await pathsWithFilter(git, ["lfs"], files.map(({ path }) => path).filter(isPointer));
    await fillPointers(this.worktree.objects, this.#rootOf("new"), paths, this.git.root);
    // Download one file at a time, because a failed download deletes its file and aborts the command.
    for (const path of paths.filter(isPointer)) {
      await checkOutFiles(git, tree, [path], join(this.folder, "download"), DOWNLOAD_OPTIONS).catch(() => {});
      const [pointer, download] = [this.#at("new", path), diskFileAt(join(this.folder, "download"), path)];
      const former = this.#at("old", files.find((file) => file.path === path)?.formerPath);
      if (pointer && download && !pointerIn(download)) replaceBytes(pointer, download);
      // A file that the user has never downloaded loses nothing by staying a pointer.
      else if (!pointer || !former || !hasSameBytes(pointer, former))
        throw new Error(`Git LFS could not get the content of ${fromRaw(path)}.`);
    }
    return new Set(paths);
  }

  /** Returns the target's file and git's checkout of it if they differ, unless git's version is an LFS pointer. */
  #divergenceAt(path: RawPath | null): { saved: Buffer; rendered: Buffer } | null {
    const [saved, rendered] = [this.#at("old", path), this.#at("snapshot", path)];
    if (!saved || !rendered || saved.isLink || hasSameBytes(saved, rendered) || pointerIn(rendered)) return null;
    return { saved: bytesOf(saved), rendered: bytesOf(rendered) };
  }

  #requireNothingHidden(path: RawPath): void {
    const divergence = this.#divergenceAt(path);
    if (divergence && !isSameIgnoringLineEnds(divergence.saved, divergence.rendered))
      throw hiddenPartError(path, "delete");
  }

  /**
   * A clean filter may hide part of a file from git, such as a notebook's outputs. This merges both sides' hidden parts
   * into the staged file.
   */
  async #addWhatGitHides(file: LandingFile): Promise<void> {
    const staged = this.#at("new", file.path);
    const bytes =
      staged && (await (file.hidden ? this.#withAgentsPart(file, file.hidden) : this.#withUsersPart(file, staged)));
    if (bytes === null) throw hiddenPartError(file.formerPath ?? file.path, "overwrite");
    if (staged && bytes) replaceBytes(staged, bytes);
  }

  /**
   * Returns the bytes to land, `undefined` to keep git's version, or `null` if the hidden part conflicts with the
   * merge.
   */
  async #withUsersPart({ path, formerPath }: LandingFile, staged: DiskFile): Promise<Buffer | null | undefined> {
    const divergence = this.#divergenceAt(formerPath);
    if (divergence) return mergeBytes(this.git, divergence.saved, divergence.rendered, bytesOf(staged));
    const agentsFile = this.#at("old", formerPath) ? null : diskFileAt(this.worktree.folder.root, path);
    if (!agentsFile || hasSameBytes(agentsFile, staged)) return undefined;
    return withLineEndsOf(bytesOf(agentsFile), bytesOf(staged), bytesOf(staged));
  }

  async #withAgentsPart(
    { formerPath }: LandingFile,
    hidden: NonNullable<LandingFile["hidden"]>,
  ): Promise<Buffer | null> {
    const { git } = this;
    const landed = new Map(Object.entries(this.worktree.record.unseenAtBase ?? {})).get(hidden.basePath ?? "")?.raw;
    const [theirs, saved] = [await readBlob(git, hidden.raw), this.#at("old", formerPath)];
    const rendered = this.#at("base", hidden.basePath) ?? this.#at("snapshot", formerPath);
    if (!saved || !rendered) return theirs;
    return mergeBytes(git, bytesOf(saved), landed ? await readBlob(git, landed) : bytesOf(rendered), theirs);
  }

  /**
   * Git records only whether a file is executable. The other permission bits stay the user's, minus those that the
   * agent removed.
   */
  #setPermissions({ path, after, formerPath, formerMode, denied }: LandingFile): void {
    const [staged, old] = [this.#at("new", path), this.#at("old", formerPath)];
    if (!staged) return;
    // With core.fileMode off, git does not see that a new file is executable.
    let permissions = staged.permissions | ((diskFileAt(this.worktree.folder.root, path)?.permissions ?? 0) & 0o111);
    if (old && !old.isLink) {
      permissions = old.permissions;
      if (formerMode !== after?.mode)
        permissions = after?.mode === "100755" ? permissions | ((permissions & 0o444) >> 2) : permissions & ~0o111;
    }
    chmodSync(onDisk(staged.root, path), permissions & ~denied);
  }
}

const hiddenPartError = (path: RawPath, verb: string): Error =>
  new Error(
    `It would ${verb} a part of ${fromRaw(path)} that a git filter hides. Take that part out of the file, and merge again.`,
  );
