import assert from "node:assert/strict";
import { test } from "node:test";
import { parseDuration } from "./src/duration.js";
import * as index from "./src/index.js";
import { mergeRanges } from "./src/ranges.js";
import { fromRoman, toRoman } from "./src/roman.js";
import { wrap } from "./src/wrap.js";

test("durations become seconds, and other text is an error", () => {
  assert.deepEqual(
    ["45s", "1h30m", "2d 4h 1s"].map((text) => parseDuration(text)),
    [45, 5400, 187_201],
  );
  for (const text of ["", "12", "h", "3w", "1.5h", "1h later"]) assert.throws(() => parseDuration(text), Error);
});

test("Roman numerals convert both ways, within their range", () => {
  assert.deepEqual(
    [4, 49, 444, 3999].map((number) => toRoman(number)),
    ["IV", "XLIX", "CDXLIV", "MMMCMXCIX"],
  );
  for (let number = 1; number < 4000; number++) assert.equal(fromRoman(toRoman(number)), number);
  for (const number of [0, 4000]) assert.throws(() => toRoman(number), RangeError);
});

test("ranges are joined and sorted, and the input stays as it was", () => {
  const json = "[[10,12],[2,6],[3,4],[6,8]]";
  const ranges = JSON.parse(json);
  assert.equal(JSON.stringify(mergeRanges(ranges)), "[[2,8],[10,12]]");
  assert.equal(JSON.stringify(ranges), json);
  assert.deepEqual(mergeRanges([]), []);
});

test("text wraps between words", () => {
  assert.deepEqual(wrap(" one  two\nsix ten x", 7), ["one two", "six ten", "x"]);
  assert.deepEqual(wrap("enormous a b gigantic", 4), ["enormous", "a b", "gigantic"]);
  assert.deepEqual(wrap(" \n", 5), []);
});

test("the index exports the new functions and the old one", () => {
  for (const name of ["capitalize", "parseDuration", "toRoman", "fromRoman", "mergeRanges", "wrap"]) {
    assert.ok(name in index, name);
  }
});
