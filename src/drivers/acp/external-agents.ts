import type { AgentProgram } from "../../environment/agent-program.ts";
import { locateProgram, type ProgramSearch } from "../../environment/programs/locate.ts";
import type { Settings } from "../../settings/schema.ts";
import { type AgentTraits, KNOWN_AGENTS } from "./known-agents.ts";

/** An external agent is addressed as the model `acp/<name>`. */
export const ACP_PREFIX = "acp/";

/** Another program that speaks the Agent Client Protocol, and what Covey knows of it. */
export interface ExternalAgent extends AgentTraits {
  name: string;
  program: AgentProgram;
  /** The user accepts that no budget binds it. */
  isUnmetered: boolean;
  /** It stops by itself at the `maxCostUsd` that `sessionMeta` is given. */
  stopsAtCost: boolean;
}

/** The known agents, installed or not, and those of the settings. */
export const externalAgentNames = ({ externalAgents }: Settings): string[] => [
  ...new Set([...Object.keys(KNOWN_AGENTS), ...Object.keys(externalAgents)]),
];

/** Throws, and says what to run, if there is no such agent or, given `search`, its program is not installed. */
export function findExternalAgent(model: string, settings: Settings, search?: ProgramSearch): ExternalAgent {
  const name = model.slice(ACP_PREFIX.length);
  const names = externalAgentNames(settings);
  if (!names.includes(name))
    throw new Error(
      `No external agent is named "${name}". Use one of ${names.join(", ")}, or add it to "externalAgents" in the settings.`,
    );
  const known = Object.hasOwn(KNOWN_AGENTS, name) ? KNOWN_AGENTS[name] : undefined;
  const given = settings.externalAgents[name] ?? {};
  const [usualCommand, ...usualArgs] = known?.program.command ?? [];
  const { command = usualCommand, args = usualArgs, hosts = [] } = given;
  if (!command) throw new Error(`externalAgents.${name} needs a "command", the program that starts the agent.`);
  const program: AgentProgram = {
    ...known?.program,
    name,
    command: [command, ...args],
    env: { ...known?.program.env, ...given.env },
    hosts: [...(known?.program.hosts ?? []), ...hosts],
    state: given.state,
    installAdvice:
      known && command === usualCommand
        ? `Install it with "npm install -g ${known.npmPackage}".`
        : `Install it, or correct externalAgents.${name}.command${command.includes(" ") ? ', whose arguments go in "args"' : ""}.`,
  };
  if (search) locateProgram(program, search);
  return {
    name,
    program,
    isUnmetered: given.unmetered ?? false,
    stopsAtCost: known?.stopsAtCost ?? false,
    askingMode: known?.askingMode,
    logInAdvice:
      known?.logInAdvice ??
      `Run ${command} and log in, and name the folder of its log-in in externalAgents.${name}.state. Or give it a key in externalAgents.${name}.env.`,
    sessionMeta: known?.sessionMeta,
  };
}
