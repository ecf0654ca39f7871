import { expect, test } from "vitest";
import { keepGoingSteps } from "../../../src/workspace/check/keep-going.ts";

const stepsOf = (command, scripts = {}, scriptsBefore = scripts, files = {}) =>
  keepGoingSteps([command], async (path) =>
    path.endsWith("package.json")
      ? [scripts, scriptsBefore].map((one) => JSON.stringify({ scripts: one }))
      : ["", files[path] ?? ""],
  );

test.each([
  ["npm run lint && npm test", ["npm run lint", "npm test"]],
  ["cd web && tsc && CI=1 jest --bail 2>&1", ["cd web && tsc", "cd web && CI=1 jest 2>&1"]],
  ["node a.test.js && node test/b.js", ["node a.test.js", "node test/b.js"]],
  ["pytest -x -k 'a && b'", ["pytest -x -k 'a && b' --maxfail=0"]],
  ["cargo test -- --nocapture", ["cargo test --no-fail-fast -- --nocapture"]],
  ["cargo test --release", ["cargo test --no-fail-fast --release"]],
  ["tsc && dotnet test -c Release", ["tsc", "dotnet test -c Release"]],
  ["cargo test --profile release", ["cargo test --no-fail-fast --profile release"]],
  ["make -j4 lint test V=1", ["make --keep-going -j4 lint test V=1"]],
  ["make test", ["make --keep-going test"]],
  ["./mvnw verify", ["./mvnw --fail-at-end verify"]],
  ["gradle check", ["gradle --continue check"]],
  ["go test -failfast ./...", ["go test ./..."]],
])("`%s` is made to go on after a failure", async (command, steps) => {
  expect(await stepsOf(command)).toEqual(steps);
});

test.each([
  "./is-test-db.sh && npm test",
  "npm run lint && npm run reset-db && npm test",
  "npm test && ./deploy.sh",
  "npm test && ./deploy-test.sh",
  "npm test && sh tests/cleanup.sh",
  "./db-check.sh && npm test",
  "npm test && make check dist",
  "make test ship",
  "npm test && mvn verify deploy",
  "npm test && gradle check jib",
  "npm run build && npm test",
  "tsc && jest || true",
  "tsc && jest | tail",
  "if true; then tsc && jest; fi",
  "make test --keep-going",
  "cd ./a && cargo test --no-fail-fast",
  "python3 -m pytest --continue-on-collection-errors --maxfail=0 -rfE",
  "mvn test --batch-mode --fail-at-end",
  "npm test",
])("`%s` is left as it is", async (command) => {
  expect(await stepsOf(command)).toBeNull();
});

test("a package's scripts are taken apart, unless the work changes them", async () => {
  const scripts = { pretest: "eslint .", test: "mocha -b" };
  expect(await stepsOf("cd ./web && pnpm test", scripts)).toEqual([
    expect.stringMatching(/^cd .\/web && npm exec -c 'eslint .'$/),
    expect.stringMatching(/^cd .\/web && npm exec -c '?mocha'?$/),
  ]);
  expect(await stepsOf("npm test", scripts, { test: "mocha -b" })).toBeNull();
});

const withFiles = (command, files, scripts = {}) => stepsOf(command, scripts, scripts, files);

test.each([
  ["tsc && ./test.sh", { "test.sh": "jest\nkubectl apply -f ." }],
  ["cd web && tsc && sh test.sh", { "web/test.sh": "git push origin main" }],
  ["tsc && sh test/run", { "test/run": '. "$(dirname "$0")/last.sh"', "test/last.sh": "scp out host:" }],
  ["tsc && ./test.sh", { "test.sh": "ctest -C Release\nmake release" }],
  ["tsc && ./test.sh", { "test.sh": "cargo publish --profile release" }],
  ["tsc && ./test.sh", { "test.sh": "dotnet pack -c Release\ndotnet nuget push out/a.nupkg" }],
  ["tsc && ./test.sh", { "test.sh": "jest\nnpx semantic-release" }],
  ["tsc && ./test.sh", { "test.sh": 'sh "$HERE/last.sh"', "last.sh": "ssh host restart" }],
  ["tsc && ./check.sh", { "check.sh": "npm run finish" }, { finish: "npm publish" }],
  ["tsc && npm run lint", {}, { lint: "eslint .", postlint: "./deploy.sh" }],
  ["tsc && node test.js", { "test.js": 'require("child_process").execSync("vercel deploy")' }],
  ["make check", { Makefile: "check: unit ship\nunit:\n\tjest\nship:\n\trsync -a out host:\n" }],
  ["npm test", { "test.sh": "npm publish" }, { test: "tsc && ./test.sh" }],
])("`%s` is left as it is if a script that it runs acts elsewhere", async (command, files, scripts) => {
  expect(await withFiles(command, files, scripts)).toBeNull();
});

test.each([
  ["tsc && ./test.sh", { "test.sh": "#!/usr/bin/env bash\n# Run before a deploy.\ncargo test --release\n./test.sh" }],
  ["tsc && ./test.sh", { "test.sh": "cmake -DCMAKE_BUILD_TYPE=Release .\nctest -C Release\nswift test -c release" }],
  ["tsc && node test.js", { "test.js": 'test("upload", () => list.push(publish()))' }],
  ["tsc && npm run lint", {}, { lint: "eslint .", deploy: "vercel deploy" }],
  ["tsc && make check", { Makefile: "check: unit\nunit:\n\tjest\nship: check\n\trsync -a out host:\n" }],
])("`%s` goes on after a failure if its scripts only judge", async (command, files, scripts) => {
  expect(await withFiles(command, files, scripts)).toHaveLength(2);
});

test("only a few files are read for a script that names very many", async () => {
  const script = Array.from({ length: 1000 }, (_, at) => `sh test/${at}.sh`).join("\n");
  let reads = 0;
  const read = async (path) => {
    reads++;
    return [path === "test.sh" ? script : ""];
  };
  expect(await keepGoingSteps(["tsc && ./test.sh"], read)).toBeNull();
  expect(reads).toBeLessThan(50);
});
