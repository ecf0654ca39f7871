import type { SessionInstructions } from "../agent/instructions/session-instructions.ts";
import type { BudgetLimits } from "../contract/enums.ts";
import type { ToolSource } from "../contract/tool-sources.ts";
import type { Model } from "../model/model.ts";
import { isFamily, type ModelChoice, type ModelMatcher } from "../model/model-matcher.ts";
import type { WebSearch } from "../model/search/search.ts";
import type { Problem } from "../roles/load.ts";
import { normalizeName, type Role } from "../roles/roles.ts";
import type { Settings } from "../settings/schema.ts";
import type { Tool } from "../tools/tool.ts";
import { type ExternalAgents, externalModelOf } from "./acp/naming.ts";

/** The roles, tools, models and instructions from which a session's agents are made. */
export interface SessionCatalog {
  settings: Settings;
  roles: readonly Role[];
  /** The role, skill and command files that were not loaded. */
  roleProblems: readonly Problem[];
  modelMatcher: ModelMatcher;
  externalAgents: ExternalAgents;
  /** Without the tools that the settings disable. */
  tools: readonly Tool[];
  sources: readonly ToolSource[];
  /** Turns an alias or a short name into `provider/model`. Throws if the model could not be called. */
  resolveModel(name: string): string;
  /** Throws if the budget cannot be enforced on the model, as with a cost limit and an unknown price. */
  getModel(ref: string, limits: BudgetLimits): Promise<Model>;
  instructions: SessionInstructions;
  /** Throws if the model's provider has no search. */
  searchWeb(ref: string, search: WebSearch): Promise<string>;
}

/** What it takes to list the roles, which needs no session. */
export type RoleCatalog = Pick<SessionCatalog, "settings" | "roles" | "modelMatcher" | "externalAgents">;

const modelInSettings = (role: Role, { agents }: Settings) =>
  Object.entries(agents).find(([name]) => normalizeName(name) === normalizeName(role.name))?.[1].model;

/** What the settings or else its file ask for, best first. */
export function choicesOf(role: Role, settings: Settings): string[] {
  const chosen = modelInSettings(role, settings);
  if (chosen) return chosen === "inherit" ? [] : [chosen];
  return role.model ? [role.model, ...(role.otherModels ?? [])] : [];
}

/** The role's choices that are models, best first. Pass them to `ModelMatcher.learn`. */
export const modelNamesOf = (role: Role, settings: Settings): string[] =>
  choicesOf(role, settings).filter((name) => !externalModelOf(name, settings));

/**
 * The role's model under a parent on `parentModel`, if it asks for one. Throws if the settings name an unknown one, or
 * if it asks only for external agents that are not available.
 */
export function modelForRole(
  role: Role,
  catalog: RoleCatalog,
  parentModel: string | undefined,
): (ModelChoice<string | undefined> & { isExternal?: true }) | undefined {
  const { settings, modelMatcher } = catalog;
  const external = externalAgentForRole(role, catalog, parentModel);
  if (external) return { ref: external, isExternal: true };
  const names = modelNamesOf(role, settings);
  if (!names[0]) return undefined;
  return modelInSettings(role, settings) && !isFamily(names[0])
    ? { ref: modelMatcher.resolve(names[0], parentModel) }
    : modelMatcher.match(names, parentModel);
}

/** The first available external agent among the role's choices, unless a model before it can be had. */
function externalAgentForRole(role: Role, catalog: RoleCatalog, parentModel: string | undefined): string | undefined {
  const { settings, modelMatcher, externalAgents } = catalog;
  const choices = choicesOf(role, settings);
  const externals = choices.map((name) => externalModelOf(name, settings));
  const index = externals.findIndex((model) => model && externalAgents.isAvailable(model));
  if (index < 0) {
    // This throws what to install.
    if (externals[0] && externals.every(Boolean)) externalAgents.find(externals[0]);
    return undefined;
  }
  const better = choices.slice(0, index).filter((_, at) => !externals[at]);
  return better.length > 0 && !modelMatcher.match(better, parentModel).fallback ? undefined : externals[index];
}
