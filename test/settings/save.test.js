import { linkSync, readdirSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { expect, test, vi } from "vitest";
import { saveUserRule, saveUserSetting } from "../../src/settings/save.ts";
import { scratch } from "../support/folders.js";

const disk = vi.hoisted(() => ({ onTruncate() {}, readOnlyFolder: null }));
vi.mock("node:fs", async (original) => {
  const fs = await original();
  function truncateSync(...args) {
    disk.onTruncate();
    fs.truncateSync(...args);
  }
  function writeFileSync(path, content, options) {
    if (options?.flag === "wx" && dirname(path) === disk.readOnlyFolder)
      throw Object.assign(new Error("read-only"), { code: "EACCES" });
    fs.writeFileSync(path, content, options);
  }
  return { ...fs, truncateSync, writeFileSync };
});

test("saving a rule keeps the file's BOM, line ends and tabs", () => {
  const place = scratch({ "settings.json": '\uFEFF{\r\n\t"model": "a/b"\r\n}\r\n' });
  saveUserRule(place.cwd, { command: "ls", decision: "allow" });
  const text = readFileSync(place.path("settings.json"), "utf8");
  expect(text).toMatch(/^\uFEFF\{\r\n\t"model".*\r\n\t\t"rules".*"ls"/s);
  expect(text).not.toMatch(/[^\r]\n/);
});

test("a settings file in a read-only folder can be changed", () => {
  const place = scratch({ "settings.json": "{}" });
  disk.readOnlyFolder = place.cwd;
  saveUserSetting(place.cwd, ["model"], "a/b");
  expect(JSON.parse(readFileSync(place.path("settings.json"), "utf8"))).toEqual({ model: "a/b" });
});

test("a settings file that is changed in place has a copy until it is whole again", () => {
  const old = '{ "model": "a/long-name" }';
  const place = scratch({ "settings.json": old });
  linkSync(place.path("settings.json"), place.path("link"));
  const copies = [];
  disk.onTruncate = () => copies.push(readFileSync(place.path("settings.json.before-change"), "utf8"));
  saveUserSetting(place.cwd, ["model"], "a/b");
  expect(copies).toEqual([old]);
  expect(JSON.parse(readFileSync(place.path("link"), "utf8"))).toEqual({ model: "a/b" });
  expect(readdirSync(place.cwd)).not.toContain("settings.json.before-change");
});
