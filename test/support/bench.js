import { join } from "node:path";
import { onTestFinished } from "vitest";
import { Http } from "../../src/base/http.ts";
import { randomId } from "../../src/base/ids.ts";
import { CommandExecutor } from "../../src/environment/exec.ts";
import { asProcessGroupLeader, Processes } from "../../src/process/processes.ts";
import { WithheldNotes } from "../../src/process/withheld-note.ts";
import { SecretFiles } from "../../src/secrets/secret-files.ts";
import { Secrets } from "../../src/secrets/secrets.ts";
import { BUILT_IN_TOOLS } from "../../src/tools/built-in.ts";
import { ChangeTracker } from "../../src/tools/change-tracker.ts";
import { RecentOverwrites } from "../../src/tools/files/recent-overwrites.ts";
import { SeenFiles } from "../../src/tools/files/seen-files.ts";
import { SavedOutputs } from "../../src/tools/output.ts";

/** One agent's tools in a scratch place, with no model and no policy. */
export function benchIn({ cwd, userHome, home }, overrides = {}) {
  const secrets = overrides.secrets ?? new Secrets();
  const bench = {
    agent: "a",
    cwd,
    userHome,
    signal: new AbortController().signal,
    outputLimit: () => 30_000,
    seen: new SeenFiles(),
    changes: new ChangeTracker(userHome),
    overwrites: new RecentOverwrites(),
    jobs: [],
    saved: new SavedOutputs(join(home, "output"), randomId),
    processes: new Processes(randomId(), { PATH: process.env.PATH, HOME: userHome }),
    http: new Http(),
    secrets,
    secretFiles: new SecretFiles(secrets, cwd, userHome, {}),
    exec: (command, { onOutput, permit }) =>
      new CommandExecutor(bench).exec(command, { ...bench, onOutput, origin: { kind: "agent", agent, permit } }),
    recordWrite: (_, write) => write(),
    realPathOf: (path) => path,
    isSuspended: () => false,
    hasTool: () => true,
    mayRead: () => true,
    ...overrides,
  };
  const agent = {
    confine: async (command) => ({ argv: ["bash", "-c", asProcessGroupLeader(command)] }),
    credentialFiles: () => [],
    withheldNotes: new WithheldNotes(bench.processes),
  };
  onTestFinished(() => {
    bench.processes.killAll();
    return bench.http.close();
  });
  async function use(name, input) {
    const tool = BUILT_IN_TOOLS.find((known) => known.name === name);
    return tool.run(tool.parameters.parse(input), bench, "key", { isApprovedByUser: false });
  }
  return { ...bench, use, text: async (name, input) => (await use(name, input)).text };
}
