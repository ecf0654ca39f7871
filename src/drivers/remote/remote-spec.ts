// What a task must be like to run on a worker, and which model it asks the worker for.
import { UsageError } from "../../base/errors.ts";
import { NO_GIT_REMOTE } from "../../base/refusal.ts";
import type { Task } from "../../contract/agents.ts";
import type { Role } from "../../roles/roles.ts";
import type { Settings } from "../../settings/schema.ts";
import { externalModelOf } from "../acp/naming.ts";
import { choicesOf, type SessionCatalog } from "../catalog.ts";

export function checkRemoteTask({ context, persistent, extraTools }: Task, { remote }: Settings): void {
  if (!remote.gitRemote) throw new UsageError(NO_GIT_REMOTE);
  if (context === "fork")
    throw new UsageError(
      'A remote task cannot take your conversation, which may hold files that must not leave this machine. Leave out "context".',
    );
  if (persistent || extraTools?.length)
    throw new UsageError(
      'A member of a team or a swarm cannot be remote, as its tools are in this session. Use the isolation "worktree".',
    );
}

/** The model that the task or its role asks for, if any. A name that cannot be used here is left to the worker. */
export function remoteModel(
  { model }: Task,
  role: Role | undefined,
  { settings, modelMatcher }: SessionCatalog,
  parentModel: string,
): string | undefined {
  if (model === "inherit") return parentModel;
  const choices = model ? [model] : role ? choicesOf(role, settings) : [];
  const names = choices.filter((name) => !externalModelOf(name, settings));
  const [first] = names;
  if (!first && choices.length > 0)
    throw new UsageError(`${choices[0]} is an external agent, which cannot run on a worker. Leave out "isolation".`);
  if (!first) return undefined;
  try {
    return modelMatcher.resolve(first, parentModel);
  } catch {
    // A role file that was written for another agent may name a model that nobody has, and then falls back.
    const isFromRoleFile = !model && first === role?.model && !first.includes("/");
    return isFromRoleFile ? modelMatcher.match(names, parentModel).ref : first;
  }
}
