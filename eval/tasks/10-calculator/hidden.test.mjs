import assert from "node:assert/strict";
import { test } from "node:test";
import { calculate, format } from "./src/index.js";

function check(convert, cases) {
  for (const [text, expected] of Object.entries(cases)) assert.equal(convert(text), expected, text);
}

test("variables have the values that were given", () => {
  assert.equal(calculate("width * x + zero", { width: 4, x: 3, zero: 0 }), 12);
  assert.throws(() => calculate("1 + height", { width: 4 }), /height/);
});

test("powers bind tightly and group from the right", () => {
  check(calculate, { "2 ^ 3 ^ 2": 512, "(2 ^ 3) ^ 2": 64, "2 * 3 ^ 2": 18, "2 ^ 3 * 2": 16 });
});

test("negation binds between powers and products", () => {
  check(calculate, { "-2 ^ 2": -4, "(-2) ^ 2": 4, "3 * -2": -6, "2 ^ -1 * 4": 2, "1 - -1": 2, "-1 + 3": 2 });
});

test("formatting drops the parentheses that change nothing", () => {
  check(format, { "a^(b^c)": "a ^ b ^ c", "-(a^2)": "-a ^ 2", "(-a)*(-b)": "-a * -b", "2^(-x)": "2 ^ -x" });
});

test("formatting keeps the parentheses that matter", () => {
  check(format, { "(a^b)^c": "(a ^ b) ^ c", "(-a)^2": "(-a) ^ 2", "-(a*b)": "-(a * b)", "a^(b*c)": "a ^ (b * c)" });
});

test("the old operators work as before", () => {
  check(calculate, { "8 - 2 - 1": 5, "1.5 * (2 + 2) / 3": 2 });
  check(format, { "(1-2)-(3-4)": "1 - 2 - (3 - 4)" });
});
