import { join } from "node:path";
import { expect, test } from "vitest";
import { answerOf } from "../test/support/model-server.js";
import { delegate, isolated, occurrences, say } from "../test/support/script.js";
import { leaf } from "./support/parts.js";
import { program } from "./support/program.js";
import { createSite } from "./support/site.js";
import { tallyOf } from "./support/tally.js";

const BOUND_MS = 60_000;
const named = (prefix, length) => Array.from({ length }, (_, at) => `${prefix}-${at}`);
const childrenOf = (lead) => named(lead, 2);
const tally = tallyOf("Eight at once");

/** The first wave finds no user directory. The second shares the worktrees that the first left in the pool. */
const WAVES = [named("first", 8), named("second", 8)];

test.each([
  ["", null],
  [" and check each merge", "test -e mine"],
])("eight processes share a new user directory and one checkout%s", { timeout: BOUND_MS }, async (_, check) => {
  const leads = WAVES.flat();
  const parts = leads.flatMap(childrenOf);
  const script = Object.fromEntries([
    ...leads.map((lead) => [lead, [delegate(...childrenOf(lead).map((name) => isolated(name))), say("Done.")]]),
    ...parts.map((part) => [part, program(leaf(part))]),
  ]);
  const site = await createSite({ parts, script, settings: { merge: { check } } });
  site.env.COVEY_HOME = join(site.root, "new", "home");
  const flags = ["--settings", join(site.home, "settings.json"), "--output-format", "json"];

  async function run(lead) {
    const { code, stdout, stderr } = await site.cli("-p", `<<${lead}>>`, ...flags);
    expect(code, stderr).toBe(0);
    // A merge without a check is rightly said to have none.
    expect(check ? stderr : stderr.replaceAll("WARNING: not checked.", "")).not.toMatch(/warning|Could not/i);
    const merged = { state: "done", worktree: { outcome: "merged" } };
    expect(JSON.parse(stdout).agents, stderr).toMatchObject([merged, merged]);
    const { heard } = site.model.of(lead).at(-1);
    expect(childrenOf(lead).map((child) => occurrences(heard, answerOf(child)))).toEqual([1, 1]);
    tally("processes");
    tally("merges into the shared checkout", 2);
  }
  for (const wave of WAVES) await Promise.all(wave.map(run));
  await site.expectAllMerged();
  tally("first starts on no user directory, eight at once");
});
