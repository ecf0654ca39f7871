// Translates the permission rules of Claude Code's settings into Covey's.

import { join, resolve } from "node:path";
import { UsageError } from "../base/errors.ts";
import { escapeGlob } from "../base/glob.ts";
import { isObject } from "../base/json.ts";
import { expandTilde, isInside } from "../base/paths.ts";
import { matchesWildcard } from "../base/wildcard.ts";
import { hasShellSyntax, type Rule, type SkippedRule } from "./rule.ts";

/** Maps each of Claude Code's tools, in lower case, to the Covey tools that a rule for it covers. */
const TOOLS = new Map(
  Object.entries({
    bash: "bash",
    read: "read grep glob code_intel",
    grep: "grep",
    glob: "glob",
    ls: "glob",
    lsp: "code_intel",
    edit: "edit write",
    multiedit: "edit",
    write: "write",
    notebookedit: "notebook_edit",
    webfetch: "web_fetch",
    websearch: "web_search",
    agent: "agent",
    task: "agent",
    skill: "skill",
    todowrite: "todo",
    askuserquestion: "ask",
    bashoutput: "job",
    killshell: "job",
    killbash: "job",
    taskoutput: "agent_result",
    taskstop: "agent_stop",
    sendmessage: "send_message",
    enterworktree: "enter_worktree",
    exitworktree: "exit_worktree",
    teamcreate: "team_create",
    teamdelete: "team_delete",
    workflow: "workflow",
  }).map(([name, tools]) => [name, tools.split(" ")]),
);

const READS_PATHS = ["read", "grep", "glob"];
const WRITES_PATHS = ["edit", "write"];

/** Matches the specifier of a rule of the form `Tool(parameter:value)`. */
const PARAMETER =
  /^(command|description|timeout|run_in_background|dangerouslyDisableSandbox|file_path|notebook_path|path|model|isolation|subagent_type|name|mode):(?!\*$)/;
const NO_PARAMETERS = "Covey has no rules on a tool's parameters";

export interface ClaudeFile {
  source: string;
  /** The folder that a rule's path is relative to if it has one leading slash. */
  base: string;
  projectRoot: string;
  userHome: string;
}

/** What an entry applies to, or why it cannot be honoured. */
type Targets = Omit<Rule, "decision">[] | string;

export function claudeRules(
  permissions: unknown,
  decisions: readonly Rule["decision"][],
  file: ClaudeFile,
): { rules: Rule[]; skipped: SkippedRule[] } {
  const { source } = file;
  const lists = permissions ?? {};
  if (!isObject(lists)) throw new UsageError(`${source}: "permissions" is not valid. Use an object in braces.`);
  const rules: Rule[] = [];
  const skipped: SkippedRule[] = [];
  for (const decision of decisions) {
    const entries = lists[decision] ?? [];
    if (!Array.isArray(entries))
      throw new UsageError(`${source}: "permissions.${decision}" is not valid. Use a list in square brackets.`);
    for (const entry of new Set<unknown>(entries)) {
      const text = typeof entry === "string" ? entry.trim() : JSON.stringify(entry);
      const targets = targetsOf(text, decision, file);
      if (typeof targets === "string") skipped.push({ decision, text, source, why: targets });
      else rules.push(...targets.map((target) => ({ ...target, decision, source, claudeText: text })));
    }
  }
  return { rules, skipped };
}

function targetsOf(text: string, decision: Rule["decision"], file: ClaudeFile): Targets {
  const [, written, inside = ""] = /^([\w*.-]+)\s*(?:\((.*)\))?$/s.exec(text) ?? [];
  if (!written) return "it is not of the form Tool or Tool(specifier)";
  const [name, isAllow] = [written.toLowerCase(), decision === "allow"];
  const specifier = inside.trim().replace(/\\([()\\])/g, "$1");
  const isWholeTool = specifier === "" || specifier === "*";

  if (name.includes("*") && isAllow && !/^mcp__[^*]+__/.test(name)) return "an allow rule must name its tool or server";
  if (name.startsWith("mcp__")) return isWholeTool ? [{ tool: name }] : NO_PARAMETERS;
  const tools = name.includes("*") ? toolsMatching(name) : (TOOLS.get(name) ?? []);
  const [tool] = tools;
  if (!tool) return "Covey has no such tool";
  if (isWholeTool) return tools.map((covered) => ({ tool: covered }));
  if (name.includes("*") || PARAMETER.test(specifier)) return NO_PARAMETERS;

  if (tool === "bash") return commandTargets(specifier, isAllow);
  if (tool === "web_fetch") return hostTargets(specifier);
  if (tool === "agent") return specifier.includes(":*") ? NO_PARAMETERS : [{ tool, name: specifier }];
  if (tool === "skill") return [{ tool, name: specifier.replace(/^skill:|^\/|[ :]\*$/g, "") }];
  // A rule with a path covers every way to write there, so an allow rule for notebooks would allow too much.
  if ([...READS_PATHS, ...WRITES_PATHS].includes(tool) || (tool === "notebook_edit" && !isAllow))
    return pathTargets(tool, specifier, decision, file);
  return "Covey takes no such specifier for this tool";
}

