import assert from "node:assert/strict";
import { test } from "node:test";
import { parseCsv } from "../src/csv.js";

test("splits rows and fields", () => {
  assert.deepEqual(parseCsv("a,b\n1,\n"), [
    ["a", "b"],
    ["1", ""],
  ]);
});
