import { expect, test } from "vitest";
import { OverlapFinder } from "../../src/policy/scope/overlaps.ts";
import { parseScope } from "../../src/policy/scope/parse.ts";
import { isInScope } from "../../src/policy/scope/scope.ts";

const scopeOf = (files, subfolder = "") => parseScope([files].flat(), { subfolder, roots: ["/no/project"] });

test.each([
  ["docs", "docs/a/b.md", "docs2/a.md"],
  ["docs/", "docs/.hidden", "docs"],
  ["./src/*.ts", "src/.a.ts", "src/deep/a.ts"],
  ["src/*", "src/a", "src/deep/a"],
  ["**/*.md", "a.md", "a.mdx"],
  ["pkg/*/src", "pkg/a/src/b.ts", "pkg/a/b.ts"],
  ["{src,test/{a,b}}/*.{ts,js}", "test/b/x.js", "test/c/x.js"],
  ["app/[...slug]/(admin)/*.tsx", "app/[...slug]/(admin)/page.tsx", "app/other/(admin)/page.tsx"],
  ["v[1-3]?.json", "v2é.json", "v4a.json"],
  ["{{name}}/a+b.txt", "{{name}}/a+b.txt", "name/aab.txt"],
  ["/no/project/src/**", "src/a", "a"],
  [["src", "!src/gen"], "src/a", "src/gen/a"],
  ["!*.lock", "src/a", "yarn.lock"],
  [`${"*a".repeat(200)}b`, `${"a".repeat(250)}b`, "a".repeat(250)],
])("the files %j cover what they name, and no more", (files, inside, outside) => {
  expect([inside, outside].map((path) => isInScope([scopeOf(files)], path))).toEqual([true, false]);
});

test("globs start at the working directory, whatever its name", () => {
  const scope = scopeOf([".", "../shared/*.ts"], "apps/w*");
  const paths = ["apps/w*/a/b", "apps/shared/a.ts", "apps/web/a", "a"];
  expect(paths.map((path) => isInScope([scope], path))).toEqual([true, true, false, false]);
});

test.each([
  [[], /at least one glob/],
  [" ", /an empty pattern/],
  ["../x", /"..\/x", which is outside the project/],
  ["{a,b/../..}/x", /outside the project/],
  ["/no/project2/x", /outside the project/],
  ["~/x", /outside the project/],
  ["{a,b}".repeat(100), /over 1,000 items/],
  ["a".repeat(1001), /over 1,000 characters/],
])("the files %j are refused", (files, error) => {
  expect(() => scopeOf(files)).toThrow(error);
});

const overlapsIn = (tasks) => [
  ...new OverlapFinder(tasks.map(([files, ...after], id) => ({ id, scope: scopeOf(files), after }))).find(),
];

test.each([
  ["src", "src/a/b.ts", true],
  ["src/a*.ts", "src/*b.ts", true],
  ["docs/**", "**/*.md", true],
  ["src/*.ts", "src/*.md", false],
  ["**/*.md", "src/a.ts", false],
  ["src/a", "src/ab", false],
  [["src", "!src/gen"], "src/gen/**", false],
])("whether %j and %j overlap is %s", (a, b, expected) => {
  expect([overlapsIn([[a], [b]]).length, overlapsIn([[b], [a]]).length]).toEqual([+expected, +expected]);
});

test("tasks that are ordered, even through others, do not overlap", () => {
  expect(overlapsIn([["a", 1], ["b", 2], ["a"]])).toEqual([]);
});

test("one overlap is found among a thousand tasks", () => {
  const tasks = Array.from({ length: 1000 }, (_, at) => [`src/${at}/**`]);
  expect(overlapsIn([...tasks, ["src/7/a.ts"]])).toMatchObject([[1000, [{ other: 7 }]]]);
});
