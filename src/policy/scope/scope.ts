// The files that an agent may change. It has one scope for each task that limited it, and stays inside all of them.
import { posix, relative } from "node:path";
import { escapeGlob } from "../../base/glob.ts";
import { memoized } from "../../base/memo.ts";
import { projectRoot } from "../../base/paths.ts";
import { listOf } from "../../base/text.ts";
import type { AgentSpec, FileScope } from "../../store/agent-spec.ts";
import { compilePattern, coversPath } from "./pattern.ts";

const MAX_NAMED = 100;

const compiled = memoized(({ included, excluded }: FileScope) => ({
  included: included.map((glob) => compilePattern(glob)),
  excluded: excluded.map((glob) => compilePattern(glob)),
}));

/** `path` is relative to the project's root. */
export function isInScope(scopes: readonly FileScope[], path: string): boolean {
  const covers = coversPath(path);
  return scopes.map(compiled).every(({ included, excluded }) => included.some(covers) && !excluded.some(covers));
}

export const isExcludedFrom = (scope: FileScope, path: string): boolean =>
  compiled(scope).excluded.some(coversPath(path));

/** All the scopes, each once. `undefined` means that there is no limit. */
export function joinScopes(...lists: (readonly FileScope[] | undefined)[]): FileScope[] | undefined {
  const scopes = new Map(lists.flatMap((list = []) => list.map((scope) => [JSON.stringify(scope), scope] as const)));
  return scopes.size > 0 ? [...scopes.values()] : undefined;
}

export const subfolderOf = (cwd: string): string => relative(projectRoot(cwd), cwd);

/** Writes a path from the project's root as an agent in `subfolder` would. */
export const fromSubfolder = (subfolder: string, path: string): string =>
  posix.relative(`/${subfolder}`, `/${path}`) || ".";

/** The globs as seen from `subfolder`, such as "src/** except src/gen". */
export function describeScopes(scopes: readonly FileScope[], subfolder: string): string {
  const list = (globs: readonly string[]) =>
    listOf(
      globs.map((glob) => fromSubfolder(escapeGlob(subfolder), glob)),
      MAX_NAMED,
    );
  return scopes
    .map(({ included, excluded }) => list(included) + (excluded.length > 0 ? ` except ${list(excluded)}` : ""))
    .join(", and of those only ");
}

export const IF_MORE_IS_NEEDED = "If the task needs a change to another file, describe that change in your answer";

/** What an agent is told of its scope, if it has one. */
export function scopeNotice({ authority: { files, readOnly }, cwd }: AgentSpec): string | null {
  if (!files || readOnly) return null;
  const globs = describeScopes(files, subfolderOf(cwd));
  return `[You may change only these files, by tool or by command: ${globs}. You may read others. ${IF_MORE_IS_NEEDED}.]`;
}
