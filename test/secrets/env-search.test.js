import { readdirSync } from "node:fs";
import { relative } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { changeStampOf } from "../../src/base/change-stamp.ts";
import { EnvSearch } from "../../src/secrets/env-search.ts";
import { SecretFiles } from "../../src/secrets/secret-files.ts";
import { Secrets } from "../../src/secrets/secrets.ts";
import { scratch } from "../support/folders.js";
import { call, GO, say } from "../support/script.js";
import { createWorld } from "../support/world.js";

vi.mock("node:fs", async (original) => {
  const fs = await original();
  return { ...fs, readdirSync: vi.fn(fs.readdirSync) };
});

test("a prepared search for env files finds those made since, and reads only the folders that changed", async () => {
  const { cwd, write } = scratch({ "a/.env": "", "b/c/file": "" });
  await vi.waitUntil(() => ["", "/a", "/b", "/b/c"].every((folder) => changeStampOf(cwd + folder)));
  const search = new EnvSearch(cwd);
  await search.prepare();
  write("b/c/new/.env", "");
  readdirSync.mockClear();
  expect(search.files().map((file) => relative(cwd, file))).toEqual(["a/.env", "b/c/new/.env"]);
  expect(readdirSync.mock.calls.map(([folder]) => relative(cwd, folder))).toEqual(["b/c", "b/c/new"]);
});

test("preparing a long search lets other work through, and ends once the search itself has run", async () => {
  const { cwd } = scratch({ "a/.env": "", "b/.env": "" });
  let now = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => (now += 100));
  onTestFinished(() => clock.mockRestore());
  const search = new EnvSearch(cwd);
  readdirSync.mockClear();
  const preparing = search.prepare();
  expect(readdirSync).toHaveBeenCalledTimes(1);
  expect(search.files()).toHaveLength(2);
  readdirSync.mockClear();
  await preparing;
  expect(readdirSync).not.toHaveBeenCalled();
});

test("a folder that has only just changed has no stamp, since a further change could get the same time", () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => vi.useRealTimers());
  expect(changeStampOf(scratch({}).cwd)).toBeNull();
});

test("an env file that the user adds to a subfolder between prompts is known at the next tool call", async () => {
  const [read, key] = [call("read", { path: "server.log" }), "dummy7Kq2Xv9Lp4Rt8Zw1Bn6"];
  const w = await createWorld({ script: { main: [read, say("Read."), read] }, files: { "server.log": "" } });
  const session = await w.open();
  await session.run(GO);
  w.write("api/deep/.env", `API_KEY=${key}\n`);
  w.write("server.log", `Signed in with ${key}\n`);
  await session.run("Read it again.");
  expect(w.model.of("main").at(-1).results.at(-1)).toMatch(/Signed in with \[secret:/);
});

test("a printed secret is looked for in every folder, also in one that could not be listed before", async () => {
  const line = "API_KEY=dummy7Kq2Xv9Lp4Rt8Zw1Bn6";
  const { cwd } = scratch({ "api/.env": line });
  await vi.waitUntil(() => changeStampOf(cwd));
  const secrets = new Secrets();
  const files = new SecretFiles(secrets, cwd, scratch({}).cwd, {});
  readdirSync.mockImplementationOnce(() => {
    throw new Error("EMFILE");
  });
  await files.prepare();
  files.watchCommand(cwd, "make")(line);
  expect(secrets.redact(line)).toMatch(/^API_KEY=\[secret:/);
});
