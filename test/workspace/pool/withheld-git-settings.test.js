import { expect, test } from "vitest";
import { createRepositoryWorld } from "../../support/repository.js";
import { bash, delegate, GO, isolated } from "../../support/script.js";

const PASSWORD = "k3Jd9sLq0xZp7Vb2";

test.each([
  ["are withheld from a worktree's command if they hold a login", `https://me:${PASSWORD}@example.test/`, "count=0"],
  ["otherwise reach it", "https://example.test/", "count=1"],
])("git settings in the user's environment %s", async (_, url, expected) => {
  const child = [bash("echo count=$(git config --get-all my.url | grep -c example)")];
  const w = await createRepositoryWorld({ script: { main: [delegate(isolated("child"))], child } });
  w.env.GIT_CONFIG_PARAMETERS = `'my.url'='${url}'`;
  await w.cli("-p", GO, "--permission-mode", "auto");
  expect(JSON.stringify(w.model.of("child")[1].body)).toContain(expected);
});
