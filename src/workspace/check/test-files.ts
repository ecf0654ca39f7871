import type { Git } from "../git/git.ts";
import { fromRaw } from "../git/raw-path.ts";
import { changesBetween } from "../git/trees.ts";
import type { Work } from "../worktree/work.ts";

export const isTestFile = (path: string): boolean => /(^|\/)tests?\/|[._](test|spec)\./i.test(path);

/** Lists the existing test files that the work edits or deletes. */
export async function testsChangedBy(git: Git, { base, tree }: Work): Promise<string[]> {
  const changes = await changesBetween(git, base, tree);
  return changes.flatMap(({ path, before }) => (before ? fromRaw(path) : [])).filter(isTestFile);
}
