import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { TestOutput } from "../../../src/workspace/check/test-output.ts";

/** What the real runner printed in /worktree, without its stack traces. */
const outputOf = (runner) => readFileSync(new URL(`outputs/${runner}.txt`, import.meta.url), "utf8");

function read(text, size = 7) {
  const output = new TestOutput("/worktree");
  for (let at = 0; at < text.length; at += size) output.write(text.slice(at, at + size), "stdout");
  return output.end();
}

const NODE = ["crash.test.mjs", "sum > adds", "sum", "product > adds", "product"];

test.each(
  Object.entries({
    "node-tap": NODE,
    "node-spec": NODE,
    jest: ["a.spec.js › sum › adds", "b.spec.js › Test suite failed to run"],
    vitest: ["b.spec.js", "a.spec.js > sum > adds"],
    mocha: ["sum > adds"],
    pytest: ["test_a.py::T::test_bad", "test_a.py::T::test_err", "test_b.py::test_p[a - b]", "test_c.py"],
    unittest: [
      "test_err (test_a.T.test_err)",
      "test_c (unittest.loader._FailedTest.test_c)",
      "test_bad (test_a.T.test_bad)",
    ],
    cargo: ["tests::bad", "bad", "src/lib.rs - f"],
    go: ["m/a TestBad", "m/a TestBad/sub_one", "m/b [build failed]", "m/c TestBad"],
    maven: ["p.ATest.bad", "p.ATest.err"],
  }),
)("the failing tests of %s are named without times, colours or the worktree, also under make", (runner, names) => {
  expect(read(outputOf(runner))).toEqual({ failingTests: names, obstacle: undefined });
  const wrapped = `make[1]: Entering directory '/worktree'\n${outputOf(runner)}\nmake: *** [Makefile:2: test] Error 1\n`;
  expect(read(wrapped.replaceAll("\n", "\r\n")).failingTests).toEqual(names);
});

test.each([
  ["> Task :test FAILED\n\nSumTest > adds() FAILED\n    java.lang.AssertionError", ["SumTest > adds()"]],
  ["bad(p.ATest)  Time elapsed: 0.003 sec  <<< FAILURE!", ["bad(p.ATest)"]],
  ["error: could not compile `a` (lib test) due to 1 previous error", ["a [build failed]"]],
  ["not ok 1 - works\nnot ok 2 - works", ["works", "works (2)"]],
  ["--- FAIL: TestSum (0.00s)\nFAIL", ["TestSum"]],
  ["not ok - adds\nFAILED divides\nFAILED (failures=1)", ["adds", "divides"]],
  ["(fail) sum > adds [0.31ms]", ["sum > adds"]],
  ["[  FAILED  ] Sum.Adds (0 ms)\n[  FAILED  ] 1 test, listed below:\n[  FAILED  ] Sum.Adds", ["Sum.Adds"]],
  ["The following tests FAILED:\n\t  2 - adds (Failed)", ["adds"]],
  ["a test: # Subtest: sum\nb test: # Subtest: other\na test:     not ok 1 - works", ["a: sum > works"]],
  ["packages/b test: Failed", ["packages/b [script failed]"]],
  ["npm error workspace @x/b@1.0.0\nnpm ERR!   in workspace: c", ["@x/b [script failed]", "c [script failed]"]],
])("a failure is named in %j", (text, names) => {
  expect(read(text).failingTests).toEqual(names);
});

test("a failure in the middle of a long output is named, and the names are bounded", () => {
  const noise = `${"x".repeat(1_000_000)}\n`;
  expect(read(`${noise}not ok 1 - middle\n${noise}`, 65_536).failingTests).toEqual(["middle"]);
  const many = Array.from({ length: 10_005 }, (_, at) => `not ok ${at} - t${at}\n`).join("");
  expect(read(many, 65_536).failingTests.slice(9_999)).toEqual(["t9999", "5 more"]);
});

test.each([
  ["sh: 1: jest: not found", /program/],
  ["/usr/bin/python3: No module named pytest", /program/],
  ["Error [ERR_MODULE_NOT_FOUND]: Cannot find package 'left' imported from a.js", /dependencies/],
  ["no tests ran in 0.01s", /no tests/],
])("%j shows that the tests could not run, unless some passed", (text, meaning) => {
  expect(read(text).obstacle).toMatch(meaning);
  expect(read(`${text}\n# pass 1`).obstacle).toBeUndefined();
});
