// A new kind of agent needs only a driver. This one has no model: it runs its prompt as a shell command.
import { expect, test } from "vitest";
import { createRepositoryWorld } from "../support/repository.js";
import { delegate } from "../support/script.js";

function shellDriver(agent, store) {
  if (agent.record.spec.title !== "shell") return undefined;
  return {
    async turn({ environment, signal }) {
      const mail = store.inbox.pending(agent.record.id);
      store.inbox.markDelivered(mail);
      const isSentBack = mail.some(({ kind }) => kind === "rework");
      const command = isSentBack ? "touch mended; echo Mended." : store.inbox.lastPrompt(agent.record.id);
      let answer = "";
      const onOutput = (text) => {
        answer += text;
      };
      const running = await environment.exec(command, { signal, onOutput });
      const { code } = await running.ended;
      return code === 0 ? { state: "done", answer, note: null } : { state: "failed", answer, note: `Exit ${code}.` };
    },
  };
}

async function delegateToShell(prompt, options = {}) {
  const script = { main: [delegate({ title: "shell", prompt, isolation: "worktree" })] };
  const w = await createRepositoryWorld({ files: { a: "old\n" }, script, driverFor: shellDriver, ...options });
  const { agents } = await w.run();
  return { w, agent: agents[0], report: w.model.of("main")[1].news };
}

test("a new driver gets a worktree, a merge and a report", async () => {
  const { w, agent, report } = await delegateToShell("echo new > a; echo Worked in $PWD.");
  expect(agent).toMatchObject({ state: "done", filesChanged: ["a"], worktree: { outcome: "merged" } });
  expect(report).toContain(`Worked in ${agent.worktree.path}.`);
  expect([w.read("a"), agent.worktree.path === w.cwd]).toEqual(["new\n", false]);
});

test("a new driver's work is kept, and not merged, if it fails", async () => {
  const { w, agent } = await delegateToShell("echo new > a; false");
  expect([agent.state, agent.worktree.outcome, w.read("a")]).toEqual(["failed", "kept", "old\n"]);
});

test.each([
  ["a hook", { hooks: { SubagentStop: [{ hooks: [{ command: "test -f mended || exit 2" }] }] } }],
  ["the merge's check", { merge: { check: "grep -q old a || test -f mended" } }],
])("%s sends its work back", async (_, settings) => {
  const { w, report } = await delegateToShell("echo new > a", { settings });
  expect(report).toContain("Mended.");
  expect(w.files()).toEqual({ a: "new\n", mended: "" });
});

test("a new driver's commands are judged by the policy", async () => {
  const permissions = { mode: "auto", rules: [{ command: "rm", decision: "deny" }] };
  const { w, agent } = await delegateToShell("rm a", { settings: { permissions } });
  expect([agent.state, agent.note, w.read("a")]).toEqual([
    "failed",
    expect.stringMatching(/^Refused: the rule/),
    "old\n",
  ]);
});

test("a new driver's commands get no secret variables, and their output shows no secrets", async () => {
  const secret = "s3cr3t-9f27c41be0d85a63";
  const options = { env: { API_TOKEN: secret }, files: { a: secret } };
  const { report } = await delegateToShell('echo "<$API_TOKEN> <$(wc -c < a)>"; cat a', options);
  expect(report).toMatch(/<> <23>\n\[secret:\w+\]/);
});
