import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { isInside, physicalPath } from "../../base/paths.ts";
import { removeDrafts, writeWhole } from "../../base/whole-files.ts";

const MAX_NOTE_BYTES = 1_000_000;

/** A folder of notes, with subfolders. Hidden files and symbolic links do not count as notes. */
export class NoteFolder {
  /** No symbolic link may lead outside `within`, because a project's files may be untrusted. */
  constructor(
    readonly path: string,
    private readonly within: string,
  ) {}

  get exists(): boolean {
    return existsSync(this.path);
  }

  names(folder = this.#realPath): string[] {
    const entries = existsSync(folder) ? readdirSync(folder, { withFileTypes: true }) : [];
    return entries
      .filter(({ name }) => !name.startsWith("."))
      .flatMap((entry) => {
        const path = join(folder, entry.name);
        if (entry.isDirectory()) return this.names(path);
        return entry.isFile() ? relative(this.#realPath, path) : [];
      })
      .sort();
  }

  /** Returns `null` if the note does not exist. */
  read(name: string): Buffer | null {
    const path = this.#pathOf(name);
    const size = statSync(path, { throwIfNoEntry: false })?.size;
    if (size === undefined) return null;
    checkSize(path, size);
    return readFileSync(path);
  }

  write(name: string, content: Buffer): void {
    const path = this.#pathOf(name);
    checkSize(path, content.length);
    mkdirSync(dirname(path), { recursive: true });
    removeDrafts(path);
    writeWhole(path, content);
  }

  remove(name: string): void {
    rmSync(this.#pathOf(name));
  }

  get #realPath(): string {
    const path = physicalPath(this.path, ".");
    if (!isInside(physicalPath(this.within, "."), path))
      throw new Error(`${this.path} is a link out of ${this.within}.`);
    return path;
  }

  #pathOf(name: string): string {
    const path = join(this.#realPath, name);
    if (/(^|\/)(\.|\/|$)/.test(name)) throw new Error(`"${name}" is not the name of a note in ${this.path}.`);
    if (physicalPath(path, ".") !== path) throw new Error(`${path} is a link, or is inside a linked folder.`);
    return path;
  }
}

function checkSize(path: string, bytes: number): void {
  if (bytes > MAX_NOTE_BYTES) throw new Error(`${path} is over the limit of 1 MB for a note.`);
}
