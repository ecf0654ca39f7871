// Updates the paths stored for a project when its folder is renamed or moved. See project-identity.ts for how a folder
// is recognised.
import { randomUUID } from "node:crypto";
import { existsSync, realpathSync } from "node:fs";
import { join, relative } from "node:path";
import { isInside, projectRoot } from "../../base/paths.ts";
import { writeWhole } from "../../base/whole-files.ts";
import type { FolderRecord } from "../../store/folders.ts";
import type { FolderIdentity, ProjectRecord } from "../../store/projects.ts";
import type { Store } from "../../store/store.ts";
import {
  findMoved,
  gitFoldersOf,
  hasStamp,
  homeOfRepository,
  identify,
  isInPlace,
  isRealFolder,
  linkedRootOf,
  writeMarker,
} from "./project-identity.ts";
import { formerRootOf, wasReplaced } from "./unrecorded-projects.ts";

const unidentified = (root: string): ProjectRecord => ({ root, lastSeenAt: root, stamp: null, marker: null });

export class MovedProjects {
  private readonly store: Store;
  private readonly home: string;

  constructor({ store, home }: { store: Store; home: string }) {
    this.store = store;
    this.home = existsSync(home) ? realpathSync(home) : home;
  }

  /**
   * Ensures that the data stored under the path of the project at `cwd` belongs to that project, and includes its data
   * from former paths.
   */
  updatePathsAt(cwd: string): void {
    const root = projectRoot(cwd);
    const repository = gitFoldersOf(root)?.repository;
    // Also check the user directory, which holds worktrees and may have moved too. A linked worktree can move
    // separately from its repository.
    for (const folder of new Set([this.home, repository ? homeOfRepository(repository) : root, root]))
      this.#checkFolder(folder);
  }

  /**
   * Updates the stored paths of the project that used to contain `path`, and may have moved anywhere. `near` is one
   * more folder to search.
   */
  updatePathsFor(path: string, near: string): void {
    const project = this.store.projects.containing(path);
    const found = project && !isInPlace(project) && findMoved(project, near);
    if (found) this.updatePathsAt(found);
    else if (isRealFolder(path)) this.updatePathsAt(path);
  }

  /**
   * Updates the paths of the user's linked worktrees that git knows to have moved, because kept work may have to land
   * there.
   */
  updateCheckoutPaths(): void {
    for (const { checkout } of this.store.worktrees.present()) {
      const root = linkedRootOf(checkout.gitDir);
      if (root && root !== checkout.root && isRealFolder(root)) this.updatePathsAt(root);
    }
  }

  /** Whether the project of `path` is no longer there. It may turn up elsewhere, so none of its data may be deleted. */
  isMissing(path: string): boolean {
    const project = this.store.projects.containing(path);
    if (!isRealFolder(path)) return true;
    return project ? !isInPlace(project) : wasReplaced(this.store, homeOfRepository(path));
  }

  #checkFolder(root: string): void {
    const { projects } = this.store;
    const [known, seen] = [projects.at(root), identify(root)];
    if (!seen) return;
    // The folder may have become a git repository since Covey last saw it.
    const isNewlyMarked = known?.stamp === seen.stamp && !seen.marker && writeMarker(root);
    if (isNewlyMarked || known?.stamp !== seen.stamp || known.marker !== seen.marker)
      this.store.transaction(() => this.#recognise(root));
  }

  /**
   * Works out which project is at `root`, and updates the store. It rereads everything, because another Covey process
   * may have just done so.
   */
  #recognise(root: string): void {
    const { projects } = this.store;
    const seen = identify(root);
    if (!seen) return;
    const known = projects.at(root);
    if (known && root === this.home) this.#forgetStampsIfRestored(known, seen);
    else if (known ? this.#hasLeft(known) : wasReplaced(this.store, root)) this.#setAside(known ?? unidentified(root));

    const project = projects.at(root) ?? this.#projectMovedTo(root, seen);
    if (project && project.root !== root) this.#move(project, root);
    // A copied project carries the original's marker, so a new project gets a new one.
    const marker = (project && seen.marker) || writeMarker(root) || seen.marker;
    const first = project?.formerStamp ?? project?.stamp;
    const formerStamp = first && first !== seen.stamp ? first : undefined;
    projects.save({ root, lastSeenAt: root, stamp: seen.stamp, marker, formerStamp });
  }

