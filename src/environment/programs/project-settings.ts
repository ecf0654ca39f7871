// Finds the files from which other agents take a project's hooks, plugins and MCP servers.
import { existsSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { isInside, projectRoot } from "../../base/paths.ts";
import type { Actor } from "../../policy/verdict.ts";

const OF_EVERY_AGENT = [
  ...[".claude/settings.json", ".claude/settings.local.json", ".mcp.json", ".codex", ".gemini"],
  ...[".opencode", "opencode.json", "opencode.jsonc"],
];

/** Agents look from their directory upwards, and from a worktree also in the checkout that it belongs to. */
export function projectSettingsFor({ cwd, fence }: Actor, userHome: string, names: readonly string[] = OF_EVERY_AGENT) {
  const root = fence?.root ?? projectRoot(cwd);
  const upwards = (folder: string): string[] =>
    folder === root || !isInside(root, folder) ? [root] : [folder, ...upwards(dirname(folder))];
  return upwards(cwd)
    .flatMap((folder) => (fence ? [folder, join(fence.checkout, relative(root, folder))] : folder))
    .filter((folder) => folder !== userHome)
    .flatMap((folder) => names.map((name) => join(folder, name)))
    .filter((path) => existsSync(path));
}
