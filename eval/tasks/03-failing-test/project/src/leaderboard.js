import { formatLine } from "./format.js";
import { rank } from "./rank.js";

export function leaderboard(players) {
  return rank(players).map((player, index) => formatLine(index + 1, player));
}
