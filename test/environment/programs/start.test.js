// An external agent's program, as `startProgram` runs it. The programs here are shell scripts.
import { once } from "node:events";
import { chmodSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { findExternalAgent } from "../../../src/drivers/acp/external-agents.ts";
import { DEFAULT_SETTINGS } from "../../../src/settings/schema.ts";
import { fakeInternet, hostRule } from "../../support/internet.js";
import { lingerer } from "../../support/processes.js";
import { createRepositoryWorld } from "../../support/repository.js";
import { requireSandbox } from "../../support/sandbox.js";
import { delegate, GO, isolated } from "../../support/script.js";
import { wrapBwrap } from "../../support/stand-ins.js";

const NO_BWRAP = 'echo "bwrap: setting up uid map: Permission denied" >&2; exit 1';

/** A world whose child runs `script` as the agent `name`. `drive` gets a function that starts it. */
async function worldWith(script, { name = "mine", agent, task, settings, drive = readAll, ...options } = {}) {
  const seen = {};
  const externalAgents = { [name]: { command: "../bin/agent", args: [], ...agent } };
  const { program } = findExternalAgent(`acp/${name}`, { ...DEFAULT_SETTINGS, externalAgents });
  const turn =
    (id, store) =>
    async ({ environment, signal }) => {
      store.inbox.markDelivered(store.inbox.pending(id));
      await drive(() => environment.startProgram(program, signal), seen).catch((error) => {
        seen.refusal = error.message;
      });
      return { state: "done", answer: seen.output ?? "Nothing.", note: null };
    };
  const w = await createRepositoryWorld({
    files: { a: "old\n" },
    ...options,
    settings: { externalAgents, ...settings },
    script: { main: [delegate(isolated("child", task))] },
    driverFor: ({ record }, store) => (record.parent ? { turn: turn(record.id, store) } : undefined),
  });
  w.write("../bin/agent", `#!/bin/bash\n${script}\n`);
  chmodSync(w.path("../bin/agent"), 0o755);
  return { w, seen };
}

async function readAll(start, seen) {
  const server = await start();
  seen.output = await text(server.stdout);
  seen.ended = await server.ended;
}

async function serve(answer) {
  const server = createServer((_, response) => response.end(answer)).listen(0, "127.0.0.1");
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, "listening");
  return server;
}

