import assert from "node:assert/strict";
import { test } from "node:test";
import { clamp, sum } from "./src/numbers.js";

test("a value outside the range becomes the nearest bound", () => {
  assert.equal(clamp(-4, 1, 10), 1);
  assert.equal(clamp(11, 1, 10), 10);
});

test("a value inside the range stays", () => {
  assert.deepEqual(
    [1, 2.5, 10].map((value) => clamp(value, 1, 10)),
    [1, 2.5, 10],
  );
});

test("sum still adds up", () => {
  assert.equal(sum([1, 2, 3]), 6);
});
