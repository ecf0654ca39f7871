// Starts another program's agent, confined, with its standard input and output as the channel to it.
import { dirname, isAbsolute } from "node:path";
import { Readable } from "node:stream";
import { messageOf } from "../../base/errors.ts";
import { displayPath, isInside, physicalPath, projectRoot } from "../../base/paths.ts";
import { quoteWord } from "../../base/quote-word.ts";
import { RefusalError } from "../../base/refusal.ts";
import type { ChangeWatch } from "../../checkpoints/record/recorder.ts";
import { watchDescendants } from "../../process/descendants.ts";
import type { Environment, Processes } from "../../process/processes.ts";
import { startServer } from "../../process/server.ts";
import { ProgramFinder } from "../../sandbox/program-finder.ts";
import { SandboxStartError } from "../../sandbox/sandbox.ts";
import type { Secrets } from "../../secrets/secrets.ts";
import type { AgentProgram, RunningProgram } from "../agent-program.ts";
import type { ConfinedCommand, WatchChanges } from "../exec.ts";
import { homeFolderObstacle } from "../sandbox/availability.ts";
import type { CommandGuards } from "../sandbox/command-guards.ts";
import { type CommandOwner, writesNothing } from "../sandbox/confinement-for.ts";
import { type ConfinedProgram, enclose } from "./enclose.ts";
import { locateProgram } from "./locate.ts";
import { projectSettingsFor } from "./project-settings.ts";
import { prepareNamedState, preparePrivateState } from "./state.ts";
import { baseUrlHostsIn, variablesOf } from "./variables.ts";

export interface ProgramRequest {
  owner: CommandOwner;
  guards: CommandGuards;
  processes: Processes;
  secrets: Secrets;
  /** The variables of the agent's worktree. */
  env: Environment | undefined;
  stateFolder: string;
  signal: AbortSignal;
  watchChanges: WatchChanges;
  /** Throws unless the command may run with no sandbox. */
  authorize(command: string, reasonsToAsk: readonly string[]): Promise<unknown>;
}

interface Launch {
  argv: string[];
  /** `argv` as a shell command. */
  command: string;
  variables: Environment;
  project: string;
}

