// Finds misspelt, misplaced and duplicate keys in the settings that protect the user, such as budgets and permissions.
// These are errors, since ignoring the key would silently drop a limit or a guard.

import { visit } from "jsonc-parser";
import * as z from "zod";
import { toDotPath } from "zod/v4/core";
import { isTypoOf } from "../base/edit-distance.ts";
import { UsageError } from "../base/errors.ts";
import { dig, isObject, objectsIn } from "../base/json.ts";
import { wordSet } from "../base/text.ts";
import { layerSchema } from "./schema.ts";

type Path = readonly PropertyKey[];

const SAFETY_KEYS = ["budget", "permissions", "hooks", "merge"];
const EXTENSIONS_WITH_BUDGET = ["workflow", "swarm"];

const CLAUDE_EVENTS = wordSet(`ConfigChange CwdChanged Elicitation ElicitationResult FileChanged InstructionsLoaded
  PermissionDenied PermissionRequest PostCompact PostToolBatch PreCompact Setup StopFailure UserPromptExpansion`);
const CLAUDE_HOOK_FIELDS = wordSet("allowedEnvVars asyncRewake headers model prompt url");

/** Keys that people put at the top level by mistake, and where each belongs. */
const MISPLACED = new Map([
  ["costUsd", "budget.costUsd"],
  ["rules", "permissions.rules"],
  ["deny", "permissions.rules"],
  ["PreToolUse", "hooks.PreToolUse"],
  ["UserPromptSubmit", "hooks.UserPromptSubmit"],
]);

/** Wrong names that people use for a key and that are not typos, each with the right key. */
const SYNONYMS: [written: RegExp, key: string][] = [
  [/usd|cost|dollar/i, "costUsd"],
  [/token/i, "tokens"],
  [/mode/i, "mode"],
  [/threshold/i, "reviewThreshold"],
  [/check|test/i, "check"],
  [/timeout/i, "timeout"],
  [/^cmd$/i, "command"],
  [/^action$/i, "decision"],
];

const hasBudget = ([first, name]: Path) => first === "extensions" && EXTENSIONS_WITH_BUDGET.includes(String(name));

const isSafetySetting = (path: Path): boolean =>
  SAFETY_KEYS.includes(String(path[0])) || (hasBudget(path) && path[2] === "budget");

/** Advice for fixing an unknown key of the object at `path`; `null` if the key is harmless. */
export function fixForUnknownKey(path: Path, key: string): string | null {
  if (isSafetySetting(path)) return fixWithinSafetySetting(path, key);
  if (path.length === 2 && hasBudget(path)) return isTypoOf(key, "budget") ? 'Write "budget"' : null;
  if (path.length > 0) return null;
  const meant = SAFETY_KEYS.find((name) => isTypoOf(key, name));
  if (meant) return `Write "${meant}"`;
  const [outer = "", inner] = (MISPLACED.get(key) ?? key).split(".");
  return inner && SAFETY_KEYS.includes(outer) ? `Write "${outer}": { "${inner}": … }` : null;
}

function fixWithinSafetySetting(path: Path, key: string): string {
  const [setting, isDirect] = [path[0], path.length === 1];
  if (setting === "permissions" && isDirect && /^(allow|ask|deny)$/i.test(key)) {
    const example = `"rules": [{ "command": "git push", "decision": "${key.toLowerCase()}" }]`;
    return `Write ${example}, or keep rules in Claude Code's form in .claude/settings.json`;
  }
  if (setting === "hooks" && isDirect && CLAUDE_EVENTS.has(key))
    return "Covey does not have this event of Claude Code's, so its hooks would never run. Remove it";
  if (setting === "hooks" && path.at(-2) === "hooks" && CLAUDE_HOOK_FIELDS.has(key))
    return "Covey does not have this field of Claude Code's hooks. Remove it";

  const valid = keysAt(z.toJSONSchema(layerSchema(), { io: "input" }), path);
  const meant =
    valid.find((name) => isTypoOf(key.replace(/[-_ ]/g, ""), name.toLowerCase())) ??
    SYNONYMS.find(([written, name]) => written.test(key) && valid.includes(name))?.[1];
  return meant ? `Write "${meant}"` : `The keys here are ${valid.map((name) => `"${name}"`).join(", ")}`;
}

function keysAt(schema: unknown, path: Path): string[] {
  const alternatives = objectsIn(dig(schema, "anyOf") ?? dig(schema, "oneOf"));
  if (alternatives.length > 0) return [...new Set(alternatives.flatMap((alternative) => keysAt(alternative, path)))];
  const [step, ...rest] = path;
  const properties = dig(schema, "properties");
  if (step === undefined) return isObject(properties) ? Object.keys(properties) : [];
  return keysAt(typeof step === "number" ? dig(schema, "items") : dig(properties, String(step)), rest);
}

/**
 * Throws on a duplicate key for which `matters` is true. JSON keeps only the last value, so the first would be lost.
 */
export function rejectDuplicateKeys(text: string, source: string, matters: (path: Path) => boolean): void {
  const openObjects: Set<string>[] = [];
  visit(text, {
    onObjectBegin: () => void openObjects.push(new Set()),
    onObjectEnd: () => void openObjects.pop(),
    onObjectProperty(key, _offset, _length, line, _column, pathOf) {
      const keys = openObjects.at(-1);
      if (keys?.has(key) && matters([...pathOf(), key])) {
        const name = toDotPath([...pathOf(), key]);
        throw new UsageError(
          `${source}:${line + 1}: "${name}" is set twice, and the first would be lost. Join the two.`,
        );
      }
      keys?.add(key);
    },
  });
}

/** Whether losing the key at `path` could drop a safety setting, a budget, a disabled tool or the sandbox. */
export const mayHoldLimit = (path: Path): boolean =>
  isSafetySetting(path) ||
  ["tools", "sandbox"].includes(String(path[0])) ||
  (path.length === 1 && path[0] === "extensions") ||
  (path.length === 2 && hasBudget(path));
