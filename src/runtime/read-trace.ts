import { isAbsolute } from "node:path";
import { projectRoot } from "../base/paths.ts";
import type { Trace } from "../contract/trace.ts";
import { Processes } from "../process/processes.ts";
import { SecretFiles } from "../secrets/secret-files.ts";
import { secretsIn, tokensIn } from "../secrets/variable-values.ts";
import type { History } from "../session/history.ts";
import { DEFAULT_SETTINGS, type Settings } from "../settings/schema.ts";
import type { Services } from "./services.ts";
import { guardSecrets, settingsAt } from "./without-session.ts";

/** Adds each agent's diff to a stored trace. Checkpoints hold files exactly, so their secrets must be hidden here. */
export async function withChanges(services: Services, trace: ReturnType<History["trace"]>): Promise<Trace> {
  const { store, secrets, userHome, env, newId } = services;
  const { session, cwd } = trace;
  guardSecrets(services, settingsOrDefaults(services, cwd), new Processes(newId(), env));
  const { ChangeReader } = await import("../checkpoints/change-reader.ts");
  const secretFiles = new SecretFiles(secrets, cwd, userHome, services.env);
  // With --branch, the session's files were in the branch's folder. A place that is no path is a worktree's id.
  const checkpoints = store.checkpoints.inSession(session);
  const root = checkpoints.findLast(({ place }) => isAbsolute(place))?.place ?? projectRoot(cwd);
  const authors = new Set(checkpoints.map(({ agent }) => agent));
  const reader = new ChangeReader({ ...services, secretFiles, session, root });
  const agents: Trace["agents"] = [];
  for (const agent of trace.agents) {
    const changes = authors.has(agent.id)
      ? await reader.inProject((author) => author === agent.id)
      : { files: [], uncertain: [] };
    // The session may have known secrets that this process does not, such as a key that a command gave it.
    const tokens = [...changes.files, ...changes.uncertain].flatMap(({ patch }) =>
      tokensIn(patch.replace(/^[-+ ]/gm, "")),
    );
    for (const secret of tokens.flatMap((token) => secretsIn("KEY", token, true))) secrets.add(secret);
    agents.push({ ...agent, changes: secrets.redactValue(changes) });
  }
  return { ...trace, agents };
}

/** A trace can be read even if the session's directory is gone, or its settings have become invalid. */
function settingsOrDefaults(services: Services, cwd: string): Settings {
  try {
    return settingsAt(services, { cwd }).settings;
  } catch {
    return DEFAULT_SETTINGS;
  }
}
