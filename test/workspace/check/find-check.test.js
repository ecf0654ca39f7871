import { chmodSync } from "node:fs";
import { expect, test } from "vitest";
import { projectCheck } from "../../../src/workspace/check/find-check.ts";
import { toRaw } from "../../../src/workspace/git/raw-path.ts";
import { scratch } from "../../support/folders.js";

const npm = (test, rest) => JSON.stringify({ scripts: { test }, ...rest });
const PYTEST = "-m pytest --continue-on-collection-errors --maxfail=0 -rfE";

/** Answers as git would for a tree with these files, which saves a repository for each case. */
function gitWith(files) {
  const entries = Object.entries(files);
  const modeOf = (text) => (text.startsWith("#!") ? 100755 : 100644);
  const listing = entries.map(([path, text], at) => `${modeOf(text)} blob ${at}\t${path}\0`).join("");
  return { run: async ([command, , oid]) => toRaw(command === "ls-tree" ? listing : entries[oid][1]) };
}

async function commandFor(files, subfolder = "", machine = { root: "/nowhere", env: { PATH: "" } }) {
  return (await projectCheck(gitWith(files), "tree", subfolder, machine))?.command ?? null;
}

test.each([
  ["npm test", { "package.json": `\uFEFF${npm("jest")}\r\n`, Makefile: "test:\n" }],
  ["pnpm test", { "package.json": npm("jest"), "pnpm-lock.yaml": "" }],
  ["yarn test", { "package.json": npm("jest"), "yarn.lock": "" }],
  ["yarn test", { "package.json": npm("jest", { packageManager: "yarn@4.1.0" }), "package-lock.json": "" }],
  ["npm test", { "package.json": npm("jest --watchAll=false") }],
  ["npm exec -c 'jest --ci'", { "package.json": npm("jest --watchAll --ci") }],
  ["npm exec -c 'vitest run'", { "package.json": npm("vitest watch") }],
  ["npm test --workspaces --if-present", { "package.json": '{"workspaces":["p/*"]}', "p/a/package.json": npm("jest") }],
  [`python3 ${PYTEST}`, { "pyproject.toml": "", "src/a/tests/test_a.py": "" }],
  [`python3 ${PYTEST}`, { "test_a.py": "" }],
  ["python3 -m unittest discover -s tests", { "tests/test_a.py": "import unittest\nclass A(unittest.TestCase): pass" }],
  ["cargo test --no-fail-fast", { "Cargo.toml": "[package]" }],
  ["cargo test --workspace --no-fail-fast", { "Cargo.toml": "\uFEFF[workspace]\r\n" }],
  ["go test ./...", { "go.mod": "" }],
  ["mvn test --batch-mode --fail-at-end", { "pom.xml": "" }],
  ["./mvnw test --batch-mode --fail-at-end", { "pom.xml": "", mvnw: "#!/bin/sh" }],
  ["gradle test --continue --no-daemon", { "build.gradle.kts": "" }],
  ["sh gradlew test --continue --no-daemon", { "settings.gradle": "", gradlew: "" }],
  ["make test --keep-going", { Makefile: "all:\r\ncheck test: all\r\n" }],
  ["make check --keep-going", { Makefile: "test := 1\ncheck:\n" }],
  ["npm test && go test ./...", { "package.json": npm("jest"), "go.mod": "" }],
  ["(cd ./api && go test ./...) && (cd ./web && npm test)", { "api/go.mod": "", "web/package.json": npm("jest") }],
])("finds %s", async (command, files) => {
  expect(await commandFor(files)).toBe(command);
});

test.each([
  ["npm's placeholder", { "package.json": npm('echo "Error: no test specified" && exit 1') }],
  ["a script that can only watch", { "package.json": npm("nodemon --exec mocha") }],
  ["a broken manifest", { "package.json": "{" }],
  ["Python without tests", { "pyproject.toml": "" }],
  ["a Makefile without the target", { Makefile: ".PHONY: test\nall:\n\techo test: no\n" }],
  ["an example", { "examples/go.mod": "" }],
])("finds no check in %s", async (_, files) => {
  expect(await commandFor(files)).toBeNull();
});

test("a session in a subfolder gets the nearest project's tests, with the root's package manager", async () => {
  const files = { "package.json": npm("turbo test"), "pnpm-lock.yaml": "", "p/it's é/package.json": npm("jest") };
  expect(await commandFor(files, "p/it's é/src")).toBe("cd './p/it'\\''s é' && pnpm test");
  expect(await commandFor(files, "docs")).toBe("pnpm test");
  expect(await commandFor({ "pom.xml": "", "a/pom.xml": "" }, "a")).toMatch(/^mvn /);
});

test("Python tests run in the project's environment, or else through the tool of its lock file", async () => {
  const place = scratch({ "a/.venv/pyvenv.cfg": "", "bin/uv": "", "bin/poetry": "" });
  for (const tool of ["uv", "poetry"]) chmodSync(`${place.cwd}/bin/${tool}`, 0o755);
  const machine = { root: place.cwd, env: { PATH: `${place.cwd}/bin` } };
  expect(await commandFor({ "a/pytest.ini": "" }, "a", machine)).toBe(`cd ./a && .venv/bin/python ${PYTEST}`);
  for (const tool of ["uv", "poetry"])
    expect(await commandFor({ "pytest.ini": "", [`${tool}.lock`]: "" }, "", machine)).toBe(
      `${tool} run python ${PYTEST}`,
    );
});
