/** As the providers take it in a tool's name. */
export const asToolName = (name: string): string => name.replace(/[^\w-]/g, "_");

/**
 * `mcp__docs__search` is covered by its own name, by `mcp__docs` and `mcp`, and by a pattern with `*`, in any letter case.
 * What is said of `edit` holds for `notebook_edit` too, so that no ban on editing has a way round.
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

export const isCoveredBy = (patterns: readonly string[], tool: string): boolean =>
  patterns.some((pattern) => coversTool(pattern, tool));
