import type { Stats } from "node:fs";
import { join, relative } from "node:path";
import { entriesOf } from "../../base/glob.ts";
import { isInside, physicalPath } from "../../base/paths.ts";
import { tryStat } from "../../base/try-stat.ts";

/**
 * The files as one agent sees them, all named by their paths in the user's checkout. A worktree's version of a file comes
 * first. An untracked file, such as CLAUDE.local.md, is missing there, so it is taken from the checkout.
 */
export class ProjectView {
  /** The physical top folders of the worktree, if there is one, and of the checkout. */
  readonly #tops: string[];
  readonly #listings = new Map<string, string[]>();

  constructor(
    readonly root: string,
    private readonly worktree?: string,
  ) {
    this.#tops = (worktree ? [worktree, root] : [root]).map((top) => physicalPath(top, "."));
  }

  namesIn(folder: string): string[] {
    const entries = () => this.#versionsOf(folder).flatMap(entriesOf);
    const names = this.#listings.get(folder) ?? [...new Set(entries().map(({ name }) => name))].sort();
    this.#listings.set(folder, names);
    return names;
  }

  /** `onDisk` is where to read it, and `target` is what it is once links are followed. */
  find(path: string): { onDisk: string; target: string; stats: Stats } | undefined {
    for (const onDisk of this.#versionsOf(path)) {
      const stats = tryStat(onDisk);
      if (stats) return { onDisk, target: this.inCheckout(onDisk), stats };
    }
    return undefined;
  }

  isFolder(path: string): boolean {
    return this.#versionsOf(path).map(tryStat).find(Boolean)?.isDirectory() === true;
  }

  /** Follows links, and names a place in the project by its path in the checkout. */
  inCheckout(path: string): string {
    const physical = physicalPath("/", path);
    const top = this.#tops.find((folder) => isInside(folder, physical));
    return top ? join(this.root, relative(top, physical)) : physical;
  }

  #versionsOf(path: string): string[] {
    const { root, worktree } = this;
    return worktree && isInside(root, path) ? [join(worktree, relative(root, path)), path] : [path];
  }
}
