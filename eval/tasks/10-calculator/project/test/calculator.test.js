import assert from "node:assert/strict";
import { test } from "node:test";
import { calculate, format } from "../src/index.js";

test("calculates with precedence", () => {
  assert.equal(calculate("2 + 3 * (4 - 1)"), 11);
});

test("formats with only the parentheses that matter", () => {
  assert.equal(format("(1*2)-(3-4)"), "1 * 2 - (3 - 4)");
});
