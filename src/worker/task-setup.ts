// Runs the worker's own `worktree.setup` in a task's checkout.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import type { PermissionMode } from "../contract/enums.ts";
import { CommandExecutor } from "../environment/exec.ts";
import { Processes } from "../process/processes.ts";
import type { Services } from "../runtime/services.ts";
import { wireCommands } from "../runtime/wire-commands.ts";
import { guardSecrets, type ProjectOptions, settingsAt } from "../runtime/without-session.ts";
import { SecretFiles } from "../secrets/secret-files.ts";
import { userDialogs } from "../session/user-dialogs.ts";
import { describeFailure, runUserCommand } from "../workspace/user-command.ts";
import type { CheckoutFolder } from "./checkout-folder.ts";

export type SetupFlags = Omit<ProjectOptions, "cwd"> & { mode?: PermissionMode };

/** Returns `null` if there is no setup. It runs the task's code, so it is confined as the task's commands are. */
export async function runSetup(
  services: Services,
  { root, scratch }: CheckoutFolder,
  flags: SetupFlags,
  signal: AbortSignal,
): Promise<{ failure: string | null } | null> {
  const { settings } = settingsAt(services, { ...flags, cwd: root });
  const processes = new Processes(services.newId(), services.env);
  guardSecrets(services, settings, processes);
  const { setup } = settings.worktree;
  if (!setup) return null;
  mkdirSync(scratch, { recursive: true });
  const secretFiles = new SecretFiles(services.secrets, root, services.userHome, services.env);
  const { exec, sandbox } = wireCommands(services, {
    ...{ settings, processes, scratch, projectRoot: root },
    executor: new CommandExecutor({ ...services, processes, secretFiles }),
    dialogs: userDialogs({}, services.secrets),
    mode: () => flags.mode ?? settings.permissions.mode,
    isProjectTrusted: () => flags.trust === true,
    warn: () => {},
  });
  const gitDir = join(root, ".git");
  const folder = { root, gitDir, repository: gitDir, port: 0, spareAt: null, shares: {} };
  try {
    const place = { cwd: root, env: {}, signal, setting: "worktree.setup", folder, checkout: scratch } as const;
    const failure = await runUserCommand(exec, setup, place);
    return { failure: failure && describeFailure(setup, failure) };
  } finally {
    await sandbox.close().finally(() => processes.killAll());
  }
}
