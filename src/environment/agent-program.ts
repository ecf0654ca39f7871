// Describes another program's agent, such as Claude Code. `programs/start.ts` starts it.
import type { Server } from "../contract/tool-sources.ts";
import type { Environment } from "../process/processes.ts";

export interface AgentProgram {
  name?: string;
  /** The program and its arguments. */
  command: readonly string[];
  /** A value may name the user's variables, as `${NAME}`. */
  env: Environment;
  envIfUntrusted?: Environment;
  /** The user's variables that hold its keys and base URLs. It gets them although they may be secret. */
  ownVariables?: readonly string[];
  /** Host patterns that it may reach without a rule. */
  hosts?: readonly string[];
  /** Hosts that it calls by itself and works without. Unless a rule allows them, they are blocked without a word. */
  unneededHosts?: readonly string[];
  /** As `unneededHosts`, but only until its first tool call, since its commands may need them. */
  startUpHosts?: readonly string[];
  /** Folders of the user's that it may write to. */
  state?: readonly string[];
  folders?: readonly ProgramFolder[];
  /** The project's settings that it would obey and that no switch turns off. By default, those of every agent. */
  projectSettings?: readonly string[];
  installAdvice?: string;
}

export interface RunningProgram extends Server {
  /** Unset if it runs with no sandbox. */
  sandbox?: ProgramSandbox;
}

export interface ProgramSandbox {
  /** Call this when the agent makes a tool call. */
  endStartUp(): void;
  /** What the sandbox has blocked since this was last called, and what `call` shows it to have blocked, as sentences. */
  takeBlocks(call?: { command: string; output: string; hasFailed: boolean }): string[];
}

/** A folder of the user's, in whose place the program is given a private one through a variable. */
interface ProgramFolder {
  variable: string;
  /** Where the folder is if the variable is not set. */
  usual: string;
  /** The program's own folder in it, if the variable names the parent. */
  inner?: string;
  /** The entries of the user's folder that it may read. */
  shown: readonly string[];
  /** The entries that it may also write, as it renews its log-in. None of them can make a program run. */
  logIns: readonly string[];
}
