// Loads what a session needs before its tree is built: settings, roles, models, extensions and tools. Stores nothing.

import { messageOf, UsageError } from "../base/errors.ts";
import { projectRoot } from "../base/paths.ts";
import { isCoveredBy } from "../base/tool-pattern.ts";
import type { CommandContext } from "../commands/command.ts";
import { COMMAND_NAMES } from "../commands/registry.ts";
import type { Effort } from "../contract/enums.ts";
import type { SessionEvent } from "../contract/events.ts";
import { ExternalAgents } from "../drivers/acp/naming.ts";
import { modelForRole, modelNamesOf, type SessionCatalog } from "../drivers/catalog.ts";
import { requireKnownPrice, warnAboutRoleSettings, warnAboutUnknownTools } from "../drivers/settings-checks.ts";
import { mainSpec } from "../drivers/specs.ts";
import { CommandExecutor } from "../environment/exec.ts";
import { manualWorktreeTools } from "../environment/manual-worktrees.ts";
import { MomentHandlers } from "../environment/moments.ts";
import type { ProcessScope } from "../environment/process-scope.ts";
import type { ActiveSession } from "../extension-host/active-session.ts";
import { setUpExtensions } from "../extension-host/extensions.ts";
import { serverKinds } from "../languages/catalogue.ts";
import { LanguageServers } from "../languages/servers.ts";
import { ModelMatcher } from "../model/model-matcher.ts";
import { defaultModel } from "../model/providers/server-info.ts";
import { linksToCredential } from "../policy/files/credentials.ts";
import { skillsAndCommands } from "../roles/command-files.ts";
import { loadRoles } from "../roles/load.ts";
import { findRole, roleNamed } from "../roles/roles.ts";
import type { SessionVariables } from "../roles/skill-text.ts";
import type { SecretFiles } from "../secrets/secret-files.ts";
import { rememberedSettings } from "../session/restrictions.ts";
import type { SessionOptions } from "../session/session-options.ts";
import { hasWorkLeft } from "../session/unfinished.ts";
import { loadSettings } from "../settings/load.ts";
import type { Settings, SettingsLayer } from "../settings/schema.ts";
import { withModel } from "../store/agent-spec.ts";
import type { FailureWatch } from "../store/database.ts";
import type { SessionRecord } from "../store/sessions.ts";
import { BUILT_IN_TOOLS } from "../tools/built-in.ts";
import { codeIntelTools } from "../tools/code-intel.ts";
import { skillTools } from "../tools/skill.ts";
import { webSearchTool } from "../tools/web-search.ts";
import type { SessionBranch } from "../workspace/branch/session-branch.ts";
import { openInstructions } from "./open-instructions.ts";
import type { Services } from "./services.ts";
import { wireModels } from "./wire-models.ts";
import { guardSecrets } from "./without-session.ts";

const MAX_PROBLEMS_SHOWN = 5;

export interface SetupServices extends Services {
  scope: ProcessScope;
  storeWatch: FailureWatch;
  secretFiles: SecretFiles;
  closed: AbortSignal;
  /** Set once the session's own branch is open, if it has one. */
  branch?: SessionBranch | null;
  activeSession(): ActiveSession;
  warn(text: string): void;
  emit(event: SessionEvent): void;
}

