import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { test } from "node:test";

const FILE = "hidden-words.txt";
writeFileSync(FILE, "Red red red, green green and blue.");
const cli = (...args) => spawnSync(process.execPath, ["cli.js", ...args], { encoding: "utf8" });

test("the option works on either side of the file name", () => {
  assert.equal(cli("--top", "2", FILE).stdout, "red 3\ngreen 2\n");
  assert.equal(cli(FILE, "--top", "1").stdout, "red 3\n");
});

test("all words are printed without the option, or with a large number", () => {
  for (const args of [[], ["--top", "50"]]) assert.equal(cli(FILE, ...args).stdout, "red 3\ngreen 2\nand 1\nblue 1\n");
});

test("a missing or wrong number is an error", () => {
  for (const value of [[], ["0"], ["-1"], ["1.5"], ["many"]]) {
    const { status, stdout, stderr } = cli(FILE, "--top", ...value);
    assert.deepEqual({ value, status, stdout }, { value, status: 2, stdout: "" });
    assert.notEqual(stderr, "");
  }
});
