import { describe, expect, test } from "vitest";
import { withheldVariables } from "../../src/process/withheld-variables.ts";
import { createRepositoryWorld } from "../support/repository.js";
import { bash, call, delegate, isolated } from "../support/script.js";
import { createWorld, KEY } from "../support/world.js";

const TOKEN = "tok_q7Zp3Kx9Vb2Nw8Rt5Ly1Hd6F";
const env = { DEPLOY_TOKEN: TOKEN, DB_PASSWORD: "shop", REGION: "north" };
const SHOW = bash('echo "$DEPLOY_TOKEN,$DB_PASSWORD,$REGION,$MOCK_KEY" > seen');

function passed(variables, passEnv = []) {
  const { always, unlessApproved } = withheldVariables(variables, { keyVariables: ["OPENAI_API_KEY"], passEnv });
  return JSON.parse(JSON.stringify({ ...variables, ...always, ...unlessApproved }));
}

test("secret-looking variables are withheld, by name or by value", () => {
  const names = `GITHUB_TOKEN AWS_SECRET_ACCESS_KEY AWS_ACCESS_KEY_ID PGPASSWORD MYSQL_PWD npm_config__authToken
    OP_SESSION_work SENTRY_DSN OPENAI_API_KEY`.split(/\s+/);
  const byValue = {
    DATABASE_URL: "postgres://me:password@db/shop",
    GOOGLE_APPLICATION_CREDENTIALS: "/etc/shop/account.json",
    ROBOT: `ghp_${"a1".repeat(18)}`,
  };
  expect(passed({ ...Object.fromEntries(names.map((name) => [name, "secret"])), ...byValue })).toEqual({});
});

test("variables that ordinary work needs are passed", () => {
  const ordinary = {
    PATH: "/usr/bin:/opt/keys/bin",
    PWD: "/srv/shop",
    OLDPWD: "/srv",
    SSH_AUTH_SOCK: "/run/agent",
    XAUTHORITY: "/run/x",
    GIT_ASKPASS: "/usr/bin/askpass",
    GIT_AUTHOR_NAME: "Somebody",
    GIT_CONFIG_KEY_0: "http.extraheader",
    GIT_CONFIG_VALUE_0: `Authorization: Bearer ${TOKEN}`,
    HTTPS_PROXY: "http://me:hunter2@proxy.test",
    TOKENIZERS_PARALLELISM: "false",
    MAX_TOKENS: "4096",
    PASSWORD_STORE_DIR: "/srv/store",
    GITHUB_SHA: "9f27c41be0d85a639f27c41be0d85a639f27c41b",
    LS_COLORS: "di=01;34:*.key=00;35:*.pass=38;5;9",
  };
  expect(passed(ordinary)).toEqual(ordinary);
});

test("a private registry's address stays, without its login", () => {
  expect(passed({ PIP_INDEX_URL: `https://me:${TOKEN}@packages.test/simple` })).toEqual({
    PIP_INDEX_URL: "https://packages.test/simple",
  });
});

test("passEnv takes patterns, but a provider's key only by its name", () => {
  const variables = { OPENAI_API_KEY: "a", OPENAI_WEBHOOK_SECRET: "b", MY_OPENAI_TOKEN: "c" };
  expect(passed(variables, ["OPENAI_*"])).toEqual({ OPENAI_WEBHOOK_SECRET: "b" });
  expect(passed(variables, ["OPENAI_API_KEY"])).toEqual({ OPENAI_API_KEY: "a" });
});

describe("a command", () => {
  const rules = [{ command: "echo", decision: "allow" }];
  const approve = async () => "always";
  test.each([
    ["in auto mode gets no secret", {}, {}, ",,north,"],
    ["that a rule allows gets none", { permissions: { mode: "edits", rules } }, {}, ",,north,"],
    ["gets those in passEnv", { passEnv: ["DB_PASSWORD", "MOCK_KEY"] }, {}, `,shop,north,${KEY}`],
    [
      "that the user approved gets all but the keys",
      { permissions: { mode: "ask" } },
      { approve },
      `${TOKEN},shop,north,`,
    ],
  ])("%s", async (_, settings, options, expected) => {
    const w = await createWorld({ env, settings, script: { main: [SHOW, SHOW] } });
    await w.run(undefined, options);
    expect(w.read("seen")).toBe(`${expected}\n`);
  });

  test("gets no secret variables through an untrusted project's passEnv", async () => {
    const w = await createWorld({
      env,
      files: { ".covey/settings.json": { passEnv: ["*"] } },
      script: { main: [SHOW] },
    });
    await w.run();
    expect(w.read("seen")).toBe(",,north,\n");
  });
});

test("a hook, which the user wrote, gets the secret variables", async () => {
  const hooks = { SessionStart: [{ hooks: [{ command: "echo $DB_PASSWORD > seen" }] }] };
  const w = await createWorld({ env, settings: { hooks } });
  await w.run();
  expect(w.read("seen")).toBe("shop\n");
});

test("the result names what was withheld, where the command may have needed it", async () => {
  const BOTH = "DEPLOY_TOKEN, DB_PASSWORD";
  const steps = [
    [bash("grep nothing /dev/null"), undefined],
    [bash("sh -c 'echo 2 tests failed; exit 1'"), BOTH],
    [bash("sh -c 'echo 1 test failed; exit 1'"), undefined],
    [bash("sh -c 'echo 401 Unauthorized; exit 1'"), BOTH],
    [bash("sh silent.sh"), BOTH],
    [bash("sh strict.sh"), "DB_PASSWORD"],
    [bash("echo $DEPLOY_TOKEN"), "DEPLOY_TOKEN"],
    [bash("echo set DEPLOY_TOKEN"), undefined],
    [bash("sh strict.sh", { background: true }), undefined],
    [call("job", { action: "output", wait: 60 }), "DB_PASSWORD"],
  ];
  const files = { "silent.sh": 'test -n "$DB_PASSWORD"', "strict.sh": "set -u; echo $DB_PASSWORD" };
  const w = await createWorld({ env, files, script: { main: steps.map(([step]) => step) } });
  await w.run();
  const named = w.model
    .of("main")
    .map(({ results }) => /from this command: (.*)\. If .*"passEnv"/.exec(results[0])?.[1]);
  expect(named.slice(1)).toEqual(steps.map(([, names]) => names));
});

test("merge.check, which runs a model's code, gets no secret variables, and its failure says so", async () => {
  const w = await createRepositoryWorld({
    env,
    files: { a: "old" },
    settings: { merge: { check: 'test ! -e b || test -n "$DB_PASSWORD"', repairs: 0 } },
    script: { main: [delegate(isolated("child"))], child: [call("write", { path: "b", content: "new" })] },
  });
  await w.run();
  expect(w.model.of("main")[1].news).toContain("withheld secret variables from this command: DB_PASSWORD.");
});
