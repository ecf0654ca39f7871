import { readdirSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import picomatch from "picomatch";

/** Treats parentheses as plain text, as in `app/(admin)/`. picomatch would read them as a regex group. */
export function globMatcher(glob: string, options: picomatch.PicomatchOptions = {}): (path: string) => boolean {
  const matches = picomatch(glob.replace(/(?<!\\)[()]/g, "\\$&"), { dot: true, ...options });
  return (path) => matches(path);
}

export const escapeGlob = (text: string): string => text.replace(/[\\*?[\]{}]/g, "\\$&");

/** Expands the glob `word` as the shell would in the folder `from`, to at most `limit` paths. */
export function expandGlob(from: string, word: string, limit: number): string[] {
  let paths = [isAbsolute(word) ? "/" : from];
  for (const part of word.split("/").filter(Boolean)) {
    const matches = /[*?[]/.test(part) ? globMatcher(part, { dot: false }) : null;
    const namesIn = (folder: string) =>
      matches
        ? entriesOf(folder)
            .map(({ name }) => name)
            .filter(matches)
        : [part];
    paths = paths.flatMap((folder) => namesIn(folder).map((name) => join(folder, name))).slice(0, limit);
  }
  return paths;
}

/** The folder's entries. Empty if the path is not a readable folder. */
export function entriesOf(folder: string) {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}
