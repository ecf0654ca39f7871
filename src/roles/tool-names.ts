import { globMatcher } from "../base/glob.ts";
import { isObject } from "../base/json.ts";
import { oneLine } from "../base/text.ts";

/**
 * Each of Covey's tools, and what Claude Code, Gemini CLI, opencode and Copilot call it, in lower case and without
 * separators. A name is listed only where Covey's tool can do no more than the other does.
 */
const OTHER_NAMES: Record<string, string> = {
  read: "readfile readmanyfiles view notebookread codebase",
  write: "writefile create createfile editfiles",
  edit: "multiedit replace editfile editfiles patch applypatch strreplace",
  bash: "shell execute runshellcommand runinterminal runcommands terminalcommand terminal",
  notebook_edit: "editnotebook",
  code_intel: "lsp",
  skill: "",
  mcp: "",
  job: "bashoutput killshell killbash getterminaloutput",
  grep: "grepsearch searchfilecontent textsearch search codebase usages",
  glob: "ls list listdirectory filesearch findfiles search codebase",
  todo: "todos todowrite todoread writetodos",
  web_fetch: "fetch web",
  ask: "askuser askuserquestion askquestions question",
  agent: "task runsubagent customagent",
  agent_result: "taskoutput",
  agent_stop: "taskstop",
  send_message: "",
  enter_worktree: "",
  exit_worktree: "",
  workflow: "",
  team_create: "",
  team_delete: "",
  team_task: "",
  team_note: "",
  swarm: "",
  board: "",
  finish: "",
};

export const TOOL_NAMES: readonly string[] = Object.keys(OTHER_NAMES);

/** Copilot groups its tools, as in `search/codebase`. Any other prefix is an MCP server's. */
const COPILOT_GROUP = /^(agent|edit|execute|read|runCommands|search|vscode|web)\//;

/** A server's tools, or some of them. Which there are is known only once it runs. */
const MCP_TOOL = /^mcp__[\w.*-]+$/i;

export const squeeze = (name: string) => name.toLowerCase().replace(/[-_ ]/g, "");

function toolsCalled(name: string): string[] {
  if (MCP_TOOL.test(name)) return [name];
  const wanted = squeeze(name.replace(COPILOT_GROUP, ""));
  return TOOL_NAMES.filter(
    (tool) => squeeze(tool) === wanted || (wanted && OTHER_NAMES[tool]?.split(" ").includes(wanted)),
  );
}

/** The one of `tools` that a model means by a name; `undefined` if there is none, or more than one. */
export function toolMeant(written: string, tools: readonly string[]): string | undefined {
  if (tools.includes(written)) return written;
  const name = written.trim().replace(/^(functions|tools?|default_api)[.:]/, "");
  const spelledAlike = tools.filter((tool) => squeeze(tool) === squeeze(name));
  const meant = spelledAlike.length > 0 ? spelledAlike : toolsCalled(name).filter((tool) => tools.includes(tool));
  return meant.length === 1 ? meant[0] : undefined;
}

export interface ToolChoice {
  tools: string[] | null;
  disallowedTools: string[];
  warnings: string[];
}

/** Reads a role's fields about tools in any dialect. What is not understood never widens the result. */
export function chooseTools(allowed: unknown, disallowed: unknown, permissions: unknown): ToolChoice {
  const { on, off } = isObject(allowed) ? readSwitches(allowed) : { on: readList(allowed, "tools"), off: [] };
  const { denied, finer } = readPermissions(permissions);
  // Covey cannot allow or remove a part of a tool, as `Bash(git:*)` asks, so either way the whole of it goes.
  const removed = [...off, ...(readList(disallowed, "disallowedTools") ?? [])].map((name) => name.replace(/\(.*/s, ""));
  if (on?.some((name) => /\b(except|but|without)\b/i.test(name)))
    throw new Error('put exceptions in "disallowedTools"');
  const isEverything = on === null || on.some((name) => /^(\*|all)$/i.test(name));
  const unknown = new Set([
    ...(isEverything ? [] : on.filter((name) => toolsCalled(name).length === 0)),
    ...removed.filter((name) => toolsMatching(name).length === 0),
  ]);
  return {
    tools: isEverything ? null : [...new Set(on.flatMap(toolsCalled))],
    disallowedTools: [...new Set([...removed, ...denied].flatMap(toolsMatching))],
    warnings: [
      unknown.size > 0 && `dropped the unknown tools ${oneLine([...unknown].join(", "), 300)}`,
      finer.length > 0 && `ignored its permissions for ${finer.join(", ")}; use permissions.rules in the settings`,
    ].filter((warning) => warning !== false),
  };
}

const toolsMatching = (name: string) =>
  name.includes("*") && !MCP_TOOL.test(name)
    ? TOOL_NAMES.filter(globMatcher(name, { nocase: true }))
    : toolsCalled(name);

/** opencode's: a decision for each tool, or a map of patterns to decisions. Its `edit` covers `write`. */
function readPermissions(permissions: unknown): { denied: string[]; finer: string[] } {
  const entries = Object.entries(isObject(permissions) ? permissions : {});
  const decisionsOf = (rule: unknown) => (isObject(rule) ? rule : { "*": rule });
  const denied = entries
    .filter(([, rule]) => ["*", "**/*"].some((everything) => decisionsOf(rule)[everything] === "deny"))
    .map(([name]) => name);
  const finer = entries
    .filter(([name, rule]) => !denied.includes(name) && Object.values(decisionsOf(rule)).some((one) => one !== "allow"))
    .map(([name]) => name);
  const allowed = entries.flatMap(([name]) => (denied.includes(name) ? [] : toolsCalled(name)));
  const spelledOut = { "*": TOOL_NAMES.filter((tool) => !allowed.includes(tool)), edit: ["edit", "write"] };
  // Covey's one to-do tool only writes.
  const names = denied.filter((name) => name !== "todoread");
  return { denied: names.flatMap((name) => (name === "*" || name === "edit" ? spelledOut[name] : name)), finer };
}

/** As in opencode, what a map does not mention stays on, unless it has `"*": false`. */
function readSwitches(switches: Record<string, unknown>): { on: string[] | null; off: string[] } {
  const wrong = Object.keys(switches).find((name) => typeof switches[name] !== "boolean");
  if (wrong) throw new Error(`"tools.${wrong}" must be true or false`);
  const named = (value: boolean) => Object.keys(switches).filter((name) => name !== "*" && switches[name] === value);
  // `patch: false` beside `edit: true` does not take edit away.
  const off = named(false).filter((name) => !toolsCalled(name).some((tool) => switches[tool] === true));
  return { on: switches["*"] === false ? named(true) : null, off };
}

function readList(value: unknown, field: string): string[] | null {
  if (value === undefined || value === null || value === "") return null;
  const items: unknown[] = Array.isArray(value) ? value : [value];
  if (!items.every((item) => typeof item === "string")) throw new Error(`"${field}" must be a list of tool names`);
  const names = items.flatMap((item) => item.match(/(\([^)]*\)|[^\n,;])+/g) ?? []).flatMap((name) => name.trim() || []);
  // "Read Grep" is two tools, but "Execute SQL" is not a shell.
  return names.flatMap((name) => (name.split(/\s+/).every((word) => toolsCalled(word)[0]) ? name.split(/\s+/) : name));
}
