// Turns a task's `files` into a scope, whose globs are relative to the project's root.
import { isAbsolute, posix, relative } from "node:path";
import { UsageError } from "../../base/errors.ts";
import { escapeGlob } from "../../base/glob.ts";
import { checkLimit, LIMITS } from "../../base/limits.ts";
import { isInside, physicalPath } from "../../base/paths.ts";
import { oneLine } from "../../base/text.ts";
import type { FileScope } from "../../store/agent-spec.ts";

interface ScopePlace {
  /** The agent's working directory, relative to the project's root. */
  subfolder: string;
  /** The folders that stand for the project's root in an absolute path, innermost first. */
  roots: readonly string[];
}

/** The innermost braces that hold a comma. Others are part of a name, as in `{{template}}`. */
const ALTERNATIVES = /(?<!\\)\{[^{},]*,[^{}]*\}/;

export function parseScope(files: readonly string[], place: ScopePlace): FileScope {
  if (!Array.isArray(files) || files.length === 0 || files.some((glob) => typeof glob !== "string"))
    throw new UsageError('"files" must list at least one glob, such as "src/**". Leave it out to allow every file.');
  const [included, excluded] = [new Set<string>(), new Set<string>()];
  let total = 0;
  for (const given of files) {
    checkLimit(LIMITS.glob, given);
    const isExcluded = given.trim().startsWith("!");
    for (const glob of expandBraces(given.trim().slice(Number(isExcluded)))) {
      checkLimit(LIMITS.globs, ++total);
      (isExcluded ? excluded : included).add(fromRoot(glob, given, place));
    }
  }
  return { included: included.size > 0 ? [...included] : [fromRoot(".", ".", place)], excluded: [...excluded] };
}

function* expandBraces(glob: string): Generator<string> {
  const braces = ALTERNATIVES.exec(glob);
  if (!braces) return yield glob;
  const [before, after] = [glob.slice(0, braces.index), glob.slice(braces.index + braces[0].length)];
  for (const choice of braces[0].slice(1, -1).split(",")) yield* expandBraces(before + choice + after);
}

function fromRoot(glob: string, given: string, { subfolder, roots }: ScopePlace): string {
  const refuse = (problem: string) =>
    new UsageError(
      `"files" has ${problem}. Give globs relative to the working directory, such as "src/**". No task was started.`,
    );
  if (!glob.trim()) throw refuse("an empty pattern");
  const path = isAbsolute(glob) ? withoutRoot(glob, roots) : posix.join(escapeGlob(subfolder), glob);
  if (path === undefined || /^\.\.(\/|$)/.test(path) || /^~(\/|$)/.test(glob))
    throw refuse(`${JSON.stringify(oneLine(given, 200))}, which is outside the project`);
  const isFolder = /(^|\/)\.{0,2}$/.test(glob);
  return isFolder || path === "." ? posix.join(path, "**") : path;
}

function withoutRoot(glob: string, roots: readonly string[]): string | undefined {
  for (const path of [glob, physicalPath("/", glob)]) {
    const root = roots.find((folder) => isInside(folder, path));
    if (root) return relative(root, path) || ".";
  }
  return undefined;
}
