import { dirname, join, relative, sep } from "node:path";
import { messageOf } from "../../base/errors.ts";
import { displayPath, isInside, projectRoot } from "../../base/paths.ts";
import { type InstructionFile, InstructionLoader, type LoaderSources, type SkippedFile } from "./loader.ts";
import { ProjectView } from "./project-view.ts";

const MAX_WARNINGS = 5;
/** The instructions in these folders are written for other projects. */
const FOREIGN_FOLDERS = new Set([".git", "node_modules", "site-packages"]);

export interface InstructionSources extends LoaderSources {
  /** Covey's user directory. */
  home: string;
  /** `$CLAUDE_CONFIG_DIR` */
  claudeConfigDir: string | undefined;
  cwd: string;
  warn(text: string): void;
}

/** An instruction file as a model gets it. */
export interface Instructions {
  path: string;
  text: string;
  /** Where it applies, unless that is everywhere. */
  scope?: string;
}

export const sectionOf = ({ path, text, scope }: Instructions): string =>
  `# Instructions from ${path}${scope ? `, for ${scope}` : ""}\n${text}`;

/** The instructions of one session: those for every system prompt, and those for the places where an agent works. */
export class SessionInstructions {
  readonly root: string;
  /** What the user's folders and the checkout held when the session opened, or at the last `refresh`. */
  atStart: InstructionLoader;
  /** The files passed over so far, by path. */
  readonly skipped = new Map<string, SkippedFile>();
  /** From the project's root down to the working directory. */
  readonly #startFolders: string[];
  #warnings = 0;

  /** Throws if a folder's main file cannot be read. */
  constructor(private readonly sources: InstructionSources) {
    this.root = projectRoot(sources.cwd);
    this.#startFolders = this.#foldersDownTo(sources.cwd);
    this.atStart = this.#loadStart(new ProjectView(this.root));
    this.#report(this.atStart);
  }

  /** Reads the checkout's files again. If a main file has become unreadable, the session keeps what it has. */
  refresh(): void {
    try {
      this.atStart = this.#loadStart(new ProjectView(this.root));
    } catch (error) {
      this.sources.warn(messageOf(error));
    }
    for (const { path } of [...this.atStart.files, ...this.atStart.scopedRules]) this.skipped.delete(path);
    this.#report(this.atStart);
  }

  /** From the worktree with that root, or else from the checkout. The nearest file comes last, so it takes precedence. */
  forSystemPrompt(worktree: string | undefined): readonly Instructions[] {
    if (!worktree) return this.atStart.files;
    return this.#loadStart(new ProjectView(this.root, worktree)).files.map((file) => this.#withRelativePath(file));
  }

  /**
   * Returns a function that gives the instructions for an absolute path, apart from those in the system prompt. It reads
   * each folder once. `worktree` is the root of the one that holds the paths, if any.
   */
  finderIn(worktree: string | undefined): (path: string) => Instructions[] {
    const view = new ProjectView(this.root, worktree);
    const subfolders = new Map<string, InstructionLoader>();
    const loaderOf = (folder: string) => {
      const loader = subfolders.get(folder) ?? this.#loadSubfolder(view, folder);
      subfolders.set(folder, loader);
      return loader;
    };
    return (given) => {
      const path = view.inCheckout(given);
      if (!isInside(this.root, path)) return [];
      const isFolder = view.isFolder(path);
      const folders = this.#foldersDownTo(isFolder ? path : dirname(path));
      const below = folders.filter((folder) => !this.#startFolders.includes(folder));
      // A folder counts for a rule if any file in it would, whatever its name.
      const file = isFolder ? join(path, "_") : path;
      const rulesOf = ({ scopedRules }: InstructionLoader) =>
        scopedRules
          .filter(({ covers }) => covers(file))
          .flatMap(({ files, globs }) => files.map((one) => this.#withRelativePath(one, globs.join(", "))));
      return [
        ...rulesOf(this.atStart),
        ...below.flatMap((folder) => [
          ...loaderOf(folder).files.map((one) => this.#withRelativePath(one, `${relative(this.root, folder)}/`)),
          ...rulesOf(loaderOf(folder)),
        ]),
      ];
    };
  }

  #loadStart(view: ProjectView): InstructionLoader {
    const { home, userHome, claudeConfigDir } = this.sources;
    const loader = new InstructionLoader(view, this.sources);
    loader.addUserFolders(claudeConfigDir || join(userHome, ".claude"), home);
    for (const folder of this.#startFolders) loader.addFolder(folder);
    return loader;
  }

  #loadSubfolder(view: ProjectView, folder: string): InstructionLoader {
    const loader = new InstructionLoader(view, this.sources, this.atStart);
    const names = relative(this.root, folder).split(sep);
    if (!names.some((name) => FOREIGN_FOLDERS.has(name))) loader.addFolder(folder);
    this.#report(loader);
    return loader;
  }

  #foldersDownTo(last: string): string[] {
    const folders = [this.root];
    const names = isInside(this.root, last) ? relative(this.root, last).split(sep) : [];
    for (const name of names.filter(Boolean)) folders.push(join(folders.at(-1) ?? "", name));
    return folders;
  }

  /** A relative path holds in every worktree, so siblings get the same text and share a prompt cache. */
  #withRelativePath({ path, text, importedBy }: InstructionFile, scope?: string): Instructions {
    // An imported file is sent once, though files for several places may import it.
    return { path: displayPath(this.root, path), text, scope: importedBy ? undefined : scope };
  }

  #report({ skipped }: InstructionLoader): void {
    const { warn } = this.sources;
    for (const file of skipped) {
      if (this.skipped.has(file.path)) continue;
      this.skipped.set(file.path, file);
      if (file.isHarmless) continue;
      if (++this.#warnings <= MAX_WARNINGS) warn(`${file.path}: skipped, as ${file.reason}.`);
      else if (this.#warnings === MAX_WARNINGS + 1) warn("More instruction files were skipped. /context lists them.");
    }
  }
}
