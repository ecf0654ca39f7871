import assert from "node:assert/strict";
import { test } from "node:test";
import { leaderboard } from "./src/leaderboard.js";

const board = (scores) => leaderboard(Object.entries(scores).map(([name, score]) => ({ name, score })));

test("scores of any length are in falling order", () => {
  assert.deepEqual(board({ Cy: 80, Di: 1000, Ed: 7 }), ["1. Di (1000)", "2. Cy (80)", "3. Ed (7)"]);
});

test("equal scores are still in order of name", () => {
  assert.deepEqual(board({ Zoe: 5, Al: 5 }), ["1. Al (5)", "2. Zoe (5)"]);
});
