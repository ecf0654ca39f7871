import type { Git } from "../git/git.ts";
import { fromRaw } from "../git/raw-path.ts";
import { changesBetween, isFile, readRawBlobs } from "../git/trees.ts";
import type { Work } from "../worktree/work.ts";
import { textOf } from "./project-files.ts";
import { testPartReaderFor } from "./test-parts.ts";

const TEST_PATHS = [
  /(^|\/)(tests?|__(tests?|snapshots|mocks|fixtures)__|test[_-]?data|fixtures|e2e)\//i,
  // Gradle's further source sets, such as src/integrationTest
  /(^|\/)src\/(\w+Test|testFixtures)\//,
  /(^|\/)specs?\/.*\.([cm]?[jt]sx?|rb|py)$/,
  /([._-](test|spec)|\.(cy|test-d)|(^|\/)tests?)\.[cm]?[jt]sx?$|(^|\/)test-[^/]*\.[cm]?js$/,
  /(^|\/)(conftest\.py|tests?\.(py|rs|sh)|test_[^/]*\.(py|c|cc|cpp|sh|rb))$/,
  /[._-](tests?|spec)\.(py|go|rs|c|cc|cpp|sh|rb|exs|dart)$/,
  /^(?!(.*\/)?src\/main\/).*(Tests?|[a-z]IT|Spec)\.(java|kt|scala|groovy|cs|php|swift)$/,
  /\.(snap|golden|ambr|bats)$/,
];

/** Files that say which tests run. */
const RUNNER_SETTINGS = /(^|\/)((jest|vitest)\.(config|workspace)\.\w+|\.mocharc\.\w+|\.?pytest\.(ini|toml))$/;

/** Whether the whole file is a test, or data for tests. The path is relative to the repository's root. */
export const isTestFile = (path: string): boolean => TEST_PATHS.some((pattern) => pattern.test(path));

/**
 * Lists the existing test files that the work edits or deletes, and other files in which it changes tests or the test
 * command. A renamed test is listed by its old name, since it may no longer run under its new one.
 */
export async function testsChangedBy(git: Git, { base, tree }: Work): Promise<string[]> {
  const changes = (await changesBetween(git, base, tree)).flatMap(({ path: raw, before, after }) => {
    if (!before || before.oid === after?.oid) return [];
    const path = fromRaw(raw);
    if (isTestFile(path) || RUNNER_SETTINGS.test(path)) return { path };
    const partOf = testPartReaderFor(path);
    if (!partOf || !isFile(before)) return [];
    return { path, mixed: { partOf, before: before.oid, after: isFile(after) ? after.oid : "" } };
  });
  const oids = changes.flatMap(({ mixed }) => (mixed ? [mixed.before, mixed.after] : [])).filter(Boolean);
  const texts = new Map((await readRawBlobs(git, oids)).map((raw, at) => [oids[at], textOf(raw)]));
  return changes.flatMap(({ path, mixed }) => {
    if (!mixed) return path;
    const [before, after] = [mixed.before, mixed.after].map((oid) => mixed.partOf(texts.get(oid) ?? ""));
    return before !== null && before !== after ? path : [];
  });
}
