import type { Http } from "../base/http.ts";
import { expandTilde, physicalPath } from "../base/paths.ts";
import type { BeforeOverwrite } from "../base/whole-files.ts";
import type { Permit } from "../policy/policy.ts";
import type { OnOutput, RunningCommand } from "../process/command.ts";
import type { Environment, Processes } from "../process/processes.ts";
import type { SecretFiles } from "../secrets/secret-files.ts";
import type { Secrets } from "../secrets/secrets.ts";
import type { ChangeTracker } from "./change-tracker.ts";
import type { RecentOverwrites } from "./files/recent-overwrites.ts";
import type { SeenFiles } from "./files/seen-files.ts";
import type { SavedOutputs, Show } from "./output.ts";
import type { Job } from "./shell/shell-job.ts";

/** What the tools of all agents in a session share. */
export interface SharedToolServices {
  userHome: string;
  changes: ChangeTracker;
  overwrites: RecentOverwrites;
  saved: SavedOutputs;
  /** For Covey's own helper programs, such as ripgrep. A shell command goes through `exec`. */
  processes: Processes;
  http: Http;
  secrets: Secrets;
  secretFiles: SecretFiles;
}

/** What one agent's tools work with during one turn. */
export interface ToolContext extends SharedToolServices {
  agent: string;
  cwd: string;
  /** The id of the worktree that the agent works in, if any. */
  worktree?: string;
  /** The variables that a program gets in that worktree. */
  env?: Environment;
  signal: AbortSignal;
  /** How many characters one result may have. With `show`, fewer if a budget cannot cover the bytes of that text. */
  outputLimit(show?: Show): number;
  seen: SeenFiles;
  /** The agent's background commands. A job's id is its position here, from 1. */
  jobs: Job[];
  /** Waits until the worktree has its copies of dependency folders, such as `node_modules`. */
  ready(): Promise<unknown>;
  /** Waits for that and for the sandbox. Rejects if a sandbox is required and does not work. */
  untilCommandsCanRun(): Promise<unknown>;
  /** Maps a path in the /tmp of the agent's sandbox to the real one, and returns any other as it is. */
  realPathOf(path: string): string;
  /** Starts a shell command as the agent. Without a `permit`, the policy judges it first. */
  exec(command: string, options: { permit?: Permit; onOutput: OnOutput }): Promise<RunningCommand>;
  /** Makes a checkpoint of `write`, which must put the text in the file. */
  recordWrite(change: { file: string; text: string }, write: (beforeOverwrite?: BeforeOverwrite) => void): void;
  /** Makes a checkpoint of whatever changes while `run` runs. For a tool whose code is not Covey's. */
  recordTool<T>(tool: string, run: () => Promise<T>): Promise<T>;
  /** Notes that `run` acts on something that no undo can take back. */
  recordCall<T>(tool: string, run: () => Promise<T>): Promise<T>;
  /** Whether the signal aborted only because the work is to go on later, as when the budget is spent. */
  isSuspended(): boolean;
  hasTool(name: string): boolean;
  /** Searches with the agent's model, at the agent's cost. Returns an answer and its sources. */
  searchWeb?(query: string): Promise<string>;
  /** Whether a search may show the file. `searched` is the folder that the call named, which the user may have approved. */
  mayRead(path: string, searched?: string): boolean;
}

/** The file that a path from the model leads to, with links followed. The policy judged this same file. */
export const locate = ({ cwd, userHome, realPathOf }: ToolContext, path: string): string =>
  physicalPath(cwd, expandTilde(realPathOf(path), userHome));
