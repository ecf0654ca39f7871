import type { PermissionMode } from "../../contract/enums.ts";
import { onlyReads } from "../../policy/shell/only-reads.ts";
import type { Actor, Loss } from "../../policy/verdict.ts";
import { asProcessGroupLeader } from "../../process/processes.ts";
import type { WriteLimit } from "../../sandbox/write-limits.ts";
import { stricterMode } from "../../settings/schema.ts";
import type { Checkpoint } from "../../store/checkpoints.ts";
import type { GitInspector } from "../../workspace/git/inspector.ts";
import { pythonFolderOf } from "../../workspace/pool/dependencies/share-places.ts";
import { virtualEnvPathMap } from "../../workspace/pool/dependencies/variables.ts";
import type { ConfinedCommand } from "../exec.ts";
import { type GuardedReaders, guardGitReaders } from "../git-readers.ts";
import { AgentSandbox, type AgentSandboxServices } from "./agent-sandbox.ts";
import { SandboxAvailability } from "./availability.ts";
import { condaEnvironments } from "./conda-environments.ts";
import { type CommandOwner, neededFolders, writesNothing } from "./confinement-for.ts";
import { privatePathTest } from "./private-paths.ts";
import type { RulePaths } from "./rule-paths.ts";

interface CommandGuardServices extends AgentSandboxServices {
  gitInspector: GitInspector;
  /** The variables in `env` that come from Covey's own key files. */
  storedKeys: { has(variable: string): boolean };
  isInDownloadCache(path: string): Promise<boolean>;
  isProjectTrusted(): boolean;
  warn(text: string): void;
}

type CommandFacts = Pick<Actor, "isSandboxed" | "isPrivatePath" | "losses" | "whyUnconfined" | "whyGitMayRunPrograms">;

/** Decides how far a command is confined, and protects it from an untrusted repository's git settings. */
export class CommandGuards {
  readonly #availability: SandboxAvailability;
  readonly #startedAt = Date.now();
  #rulePaths: Promise<RulePaths> | undefined;
  /** Listed once, so that an environment that an agent makes stays its own to change. */
  #condaEnvironments: string[] | undefined;

  constructor(readonly services: CommandGuardServices) {
    this.#availability = new SandboxAvailability(services);
  }

  get protection() {
    return this.services.protection;
  }

  newSandbox(): AgentSandbox {
    return new AgentSandbox(this.services);
  }

  /** The refusal of an agent's command that no mode, rule or approval allows, so that nobody is asked about it. */
  async refusalOf(command: string, cwd: string): Promise<string | undefined> {
    if (!/\bgit\b/.test(command) || !/push|send-pack|mirror/.test(command)) return undefined;
    return (await import("./kept-work-push.ts")).refusalOfKeptWorkPush(command, cwd, this.services);
  }

  /** Gathers the facts about a command that `Judge` needs but cannot look up, since it is synchronous. */
  async describeFor(actor: Actor, command: string, checkpoints: () => Checkpoint[]): Promise<CommandFacts> {
    const isSandboxed = await this.#availability.usesSandbox(actor, command);
    const whyUnconfined = actor.readOnly && !isSandboxed ? await this.services.sandbox.whyUnconfined() : undefined;
    if (actor.mode === "auto" && !whyUnconfined) return {};
    // In ask mode too, where a command under an allow rule runs unasked.
    const losses = isSandboxed ? await this.#lossesOf(command, actor, checkpoints) : undefined;
    if (isSandboxed && actor.mode !== "ask")
      return { isSandboxed, isPrivatePath: privatePathTest(actor, this.services), losses };
    const { whyNotReadOnly } = await this.#guardGit(command, actor.cwd);
    return { isSandboxed, losses, whyUnconfined, whyGitMayRunPrograms: whyNotReadOnly };
  }

