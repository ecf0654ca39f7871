import { expect, test } from "vitest";
import { isTestFile, testsChangedBy } from "../../../src/workspace/check/test-files.ts";
import { Git } from "../../../src/workspace/git/git.ts";
import { scratch } from "../../support/folders.js";
import { asRepository } from "../../support/repository.js";

test("tests, their fixtures and their snapshots are test files in every ecosystem", () => {
  const tests =
    `a.test.ts src/a.spec.jsx test.js src/__tests__/a.js src/__snapshots__/a.snap spec/a.js test_a.py a/b_test.py
    conftest.py app/tests.py tests/data.json a_test.go a/testdata/x.txt tests/it.rs src/tests.rs src/test/java/A.java
    a/src/integrationTest/A.kt SumTest.java test_sum.c run_tests.sh`.split(/\s+/);
  const others = `src/latest.js contest.py docs/testing.md api.spec.yaml specs/plan.md src/main/java/AbTest.java
    src/attest/a.go package.json`.split(/\s+/);
  expect([...tests, ...others].filter(isTestFile)).toEqual(tests);
});

test("lists edited, deleted and renamed tests, and other files only if their tests or test command changed", async () => {
  const rust = 'fn a() { 1 }\n#[cfg(test)]\nmod tests {\n  #[test]\n  fn t() { eq("}}", 2) }\n}\nfn z() { 3 }\n';
  const manifest = JSON.stringify({ version: "1", scripts: { test: "npm run unit", unit: "jest", build: "tsc" } });
  const makefile = "all:\n\tcc a.c\ntest: all\n\t./run\n";
  const w = asRepository(
    scratch({
      ...Object.fromEntries(["édit", "gone", "moved", "mode"].map((name) => [`${name}.test.js`, name])),
      ...{ "code.rs": rust, "inline.rs": rust, "deleted.rs": rust, "first.rs": "fn a() {}\n" },
      ...{ "a/package.json": manifest, "b/package.json": manifest, "a/Makefile": makefile, "b/Makefile": makefile },
      ...{ "a/pyproject.toml": "[project]\n", "b/pyproject.toml": "[project]\n" },
    }),
  );
  const edit = (file, from, to) => w.write(`${w.cwd}/${file}`, w.read(file).replace(from, to));
  edit("code.rs", /[13]/g, "4");
  edit("inline.rs", "2", "4");
  edit("first.rs", /$/, "#[test]\nfn t() {}\n");
  edit("a/package.json", "jest", "true");
  edit("b/package.json", "tsc", "swc");
  edit("a/Makefile", "./run", "true");
  edit("b/Makefile", "cc", "gcc");
  edit("a/pyproject.toml", /$/, '[tool.pytest.ini_options]\naddopts = "-k nothing"\n');
  edit("b/pyproject.toml", /$/, 'name = "b"\n');
  const tree = w.sh(`: > édit.test.js; rm gone.test.js deleted.rs; mv moved.test.js moved.js; chmod +x mode.test.js
    touch new.test.js; git add -A; git write-tree`);
  const git = Git.of({ root: w.cwd, gitDir: `${w.cwd}/.git` }, { env: { PATH: process.env.PATH }, gitGuard: null });
  expect(await testsChangedBy(git, { base: "HEAD", tree })).toEqual(
    "a/Makefile a/package.json a/pyproject.toml deleted.rs gone.test.js inline.rs moved.test.js édit.test.js".split(
      " ",
    ),
  );
});
