// A task with `attempts` has the spec that its agent would have had, but for the driver. So every field of a spec
// reaches the attempts, and none is named here but those that belong to the task as a whole.
import { UsageError } from "../../base/errors.ts";
import type { Task } from "../../contract/agents.ts";
import type { AgentSpec, AttemptsSpec } from "../../store/agent-spec.ts";
import type { Launch } from "../../tree/launcher.ts";

const MIN_ATTEMPTS = 2;
const MAX_ATTEMPTS = 8;

type Planned = Omit<Launch, "spawnKey">;

/** `launchFor` plans the same task without attempts. */
export function launchWithAttempts(
  { attempts: count = 0, ...task }: Task,
  launchFor: (task: Task) => Planned,
): Planned {
  if (!Number.isInteger(count) || count < MIN_ATTEMPTS || count > MAX_ATTEMPTS)
    throw new UsageError(`"attempts" must be a whole number from ${MIN_ATTEMPTS} to ${MAX_ATTEMPTS}.`);
  const conflict = describeConflict(task);
  if (conflict) throw new UsageError(`"attempts" cannot go with ${conflict}. Leave out one of them.`);
  const { spec, ...launch } = launchFor({ ...task, isolation: task.isolation ?? "worktree" });
  const each = spec.driver;
  return { ...launch, spec: { ...spec, driver: { kind: "attempts", model: each.model, count, each } } };
}

function describeConflict({ isolation, resume, persistent, merge }: Task): string | null {
  if (isolation === "none") return 'the isolation "none", as each attempt needs a worktree';
  if (resume) return '"resume", which continues one agent';
  if (persistent) return "a persistent agent, such as a member of a team";
  return merge === false ? '"merge: false", as the best attempt is merged' : null;
}

/** `attempt` counts from 1. */
export function attemptSpec(task: AgentSpec, attempt: number): AgentSpec {
  const { each, model } = task.driver as AttemptsSpec;
  const title = `${task.title} (attempt ${attempt})`;
  return { ...task, title, name: null, attempt, driver: { ...each, model } };
}
