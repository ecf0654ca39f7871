// Reads what an external agent says of a tool call, and words it as calls of Covey's own tools.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { dig, isObject, type JsonObject, objectsIn } from "../../base/json.ts";
import { displayPath } from "../../base/paths.ts";
import { quoteWord } from "../../base/quote-word.ts";
import { oneLine } from "../../base/text.ts";
import type { Replacement } from "../../policy/policy.ts";
import type { Access } from "../../policy/verdict.ts";

const MAX_TITLE_LENGTH = 300;
/** The names that agents give to the arguments that hold a path, such as `file_path`, `filepath` or `destination`. */
const PATH_ARGUMENT = /(^|_|file|dir|new|old)paths?$|^(source|destination|from|to|file)$/i;
const RUNS_A_SCRIPT = /^(\/usr)?(\/bin\/)?(ba|z)?sh -l?c$/;
/** How Gemini says where a command runs. It sends no arguments, and the title is the whole command. */
const PLACE_OF_COMMAND = /^\[(?:current working directory .*?|in (.*?))\](?: [([]|$)/s;
const TOOLS_BY_KIND = new Map<unknown, string>([
  ["edit", "edit"],
  ["delete", "write"],
  ["move", "write"],
  ["execute", "bash"],
  ["read", "read"],
  ["search", "grep"],
  ["fetch", "web_fetch"],
]);

/** The protocol's `ToolCall`, with its updates applied. No field can be relied on. */
export type AgentCall = JsonObject;

/** One thing that a call does, as a call of a tool of Covey's. */
export interface Action {
  tool: string;
  input: JsonObject;
  access: Access | undefined;
  replacement?: Replacement;
  /** Set if the agent has not said what the call touches, so that only the user can allow it. */
  doubt?: string;
}

/** A field that an update leaves out, or sets to `null`, keeps its value. */
export const withUpdate = (call: AgentCall, update: JsonObject): AgentCall => ({
  ...call,
  ...Object.fromEntries(Object.entries(update).filter(([, value]) => value !== null)),
});

const textsIn = (...values: unknown[]): string[] =>
  values.flat().filter((value): value is string => typeof value === "string" && value.trim() !== "");

const outputsIn = (content: unknown) => textsIn(objectsIn(content).map((item) => dig(item, "content", "text")));
const titleOf = ({ title }: AgentCall) => oneLine(textsIn(title)[0] ?? "", MAX_TITLE_LENGTH);
const argumentsOf = ({ rawInput }: AgentCall): JsonObject => (isObject(rawInput) ? rawInput : {});
const isWriting = ({ kind }: AgentCall) => kind === "edit" || kind === "delete" || kind === "move";

const diffsOf = ({ content }: AgentCall) =>
  objectsIn(content).flatMap(({ type, path, oldText, newText }) =>
    type === "diff" && typeof path === "string" && path
      ? { path, before: String(oldText ?? ""), after: String(newText ?? "") }
      : [],
  );

/** Never empty. A call that has a diff or a command is judged for those too, whatever kind it claims to be. */
export function actionsOf(call: AgentCall, cwd: string): Action[] {
  const own = isWriting(call) ? [] : ownActionsOf(call, cwd);
  const writes = (isWriting(call) ? pathsOf(call, cwd) : diffsOf(call).map(({ path }) => shorten(path, cwd))).map(
    (path) => writeTo(path, call, cwd),
  );
  const isKnown = isWriting(call) ? writes.length > 0 : own.length > 0;
  const command = TOOLS_BY_KIND.has(call.kind) && call.kind !== "execute" ? undefined : commandOf(call, cwd);
  return [...(isKnown ? own : [unknownAction(call)]), ...writes, ...(command && !isKnown ? [run(command)] : [])];
}

function ownActionsOf(call: AgentCall, cwd: string): Action[] {
  const { url, query, pattern } = argumentsOf(call);
  const read = (tool: string, path: string, more?: object): Action => ({
    tool,
    input: { ...more, path },
    access: { kind: "read", path },
  });
  if (call.kind === "execute") return textsIn(commandOf(call, cwd)).map(run);
  if (call.kind === "read") return pathsOf(call, cwd).map((path) => read("read", path));
  if (call.kind !== "search" && call.kind !== "fetch") return [];
  const paths = call.kind === "search" ? pathsOf(call, cwd) : [];
  if (call.kind === "search" && paths.length === 0 && typeof pattern === "string") paths.push(".");
  if (paths.length > 0) return paths.map((path) => read("grep", path, { pattern }));
  if (url === undefined)
    return textsIn(query).map((text) => ({ tool: "web_search", input: { query: text }, access: { kind: "search" } }));
  const host = typeof url === "string" && URL.canParse(url) ? new URL(url).hostname.replace(/\.$/, "") : "";
  return host ? [{ tool: "web_fetch", input: { url }, access: { kind: "fetch", host } }] : [];
}

const run = (command: string): Action => ({ tool: "bash", input: { command }, access: { kind: "command", command } });

function unknownAction(call: AgentCall): Action {
  const title = titleOf(call);
  const doubt = `the agent does not say exactly what ${title ? JSON.stringify(title) : "this call"} does`;
  // The title is often the command, so a rule that denies that command still applies.
  if (call.kind === "execute" && title) return { ...run(textsIn(call.title).join()), doubt };
  const tool = TOOLS_BY_KIND.get(call.kind) ?? textsIn(call.name, call.title).find(isMcpTool) ?? "external";
  const onlyReads = call.kind === "read" || call.kind === "search" || call.kind === "fetch";
  const input = { action: title, ...argumentsOf(call) };
  return { tool, input, access: onlyReads ? undefined : { kind: "effect", tool, changesFiles: false }, doubt };
}

const isMcpTool = (name: string) => /^mcp__[\w-]+$/.test(name);

function writeTo(path: string, call: AgentCall, cwd: string): Action {
  // To the policy, a write to "." is one whose place is not known.
  const access = { kind: "write", path: path === "." ? cwd : path } as const;
  const replacement = replacementIn(path, call, cwd);
  if (replacement) {
    const { before, after } = replacement;
    const change = before ? { old_string: before, new_string: after } : { content: after };
    return { tool: before ? "edit" : "write", input: { path, ...change }, access, replacement };
  }
  const tool = call.kind === "edit" && existsSync(resolve(cwd, path)) ? "edit" : "write";
  return { tool, input: { ...argumentsOf(call), path, ...(call.kind !== "edit" && { kind: call.kind }) }, access };
}

/** From the call's diffs of the file, or else from its arguments. */
function replacementIn(path: string, call: AgentCall, cwd: string): Replacement | undefined {
  const diffs = diffsOf(call).filter((diff) => shorten(diff.path, cwd) === path);
  const join = (side: keyof Replacement) => diffs.map((diff) => diff[side]).join("\n");
  if (diffs.length > 0) return { before: join("before"), after: join("after") };
  const { old_string, oldString, new_string, newString, content } = argumentsOf(call);
  const [before = "", after] = [old_string ?? oldString, new_string ?? newString ?? content];
  return typeof before === "string" && typeof after === "string" ? { before, after } : undefined;
}

function pathsOf(call: AgentCall, cwd: string): string[] {
  const given = argumentsOf(call);
  // A patch of several files lists them in `changes`, by path.
  const changes = isObject(given.changes) ? given.changes : {};
  const holders = [given, ...objectsIn(Object.values(changes)), ...objectsIn(given.changes), ...objectsIn(given.files)];
  const paths = textsIn(
    diffsOf(call).map(({ path }) => path),
    objectsIn(call.locations).map(({ path }) => path),
    Object.keys(changes),
    holders.flatMap((holder) =>
      Object.entries(holder).flatMap(([name, value]) => (PATH_ARGUMENT.test(name) || name === "movePath" ? value : [])),
    ),
  );
  return [...new Set(paths.map((path) => shorten(path, cwd)))];
}

/** A path with ".." stays as it is, since where it leads depends on the links before that. */
const shorten = (path: string, cwd: string): string =>
  path.startsWith("/") && !path.split("/").includes("..") && !path.startsWith(`${cwd}/~`)
    ? displayPath(cwd, path) || "."
    : path;

function argumentsInTitle({ kind, title, content }: AgentCall): JsonObject {
  const place = kind === "execute" && PLACE_OF_COMMAND.exec(outputsIn(content)[0] ?? "");
  return place ? { command: title, cwd: place[1] } : {};
}

function commandOf(call: AgentCall, cwd: string): string | undefined {
  const given = { ...argumentsInTitle(call), ...argumentsOf(call) };
  const command = given.command ?? given.cmd;
  const parts = [command, given.args ?? []].flat();
  if (!parts.every((part) => typeof part === "string") || !parts.join("").trim()) return undefined;
  const isScript = parts.length === 3 && RUNS_A_SCRIPT.test(parts.slice(0, 2).join(" "));
  const words = parts.map((part, at) => (at === 0 && typeof command === "string" ? part : quoteWord(part)));
  const line = isScript ? parts[2] : words.join(" ");
  const [folder] = textsIn(given.workdir, given.dir_path, given.cwd);
  return folder && resolve(cwd, folder) !== cwd ? `cd ${quoteWord(folder)} && ${line}` : line;
}

/** The call as people see it. */
export function shownCall(call: AgentCall, [action, ...more]: readonly Action[]): { tool: string; input: JsonObject } {
  const tool = call.kind === "delete" || call.kind === "move" ? call.kind : (action?.tool ?? "external");
  const also = more.flatMap(({ input }) => input.path ?? []);
  return { tool, input: { ...action?.input, ...(also.length > 0 && { also }), title: titleOf(call) || undefined } };
}

/** The call's output, and each of its diffs but the one that `shown` holds. */
export function resultOf(call: AgentCall, shown: JsonObject, cwd: string): string {
  const { content, rawOutput } = call;
  const texts = outputsIn(content);
  const fields = ["output", "formatted_output", "stdout", "stderr", "error"].map((name) => dig(rawOutput, name));
  const mark = (sign: string, text: string) => (text ? text.replace(/\n$/, "").replace(/^/gm, sign) : []);
  const diffs = diffsOf(call)
    .filter(({ path, after }) => shorten(path, cwd) !== shown.path || after !== (shown.new_string ?? shown.content))
    .flatMap(({ path, before, after }) => [shorten(path, cwd), mark("-", before), mark("+", after)].flat());
  return [...(texts.length > 0 ? texts : textsIn(rawOutput, fields)), ...diffs].join("\n");
}

/** How a command failed, or `undefined` if it did not. Some agents report a command as completed whatever its exit code. */
export function failureOf({ status, rawOutput }: AgentCall): string | undefined {
  const codes = [dig(rawOutput, "exit_code"), dig(rawOutput, "exitCode"), dig(rawOutput, "metadata", "exit")];
  const code = codes.find((value) => typeof value === "number");
  if (code) return `exit code ${code}`;
  return status === "failed" ? "failed" : undefined;
}
