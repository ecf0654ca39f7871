// The one place where a shell command is judged, confined, checkpointed, run and cleaned of secrets.
import { setImmediate } from "node:timers/promises";
import { untilAborted } from "../base/async.ts";
import type { ChangeWatch } from "../checkpoints/record/recorder.ts";
import type { Permit } from "../policy/policy.ts";
import { onlyReads } from "../policy/shell/only-reads.ts";
import type { CommandOptions, OnOutput, RunningCommand } from "../process/command.ts";
import { gitEditorsFor } from "../process/non-interactive.ts";
import {
  asProcessGroupLeader,
  type Environment,
  NO_RC,
  type Processes,
  type ProcessGroup,
} from "../process/processes.ts";
import { namesVim } from "../process/waiting-vim.ts";
import { WithheldNotes } from "../process/withheld-note.ts";
import type { PreparedNetwork } from "../sandbox/network/agent-network.ts";
import type { SecretFiles } from "../secrets/secret-files.ts";
import { PLACEHOLDER, type Secrets } from "../secrets/secrets.ts";

/** Whose command it is, which decides how far it is trusted. */
type CommandOrigin =
  /** A hook, which the user wrote and whose output code parses. It gets `input` on stdin, and the secret variables. */
  | { kind: "hook"; input: string }
  /** `worktree.setup` or `merge.check`. The user wrote it, but it runs code that a model wrote. */
  | { kind: "settings"; confine(): Promise<ConfinedCommand> }
  /** Typed by the user after `!`. It runs as in their own shell, but `agent` will read its output. */
  | { kind: "user"; agent: Pick<CommandAuthority, "credentialFiles"> }
  /** With a `permit`, the policy has allowed the command already, as a part of a tool call. */
  | { kind: "agent"; agent: CommandAuthority; permit?: Permit };

/** A command that is ready to start, in the sandbox if one applies. */
export interface ConfinedCommand {
  argv: string[];
  env?: Environment;
  network?: PreparedNetwork;
  /** Called once the command has started. */
  follow?(pid: number | undefined, startedAt: number): void;
  /** Called once the command has ended, or will never start. */
  finish?(): Promise<void>;
  /** Tells the model what the sandbox blocked, if anything. */
  explain?(output: string, hasFailed: boolean): string;
}

/** What the executor needs to know about the agent that runs a command. */
export interface CommandAuthority {
  /** Asks the policy, and through it perhaps the user. Throws if the command is refused. */
  authorizeCommand(command: string, signal: AbortSignal): Promise<Permit>;
  confine(command: string, permit: Permit): Promise<ConfinedCommand>;
  credentialFiles(): string[];
  readonly withheldNotes: WithheldNotes;
}

export interface CommandRequest extends CommandOptions {
  origin: CommandOrigin;
  onOutput: OnOutput;
  watchChanges?: WatchChanges;
}

/** Prepares a checkpoint of what the command will change. Resolves with `null` if none is needed. */
export type WatchChanges = (command: string) => Promise<ChangeWatch | null>;

interface PreparedCommand {
  confined: ConfinedCommand;
  watch: ChangeWatch | null | undefined;
  getsSecrets: boolean;
}

export class CommandExecutor {
  #nextTurn: Promise<void> = Promise.resolve();

  constructor(private readonly services: { processes: Processes; secrets: Secrets; secretFiles: SecretFiles }) {}

  async exec(command: string, request: CommandRequest): Promise<RunningCommand> {
    const { origin, signal } = request;
    const permit = await this.#judge(command, request);
    await this.#takeTurn();
    const confining = confine(command, origin, permit);
    try {
      const confined = await untilAborted(confining, signal);
      const watch = request.watchChanges && (await untilAborted(request.watchChanges(command), signal));
      signal.throwIfAborted();
      const getsSecrets = permit.isApprovedByUser && !permit.withholdsSecrets;
      return this.#start(command, request, { confined, watch, getsSecrets });
    } catch (error) {
      confining.then(({ finish }) => finish?.()).catch(ignore);
      throw error;
    }
  }

