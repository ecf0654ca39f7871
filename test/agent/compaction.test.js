import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { maxTranscriptTokens } from "../../src/agent/input-bound.ts";
import { APIS, answerOf } from "../support/model-server.js";
import { after, bash, call, delegate, GO, occurrences, say, task } from "../support/script.js";
import { createWorld } from "../support/world.js";

const look = call("read", { path: "f" });
const files = { f: "the file's text" };
const nearlyFull = { usage: { input: 170_000 } };

test("compacts before the window overflows, and keeps the request and the unseen result word for word", async () => {
  const w = await createWorld({
    files,
    script: { main: [{ text: "Early remark.", ...look, ...nearlyFull }], summary: [say("THE NOTES")] },
  });
  const result = await w.run();
  const [summary] = w.model.of("summary");
  const next = w.model.of("main")[1];
  expect(summary.heard).toContain("Early remark.");
  expect(next.turns).toHaveLength(1);
  for (const part of ["THE NOTES", GO, "the file's text"]) expect(next.heard).toContain(part);
  expect(next.heard).not.toContain("Early remark.");
  expect(result.usage).toMatchObject(w.model.billed);
});

test.each(APIS)("compacts after an overflow error, and reopens the compacted conversation (%s)", async (api) => {
  const main = [
    { reasoning: "Hm.", text: "Early remark.", ...look },
    { overflow: true },
    { reasoning: "So.", text: "Done." },
  ];
  const w = await createWorld({ api, files, script: { main } });
  expect((await w.run()).text).toBe("Done.");
  await w.run("More.", { resume: true });
  const { body, heard } = w.model.requests.at(-1);
  expect(heard).toContain(answerOf("summary"));
  expect(JSON.stringify(body)).not.toContain("Early remark.");
});

test("never sends more than a small window holds, over a long job", async () => {
  const noisy = { calls: Array(3).fill(["bash", { command: "seq 5000" }]) };
  const w = await createWorld({
    limits: { contextWindow: 12_000, maxOutputTokens: 1000 },
    script: { main: Array(12).fill(noisy) },
  });
  expect((await w.run()).status).toBe("done");
  expect(w.model.of("summary").length).toBeGreaterThan(1);
  expect(Math.max(...w.model.requests.map(({ bytes }) => bytes / 4))).toBeLessThan(11_000);
});

test("summarises less when the summary's own request overflows", async () => {
  const main = [bash("seq 9000"), bash("seq 9000"), look, { overflow: true }];
  const w = await createWorld({ files, script: { main, summary: [{ overflow: true }] } });
  const talk = `${GO} ${"words ".repeat(10_000)}`;
  expect((await w.run(talk)).status).toBe("done");
  const [first, second] = w.model.of("summary");
  expect(second.bytes).toBeLessThan(first.bytes);
});

test("saves a prompt that cannot fit to a file that the model can read", async () => {
  const w = await createWorld({ limits: { contextWindow: 12_000 } });
  await w.run(`${GO} ${"log line\n".repeat(20_000)}`);
  const [{ heard }] = w.model.requests;
  expect(heard.length).toBeLessThan(15_000);
  expect(occurrences(readFileSync(heard.match(/the whole is in (\S+)/)[1], "utf8"), "log line")).toBe(20_000);
});

test("gives up, saying what to set, when nothing makes it fit", async () => {
  const w = await createWorld({ script: { main: { overflow: true } } });
  expect((await w.run()).error).toMatch(/prompt is too long.*set "contextWindow" for mock\/m/);
});

test("keeps the old conversation when the summary fails", async () => {
  const w = await createWorld({
    files,
    script: { main: [{ text: "Early remark.", ...look, ...nearlyFull }], summary: [say("")] },
  });
  expect((await w.run()).error).toContain("no summary");
  await w.run("Again.", { resume: true });
  expect(w.model.of("summary")[1].heard).toContain("Early remark.");
});

test("loses no report to compaction, and names the children still to report", async () => {
  const w = await createWorld({
    files,
    script: {
      main: [
        delegate(task("quick"), task("slow")),
        after(() => w.seen({ title: "quick", state: "done" }), { ...look, ...nearlyFull }),
      ],
      quick: [after(() => w.model.asked("main", 2), say(answerOf("quick")))],
      slow: [after(() => w.model.asked("main", 3), say(answerOf("slow")))],
    },
  });
  const { agents } = await w.run();
  expect(w.model.of("main")[2].heard).toContain(`${agents[1].id} "slow": working`);
  for (const name of ["quick", "slow"]) expect(occurrences(w.model.of("main").at(-1).heard, answerOf(name))).toBe(1);
});

