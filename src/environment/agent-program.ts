// Starts another program's agent, such as Claude Code, with its standard input and output as the channel to it.
import type { Server } from "../contract/tool-sources.ts";
import type { Environment, Processes } from "../process/processes.ts";
import { startServer } from "../process/server.ts";

export interface AgentProgram {
  /** The program and its arguments. */
  command: readonly string[];
  env: Environment;
}

export async function startAgentProgram(processes: Processes, program: AgentProgram, cwd: string): Promise<Server> {
  return startServer(processes, program.command, cwd, program.env);
}
