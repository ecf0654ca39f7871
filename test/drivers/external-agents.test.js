import { chmodSync } from "node:fs";
import { expect, test } from "vitest";
import { checkExternalAgents } from "../../src/cli/doctor/agents-check.ts";
import { findExternalAgent } from "../../src/drivers/acp/external-agents.ts";
import { variablesOf } from "../../src/environment/programs/variables.ts";
import { loadSettings } from "../../src/settings/load.ts";
import { scratch } from "../support/folders.js";

function machineWith({ user = {}, project = {}, trusted = true, programs = [] } = {}) {
  const place = scratch({ ".covey/settings.json": { externalAgents: project } });
  place.write(`${place.home}/settings.json`, { externalAgents: user });
  for (const program of programs) {
    place.write(program, `#!/bin/sh\ntouch ${place.path("started")}`);
    chmodSync(place.path(program), 0o755);
  }
  const { settings } = loadSettings({ home: place.home, projectRoot: place.cwd, trusted });
  const PATH = `bin:${place.path("bin")}:${place.path("../bin")}`;
  const search = { env: { PATH }, userHome: place.userHome, projectRoot: place.cwd };
  return { ...place, settings, search, find: (name) => findExternalAgent(`acp/${name}`, settings, search) };
}

test("a known agent is found on the PATH, but never in the project", () => {
  const { find } = machineWith({ programs: ["../bin/gemini", "bin/opencode"] });
  expect(find("gemini").program.command).toEqual(["gemini", "--acp"]);
  expect(() => find("opencode")).toThrow("npm install -g opencode-ai@");
  expect(() => find("constructor")).toThrow(/claude, codex, gemini, opencode.*externalAgents/);
});

test("the settings override single fields of a known agent, and another needs a command", () => {
  const { find } = machineWith({ user: { codex: { unmetered: true }, mine: {} }, programs: ["../bin/codex-acp"] });
  expect(find("codex")).toMatchObject({ isUnmetered: true, stopsAtCost: false, askingMode: "read-only" });
  expect(() => find("mine")).toThrow('externalAgents.mine needs a "command"');
});

test("a project's entry replaces the user's, if the project is trusted", () => {
  const layers = { user: { mine: { command: "a", args: ["1"] } }, project: { mine: { command: "b" } } };
  expect(machineWith(layers).settings.externalAgents).toEqual(layers.project);
  expect(machineWith({ ...layers, trusted: false }).settings.externalAgents).toEqual(layers.user);
});

test("Claude is told its budget, and to ignore an untrusted project's settings", () => {
  const { sessionMeta, stopsAtCost } = machineWith({ programs: ["../bin/claude-agent-acp"] }).find("claude");
  const optionsFor = (isProjectTrusted, maxCostUsd) => sessionMeta({ isProjectTrusted, maxCostUsd }).claudeCode.options;
  expect([stopsAtCost, optionsFor(false, 2), optionsFor(true, null)]).toEqual([
    true,
    { settingSources: [], maxBudgetUsd: 2 },
    {},
  ]);
});

test("a key that Covey has stored is not handed to a known agent", () => {
  const { program } = findExternalAgent("acp/codex", machineWith().settings);
  const variables = variablesOf(program, { OPENAI_API_KEY: "a", CODEX_API_KEY: "b" }, new Set(["OPENAI_API_KEY"]));
  expect(variables).toEqual({ CODEX_API_KEY: "b" });
});

test("the doctor lists the agents without starting them, and warns of a missing one that is set", () => {
  const m = machineWith({ user: { mine: { command: "gone" } }, programs: ["../bin/gemini"] });
  const { grade, lines } = checkExternalAgents(m.settings, m.search);
  expect([grade, lines.length, m.read("started")]).toEqual(["warning", 5, null]);
  expect(lines).toContain(`acp/gemini: ${m.path("../bin/gemini")}.`);
});