  /**
   * Whether another folder has taken the project's path. A project that cannot be found, and has no worktrees, may have
   * been deleted and cloned again, so its data stays with the path.
   */
  #hasLeft(project: ProjectRecord): boolean {
    if (isInPlace(project)) return false;
    const hasWorktrees = this.store.worktrees.present().some(({ checkout }) => checkout.root === project.root);
    return hasWorktrees || findMoved(project) !== undefined;
  }

  /**
   * Restoring a machine from a backup gives every folder a new stamp (inode number and creation time). The old stamps
   * are then dropped, so that projects are recognised by path.
   */
  #forgetStampsIfRestored(home: ProjectRecord, { stamp }: FolderIdentity): void {
    const { projects } = this.store;
    if (home.stamp === stamp) return;
    for (const project of projects.all())
      if (identify(project.root)?.stamp !== project.stamp) projects.save({ ...project, stamp: null });
  }

  /** Returns the record of the project now at `root`, if it is stored under another path. */
  #projectMovedTo(root: string, { stamp, marker }: FolderIdentity): ProjectRecord | undefined {
    const { projects } = this.store;
    const all = projects.all();
    const byStamp = all.find((project) => stamp !== null && [project.stamp, project.formerStamp].includes(stamp));
    // If the old path still has the stamp, this folder is a second mount or a file system snapshot, and nothing has
    // moved.
    if (byStamp) return hasStamp(byStamp.root, stamp) ? undefined : byStamp;
    const byMarker = all.find((project) => marker !== null && project.marker === marker);
    if (byMarker) return isInPlace(byMarker) || findMoved(byMarker) ? undefined : byMarker;

    const former = formerRootOf(this.store, root);
    if (!former || former === root) return undefined;
    const project = projects.at(former) ?? unidentified(former);
    return project.stamp === null && project.marker === null ? project : undefined;
  }

  /** Moves a project's data to a placeholder path, to free its path for the folder that is there now. */
  #setAside(project: ProjectRecord): void {
    const root = `${project.root} (moved ${randomUUID().slice(0, 8)})`;
    this.#rewritePaths(project, root);
    this.store.projects.save({ ...project, root });
  }

  /**
   * Moves a project's data to `root`. Nested projects are checked one by one, because each may have moved somewhere
   * else.
   */
  #move(project: ProjectRecord, root: string): void {
    const { projects, folders } = this.store;
    const isOnNewInodes = !hasStamp(root, project.stamp);
    const inner = this.#projectsInside(project.lastSeenAt);
    const before = new Set(folders.all().map(linkOf));
    this.#rewritePaths(project, root);
    for (const folder of folders.all()) if (!before.has(linkOf(folder))) relink(folder);

    for (const nested of inner.sort((a, b) => a.root.length - b.root.length)) {
      const place = join(root, relative(project.lastSeenAt, nested.root));
      const seen =
        isOnNewInodes && projects.at(nested.root) && !projects.at(place) && !isInPlace(nested) && identify(place);
      if (seen) {
        this.#move(nested, place);
        projects.save({ ...seen, root: place, lastSeenAt: place });
      } else if (hasStamp(place, nested.stamp)) this.#checkFolder(place);
    }
  }

  /**
   * Rewrites a project's stored paths. Trust is revoked: it was given to a path, so it neither follows the project nor
   * passes to the next folder there.
   */
  #rewritePaths({ root: from }: ProjectRecord, to: string): void {
    const { store } = this;
    const inner = this.#projectsInside(from).map(({ root }) => root);
    store.relocation.move(from, to, inner);
    store.projects.remove(from);
    store.distrust(from);
  }

  #projectsInside(folder: string): ProjectRecord[] {
    return this.store.projects.all().filter(({ root }) => root !== folder && isInside(folder, root));
  }
}

const linkOf = ({ root, gitDir }: FolderRecord) => `${root}\0${gitDir}`;

/**
 * Does what `git worktree repair` does. It runs before the store's transaction commits, so it is repeated after a
 * crash.
 */
function relink({ root, gitDir }: FolderRecord): void {
  const gitFile = join(root, ".git");
  if (!existsSync(gitFile) || !existsSync(gitDir)) return;
  writeWhole(gitFile, `gitdir: ${gitDir}\n`);
  writeWhole(join(gitDir, "gitdir"), `${gitFile}\n`);
}
