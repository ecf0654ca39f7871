import { RefusalError } from "../base/refusal.ts";
import { type Asker, commandCall } from "../policy/policy.ts";
import type { Actor } from "../policy/verdict.ts";
import { asProcessGroupLeader } from "../process/processes.ts";
import type { Store } from "../store/store.ts";
import type { ExecInWorktree } from "../workspace/user-command.ts";
import type { CommandExecutor } from "./exec.ts";
import { type ApprovalServices, FoundCheckApprovals } from "./found-check-approvals.ts";
import { fenceOf } from "./sandbox/fence-of.ts";

interface SettingsCommandServices extends ApprovalServices {
  store: Store;
  executor: CommandExecutor;
}

/**
 * Runs `worktree.setup` and `merge.check`. The user wrote them, so they are not judged. But they run code that a model
 * wrote, so they are confined as an agent in that worktree would be, each in a sandbox of its own. Where no sandbox
 * works, they ask as that agent's commands would. A check that Covey found is judged too.
 */
export function settingsCommands(services: SettingsCommandServices): ExecInWorktree {
  const approvals = new FoundCheckApprovals(services);
  return async (command, { setting, folder, checkout, foundCheck, ...options }) => {
    const { store, executor, guards, policy, mode } = services;
    const actor: Actor = {
      id: setting,
      title: setting,
      cwd: options.cwd,
      // Even in plan mode, a setup must be able to write to its worktree.
      mode: mode() === "auto" ? "auto" : "edits",
      readOnly: false,
      ownFolders: [folder.root],
      fence: fenceOf(folder, checkout, store),
    };
    const sandbox = guards.newSandbox();
    async function confine() {
      if (foundCheck) await approvals.authorize(foundCheck, actor, options.signal);
      else if (!services.isSubcommand && (await guards.lacksSandbox(actor, command)))
        await authorize(command, { actor, signal: options.signal, whileWaiting: (answer) => answer }, services);
      const confined = await guards.confine(
        command,
        { actor, judge: policy.judge(actor), worktrees: [folder], isSetting: true },
        sandbox,
      );
      const finish = () => Promise.resolve(confined.finish?.()).finally(() => sandbox.close());
      return { ...confined, argv: [...confined.argv, "bash", "-c", asProcessGroupLeader(command)], finish };
    }
    return executor.exec(command, { ...options, origin: { kind: "settings", confine } }).catch(async (error) => {
      await sandbox.close();
      throw error;
    });
  };
}

/** Throws if the command is refused. */
async function authorize(command: string, asker: Asker, { policy, refusals, newId }: SettingsCommandServices) {
  const decision = await policy.decide(asker, commandCall(newId(), command));
  if (!("refusal" in decision)) return;
  refusals.add({ agent: asker.actor.id, tool: "bash", reason: decision.refusal });
  throw new RefusalError(decision.refusal);
}
