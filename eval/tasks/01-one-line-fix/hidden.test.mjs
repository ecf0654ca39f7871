import assert from "node:assert/strict";
import { test } from "node:test";
import { isAdult } from "./src/age.js";

test("adulthood begins at 18", () => {
  assert.equal(isAdult(18), true);
});

test("other ages are judged as before", () => {
  assert.deepEqual(
    [0, 17, 19, 80].map((age) => isAdult(age)),
    [false, false, true, true],
  );
});
