// Makes an agent's spec from its task, its role and its parent's spec.
import { isDeepStrictEqual } from "node:util";
import { messageOf, UsageError } from "../base/errors.ts";
import { oneLine } from "../base/text.ts";
import { isCoveredBy } from "../base/tool-pattern.ts";
import type { Task } from "../contract/agents.ts";
import type { Effort } from "../contract/enums.ts";
import { joinScopes } from "../policy/scope/scope.ts";
import { GENERAL_PURPOSE, normalizeName, type Role, roleNamed } from "../roles/roles.ts";
import { stricterMode } from "../settings/schema.ts";
import {
  type AgentSpec,
  type Authority,
  type DriverSpec,
  isExternal,
  isRemote,
  type ModelSpec,
} from "../store/agent-spec.ts";
import type { Tool } from "../tools/tool.ts";
import { externalModelOf } from "./acp/naming.ts";
import { modelForRole, type SessionCatalog } from "./catalog.ts";
import { checkRemoteTask, remoteModel } from "./remote/remote-spec.ts";

export function mainSpec(
  cwd: string,
  model: string,
  effort: Effort | undefined,
  role: Role | undefined,
  { tools }: SessionCatalog,
): AgentSpec {
  const sourced = { wanted: role?.tools ?? null, unwanted: role?.disallowedTools ?? [] };
  const offered = tools.filter(({ extraOnly }) => !extraOnly);
  const authority: Authority = {
    mode: role?.mode ?? "auto",
    readOnly: role?.readOnly ?? false,
    tools: selectTools(offered, sourced.wanted, sourced.unwanted),
    sourced,
  };
  const roleInstructions = role?.instructions ?? "";
  const driver: ModelSpec = { kind: "model", model, effort, roleInstructions, maxTurns: role?.maxTurns ?? null };
  return { title: "main", name: null, role: role?.name ?? "main", cwd, authority, isolation: "none", driver };
}

/**
 * A task with `files` gets a worktree by default, as only a merge can hold back what its commands change. So does an
 * external agent, whose edits do not pass through Covey's tools.
 */
const isolationFor = (task: Task, role: Role, { kind }: DriverSpec) =>
  task.isolation ?? role.isolation ?? ((task.files && !role.readOnly) || kind === "acp" ? "worktree" : "none");

export function childSpec(parent: AgentSpec, task: Task, role: Role, catalog: SessionCatalog): AgentSpec {
  const isNeverMerged = task.merge === false || undefined;
  const driver = driverSpecFor(parent, task, role, catalog);
  if (isNeverMerged && task.persistent) throw new Error("A persistent agent's work is always merged.");
  if (isNeverMerged && task.verify)
    throw new Error('Only work that is merged is verified. Leave out "verify" or "merge".');
  if (task.verify && task.isolation === "none")
    throw new Error('Only work in a worktree can be verified. Leave out "verify" or "isolation".');
  return {
    title: oneLine(task.title, 80),
    name: task.name?.trim() || null,
    role: role.name,
    cwd: parent.cwd,
    isPersistent: task.persistent,
    authority: narrowAuthority(roleAuthority(parent.authority, task, role, catalog), parent.authority, task),
    isolation: isNeverMerged || task.verify || isolationFor(task, role, driver) !== "none" ? "worktree" : "none",
    isNeverMerged,
    isVerified: task.verify || catalog.settings.merge.verify || undefined,
    driver,
  };
}

/** Chooses the driver of a new child. */
function driverSpecFor(parent: AgentSpec, task: Task, role: Role, catalog: SessionCatalog): DriverSpec {
  const inherited = parent.driver;
  const roleInstructions = [role.instructions.trim(), task.instructions].filter(Boolean).join("\n\n");
  const effort = role.effort ?? (inherited.kind === "model" ? inherited.effort : undefined);
  const maxTurns = maxTurnsFor(task, role, catalog);
  if ((task.isolation ?? role.isolation) === "remote") {
    checkRemoteTask(task, catalog.settings);
    const model = remoteModel(task, role, catalog, inherited.model) ?? inherited.model;
    return { kind: "remote", model, effort, roleInstructions, maxTurns };
  }
  const ofRole = task.model ? undefined : modelForRole(role, catalog, inherited.model);
  const model = modelForTask(task, catalog, inherited.model) ?? ofRole?.ref ?? inherited.model;
  if (ofRole?.isExternal || namesExternalAgent(task, catalog)) {
    if (task.context === "fork")
      throw new UsageError(`${model} is an external agent, which cannot take your conversation. Leave out "context".`);
    if (task.extraTools?.length)
      throw new UsageError(
        `${model} is an external agent, which cannot be a member of a team or a swarm, as it has none of Covey's tools. Give the member a model, or start ${model} as an ordinary child.`,
      );
    return { kind: "acp", model, roleInstructions, maxTurns };
  }
  return { kind: "model", model, effort, roleInstructions, maxTurns };
}