  /** Whether the command should run in a sandbox, and would run without one because none works. */
  async lacksSandbox(actor: Actor, command: string): Promise<boolean> {
    if (this.services.sandbox.mode !== "auto" || actor.mode === "auto") return false;
    return !(await this.#availability.usesSandbox(actor, command));
  }

  /** Throws if a sandbox is required for the actor's commands and does not work. */
  async requireSandboxFor(owner: CommandOwner): Promise<void> {
    if (owner.actor.mode !== "auto" || this.#writeLimitOf(owner))
      await this.#availability.throwIfRequiredAndMissing(owner.actor);
  }

  /**
   * What to put before `bash -c`. A command that does not run in `sandbox`, because of the mode or because the user let
   * it leave, still cannot write where its role or its worktree forbids that. A command that was judged as
   * sandboxed in the mode `sandboxedIn` runs in the sandbox or not at all.
   */
  async confine(
    command: string,
    owner: CommandOwner,
    sandbox: AgentSandbox | null,
    sandboxedIn?: PermissionMode,
  ): Promise<ConfinedCommand> {
    if (sandboxedIn) owner = { ...owner, actor: { ...owner.actor, mode: stricterMode(sandboxedIn, owner.actor.mode) } };
    if (owner.actor.fence && !owner.isSetting && /push/i.test(command))
      (await import("./own-push-url.ts")).refuseOwnPushUrl(command, owner.worktrees);
    await this.requireSandboxFor(owner);
    if (sandbox && (sandboxedIn || (await this.#availability.usesSandbox(owner.actor, command)))) {
      const rulePaths = await this.rulePathsFor(command, owner);
      return this.#availability.reportingFailures(command, sandbox.confine(command, { ...owner, rulePaths }));
    }
    const limit = this.#writeLimitOf(owner);
    const limited: ConfinedCommand = limit ? await this.services.sandbox.limitWrites(limit) : { argv: [] };
    const followed = this.protection.followUnconfined();
    return {
      ...limited,
      ...followed,
      finish: async () => void (await Promise.all([limited.finish?.(), followed?.finish?.()])),
    };
  }

  /** The script for `bash -c`. */
  async scriptFor(command: string, cwd: string): Promise<string> {
    return asProcessGroupLeader((await this.#guardGit(command, cwd)).prelude + command);
  }

  async #lossesOf(command: string, actor: Actor, checkpoints: () => Checkpoint[]): Promise<Loss[]> {
    if (onlyReads(command)) return [];
    const { findLosses } = await import("../../checkpoints/losses/find-losses.ts");
    return findLosses(command, actor, { ...this.services, checkpoints, startedAt: this.#startedAt });
  }

  async rulePathsFor(command: string, owner: CommandOwner) {
    if (owner.judge.ruleScopes("read").length + owner.judge.ruleScopes("write").length === 0) return [];
    this.#rulePaths ??= import("./rule-paths.ts").then(({ RulePaths }) => new RulePaths(this.services));
    return (await this.#rulePaths).for(command, owner);
  }

  async #guardGit(command: string, cwd: string): Promise<GuardedReaders> {
    const { gitInspector, isProjectTrusted, userHome } = this.services;
    return isProjectTrusted() ? { prelude: "" } : guardGitReaders(gitInspector, command, { cwd, userHome });
  }

  #writeLimitOf({ actor, worktrees }: CommandOwner): WriteLimit | null {
    const { fence } = actor;
    if (writesNothing(actor)) return { kind: "read-only", visibleFolders: neededFolders(actor, this.services) };
    if (!fence) return null;
    this.#condaEnvironments ??= condaEnvironments(this.services);
    return {
      kind: "fenced",
      fence,
      writableFolders: worktrees.flatMap(({ root, gitDir }) => [root, gitDir, pythonFolderOf(root)]),
      copiedFolders: worktrees.flatMap((folder) => Object.keys(virtualEnvPathMap(folder))),
      condaEnvironments: this.#condaEnvironments,
    };
  }
}