export async function setUp({ id, cwd, choices }: SessionRecord, options: SessionOptions, services: SetupServices) {
  const { home, userHome, store, warn } = services;
  const root = projectRoot(cwd);
  const sources = { home, userHome, projectRoot: root, trusted: options.trust === true || store.trusts(root) };
  const loaded = loadSettings({
    ...sources,
    cwd,
    claudeConfigDir: services.env.CLAUDE_CONFIG_DIR,
    remembered: rememberedSettings(choices, {
      isForRecovery: options.isForRecovery === true,
      hasWorkLeft: choices.restrictions !== undefined && hasWorkLeft(store, id),
    }),
    extra: options.settings,
    flags: {
      budget: options.budget,
      mcpServers: options.mcpServers as SettingsLayer["mcpServers"],
      permissions: { mode: options.mode },
      extensions: { team: { mode: options.teammateMode } },
    },
  });
  const settings = services.hosting?.narrow(loaded.settings) ?? loaded.settings;
  loaded.warnings.forEach(warn);

  const isCredential = (path: string) => linksToCredential(services, cwd, path);
  const files = await loadRoles({ ...sources, isCredential, env: services.env, session: id });
  const { roles: rolesFromFiles, problems: allProblems } = files;
  const skills = skillsAndCommands(files);
  function skillVariables(): SessionVariables {
    const { driver } = services.activeSession().tree.main.spec;
    return { projectRoot: root, session: id, effort: (driver.kind === "model" && driver.effort) || "default" };
  }
  const problems = allProblems.filter(({ isOverridden }) => !isOverridden);
  for (const { file, message } of problems.slice(0, MAX_PROBLEMS_SHOWN)) warn(`${file}: skipped, as ${message}.`);
  if (problems.length > MAX_PROBLEMS_SHOWN) warn('More files were skipped. "covey roles" lists them.');

  const { providers, models } = createModels(settings, services);
  const project = { root, isTrusted: sources.trusted };
  const { processes } = services.scope;
  const executor = new CommandExecutor({ ...services, processes });
  const extensions = await setUpExtensions(rolesFromFiles, {
    ...services,
    session: id,
    cwd,
    project,
    settings,
    processes,
    reservedCommands: COMMAND_NAMES,
  });
  const { roles } = extensions;
  const authority: CommandContext["authority"] = { mode: settings.permissions.mode };
  const moments = new MomentHandlers(extensions.handlers, { executor, mode: () => authority.mode, warn });
  const languages = serverKinds(settings.languageServers, services.env.PATH, warn);
  const optionalTools = [
    webSearchTool((ref) => models.hasSearch(ref)),
    ...codeIntelTools(languages, new LanguageServers(processes, services.closed), sources.trusted),
    ...skillTools(skills, skillVariables),
  ];
  const worktreeTools = manualWorktreeTools(() => services.activeSession().manualWorktrees);
  const tools = [...BUILT_IN_TOOLS, ...optionalTools, ...extensions.tools, ...worktreeTools];
  warnAboutUnknownTools(settings, tools, warn);
  const modelMatcher = new ModelMatcher(models, providers, services.env);
  const usualModel = modelMatcher.mainModel([choices.model, settings.model]);
  const catalog: SessionCatalog = {
    settings,
    roles,
    roleProblems: allProblems,
    modelMatcher,
    externalAgents: new ExternalAgents(settings, { env: services.env, userHome, projectRoot: root }),
    tools: tools.filter(({ name }) => !isCoveredBy(settings.tools.disabled, name)),
    sources: extensions.sources,
    resolveModel: (name) => modelMatcher.resolve(name, store.agents.mainOf(id)?.spec.driver.model ?? usualModel),
    getModel: async (ref, limits) => requireKnownPrice(services.models?.(ref) ?? (await models.get(ref)), limits),
    instructions: openInstructions(services, { cwd, trusted: sources.trusted, rules: settings.permissions.rules }),
    searchWeb: (ref, search) => models.searchWeb(ref, search),
  };
  warnAboutRoleSettings(loaded, catalog, warn);

  const stored = store.agents.mainOf(id);
  const hasLostRole = stored && choices.role && !roleNamed(roles, choices.role);
  if (hasLostRole) warn(`The role "${choices.role}" no longer loads, so the session keeps it as it was.`);
  const role =
    choices.role && !hasLostRole ? withErrorSource("--agent", () => findRole(roles, choices.role ?? "")) : undefined;
  for (const warning of role?.warnings ?? []) warn(`${role?.source}: ${warning}.`);
  if (role && !choices.model) await modelMatcher.learn(modelNamesOf(role, settings), usualModel);
  const rolesModel = role && !choices.model ? modelForRole(role, catalog, usualModel) : undefined;
  if (rolesModel?.fallback) warn(`${role?.source}: ${rolesModel.fallback}.`);
  const chosen = choices.model ?? (hasLostRole ? stored.spec.driver.model : rolesModel?.ref);
  const source = !chosen && settings.model ? `${loaded.sourceOf("model")}: "model"` : null;
  const unusedModel = options.isWithoutModel ? stored?.spec.driver.model : undefined;
  const name = unusedModel ?? chosen ?? settings.model ?? (await defaultModel(providers, services.http));
  const model = unusedModel ?? withErrorSource(source, () => modelMatcher.resolve(name, usualModel));
  const effort = (choices.effort as Effort | undefined) ?? role?.effort ?? settings.effort;
  if (settings.budget.costUsd !== null && !unusedModel) await catalog.getModel(model, settings.budget);
  const main = hasLostRole ? withModel(stored.spec, model) : mainSpec(cwd, model, effort, role, catalog);
  const { budget } = loaded.chosen;
  const preloadKey = (ref: string, need?: { isRequired: boolean }) =>
    models.preloadKey(ref, need).catch((error) => (unusedModel ? undefined : Promise.reject(error)));
  return {
    session: id,
    executor,
    loaded,
    catalog,
    skills,
    skillVariables,
    extensions,
    moments,
    authority,
    project,
    model,
    main,
    budget,
    offeredModels: (inUse: string) => models.offered(inUse),
    preloadKey,
  };
}

export type Setup = Awaited<ReturnType<typeof setUp>>;

/** Runs `work`. If it throws and `source` is given, throws a usage error that names that flag or setting. */
function withErrorSource<T>(source: string | null, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw source ? new UsageError(`${source}: ${messageOf(error)}`, { cause: error }) : error;
  }
}

function createModels(settings: Settings, services: SetupServices) {
  const { processes } = services.scope;
  const providers = guardSecrets(services, settings, processes);
  return { providers, models: wireModels(services, { ...services, settings, providers, processes }) };
}
