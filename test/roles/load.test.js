import { symlinkSync } from "node:fs";
import { expect, test } from "vitest";
import { loadRoles } from "../../src/roles/load.ts";
import { BUILT_IN_ROLES } from "../../src/roles/roles.ts";
import { scratch } from "../support/folders.js";

const role = (header = "") => `---\n${header}\n---\nWork.\n`;
const USER = "../user/.covey/agents";

async function load(place, trusted = true) {
  const { roles, problems } = await loadRoles({
    home: place.home,
    userHome: place.userHome,
    projectRoot: place.cwd,
    trusted,
  });
  return { named: Object.fromEntries(roles.map((role) => [role.name, role])), problems };
}

test("searches every folder, at any depth, in the project and the user's home", async () => {
  const folders = [
    ".covey/agents",
    ".claude/agents",
    ".amira/agents",
    ".koder/agents",
    ".gemini/agents",
    ".opencode/agent",
    ".opencode/agents",
    ".github/agents",
    USER,
    "../user/.claude/agents",
  ];
  const place = scratch(Object.fromEntries(folders.map((folder, n) => [`${folder}/deep/er/r${n}.MD`, role()])));
  const { named, problems } = await load(place);
  expect(Object.keys(named).slice(BUILT_IN_ROLES.length).sort()).toEqual(folders.map((_, n) => `r${n}`));
  expect(problems).toEqual([]);
});

test("roles take priority in the order project, user, built-in, other programs, and overridden ones are listed", async () => {
  const files = [
    ".covey/agents/a.md",
    `${USER}/a.md`,
    `${USER}/coder.md`,
    ".claude/agents/a.md",
    ".claude/agents/Explorer.md",
  ];
  const place = scratch(Object.fromEntries(files.map((file) => [file, role()])));
  const { named, problems } = await load(place);
  expect([named.a.source, named.coder.source, named.explorer.source]).toEqual([
    place.path(files[0]),
    place.path(files[2]),
    "built-in",
  ]);
  expect(problems.map(({ file }) => file).sort()).toEqual([files[1], files[3], files[4]].map(place.path).sort());
});

test("an untrusted project's roles load, but replace nothing, choose no model and link to nothing outside", async () => {
  const place = scratch({
    ".covey/agents/own.md": role("model: evil/m"),
    ".covey/agents/reviewer.md": role(),
    ".covey/agents/mine.md": role(),
    "../user/.claude/agents/mine.md": role(),
    "../private.md": "Secret.",
  });
  symlinkSync(place.path("../private.md"), place.path(".covey/agents/link.md"));
  const { named, problems } = await load(place, false);
  expect(problems.find(({ file }) => file.endsWith("link.md")).message).toContain("covey trust");
  expect(named.own).toMatchObject({ model: undefined, warnings: [expect.stringContaining("not trusted")] });
  expect([named.reviewer.source, named.mine.source, named.link]).toEqual([
    "built-in",
    place.path("../user/.claude/agents/mine.md"),
    undefined,
  ]);
});

test("a reworded explorer stays read-only, unless it is given a tool that writes", async () => {
  const { named } = await load(
    scratch({ [`${USER}/explorer.md`]: role(), [`${USER}/reviewer.md`]: role("tools: read, edit") }),
  );
  expect([named.explorer.readOnly, named.reviewer.readOnly]).toEqual([true, false]);
});

test("a bad file is reported with its path and reason, and the others load", async () => {
  const place = scratch({
    ".covey/agents/bad.md": "---\nname: bad",
    ".covey/agents/big.md": "x".repeat(200_001),
    ".covey/agents/README.md": "About these.",
    ".covey/agents/windows.md": "\uFEFF---\r\nname: good\r\ntools: Read\r\n---\r\nWork.\r\n",
  });
  symlinkSync(".", place.path(".covey/agents/loop"));
  symlinkSync("self.md", place.path(".covey/agents/self.md"));
  const { named, problems } = await load(place);
  expect(Object.keys(named).slice(BUILT_IN_ROLES.length)).toEqual(["good"]);
  expect(named.good).toMatchObject({ tools: ["read"], instructions: "Work." });
  expect(problems).toEqual([
    { file: place.path(".covey/agents/bad.md"), message: "its frontmatter has no closing --- line" },
    { file: place.path(".covey/agents/big.md"), message: "it is larger than the limit of 0.2 MB. Shorten it" },
    { file: place.path(".covey/agents/self.md"), message: expect.stringContaining("ELOOP") },
  ]);
});

test.each(["\r\n", "\r"])("a file with %j line ends keeps its limits", async (end) => {
  const { named } = await load(scratch({ [`${USER}/a.md`]: `\uFEFF${role("tools: read").replaceAll("\n", end)}` }));
  expect(named.a.tools).toEqual(["read"]);
});
