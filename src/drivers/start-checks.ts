// Finds out, before any agent of a call starts, whether this session and machine can run them all.
import { RefusalError } from "../base/refusal.ts";
import { rulesNaming } from "../policy/rules/named-rules.ts";
import { citeRule } from "../settings/rule.ts";
import { type AgentSpec, hasAttempts, isExternal, isRemote } from "../store/agent-spec.ts";
import { type AgentRecord, isRunning } from "../store/agents.ts";
import type { Store } from "../store/store.ts";
import type { Launch } from "../tree/launcher.ts";
import type { Workspace } from "../workspace/workspace.ts";
import type { ExternalSpending } from "./acp/spending.ts";
import type { SessionCatalog } from "./catalog.ts";
import { type InspectorRole, inspectorModel } from "./inspectors/inspector-spec.ts";

export interface StartCheckServices {
  store: Store;
  catalog: SessionCatalog;
  workspace: Workspace;
  spending: ExternalSpending;
  /** Throws if a cost budget cannot be enforced on that model. */
  getModel(ref: string): Promise<unknown>;
  /** Throws if the git remote is not known, or the server cannot be used. */
  checkRemote(): Promise<void>;
  /** Set on a worker. Throws if no such agent may start there. */
  checkChild?(spec: AgentSpec): void;
}

/** Throws if one of the launches cannot start. `ancestor` is the agent whose model they inherit. */
export async function checkLaunches(
  services: StartCheckServices,
  launches: readonly Launch[],
  { parent, ancestor }: { parent: AgentRecord; ancestor: AgentRecord },
): Promise<void> {
  const { store, catalog, spending, getModel } = services;
  for (const { spec } of launches) services.checkChild?.(spec);
  for (const { spec } of launches) refuseDeniedRole(catalog, spec.role);
  const starting = launches.flatMap(({ spec, resumes }) =>
    resumes && isRunning(store.agents.get(resumes)) ? [] : spec,
  );
  const modelsOf = (specs: AgentSpec[]) => new Set(specs.map(({ driver }) => driver.model));
  for (const model of modelsOf(starting.filter(isExternal)))
    spending.check(parent.id, catalog.externalAgents.find(model));
  for (const model of modelsOf(starting.filter((spec) => !isExternal(spec) && !isRemote(spec)))) await getModel(model);
  // An inspector that cannot start is found now, before the work is paid for.
  for (const role of new Set(starting.flatMap(inspectorsOf))) {
    refuseDeniedRole(catalog, role);
    await getModel(await inspectorModel(catalog, role, ancestor.spec.driver.model));
  }
  await checkWorktreesAvailable(services, starting);
  if (starting.some(isRemote)) await services.checkRemote();
}

const inspectorsOf = (spec: AgentSpec): InspectorRole[] => [
  ...(spec.isVerified && spec.isolation === "worktree" && !spec.isNeverMerged ? (["verifier"] as const) : []),
  ...(hasAttempts(spec) ? (["judge"] as const) : []),
];

/** Checked here, as workflows, teams and swarms start agents without a call of `agent`. */
function refuseDeniedRole({ settings }: SessionCatalog, role: string): void {
  const { rules } = settings.permissions;
  const rule = rulesNaming(rules, "agent", role).find(({ decision }) => decision === "deny");
  if (rule) throw new RefusalError(`The rule ${citeRule(rule)} denies the role ${role}. No task was started.`);
}

/**
 * Marks each spec that asks for a worktree where none can be made, so that its agent runs in the shared directory.
 * Throws if that fallback is not allowed.
 */
async function checkWorktreesAvailable({ workspace, catalog }: StartCheckServices, specs: AgentSpec[]): Promise<void> {
  const isolated = specs.filter(({ isolation }) => isolation === "worktree");
  const obstacles = await Promise.all(isolated.map(({ cwd }) => workspace.whyUnavailableIn(cwd)));
  for (const [index, spec] of isolated.entries()) {
    const obstacle = obstacles[index] ?? undefined;
    if (obstacle && isRemote(spec))
      throw new Error(
        `A remote task needs a worktree for its work to come back to, but ${obstacle}. No task was started.`,
      );
    if (obstacle && catalog.settings.worktree.fallback === "fail") {
      throw new RefusalError(
        `No worktree can be made, as ${obstacle}, and worktree.fallback is "fail". No task was started. Tell the user.`,
      );
    }
    if (obstacle && spec.isNeverMerged)
      throw new Error(`Work that is not to be merged needs a worktree, but ${obstacle}.`);
    if (obstacle && hasAttempts(spec))
      throw new Error(`Each attempt needs a worktree, but ${obstacle}. No task was started. Leave out "attempts".`);
    if (obstacle && isExternal(spec) && !spec.authority.readOnly)
      throw new Error(
        `${spec.driver.model} is an external agent and needs a worktree, but ${obstacle}. No task was started. Use another model, or, if the user agrees that it works in your directory with no merge, set "isolation" to "none".`,
      );
    spec.worktreeObstacle = obstacle;
  }
}
