// The paths at which a tool call reads, writes or runs a command.

import { resolve } from "node:path";
import { expandGlob } from "../../base/glob.ts";
import { expandTilde } from "../../base/paths.ts";
import { wordSet } from "../../base/text.ts";
import { tryStat } from "../../base/try-stat.ts";
import type { ToolCall } from "../../model/messages.ts";
import { programOf } from "../../policy/shell/invocation.ts";
import { parseScript } from "../../policy/shell/parse.ts";
import type { Tool } from "../../tools/tool.ts";
import { checkCall } from "../calls/check-call.ts";

const MAX_WORDS = 200;
const MAX_GLOB_MATCHES = 20;
/** How many of the folders that a command has entered are tried for a relative path. */
const MAX_FOLDERS = 4;
const PATH_FIELD = /path|file|dir|folder/i;
const SHOWS_FILES = wordSet("cat head tail sed awk grep rg nl less more bat diff jq cut tac");

interface Place {
  cwd: string;
  userHome: string;
}

export function pathsWorkedAt(call: ToolCall, tools: readonly Tool[], place: Place): string[] {
  const checked = checkCall(call, tools);
  if (!("tool" in checked)) return [];
  const access = checked.tool.access?.(checked.input);
  const absolute = (path: string) => resolve(place.cwd, expandTilde(path, place.userHome));
  if (access?.kind === "command") return pathsInCommand(access.command, place);
  if (access && "path" in access && access.path !== ".") return [absolute(access.path)];
  // The tools of MCP servers and extensions do not say which files they use.
  return Object.entries(checked.input ?? {})
    .flatMap(([field, value]) => (PATH_FIELD.test(field) && typeof value === "string" ? absolute(value) : []))
    .filter(tryStat);
}

/** The files that a command line names to programs that show them. */
export const filesReadByCommand = (command: string, place: Place): string[] =>
  pathsInCommand(command, place, true).filter((path) => tryStat(path)?.isFile());

/** Any program may take a path, as in `make -C web`, so every word counts that names something that exists. */
function pathsInCommand(command: string, { cwd, userHome }: Place, onlyShown = false): string[] {
  const script = parseScript(command);
  if (!script) return [cwd];
  const folders = [cwd];
  let wordsLeft = MAX_WORDS;
  const existing = ({ text }: { text: string }) => {
    const word = expandTilde(text.replace(/^--?[\w-]+=/, ""), userHome);
    if (!word || word.length > 1000 || /\*.*\*.*\*.*\*.*\*/.test(word) || wordsLeft-- <= 0) return [];
    return [...new Set([...folders.slice(0, MAX_FOLDERS), cwd])]
      .flatMap((from) => [resolve(from, word), ...(word.includes("*") ? expandGlob(from, word, MAX_GLOB_MATCHES) : [])])
      .filter(tryStat);
  };
  const named = script.commands.flatMap((words) => {
    const program = programOf(words);
    if (program === "echo" || program === "printf") return [];
    const paths = words.filter(({ text }, at) => at > 0 || text.includes("/")).flatMap(existing);
    if ((program === "cd" || program === "pushd") && paths[0]) folders.unshift(paths[0]);
    return onlyShown && !SHOWS_FILES.has(program ?? "") ? [] : paths;
  });
  return [cwd, ...named, ...[...script.reads, ...(onlyShown ? [] : script.writes)].flatMap(existing)];
}
