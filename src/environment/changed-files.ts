// Finds the files that an agent has changed by other means than Covey's tools.
import { join, relative } from "node:path";
import { displayPath } from "../base/paths.ts";
import type { ToolContext } from "../tools/tool-context.ts";
import { fromRaw, toRaw } from "../workspace/git/raw-path.ts";
import { liesInBuildOutput } from "../workspace/worktree/build-output.ts";
import type { AgentEnvironment } from "./agent-environment.ts";

/** The unmerged changes in the agent's worktree, or `null` if it has none or that cannot be read. */
export async function unmergedFilesOf({ worktree, cwd }: AgentEnvironment): Promise<string[] | null> {
  // The merge meets the same error, and reports it.
  const work = await worktree?.work().catch(() => null);
  return worktree && work
    ? work.paths.map((path) => displayPath(cwd, join(worktree.folder.root, fromRaw(path))))
    : null;
}

/** The returned function lists the files that the command names and has changed, without a worktree's build output. */
export const watchNamedFiles = (
  command: string,
  { cwd, worktree, changes }: Pick<ToolContext, "cwd" | "worktree" | "changes">,
): (() => string[]) =>
  changes.watch(command, cwd, (file) => worktree !== undefined && liesInBuildOutput(cwd, toRaw(relative(cwd, file))));
