// Reads the hooks in Claude Code's settings. The files belong to another program, so a bad hook is only a warning.
import { dig, isObject } from "../base/json.ts";
import { oneLine } from "../base/text.ts";
import type { HookGroup, HostSettings } from "../contract/host.ts";
import { HOOK_EVENTS, hook, matcher } from "./hooks.ts";

/** In Claude Code, hooks for these events replace git: they create and delete the worktree's folder. */
const WORKTREE_EVENTS = ["WorktreeCreate", "WorktreeRemove"];
/** A hook with an invalid value for one of these keys is dropped, since it would run the wrong command. */
const ESSENTIAL_KEYS = ["command", "args", "shell"];

type Report = (problem: string) => void;

/**
 * Whether Claude Code's `disableAllHooks` is set. `values` has each file's JSON, and later files win. The setting does
 * not affect hooks in Covey's own settings.
 */
export const disablesHooks = (values: readonly unknown[]): boolean =>
  values.map((value) => dig(value, "disableAllHooks")).findLast((flag) => typeof flag === "boolean") === true;

/** The hooks in one file's JSON, if it has any, and a description of each part that Covey cannot honour. */
export function readClaudeHooks(value: unknown): { hooks?: HostSettings["hooks"]; problems: string[] } {
  const problems = new Set<string>();
  const found = hooksIn(dig(value, "hooks") ?? {}, (problem) => problems.add(oneLine(problem, 200)));
  return { hooks: found.length > 0 ? Object.fromEntries(found) : undefined, problems: [...problems] };
}

function hooksIn(byEvent: unknown, report: Report): [event: string, HookGroup[]][] {
  if (!isObject(byEvent)) report('"hooks", which is not an object');
  return Object.entries(isObject(byEvent) ? byEvent : {}).flatMap(([event, given]) => {
    if (!Array.isArray(given)) report(`"hooks.${event}", which is not a list`);
    if (!Array.isArray(given) || given.length === 0) return [];
    if (!HOOK_EVENTS.includes(event)) report(`the ${event} hooks, as Covey has no such event`);
    else if (WORKTREE_EVENTS.includes(event))
      report(`the ${event} hooks, as Covey makes and removes its own worktrees`);
    else {
      const entries = given.flatMap((entry) => readMatcherEntry(entry, event, report));
      if (entries.length > 0) return [[event, entries]];
    }
    return [];
  });
}

function readMatcherEntry(entry: unknown, event: string, report: Report): HookGroup[] {
  const [given, pattern] = [dig(entry, "hooks"), dig(entry, "matcher") ?? undefined];
  const parsed = matcher().safeParse(pattern);
  if (!Array.isArray(given)) report(`an entry of ${event} that has no list of "hooks"`);
  else if (!parsed.success) report(`the ${event} hooks for ${JSON.stringify(pattern)}, which can match no name`);
  else {
    const hooks = given.flatMap((item) => readHook(item, event, report));
    if (hooks.length > 0) return [{ matcher: parsed.data, hooks, isForClaudeCode: true }];
  }
  return [];
}

/** Drops only the unknown or invalid keys where possible, so that a hook which guards something still runs. */
function readHook(given: unknown, event: string, report: Report): HookGroup["hooks"] {
  const { type = "command", ...fields } = isObject(given) ? given : {};
  if (type !== "command") {
    report(`a ${event} hook of the type ${JSON.stringify(type)}, as Covey runs only commands`);
    return [];
  }
  // `asyncRewake` implies `async`, which Covey honours. The key itself is still reported as unknown.
  if (fields.asyncRewake === true) fields.async = true;
  const issues = hook().safeParse(fields).error?.issues ?? [];
  const wrong = issues.flatMap((issue) => (issue.code === "unrecognized_keys" ? issue.keys : String(issue.path[0])));
  const essential = wrong.find((key) => ESSENTIAL_KEYS.includes(key));
  if (essential) {
    report(`a ${event} hook whose "${essential}" Covey cannot use`);
    return [];
  }
  for (const key of wrong) report(`"${key}" in a ${event} hook`);
  return [hook().parse(Object.fromEntries(Object.entries(fields).filter(([key]) => !wrong.includes(key))))];
}
