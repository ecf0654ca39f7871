// Random trees, killed at random store writes.
import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { delegation } from "../../src/extensions/delegation/index.ts";
import { heardBy, MAX_AGENTS, query, seeds, simulateWith } from "../support/crashes.js";
import { occurrences } from "../support/script.js";

const simulate = (seed) => simulateWith(seed, { extensions: { delegation } });

test.each(seeds)("seed %i keeps the guarantees", async (seed) => {
  const { place, seen, result } = await simulate(seed);
  const agents = query(place, "SELECT * FROM agents WHERE session = ?", result.session);
  const mail = query(place, "SELECT * FROM mail");

  expect(seen.faults).toEqual([]);
  expect(seen.effects, "no side effect happens twice").toEqual([...new Set(seen.effects)]);
  expect(
    readdirSync(place.cwd).filter((name) => name.includes("-r")),
    "nothing below a read-only role writes",
  ).toEqual([]);
  expect(mail.filter(({ kind, sender }) => kind === "prompt" && sender).length).toBeLessThanOrEqual(MAX_AGENTS);
  const titles = agents.map(({ spec }) => JSON.parse(spec).title);
  expect(titles, "no task starts twice").toEqual([...new Set(titles)]);

  for (const { id, parent, depth, ended_at, started_at, outcome, spec } of agents) {
    const own = mail.filter(({ recipient }) => recipient === id);
    const [reports, tasks] = [
      mail.filter(({ kind, sender }) => kind === "report" && sender === id),
      own.filter(({ kind }) => kind === "prompt"),
    ];
    if (parent) {
      expect([ended_at !== null, depth <= 2], `${id} has ended, within the depth`).toEqual([true, true]);
      expect(reports.length, `${id} reports once for each task`).toBe(tasks.length);
    }
    const heard = heardBy(place, id);
    const received = own
      .filter(({ kind }) => kind === "report")
      .map(({ body, delivered }) => ({ ...JSON.parse(body).report, delivered }));
    const { after = [], isWaiting } = JSON.parse(spec);
    const ofLeaders = received.filter(({ isOfLeader }) => isOfLeader);
    for (const { state, note } of ofLeaders)
      expect([state, note], `${id} follows only success`).toEqual(["done", null]);
    if (isWaiting) expect(started_at, `${id} has not started before its leaders ended`).toBe(null);
    else if (tasks.length === 1)
      expect(
        ofLeaders.map((report) => report.id),
        `${id} has each leader's report once`,
      ).toEqual(after);
    for (const { id: sender } of received) {
      const delivered = received.filter((report) => report.id === sender && report.delivered).length;
      expect(occurrences(heard, `<report id="${sender}">`), `${id} hears ${sender} exactly once`).toBe(delivered);
    }
    const endedWell = JSON.parse(outcome).note === null;
    if (endedWell)
      expect(
        own.filter(({ kind, delivered, held }) => kind !== "notice" && !delivered && !held),
        `${id} has read its mail`,
      ).toEqual([]);
  }
});

test("a seed gives the same run every time", async () => {
  const [first, second] = [await simulate(7), await simulate(7)];
  expect(first.seen.requests.length).toBeGreaterThan(5);
  expect(second.seen).toEqual(first.seen);
});
