import { expect, test } from "vitest";
import { clipEntries } from "../../src/agent/entries.ts";
import { tracePage } from "../../src/trace/page.ts";
import { occurrences } from "../support/script.js";

const usage = { input: 1, output: 1, cacheRead: 0, cacheWrite: 0, costUsd: 0.01 };

function pageOf(children) {
  const agents = Array.from({ length: 1 + children }, (_, at) => ({
    ...{ id: `a${at}`, title: `Part ${at}`, role: "coder", model: "m", depth: Math.min(at, 1), usage },
    ...{ state: at === 150 ? "failed" : "done", note: null, proof: null, timeline: [], entries: [] },
    changes: { files: [], uncertain: [] },
  }));
  return tracePage({ session: "s", cwd: "/", usage, agents });
}

test("a page of many agents folds them into sections that count their states", () => {
  expect(pageOf(400)).not.toContain('class="section"');
  const page = pageOf(650);
  expect(occurrences(page, '<details class="agent"')).toBe(651);
  expect(occurrences(page, '<details class="section"')).toBe(2 * 7);
  expect(page).toMatch(/101 to 200 .*Part 101 … Part 200.*99 done.*1 failed/);
  expect(page).toContain("601 to 650");
});

test("a transcript that is over its share loses the middle of its longest texts only", () => {
  const entries = ["Short.", `start${"x".repeat(50_000)}end`].map((text) => ({ kind: "reply", text }));
  expect(clipEntries(entries, Infinity)).toBe(entries);
  const [short, long] = clipEntries(entries, 1000).map(({ text }) => text);
  expect(short).toBe("Short.");
  expect(long).toMatch(/^start.*characters.*end$/s);
  expect(long.length).toBeLessThan(1100);
});
