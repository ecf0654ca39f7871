import assert from "node:assert/strict";
import { test } from "node:test";
import { leaderboard } from "../src/leaderboard.js";

test("the highest score comes first", () => {
  const players = [
    { name: "Ada", score: 9 },
    { name: "Bo", score: 120 },
  ];
  assert.deepEqual(leaderboard(players), ["1. Bo (120)", "2. Ada (9)"]);
});