const toolsMatching = (pattern: string): string[] => [
  ...new Set([...TOOLS].flatMap(([name, tools]) => (matchesWildcard(pattern, name) ? tools : []))),
  ...(matchesWildcard(pattern, "mcp__") ? ["mcp"] : []),
];

function commandTargets(specifier: string, isAllow: boolean): Targets {
  const command = specifier.replace(/\s*:\*$/, " *").trim();
  if (command === "*") return [{ tool: "bash" }];
  if (isAllow && (hasShellSyntax(command) || /[$`]/.test(command.replace(/'[^']*'/g, ""))))
    return "an allow rule takes one command, without operators or variables";
  const commands = isAllow ? [command] : [command, ...wordPrefixPatterns(specifier)];
  return commands.map((pattern) => ({ command: pattern, isPattern: true }));
}

/**
 * Extra patterns for a deny or ask rule. `:*` normally ends a word, but a rule against `dd if=:*`, a URL or `npm run
 * db:*` is meant to cover the rest of that word too.
 */
function wordPrefixPatterns(specifier: string): string[] {
  if (/(=|:\/\/\S*):\*$/.test(specifier)) return [specifier.replace(/:\*$/, "*")];
  return /^(npm|pnpm|yarn|bun) .*\w:\*$/.test(specifier) ? [specifier] : [];
}

function hostTargets(specifier: string): Targets {
  const host = /^domain:\s*(\*|(?:\*\.)?[^\s*/:]+?)\.?$/i.exec(specifier)?.[1];
  if (host === "*") return [{ tool: "web_fetch" }];
  if (!host || !URL.canParse(`http://${host}`)) return "use domain:example.com or domain:*.example.com";
  return [{ tool: "web_fetch", host: new URL(`http://${host}`).hostname }];
}

function pathTargets(tool: string, specifier: string, decision: Rule["decision"], file: ClaudeFile): Targets {
  if (specifier.startsWith("!")) return "a path cannot be negated";
  if (/^\$\{?[A-Z_]+\}?\//.test(specifier)) return "a path takes no variable. Begin it with ~/, / or //";
  if (/^[a-z]:[\\/]/i.test(specifier)) return "it is a Windows path";
  const path = globOf(specifier, decision === "allow", file);
  // An allow rule for reading that has a path also allows reading credentials there. A broad rule was not written for
  // that, so its path is dropped.
  if (decision === "allow" && READS_PATHS.includes(tool) && (tool !== "read" || isBlanket(path, file.userHome)))
    return [{ tool }];
  // In Claude Code, a file that may not be read may not be edited either.
  const tools = tool === "read" && decision === "deny" ? [tool, "edit"] : [tool];
  return tools.map((covered) => ({ tool: covered, path }));
}

function globOf(specifier: string, isAllow: boolean, { base, projectRoot }: ClaudeFile): string {
  // Braces are plain text in Claude Code, so they must not make an allow rule wider.
  const pattern = isAllow ? specifier.replace(/(?<!\\)[{}]/g, "\\$&") : specifier;
  if (/^\.\/?$/.test(pattern)) return "./**";
  if (pattern.startsWith("//")) return pattern.replace(/^\/+/, "/");
  if (pattern.startsWith("/")) return join(escapeGlob(base), pattern);
  if (/^(\.\/)?\.\.(\/|$)/.test(pattern)) return resolve(escapeGlob(projectRoot), pattern);
  // In Claude Code, a deny or ask rule for "secrets/**" applies to a folder of that name at any depth.
  return !isAllow && /^(?!\.\/|~\/|\*\*)[^/]+\/\*\*$/.test(pattern) ? `./**/${pattern}` : pattern;
}

/** Whether the glob covers all of the project, or all of the user's home folder. */
function isBlanket(glob: string, userHome: string): boolean {
  const folder = expandTilde(glob.replace(/(^|\/)[*/]*$/, "$1"), userHome);
  return folder === "" || folder === "./" || (folder.startsWith("/") && isInside(folder, userHome));
}
