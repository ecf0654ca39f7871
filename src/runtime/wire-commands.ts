import type { PermissionMode } from "../contract/enums.ts";
import type { SessionEvent } from "../contract/events.ts";
import type { CommandExecutor } from "../environment/exec.ts";
import { Refusals } from "../environment/refusals.ts";
import { CommandGuards } from "../environment/sandbox/command-guards.ts";
import { lazyProtection } from "../environment/sandbox/protected/lazy-protection.ts";
import { settingsCommands } from "../environment/settings-commands.ts";
import { CredentialCache } from "../policy/files/credential-cache.ts";
import { Policy } from "../policy/policy.ts";
import type { Processes } from "../process/processes.ts";
import { Sandbox } from "../sandbox/sandbox.ts";
import type { UserDialogs } from "../session/user-dialogs.ts";
import type { Settings } from "../settings/schema.ts";
import { GitInspector } from "../workspace/git/inspector.ts";
import { ruleKeeper } from "./rule-keeper.ts";
import type { Services } from "./services.ts";
import { wireNetwork } from "./wire-network.ts";
import { wireToolchains } from "./wire-toolchains.ts";

interface CommandParts {
  settings: Settings;
  executor: CommandExecutor;
  processes: Processes;
  dialogs: UserDialogs;
  /** A folder for the sandbox's temporary files. */
  scratch: string;
  projectRoot: string;
  isSubcommand?: boolean;
  mode(): PermissionMode;
  isProjectTrusted(): boolean;
  warn(text: string): void;
  emit?(event: SessionEvent): void;
}

export type CommandWiring = ReturnType<typeof wireCommands>;

/** Builds the parts that judge and confine commands, for a session or for a subcommand that merges. */
export function wireCommands(services: Services, parts: CommandParts) {
  const { store, home, userHome, env, clock, taskFolders } = services;
  const { settings, processes, dialogs, scratch, isProjectTrusted } = parts;
  const gitInspector = new GitInspector(env);
  const sandbox = new Sandbox(settings.sandbox, {
    processes,
    env,
    scratch,
    untrustedFolders: [parts.projectRoot, home],
  });
  const refusals = new Refusals();
  const { loadToolchains, registries, isInDownloadCache } = wireToolchains({ ...services, ...parts });
  const network = wireNetwork(services, { ...parts, refusals, registries });
  const guards = new CommandGuards({
    home,
    userHome,
    env,
    taskFolders,
    storedKeys: services.keyFiles,
    sandbox,
    network,
    loadToolchains,
    isInDownloadCache,
    gitInspector,
    isProjectTrusted,
    warn: parts.warn,
    protection: lazyProtection({ store, home, userHome, env, gitInspector, warn: parts.warn }),
  });
  const { tls } = settings.remote;
  const folders = { home, userHome, env, taskFolders, tlsKeyFile: typeof tls === "object" ? tls.keyFile : undefined };
  const credentialCache = new CredentialCache(folders, clock);
  const policy = new Policy(
    { rules: settings.permissions.rules, ...folders, credentialCache },
    {
      dialogs,
      keepRule: ruleKeeper(home, settings, parts.warn),
      holdsSecret: (text) => services.secrets.redact(text) !== text,
    },
  );
  const exec = settingsCommands({ ...parts, store, guards, policy, refusals, newId: services.newId });
  return { policy, guards, sandbox, refusals, network, exec };
}
