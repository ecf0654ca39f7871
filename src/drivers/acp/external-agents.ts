import type { AgentProgram } from "../../environment/agent-program.ts";
import type { Settings } from "../../settings/schema.ts";

/** An external agent is addressed as the model `acp/<name>`. */
export const ACP_PREFIX = "acp/";

/** Another program that speaks the Agent Client Protocol, and what Covey knows of it. */
export interface ExternalAgent {
  name: string;
  program: AgentProgram;
  /** The user accepts that no budget binds it. */
  isUnmetered: boolean;
  /** The id of its mode in which it asks before it edits or runs anything. */
  askingMode?: string;
  /** Tells the user how to log in to it. */
  logInAdvice: string;
  /** The `_meta` for opening or loading a session. */
  sessionMeta?(session: { isProjectTrusted: boolean; maxCostUsd: number | null }): Record<string, unknown>;
}

/** Throws, and says what to run, if there is no such agent or its program is not installed. */
export function findExternalAgent(model: string, { externalAgents }: Settings): ExternalAgent {
  const name = model.slice(ACP_PREFIX.length);
  const { command, args = [], env = {}, unmetered = false } = externalAgents[name] ?? {};
  if (!command) throw new Error(`No external agent is named "${name}".`);
  return {
    name,
    program: { command: [command, ...args], env },
    isUnmetered: unmetered,
    logInAdvice: `Run ${command} and log in.`,
  };
}