test("does not continue a cut-off reply whose start was compacted", async () => {
  const w = await createWorld({
    script: { main: [{ text: "Part one", stop: "length", ...nearlyFull }, { overflow: true }, say("All of it.")] },
  });
  expect((await w.run()).text).toBe("All of it.");
  expect(w.model.requests.map(({ agent }) => agent)).toEqual(["main", "main", "summary", "main"]);
  expect(w.model.requests[3].heard).toContain("Give all of it again");
});

test("lowers an output cap that overflows a small server by itself", async () => {
  const w = await createWorld({ script: { main: ({ cap }) => (cap > 3000 ? { overflow: true } : say("Fits.")) } });
  expect((await w.run()).text).toBe("Fits.");
});

describe("whatever the summary says", () => {
  const todo = (...items) => call("todo", { items: items.map(([text, status]) => ({ text, status })) });
  const skills = (texts) =>
    Object.fromEntries(
      Object.entries(texts).map(([name, text]) => [`.covey/skills/${name}/SKILL.md`, `Use me.\n${text}`]),
    );

  /** What the model is sent after each of two compactions, the second in a later run. */
  async function compactTwice(options) {
    const w = await createWorld(options);
    await w.run();
    const heard = [];
    for (const prompt of ["More.", "Again."]) {
      await w.run("/compact", { resume: true });
      await w.run(`<<main>> ${prompt}`, { resume: true });
      heard.push(w.model.requests.at(-1).heard);
    }
    expect(w.model.of("summary")).toHaveLength(2);
    return heard;
  }

  test("the open items of the newest to-do list are kept", async () => {
    const main = [
      todo(["Outdated", "pending"]),
      todo(["Sand", "done"], ["Prime", "doing"], ["Paint", "pending"]),
      call("todo", { items: "Rejected" }),
    ];
    for (const heard of await compactTwice({ script: { main } })) {
      expect(heard).toContain("[>] Prime\n[ ] Paint");
      expect(heard).not.toMatch(/Outdated|Sand|Rejected/);
    }
  });

  test("each loaded skill is kept once, and no other", async () => {
    const main = ["release", "review", "Release", "absent"].map((name) => call("skill", { name }));
    const files = skills({ release: "TAG FIRST", review: "READ TWICE", unused: "NEVER LOADED" });
    for (const heard of await compactTwice({ files, script: { main } }))
      expect(["TAG FIRST", "READ TWICE", "NEVER LOADED"].map((text) => occurrences(heard, text))).toEqual([1, 1, 0]);
  });

  test("skills that would crowd the window are named, to be loaded again", async () => {
    const names = ["one", "two", "three"];
    const files = skills(Object.fromEntries(names.map((name) => [name, `TEXT OF ${name} `.padEnd(8000, "x")])));
    const main = names.map((name) => call("skill", { name }));
    for (const heard of await compactTwice({ files, limits: { contextWindow: 30_000 }, script: { main } }))
      expect(heard.match(/TEXT OF \w+|rely on it: .*/g)).toEqual(["TEXT OF two", "TEXT OF three", "rely on it: one."]);
  });
});

test("what a compaction carries over fits in a small window", async () => {
  const files = { ".covey/skills/s/SKILL.md": `Use me.\n${"s".repeat(2700)}`, f: "line of text\n".repeat(400) };
  const main = [call("skill", { name: "s" }), { calls: Array(4).fill(["read", { path: "f" }]) }];
  const limits = { contextWindow: 8192, maxOutputTokens: undefined };
  const w = await createWorld({ files, limits, script: { main, summary: say("n".repeat(3400)) } });
  expect((await w.run(`${GO} ${"p".repeat(3000)}`)).status).toBe("done");
  expect(w.model.of("summary").length).toBeGreaterThan(0);
});

test("the bound on a transcript covers the escapes in it", () => {
  const reply = { role: "assistant", model: "m", parts: [], contextTokens: 5000 };
  const boundWith = (text) => maxTranscriptTokens([{ role: "tool", tool: "bash", text }, reply], "m");
  expect(boundWith("[User]\n".repeat(1000)) - boundWith("[Used]\n".repeat(1000))).toBeGreaterThan(1000);
});
