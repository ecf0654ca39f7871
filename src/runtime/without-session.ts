// Wiring for subcommands that open no session, such as `covey roles` and `covey worktrees`. Sessions share some of it.

import { join } from "node:path";
import { projectRoot } from "../base/paths.ts";
import { COMMAND_NAMES } from "../commands/registry.ts";
import { CommandExecutor } from "../environment/exec.ts";
import { MomentHandlers, worktreeCallbacks } from "../environment/moments.ts";
import { extensionsIn, projectExtensions } from "../extension-host/discover.ts";
import { setUpExtensions } from "../extension-host/extensions.ts";
import { Providers } from "../model/providers/providers.ts";
import { Processes } from "../process/processes.ts";
import { loadRoles } from "../roles/load.ts";
import { SecretFiles } from "../secrets/secret-files.ts";
import { secretsIn } from "../secrets/variable-values.ts";
import { realDirectory } from "../session/choose-session.ts";
import type { SessionOptions } from "../session/session-options.ts";
import { userDialogs } from "../session/user-dialogs.ts";
import { type LoadedSettings, loadSettings } from "../settings/load.ts";
import { remoteKeyVariable } from "../settings/remote.ts";
import type { Settings } from "../settings/schema.ts";
import type { KeptWorktrees } from "../workspace/kept-worktrees.ts";
import { Workspace } from "../workspace/workspace.ts";
import type { Services } from "./services.ts";
import { wireCommands } from "./wire-commands.ts";

export type ProjectOptions = Pick<SessionOptions, "cwd" | "trust" | "settings">;

export function settingsAt({ home, userHome, env, store }: Services, { cwd, trust, settings: extra }: ProjectOptions) {
  const root = projectRoot(realDirectory(cwd));
  const trusted = trust === true || store.trusts(root);
  return loadSettings({ home, userHome, claudeConfigDir: env.CLAUDE_CONFIG_DIR, projectRoot: root, trusted, extra });
}

/**
 * Creates the providers. Registers their keys and the environment's secrets for redaction, and withholds them from
 * `processes`.
 */
export function guardSecrets({ env, secrets }: Services, settings: Settings, processes: Processes): Providers {
  const providers = new Providers(settings.providers, env);
  const remoteKey = remoteKeyVariable(settings.remote);
  const keyVariables = [...providers.keyVariables, remoteKey];
  for (const key of [...providers.keys, env[remoteKey]?.trim()]) if (key) secrets.addKey(key);
  const serverVariables = Object.values(settings.mcpServers).flatMap(({ env, headers, oauth }) => [
    env ?? {},
    headers ?? {},
    typeof oauth === "object" ? { CLIENT_SECRET: oauth.clientSecret } : {},
  ]);
  const agentVariables = Object.values(settings.externalAgents).map(({ env }) => env ?? {});
  for (const [name, value] of agentVariables.flatMap((variables) => Object.entries(variables)))
    for (const secret of secretsIn(name, value, false)) secrets.add(secret);
  for (const [name, value = ""] of [env, ...serverVariables].flatMap((variables) => Object.entries(variables)))
    for (const secret of keyVariables.includes(name) ? [] : secretsIn(name, value, false)) secrets.add(secret);
  processes.withhold({ keyVariables, passEnv: settings.passEnv });
  return providers;
}

/**
 * Says which projects' git settings are trusted. It reads the store each time, so `covey trust` takes effect in an open
 * session.
 */
export const trustOf = (store: Services["store"], project: { root: string; isTrusted: boolean }) => ({
  projectRoot: project.root,
  isTrusted: (root: string) => (project.isTrusted && root === project.root) || store.trusts(root),
});

export function noSession(): never {
  throw new Error("No session is open yet. Act from a tool, a command, an event or a moment.");
}

export type ProjectOptionsWithWarn = ProjectOptions & { warn(text: string): void };

/** Sets up the extensions as a session in that directory would. */
export async function loadExtensionsAt(services: Services, options: ProjectOptionsWithWarn) {
  const { settings, warnings } = settingsAt(services, options);
  warnings.forEach(options.warn);
  const cwd = realDirectory(options.cwd);
  const root = projectRoot(cwd);
  const project = { root, isTrusted: options.trust === true || services.store.trusts(root) };
  const { roles, skills, commands, problems } = await loadRoles({
    ...services,
    projectRoot: root,
    trusted: project.isTrusted,
  });
  const processes = new Processes(services.newId(), services.env);
  const providers = guardSecrets(services, settings, processes);
  const overrides = { session: null, cwd, project, settings, processes, activeSession: noSession, warn: options.warn };
  return {
    ...(await setUpExtensions(roles, {
      ...services,
      ...overrides,
      reservedCommands: COMMAND_NAMES,
    })),
    roleProblems: problems,
    skills,
    commandFiles: commands,
    settings,
    project,
    processes,
    providers,
  };
}

export async function withKeptWorktrees<T>(
  services: Services,
  options: ProjectOptionsWithWarn,
  work: (kept: KeptWorktrees) => T | Promise<T>,
): Promise<T> {
  const { settings, handlers, processes, project } = await loadExtensionsAt(services, options);
  const { warn } = options;
  const mode = () => settings.permissions.mode;
  const secretFiles = new SecretFiles(services.secrets, project.root, services.userHome, services.env);
  const executor = new CommandExecutor({ ...services, processes, secretFiles });
  const moments = new MomentHandlers(handlers, { executor, mode, warn });
  const trust = trustOf(services.store, project);
  const { exec, sandbox } = wireCommands(services, {
    ...{ settings, executor, processes, mode, warn },
    dialogs: userDialogs({}, services.secrets),
    scratch: join(services.home, "scratch"),
    isSubcommand: true,
    projectRoot: project.root,
    isProjectTrusted: () => trust.isTrusted(project.root),
  });
  const overrides = {
    ...trust,
    processes,
    exec,
    settings,
    mode,
    warn,
  };
  const workspace = new Workspace({ ...services, ...worktreeCallbacks(moments), ...overrides });
  const storeWatch = services.store.watchForFailure();
  try {
    return await work(await workspace.keptWorktreesIn(realDirectory(options.cwd)));
  } finally {
    await workspace
      .close()
      .finally(() => sandbox.close())
      .finally(() => processes.killAll());
    storeWatch.end();
    storeWatch.signal.throwIfAborted();
  }
}

/** An untrusted project's extensions, in the form in which ignored settings are listed to the user. */
export function untrustedExtensions(
  { home, store }: Services,
  { cwd, trust }: ProjectOptions,
): LoadedSettings["untrusted"] {
  const root = projectRoot(cwd);
  const source = trust || store.trusts(root) ? null : projectExtensions(home, root);
  const names = extensionsIn(source, () => {}).map(({ name }) => name);
  return source && names.length > 0 ? [{ source, ignored: ["extensions"], text: names.join(", ") }] : [];
}
