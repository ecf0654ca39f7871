// Helpers shared by the loaders of role files, skill files and command files.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../base/errors.ts";
import { entriesOf } from "../base/glob.ts";
import { physicalPath } from "../base/paths.ts";
import type { RoleSources } from "./roles.ts";

export const LINKS_OUT_OF_PROJECT = 'it links out of a project that is not trusted. Run "covey trust" to load it';
export const LINKS_TO_CREDENTIAL = "it links to a credential";

export const ignoredForTrust = (what: string): string =>
  `ignored ${what}, because this project is not trusted ("covey trust")`;

/** Turns an error into a problem report whose message is a clause that can follow the file's name. */
export const problemWith = (file: string, error: unknown): { file: string; message: string } => ({
  file,
  message: messageOf(error).replace(`Cannot read ${file}: `, "").replace(/\.$/, ""),
});

/** Claude Code's user folder. */
export const claudeHomeOf = ({ env, userHome }: RoleSources): string =>
  env?.CLAUDE_CONFIG_DIR || join(userHome, ".claude");

/** The description to use when a file gives none. */
export const firstLineOf = (body: string): string => body.replace(/^#+ |\n.*/gs, "");

export interface FileSearch {
  /** Matches the paths of the files to find. */
  pattern: RegExp;
  /** The physical paths seen so far. */
  visited: Set<string>;
  /** A file's name says what it is, so a link to a file counts beside that file. */
  isNamedByPath?: boolean;
  mayEnter(physical: string): boolean;
}

/** The files at or below `path`. Follows symbolic links, but enters no folder twice. */
export function filesUnder(path: string, search: FileSearch): string[] {
  // Most of the folders in which other agents keep their roles are missing.
  if (!search.pattern.test(path) && !existsSync(path)) return [];
  const real = physicalPath(path, ".");
  if (search.visited.has(real)) return [];
  // The path is returned so that the caller reports it. Its content is not read.
  if (!search.mayEnter(real)) return existsSync(path) ? [path] : [];
  const names = entriesOf(path).map(({ name }) => name);
  if (names.length > 0 || !search.isNamedByPath) search.visited.add(real);
  if (names.length === 0) return search.pattern.test(path) ? [path] : [];
  // Editors and macOS leave hidden copies beside a file.
  return names.sort().flatMap((name) => (name.startsWith(".") ? [] : filesUnder(join(path, name), search)));
}