describe("in the sandbox", () => {
  beforeEach(({ skip, task }) => {
    skip(process.platform !== "linux", "these look at Linux's sandbox");
    requireSandbox({ skip, task });
  });

  test("even in auto mode it writes only to its worktree, its temp folder and its state, which lasts", async () => {
    const places = "a /tmp/x $XDG_STATE_HOME/x ~/.mine/agent.log ~/.mine/settings.json ~/x ~/.covey/x .git";
    const { w, seen } = await worldWith(
      `cat $XDG_STATE_HOME/x && exit; for f in ${places}; do echo new > $f && echo -n y || echo -n n; done`,
      {
        agent: { state: ["~/.mine"] },
        async drive(start, seen) {
          await readAll(start, seen);
          seen.first = seen.output;
          await readAll(start, seen);
        },
      },
    );
    for (const name of ["settings.json", "agent.log"]) w.write(`../user/.mine/${name}`, "{}");
    await w.run();
    expect([seen.first, seen.output, w.read("a")]).toEqual(["yyyynnnn", "new\n", "new\n"]);
  });

  test("it finds a script in /tmp that a shell's argument names", async () => {
    const folder = mkdtempSync("/tmp/covey-agent-");
    onTestFinished(() => rmSync(folder, { recursive: true }));
    writeFileSync(`${folder}/agent`, "echo ran");
    const { w, seen } = await worldWith("", { agent: { command: "sh", args: ["-c", `exec sh ${folder}/agent`] } });
    await w.run();
    expect(seen.output).toBe("ran\n");
  });

  test("a read-only one cannot write to the project", async () => {
    const task = { role: "explorer", isolation: "none" };
    const { w, seen } = await worldWith("echo new > a; touch $XDG_STATE_HOME/x && cat a", { task });
    await w.run();
    expect([seen.output, w.read("a")]).toEqual(["old\n", "old\n"]);
  });

  test("it gets its own log-in and keys and no others, and plants nothing in the user's folder", async () => {
    const secret = "tok-9f27c41be0d85a63f1";
    const { w, seen } = await worldWith(
      `cd $CLAUDE_CONFIG_DIR; cat .credentials.json settings.json ~/.codex/auth.json ~/.ssh/id ~/.covey/settings.json
      echo " $ANTHROPIC_API_KEY,$OPENAI_API_KEY,$MOCK_KEY,$GH_TOKEN,$PASSED,$MY_TOKEN"
      echo renewed > .credentials.json; echo hook > settings.json; mkdir commands ~/.claude/commands`,
      {
        name: "claude",
        agent: { env: { MY_TOKEN: secret, PASSED: `$\{NPM_TOKEN}` } },
        env: { ANTHROPIC_API_KEY: "own", OPENAI_API_KEY: "other", GH_TOKEN: "other", NPM_TOKEN: "named" },
      },
    );
    const users = { ".claude/.credentials.json": "login", ".claude/settings.json": "{}", ".codex/auth.json": "no" };
    for (const [name, content] of Object.entries({ ...users, ".ssh/id": "no" })) w.write(`../user/${name}`, content);
    await w.run();
    expect(seen.output).toBe(`login{} own,,,,named,${secret}\n`);
    expect(w.model.of("main")[1].news).toMatch(/named,\[secret:/);
    expect(readdirSync(w.path("../user/.claude"))).toEqual([".credentials.json", "settings.json"]);
    expect(Object.keys(users).map((name) => w.read(`../user/${name}`))).toEqual(["renewed\n", "{}", "no"]);
  });

  test("it reaches its provider and what the rules allow, and asks about other hosts", async () => {
    const [provider, other] = [await serve("ok "), await serve("other ")];
    const [own, users] = [provider, other].map((server) => `http://127.0.0.1:${server.address().port}`);
    const hosts = ["own", "ruled", "denied", "asked"].map((name) => `http://${name}.example`).join(" ");
    const rules = [hostRule("ruled.example"), hostRule("denied.example", "deny")];
    const { w, seen } = await worldWith(
      `for url in $BASE_URL ${users} ${hosts}; do curl -sf $url || echo -n "no "; done`,
      {
        agent: { env: { BASE_URL: `${own}/v1` }, hosts: ["own.example", "denied.example"] },
        settings: { permissions: { mode: "auto", rules } },
        internet: fakeInternet([provider, other]),
      },
    );
    const approve = vi.fn(async () => "deny");
    await w.run(GO, { approve });
    expect(seen.output).toBe("ok no ok ok no no ");
    expect(approve.mock.calls.map(([{ host }]) => host)).toEqual(["asked.example:80"]);
  });

  test.each([
    ["gemini", "play.googleapis.com", []],
    ["codex", "github.com", ["github.com:80"]],
  ])("%s's own call of %s is blocked without a question or a report", async (name, host, asked) => {
    const { w, seen } = await worldWith(`curl -sf http://${host}; echo $?; read; curl -sf http://${host}`, {
      name,
      internet: fakeInternet([]),
      async drive(start, seen) {
        const server = await start();
        seen.status = String(await once(server.stdout, "data"));
        seen.atStart = server.sandbox.takeBlocks();
        server.sandbox.endStartUp();
        server.write("\n");
        await server.ended;
        seen.later = server.sandbox.takeBlocks();
      },
    });
    const approve = vi.fn(async () => "deny");
    const { refused } = await w.run(GO, { approve });
    expect(seen).toEqual({ status: "22\n", atStart: [], later: asked.map((to) => expect.stringContaining(to)) });
    expect([approve.mock.calls.map(([request]) => request.host), refused.length]).toEqual([asked, asked.length]);
  });

  test.each([
    [false, ""],
    [true, "{}23"],
  ])("the project's agent settings show only if it is trusted (%s), and merge unchanged", async (trust, output) => {
    const files = { ".claude/settings.json": "{}", ".codex/config.toml": "2", "opencode.json": "3" };
    const { w, seen } = await worldWith(
      `cat ${Object.keys(files).join(" ")}; touch made; git add -A; git commit -qm Made`,
      { files },
    );
    const { agents } = await w.run(GO, { trust });
    expect([seen.output, agents[0].filesChanged, w.files()]).toEqual([output, ["made"], { ...files, made: "" }]);
  });

  test("a detached process ends with it, and the end of its error output is told", async () => {
    const script = "setsid env -i flock $XDG_STATE_HOME/lock sleep 600 &> /dev/null &";
    const { w, seen } = await worldWith(
      `flock -n $XDG_STATE_HOME/lock echo free; ${script}
      while flock -n $XDG_STATE_HOME/lock true; do :; done; echo broken >&2; exit 3`,
      { drive: (start, seen) => readAll(start, seen).then(() => readAll(start, seen)) },
    );
    await w.run();
    expect([seen.output, seen.ended]).toEqual(["free\n", "It exited with 3. broken"]);
  });

  test("a state folder that holds the home folder is not opened", async () => {
    const { w, seen } = await worldWith("echo ran", { agent: { state: ["~/.."] } });
    await w.run();
    expect([seen.output, seen.ended]).toEqual(["", expect.stringContaining("externalAgents.mine.state names")]);
  });

  test('"require" refuses it where no sandbox works, also in auto mode', async () => {
    const { w, seen } = await worldWith("echo ran", { settings: { sandbox: "require" } });
    wrapBwrap(w, NO_BWRAP);
    await w.run();
    expect(seen).toEqual({ refusal: expect.stringContaining('"require"') });
  });
});

describe("with no sandbox", () => {
  const off = (mode = "auto") => ({ sandbox: "off", permissions: { mode } });

  test.each([
    ["in edits mode", { settings: off("edits") }],
    ["if it is read-only", { settings: off(), task: { role: "explorer" } }],
  ])("it does not start unasked %s", async (_, options) => {
    const { w, seen } = await worldWith("echo ran", options);
    await w.run();
    expect(seen).toEqual({ refusal: expect.stringContaining("nobody is here to approve it") });
  });

  test.each([
    ["mine", { refusal: expect.stringMatching(/\.claude\/settings\.json.*covey trust/) }],
    ["claude", { output: "ran\n", ended: "It exited with 0." }],
  ])("in an untrusted project with hooks, only an agent that can switch them off starts (%s)", async (name, wanted) => {
    const { w, seen } = await worldWith("echo ran", {
      name,
      settings: off(),
      files: { ".claude/settings.json": "{}" },
    });
    await w.run();
    expect(seen).toEqual(wanted);
  });

  test("a missing program is told in how it ended", async () => {
    const { w, seen } = await worldWith("", { agent: { command: "no-such-agent" }, settings: off() });
    await w.run();
    expect(seen.ended).toMatch(/no-such-agent was not found.*externalAgents\.mine\.command/);
  });

  test("the agent's end stops it and its detached processes, even one without its variables", async ({ skip }) => {
    skip(process.platform !== "linux", "this needs setsid");
    const [orphan, bare] = [await lingerer(), await lingerer()];
    const drive = (start) => start().then(() => Promise.all([orphan.started, bare.started]));
    const script = `(setsid ${orphan.command} &); setsid env -i ${bare.command} & wait`;
    const { w } = await worldWith(script, { settings: off(), drive });
    await w.run();
    expect([await orphan.died, await bare.died]).toEqual([true, true]);
  });
});
