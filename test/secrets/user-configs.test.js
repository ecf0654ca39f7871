import { expect, test, vi } from "vitest";
import { SecretFiles } from "../../src/secrets/secret-files.ts";
import { Secrets } from "../../src/secrets/secrets.ts";
import { scratch } from "../support/folders.js";
import { bash, call } from "../support/script.js";
import { createWorld } from "../support/world.js";

test("the logins in git's settings and a shell's start-up file are hidden, and the rest is shown", async () => {
  const w = await createWorld({
    script: { main: ["~/.gitconfig", "~/.bashrc"].map((path) => call("read", { path })) },
  });
  const ordinary = ['export PATH="$HOME/bin:$PATH"', "export GH_TOKEN=$(gh auth token)", "export EDITOR=vim"];
  w.write(
    "../user/.gitconfig",
    '[http]\n\tproxy = http://me:dummyG7777777x@127.0.0.1:9\n[url "https://dummy7Kq2Xv9Lp4Rt8Zw1Bn6@g.test/"]\n\tinsteadOf = https://g.test/\n',
  );
  w.write("../user/.bashrc", ["export MY_API_TOKEN=dummyQ99999999x", ...ordinary].join("\n"));
  await w.run();
  const shown = w.model
    .of("main")
    .flatMap(({ results }) => results)
    .join("\n");
  expect(shown).not.toContain("dummy");
  for (const line of [...ordinary, "insteadOf = https://g.test/"]) expect(shown).toContain(line);
});

test("read and grep hide the logins in the settings of package managers and fish, wherever variables put them", async () => {
  const files = {
    "../user/cargo-home/config.toml": '[registries.corp]\ntoken = "dummyA1111111x"\n',
    "../user/.config/uv/uv.toml": '[[index]]\nurl = "https://me:dummyB2222222x@pypi.test/simple"\n',
    "../user/.config/go/env": "GOPROXY=https://me:dummyC3333333x@go.test,direct\n",
    "../user/.config/fish/config.fish": "set -gx MY_TOKEN dummyD4444444x\nset -x GH_TOKEN (gh auth token)\n",
    "../user/.config/fish/conf.d/work.fish": "set --export --global WORK_API_KEY 'dummyE5555555x'\n",
    "../user/.config/fish/fish_variables": "SETUVAR --export NPM_TOKEN:dummyF6666666x\n",
    "bunfig.toml": 'registry = { token = "dummyG7777777x", url = "https://npm.test" }\n',
    "../user/.gradle/init.d/corp.gradle": "credentials { password 'dummyH8888888x' }\n",
    "web/.npmrc": "//npm.test/:_authToken=dummyI9999999x\n",
  };
  const reads = Object.keys(files).map((path) => ["read", { path }]);
  const steps = [call("grep", { pattern: "authToken" }), call("grep", { pattern: ".", path: "~/.config" })];
  const w = await createWorld({ script: { main: [...steps, bash("cat api/.npmrc"), { calls: reads }] } });
  w.env.CARGO_HOME = w.path("../user/cargo-home");
  for (const [path, text] of Object.entries(files)) w.write(path, text);
  w.write("api/.npmrc", "//npm.test/:_authToken=dummyJ1212121x\n");
  await w.run();
  const { results } = w.model.of("main").at(-1);
  expect(results.filter((text) => !text.includes("[secret:"))).toEqual([]);
  expect(w.model.requests.flatMap((request) => request.results).join()).not.toContain("dummy");
  expect(results.join()).toContain("GH_TOKEN (gh auth token)");
});

test("calls that are made together share one look at the settings, and a later call sees what has changed", async () => {
  const [place, secrets] = [scratch(), new Secrets()];
  const files = new SecretFiles(secrets, place.cwd, place.userHome, {});
  const callAfterSaving = (token) => {
    place.write(`${place.userHome}/.bashrc`, `export MY_API_TOKEN=${token}`);
    files.watchPath(place.cwd, "a.js");
    return secrets.redact(token);
  };
  expect(callAfterSaving("dummyQ99999999x")).toMatch(/^\[secret:/);
  await null;
  expect(callAfterSaving("dummyR8888888888x")).toMatch(/^\[secret:/);
  const add = vi.spyOn(secrets, "add");
  callAfterSaving("dummyS777777777777x");
  expect(add).not.toHaveBeenCalled();
});
