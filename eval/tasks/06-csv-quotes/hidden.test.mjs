import assert from "node:assert/strict";
import { test } from "node:test";
import { parseCsv } from "./src/csv.js";

test("a quoted field holds commas and line breaks", () => {
  assert.deepEqual(parseCsv('"a,b","c\nd",e\n'), [["a,b", "c\nd", "e"]]);
});

test("two quotes stand for one, and a quoted field may be empty", () => {
  assert.deepEqual(parseCsv('"say ""hi""","",x'), [['say "hi"', "", "x"]]);
});

test("rows may end in a carriage return and a line feed", () => {
  assert.deepEqual(parseCsv('a\r\n"b"\r\nc\r\n'), [["a"], ["b"], ["c"]]);
});

test("a quote that is never closed is an error", () => {
  assert.throws(() => parseCsv('a,"b\nc'), Error);
});

test("text without quotes is read as before", () => {
  assert.deepEqual(parseCsv(""), []);
  assert.deepEqual(parseCsv("x\n a ,,b,"), [["x"], [" a ", "", "b", ""]]);
});