/** A resumed agent keeps its role, name, directory and isolation. Both its old limits and its new parent's apply. */
export function resumedSpec(parent: AgentSpec, task: Task, before: AgentSpec, catalog: SessionCatalog): AgentSpec {
  const model = resumedModel(parent, task, before, catalog);
  const maxTurns = maxTurnsFor(task, roleNamed(catalog.roles, before.role), catalog);
  if (task.verify && before.isolation === "none")
    throw new Error('Only work in a worktree can be verified, and the resumed agent has none. Leave out "verify".');
  return {
    ...before,
    isVerified: (task.verify ?? before.isVerified) || catalog.settings.merge.verify || undefined,
    verifies: undefined,
    after: undefined,
    isWaiting: undefined,
    title: oneLine(task.title, 80),
    name: task.name?.trim() || before.name,
    authority: narrowAuthority(before.authority, parent.authority, task),
    driver: { ...before.driver, model, ...("roleInstructions" in before.driver && { maxTurns }) },
  };
}

/** One program cannot take up another's conversation. */
function resumedModel(parent: AgentSpec, task: Task, before: AgentSpec, catalog: SessionCatalog): string {
  if (isRemote(before)) {
    checkRemoteTask(task, catalog.settings);
    return remoteModel(task, undefined, catalog, parent.driver.model) ?? before.driver.model;
  }
  const [asked, { model }] = [modelForTask(task, catalog, parent.driver.model), before.driver];
  if (isExternal(before) ? asked && asked !== model : namesExternalAgent(task, catalog))
    throw new UsageError(
      `An agent on ${model} cannot be resumed on ${asked}, as an external agent keeps its own conversation. Leave out "model", or start a new agent.`,
    );
  return asked ?? (isExternal(before) ? model : catalog.resolveModel(model));
}

const namesExternalAgent = ({ model = "" }: Task, { settings }: SessionCatalog) =>
  externalModelOf(model, settings) !== undefined;

export function modelForTask({ model }: Task, catalog: SessionCatalog, parentModel: string): string | undefined {
  if (!model) return undefined;
  const external = externalModelOf(model, catalog.settings);
  if (external) return external;
  try {
    return model === "inherit" ? parentModel : catalog.modelMatcher.resolve(model, parentModel);
  } catch (error) {
    // The advice comes before the error: shown only the form of a name, a small model sends "provider/model" literally.
    throw new UsageError(`Leave out "model", or give ${parentModel}. ${messageOf(error)}`);
  }
}

/** A named role gets its own tools even if its parent lacks them. Only the mode and `readOnly` limit a whole subtree. */
function roleAuthority(parent: Authority, task: Task, role: Role, catalog: SessionCatalog): Authority {
  const inheritsTools = role.tools === null && normalizeName(role.name) === GENERAL_PURPOSE;
  const base = inheritsTools ? parent.sourced : { wanted: role.tools, unwanted: [] };
  const sourced = { ...base, unwanted: [...base.unwanted, ...role.disallowedTools] };
  const offered = catalog.tools.filter(({ mainOnly, extraOnly }) => !mainOnly && !extraOnly);
  const ofRole = selectTools(offered, inheritsTools ? parent.tools : role.tools, sourced.unwanted);
  return {
    mode: role.mode ?? "auto",
    readOnly: role.readOnly,
    tools: catalog.tools.flatMap(({ name }) => (ofRole.includes(name) || task.extraTools?.includes(name) ? name : [])),
    sourced,
    folders: task.folders,
  };
}

/** Restricts an authority so that it exceeds neither the parent's nor what the task allows. */
const narrowAuthority = (authority: Authority, parent: Authority, task: Task): Authority => ({
  ...authority,
  mode: [authority.mode, parent.mode, task.mode ?? "auto"].reduce(stricterMode),
  modeWithoutTask: stricterMode(authority.modeWithoutTask ?? authority.mode, parent.mode),
  readOnly: authority.readOnly || parent.readOnly,
  files: joinScopes(authority.files, parent.files),
  denyRules: joinRules(authority.denyRules, parent.denyRules),
});

function joinRules(own: Authority["denyRules"], inherited: Authority["denyRules"]): Authority["denyRules"] {
  if (!own || !inherited) return own ?? inherited;
  return [...own, ...inherited.filter((rule) => !own.some((known) => isDeepStrictEqual(known, rule)))];
}

const maxTurnsFor = (task: Task, role: Role | undefined, { settings }: SessionCatalog) =>
  Math.min(task.maxTurns ?? role?.maxTurns ?? Number.POSITIVE_INFINITY, settings.subagents.maxTurns);

/** The names of the tools that the patterns select. A `wanted` of `null` selects all. */
function selectTools(tools: readonly Tool[], wanted: readonly string[] | null, unwanted: readonly string[]): string[] {
  const isWanted = (name: string) => (!wanted || isCoveredBy(wanted, name)) && !isCoveredBy(unwanted, name);
  const isKept = ({ name, comesWith }: Tool) =>
    isWanted(name) || (comesWith && isWanted(comesWith) && !unwanted.includes(name));
  return tools.filter(isKept).map(({ name }) => name);
}
