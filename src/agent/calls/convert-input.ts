// Converts parameters of other coding agents' tools that Covey's tools take in another form, not just by another name.
import { isObject, type JsonObject } from "../../base/json.ts";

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
  // `output_mode` can be dropped unless it asks for counts, since the matching lines also name their files.
  grep({ "-i": ignoresCase, output_mode: mode, ...rest }) {
    if (mode === "count" || typeof rest.pattern !== "string") return undefined;
    return String(ignoresCase) === "true" ? { ...rest, pattern: `(?i)${rest.pattern}` } : rest;
  },
  agent: (input) => (Array.isArray(input.tasks) ? { ...input, tasks: input.tasks.map(withoutFillers) } : undefined),
  // Other coding agents list a directory by giving only its path.
  glob: (input) => (input.path && Object.keys(input).length === 1 ? { ...input, pattern: "*" } : undefined),
};

/** Some models fill in every parameter of a task. One attempt, or a list with nothing in it, means "not set". */
function withoutFillers(task: unknown): unknown {
  if (!isObject(task)) return task;
  const isEmptyList = (value: unknown) => Array.isArray(value) && value.every((item) => item === "" || item === null);
  // With `resume`, an empty `after` frees a task that never started from its earlier order.
  const lists = task.resume ? ["files"] : ["files", "after"];
  const isFiller = (key: string, value: unknown) =>
    key === "attempts" ? value === 1 : lists.includes(key) && isEmptyList(value);
  return Object.fromEntries(Object.entries(task).filter(([key, value]) => !isFiller(key, value)));
}

export const convertInput = (tool: string, input: JsonObject): JsonObject =>
  (Object.hasOwn(CONVERSIONS, tool) && CONVERSIONS[tool]?.(input)) || input;
