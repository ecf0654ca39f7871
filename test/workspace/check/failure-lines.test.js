import { expect, test } from "vitest";
import { FailureLineReader, linesBeyond } from "../../../src/workspace/check/failure-lines.ts";

function linesOf(output) {
  const reader = new FailureLineReader();
  for (const line of output.split("\n")) reader.read(line);
  return reader.end();
}

test.each([
  ["a.go", "a.go\nb.go"],
  ["a has a TODO\ncheck failed", "a has a TODO\nb has a TODO\ncheck failed"],
  ["3 passed, 1 failed", "2 passed, 2 failed"],
  ["Tests: 3, Failures: 1.", "Tests: 3, Failures: 2."],
  ["case1 is wrong", "case2 is wrong"],
  ["a.c:1:2: error: no x", "a.c:1:2: error: no x\na.c:9:2: error: no x"],
  ["checking a: failed", "checking a: failed\nchecking b: failed"],
  ["", "Segmentation fault"],
])("after %j, %j shows a new failure", (before, after) => {
  expect(linesBeyond(linesOf(after), linesOf(before))).not.toEqual([]);
});

test.each([
  ["a.go\nb.go", "a.go"],
  ["2 passed, 2 failed in 1.5s", "9 passed, 1 failed in 20ms"],
  ["08:00:05,120 ERROR no config", "08:00:41,907 ERROR no config"],
  ["2026-12-31T08:59:59Z no config", "2026-12-31T09:00:02Z no config"],
  ["Thu Dec 31 11:59:59 PM no config", "Fri Jan 1 12:00:02 AM no config"],
  ["after 12 ms failed", "after 80 ms failed"],
  ["a is wrong (900µs)\nreal 59.1s", "a is wrong (1.2ms)\nreal 1m2.5s"],
  ["3:5 error no x", "4:19 error no x"],
  ["line 3 error: no x", "line 8 error: no x"],
  ["pid 70 failed", "pid 91 failed"],
  ["Found 2 errors.", "Found 1 error."],
  ["a.c:1:2: error: no x\n 1 | x", "cc -c b.c\nb.c:1:1: warning: unused\na.c:5:2: error: no x\n 5 | x + 1"],
  ["a is wrong", "ok b\nc ... ok\nChecking d\na is wrong"],
  ["Error: no /tmp/x-AbC/f\n at f (a.js:1:1)", "Error: no /tmp/x-dEf/f\n at g (b.js:1:1)"],
])("after %j, %j shows none", (before, after) => {
  expect(linesBeyond(linesOf(after), linesOf(before))).toEqual([]);
});
