/** Replaces the characters that providers do not accept in a tool's name. */
export const asToolName = (name: string): string => name.replace(/[^\w-]/g, "_");

/**
 * Whether a pattern from a rule or a setting matches a tool, in any letter case. `mcp__docs__search` is matched by its
 * own name, by `mcp__docs`, by `mcp`, and by a pattern with `*`. `edit` also matches `notebook_edit`, so that a ban on
 * editing covers notebooks.
 */
export function coversTool(pattern: string, tool: string): boolean {
  const name = tool.toLowerCase();
  if (pattern.includes("*")) {
    const pieces = pattern.toLowerCase().split("*").map(asToolName);
    return pattern.includes("__") && new RegExp(`^${pieces.join(".*")}$`).test(name);
  }
  const wanted = asToolName(pattern.toLowerCase());
  return name === wanted || name.startsWith(`${wanted}__`) || (wanted === "edit" && name === "notebook_edit");
}

/** Most lists name the tool itself, which is quick to find. */
export const isCoveredBy = (patterns: readonly string[], tool: string): boolean =>
  patterns.includes(tool) || patterns.some((pattern) => coversTool(pattern, tool));