/** An argument may be a path, an option with one, or a script for a shell. */
const pathsIn = (word: string) => [word.replace(/^-[\w-]+=/, ""), ...word.split(/[\s"'=;]+/)];

/** Rejects if the program may not start, or the signal aborts. Any other failure to start is in `ended`. */
export async function startAgentProgram(program: AgentProgram, request: ProgramRequest): Promise<RunningProgram> {
  const { owner, guards, secrets, signal } = request;
  const { env, userHome, storedKeys, isProjectTrusted } = guards.services;
  const project = owner.actor.fence?.checkout ?? projectRoot(owner.actor.cwd);
  let confined: ConfinedProgram | undefined;
  try {
    const argv = [locateProgram(program, { env, userHome, projectRoot: project }), ...program.command.slice(1)];
    const variables = { ...variablesOf(program, env, storedKeys), ...(!isProjectTrusted() && program.envIfUntrusted) };
    const launch = { argv, command: secrets.redact(argv.map(quoteWord).join(" ")), variables, project };
    const whyNoSandbox = await whyNoSandboxFor(request);
    confined = await (whyNoSandbox
      ? withoutSandbox(program, launch, request, whyNoSandbox)
      : inSandbox(program, launch, request));
    const watch = writesNothing(owner.actor) ? null : await request.watchChanges(launch.command);
    signal.throwIfAborted();
    return run(launch, confined, watch, request);
  } catch (error) {
    await confined?.finish?.();
    if (signal.aborted || error instanceof RefusalError) throw error;
    const why =
      error instanceof SandboxStartError
        ? `Its sandbox could not start: ${error.obstacle.cause}. ${error.obstacle.remedy}`
        : messageOf(error);
    return { write() {}, stdout: Readable.from([]), ended: Promise.resolve(secrets.redactError(why)), async stop() {} };
  }
}

/** As a clause. The mode plays no part: the program need not ask before it acts, so only the sandbox can hold it. */
async function whyNoSandboxFor({ owner: { actor }, guards }: ProgramRequest): Promise<string | undefined> {
  const { sandbox, userHome } = guards.services;
  if (sandbox.mode === "off") return '"sandbox" is set to "off"';
  const obstacle = (!writesNothing(actor) && homeFolderObstacle(actor.cwd, userHome)) || (await sandbox.obstacle());
  if (obstacle && sandbox.mode === "require")
    throw new RefusalError(`Refused: "sandbox" is set to "require", and ${obstacle.cause}. ${obstacle.remedy}`);
  return obstacle?.cause;
}

async function inSandbox(program: AgentProgram, launch: Launch, request: ProgramRequest): Promise<ConfinedProgram> {
  const { owner, guards, stateFolder } = request;
  const { services } = guards;
  const { argv, command, variables, project } = launch;
  const settings = services.isProjectTrusted() ? [] : projectSettingsFor(owner.actor, services.userHome);
  const hiddenSettings = settings.map((named) => {
    const path = physicalPath("/", named);
    if (isInside(path, physicalPath("/", owner.actor.cwd))) throw untrusted(named, request, "it leads to the project");
    return { path, access: "hide" } as const;
  });
  const state = preparePrivateState(program, stateFolder, { ...services, env: { ...services.env, ...variables } });
  const named = prepareNamedState(program, services, { project, hidden: owner.judge.hiddenPaths() });
  const otherAgentsState = { path: physicalPath("/", dirname(stateFolder)), access: "hide" } as const;
  const words = [...argv.flatMap(pathsIn), ...Object.values(variables)];
  const needs = {
    command,
    unneededHosts: program.unneededHosts,
    startUpHosts: program.startUpHosts,
    hosts: [...(program.hosts ?? []), ...baseUrlHostsIn(variables)],
    paths: [otherAgentsState, ...named, ...state.paths, ...hiddenSettings],
    visible: words.flatMap((word) => (word && isAbsolute(word) ? word : [])),
  };
  const confined = await enclose(needs, { ...owner, rulePaths: await guards.rulePathsFor("", owner) }, services);
  const finish = async () => confined.finish?.().finally(state.removeLogIns);
  return { ...confined, env: { ...variables, ...confined.env, ...state.env }, finish };
}

async function withoutSandbox(
  program: AgentProgram,
  { command, variables }: Launch,
  request: ProgramRequest,
  why: string,
): Promise<ConfinedCommand> {
  const { owner, guards, stateFolder } = request;
  const { services } = guards;
  const [settings] = services.isProjectTrusted()
    ? []
    : projectSettingsFor(owner.actor, services.userHome, program.projectSettings);
  if (settings) throw untrusted(settings, request, why);
  const reasons = writesNothing(owner.actor) ? [`this agent must only read, and has no sandbox, as ${why}`] : [];
  await request.authorize(command, reasons);
  // A known agent keeps its usual folders, since a private one would cut it off from a log-in in the keychain.
  const state = program.folders ? undefined : preparePrivateState(program, stateFolder, services);
  const limited = await guards.confine(command, owner, null);
  return { ...limited, env: { ...state?.env, ...variables } };
}

const untrusted = (settings: string, { owner }: ProgramRequest, why: string) =>
  new RefusalError(
    `Refused: the agent could run hooks from ${displayPath(owner.actor.cwd, settings)}, and this project is not trusted. That cannot be hidden from it, as ${why}. Run "covey trust", or use another agent.`,
  );

function run(
  { argv, project }: Launch,
  confined: ConfinedProgram,
  watch: ChangeWatch | null,
  request: ProgramRequest,
): RunningProgram {
  const { owner, guards, processes, secrets } = request;
  const { env: users, home, warn } = guards.services;
  // The shell that starts the sandbox is not confined, so it may not come from a folder that the agent can write to.
  const trusted = new ProgramFinder(`${users.PATH}:/usr/bin:/bin`, [project, owner.actor.cwd, home]);
  const shell = trusted.find("bash");
  const descendants = watchDescendants(shell, trusted.path);
  const env = { ...request.env, ...confined.env, ...descendants.env, BASH_ENV: undefined };
  const startedAt = Date.now();
  const server = startServer(processes, [...confined.argv, ...argv], owner.actor.cwd, env, shell);
  watch?.begin();
  watch?.follow(server.pid);
  confined.network?.follow(server.ended);
  confined.follow?.(server.pid, startedAt);
  let isRunning = true;
  const ended = server.ended.then(async (why) => {
    isRunning = false;
    await descendants.kill();
    await Promise.resolve(confined.finish?.())
      .finally(() => watch?.end())
      .catch((error) => warn(messageOf(error)));
    return secrets.redactError(why);
  });
  async function stop(): Promise<void> {
    if (isRunning && server.pid) descendants.note(server.pid);
    await server.stop();
    await ended;
  }
  return { write: server.write, stdout: server.stdout, ended, stop, sandbox: confined.sandbox };
}