  /**
   * Lets one command begin in each pass of the event loop. A pass reads what all running commands have printed, so while
   * they print much, few more join them. Otherwise passes grow to a second, and the unread output fills memory.
   */
  #takeTurn(): Promise<void> {
    const turn = this.#nextTurn;
    this.#nextTurn = turn.then(() => setImmediate());
    return turn;
  }

  #start(command: string, request: CommandRequest, { confined, watch, getsSecrets }: PreparedCommand): RunningCommand {
    const { processes } = this.services;
    const { origin, cwd } = request;
    const [program = "", ...args] = confined.argv;
    const passOutput = this.#outputCleaner(command, request);
    const variables = { ...(getsSecrets && processes.secretVariables), ...request.env, ...confined.env };
    const env = { ...variables, ...gitEditorsFor(command, processes.envWith(variables)) };
    const input = origin.kind === "hook" ? origin.input : undefined;
    const startedAt = Date.now();
    const start = namesVim(command) ? "start" : "startCommand";
    const group = startWatched(watch, () => processes[start](program, args, cwd, env, input));
    confined.network?.follow(group.ended);
    confined.follow?.(group.pid, startedAt);
    const ended = passOutput(group)
      .finally(confined.finish)
      .finally(async () => watch?.end(await group.ended.catch(() => undefined)));

    const notes = origin.kind === "agent" ? origin.agent.withheldNotes : new WithheldNotes(processes);
    return {
      ended,
      network: confined.network,
      get hadLeftovers() {
        return group.hadLeftovers;
      },
      stop: () => group.stop().then(() => ended.then(ignore, ignore)),
      explain(output, hasFailed) {
        const mayNeedSecrets = hasFailed && (origin.kind !== "agent" || !onlyReads(command));
        const withheld = !getsSecrets && notes.on({ command, output, hasFailed, mayNeedSecrets });
        return [confined.explain?.(output, hasFailed), withheld].filter(Boolean).join("\n");
      },
    };
  }

  /**
   * Throws if the command may not run. Hooks and the commands in the settings need no verdict here, as they load only
   * from files that the user trusts.
   */
  async #judge(command: string, { origin, signal }: CommandRequest): Promise<Permit> {
    if (origin.kind !== "agent") return { isApprovedByUser: origin.kind === "hook" || origin.kind === "user" };
    refusePlaceholders(command);
    return origin.permit ?? origin.agent.authorizeCommand(command, signal);
  }

  /**
   * Registers the secrets that the command could print. Returns a function that streams the command's output to
   * `onOutput` with secrets redacted, and resolves when the command ends.
   */
  #outputCleaner(command: string, { origin, cwd, onOutput }: CommandRequest) {
    const { secrets, secretFiles } = this.services;
    if ("agent" in origin) secretFiles.readCredentialsOnce(() => origin.agent.credentialFiles());
    const learnSecretsIn = "agent" in origin ? secretFiles.watchCommand(cwd, command) : ignore;

    return (group: ProcessGroup) => {
      const flushes = (["stdout", "stderr"] as const).map((name) => {
        const passOn = (text: string) => onOutput(text, name);
        // A hook's output is not redacted here, since it may hold a rewritten tool call that must run unchanged. Any of
        // it that goes to a model is redacted when stored.
        const { write, end } = origin.kind === "hook" ? { write: passOn, end: ignore } : secrets.redactStream(passOn);
        group[name].setEncoding("utf8").on("data", learnSecretsIn).on("data", write);
        return end;
      });
      return group.ended.finally(() => {
        for (const flush of flushes) flush();
      });
    };
  }
}

const ignore = () => {};

function startWatched(watch: ChangeWatch | null | undefined, start: () => ProcessGroup): ProcessGroup {
  watch?.begin();
  try {
    const group = start();
    watch?.follow(group.pid);
    return group;
  } catch (error) {
    void watch?.end();
    throw error;
  }
}

async function confine(command: string, origin: CommandOrigin, permit: Permit): Promise<ConfinedCommand> {
  if (origin.kind === "agent") return origin.agent.confine(command, permit);
  if (origin.kind === "settings") return origin.confine();
  if (origin.kind === "user") return { argv: ["bash", ...NO_RC, "-c", asProcessGroupLeader(command)] };
  // Node gives a child a socket as its input, on which opening /dev/stdin fails. `cat` turns that into a pipe.
  return { argv: ["bash", ...NO_RC, "-c", 'cat | bash -c "$0"', command] };
}

/**
 * Throws if the command holds a secret's placeholder. Bash would get that text literally, and might overwrite the
 * secret with it.
 */
function refusePlaceholders(command: string): void {
  const [placeholder] = command.match(PLACEHOLDER) ?? [];
  if (!placeholder) return;
  throw new Error(
    `${placeholder} stands for a secret, and means nothing to a command. Use its variable, as in: set -a; . ./.env; some-command "$NAME". To change its file, use edit.`,
  );
}
