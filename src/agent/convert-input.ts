// Parameters of other agents' tools that Covey's take in another form, not just under another name.
import type { JsonObject } from "../base/json.ts";

const SHELL = /^(\/\S*\/)?(ba|z)?sh -l?c$/;

const CONVERSIONS: Record<string, (input: JsonObject) => JsonObject | undefined> = {
  read({ end_line, endLine = end_line, view_range, ...rest }) {
    const [first, last] = (Array.isArray(view_range) ? view_range : [rest.offset ?? 1, endLine]).map(Number);
    if (!first || !last || rest.limit !== undefined) return undefined;
    return last === -1 ? { ...rest, offset: first } : { ...rest, offset: first, limit: last - first + 1 };
  },
  bash({ timeout_ms, timeoutMs = timeout_ms, ...rest }) {
    const { command } = rest;
    const isScript = Array.isArray(command) && SHELL.test(command.slice(0, -1).join(" "));
    const timeout = timeoutMs ? { timeout: Number(timeoutMs) / 1000 } : {};
    return { ...timeout, ...rest, ...(isScript ? { command: command.at(-1) } : {}) };
  },
  // The matching lines also tell the files.
  grep({ "-i": ignoresCase, output_mode: mode, ...rest }) {
    if (mode === "count" || typeof rest.pattern !== "string") return undefined;
    return String(ignoresCase) === "true" ? { ...rest, pattern: `(?i)${rest.pattern}` } : rest;
  },
  // As other agents list a directory.
  glob: (input) => (input.path && Object.keys(input).length === 1 ? { ...input, pattern: "*" } : undefined),
};

export const convertInput = (tool: string, input: JsonObject): JsonObject =>
  (Object.hasOwn(CONVERSIONS, tool) && CONVERSIONS[tool]?.(input)) || input;
