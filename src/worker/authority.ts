// What a task may do on a worker. The worker's settings decide, and the task can only narrow them.
import { relative, sep } from "node:path";
import { isInside, physicalPath } from "../base/paths.ts";
import type { SessionCatalog } from "../drivers/catalog.ts";
import type { ApprovalRequest } from "../policy/policy.ts";
import type { TurnInput } from "../remote/turn.ts";
import { type Rule, type Settings, stricterMode } from "../settings/schema.ts";
import type { AgentSpec, ModelSpec } from "../store/agent-spec.ts";

export function narrowSettings(own: Settings, { mode, rules, disabledTools }: TurnInput["limits"]): Settings {
  // In auto mode the worker asks only about its own rules, which outrank an allow rule, and about credentials, which
  // only a rule for `read` opens. So there the task's other allow rules lift nothing but the task's own mode.
  const isKept = ({ decision, tool }: Rule) =>
    decision !== "allow" || (own.permissions.mode === "auto" && tool !== "read");
  return {
    ...own,
    permissions: {
      mode: stricterMode(own.permissions.mode, mode),
      rules: [...own.permissions.rules, ...rules.filter(isKept)],
    },
    tools: { disabled: [...own.tools.disabled, ...disabledTools] },
  };
}

/** `here` has the directory, and the model as this worker names it. */
export function narrowSpec(spec: AgentSpec, here: AgentSpec, { tools, settings }: SessionCatalog): AgentSpec {
  const driver = spec.driver as ModelSpec;
  const offered = tools.filter(({ mainOnly, extraOnly }) => !mainOnly && !extraOnly).map(({ name }) => name);
  const maxTurns = Math.min(driver.maxTurns ?? Number.POSITIVE_INFINITY, settings.subagents.maxTurns);
  return {
    ...spec,
    cwd: here.cwd,
    authority: { ...spec.authority, tools: spec.authority.tools.filter((name) => offered.includes(name)) },
    driver: { ...driver, model: here.driver.model, maxTurns },
  };
}

export function checkChild({ driver, isolation }: AgentSpec): void {
  const { kind } = driver.kind === "attempts" ? driver.each : driver;
  if (kind === "acp")
    throw new Error("You work on a worker, where no external agent can start. No task was started. Use a model.");
  if (kind !== "model" || !["none", "worktree"].includes(isolation))
    throw new Error(
      'You work on a worker, where no remote agent can start. No task was started. Set "isolation" to "worktree" or "none".',
    );
}

/** What the request wants that only the worker's own settings can allow, if anything. `folders` are the task's. */
export function beyondApproval(
  { access, reachesSecrets, leavesSandbox, sharedCwd }: ApprovalRequest,
  folders: readonly [string, ...string[]],
): string | null {
  if (leavesSandbox || (access?.kind === "command" && access.unconfined)) return "leaving its sandbox";
  if (reachesSecrets) return "reaching its credentials";
  if (access?.kind !== "write") return null;
  // A relative path of a child with a worktree is in that worktree, whose fence has already judged it.
  const path = physicalPath(sharedCwd ?? folders[0], access.path);
  const folder = !access.path.startsWith("~") && folders.find((own) => isInside(own, path));
  const isGit = folder && relative(folder, path).toLowerCase().split(sep).includes(".git");
  return folder && !isGit ? null : "a write outside the task's files";
}
