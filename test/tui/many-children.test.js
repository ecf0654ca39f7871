import { expect, test } from "vitest";
import { outline } from "../../src/tui/panels/outline.ts";
import { Roster } from "../../src/tui/roster.ts";

const row = (at, state) => ({ id: `a${at}`, parent: "main", batch: "call", state, isLive: state !== "done" });
const agents = Array.from({ length: 10_000 }, (_, at) =>
  row(at, at < 5000 ? "done" : at < 5003 ? "working" : "queued"),
);

test("of 10,000 children the tree shows those at work first, and counts all the others", () => {
  const lines = outline(agents, 5, () => true);
  expect(lines.map(({ agent }) => agent?.id)).toEqual(["a5000", "a5001", "a5002", "a5003", undefined]);
  expect(lines.at(-1).folded).toHaveLength(9996);
});

test("the list of children is made again only when one changes", () => {
  const roster = new Roster({ main: { id: "main" }, agents, figures: {}, activities: {} }, () => false);
  const before = roster.children;
  expect(roster.children).toBe(before);
  expect(roster.describeActivity(agents[5000])).toBe("thinking");
  roster.apply({ type: "row", row: { ...row("x", "working"), parent: "a5000" }, figures: {} });
  expect(roster.children).toHaveLength(10_001);
  expect(roster.describeActivity(agents[5000])).toBe("");
});
