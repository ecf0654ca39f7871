import { type ParseError, parse, printParseErrorCode } from "jsonc-parser";
import type * as z from "zod";
import { toDotPath } from "zod/v4/core";
import { UsageError } from "../base/errors.ts";
import { readUserFile } from "../base/user-file.ts";
import { fixForUnknownKey, mayHoldLimit, rejectDuplicateKeys } from "./key-mistakes.ts";
import { layerSchema, type SettingsLayer } from "./schema.ts";

type Issue = z.core.$ZodIssue;

export const MAX_SETTINGS_BYTES = 1_000_000;

/** Throws on invalid UTF-8, since a rule with a garbled name would match nothing. */
export const readSettingsFile = (path: string): string | null =>
  readUserFile(path, MAX_SETTINGS_BYTES, { isStrict: true });

export interface ParsedLayer {
  layer: SettingsLayer;
  unknownKeys: string[];
}

/** `source` names the text in errors. Errors never quote a value, since it might be an API key. */
export function parseSettings(text: string, source: string): ParsedLayer {
  const value = parseJsonc(text, source);
  rejectDuplicateKeys(text, source, mayHoldLimit);
  const schema = layerSchema(Object.keys(value ?? {}));
  // Zod would otherwise generate code for each object, which pays only over many uses.
  const { data, error } = schema.safeParse(value, { error: suggestFix, jitless: true });
  if (!error) return { layer: data, unknownKeys: [] };
  const { issues } = error;
  const errors = issues.flatMap(errorsIn);
  if (errors.length > 0) throw new UsageError(errors.map((problem) => `${source}: ${problem}`).join("\n"));

  const unknownKeys = issues.filter(isAboutUnknownKeys).flatMap(({ path, keys }) => {
    const holder = path.reduce((outer, key) => outer[key], value);
    for (const key of keys) delete holder[key];
    return keys.map((key) => toDotPath([...path, key]));
  });
  return { layer: schema.parse(value), unknownKeys };
}

export function parseJsonc(text: string, source: string) {
  const errors: ParseError[] = [];
  const value = parse(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  const [error] = errors;
  // The parser lets a "__proto__" key set an object's prototype. Cloning drops that prototype.
  if (!error) return structuredClone(value === undefined ? {} : value);
  const lines = text.slice(0, error.offset).split("\n");
  const problem = printParseErrorCode(error.error)
    .replace(/\B[A-Z]/g, " $&")
    .toLowerCase();
  const place = `${source}:${lines.length}:${(lines.at(-1)?.length ?? 0) + 1}`;
  throw new UsageError(`${place}: ${problem}. Settings are JSON, with comments and trailing commas allowed.`);
}

const isAboutUnknownKeys = (issue: Issue) => issue.code === "unrecognized_keys";

/** The error messages for an issue. An unknown key is an error only if ignoring it would drop a safety setting. */
function errorsIn(issue: Issue): string[] {
  if (!isAboutUnknownKeys(issue)) return [describe(issue)];
  return issue.keys.flatMap((key) => {
    const fix = fixForUnknownKey(issue.path, key);
    return fix ? `"${toDotPath([...issue.path, key])}" is not valid. ${fix}.` : [];
  });
}

function describe(issue: Issue): string {
  if (issue.path.length === 0) return "the settings must be one JSON object, in braces.";
  const fix = issue.code === "invalid_key" ? issue.issues[0]?.message : issue.message;
  return `"${toDotPath(issue.path)}" is not valid. ${fix}.`;
}

const TYPE_NAMES: Record<string, string> = {
  string: "text in double quotes",
  array: "a list in square brackets",
  object: "an object in braces",
  record: "an object in braces",
};

function suggestFix(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === "invalid_type") return `Use ${TYPE_NAMES[issue.expected] ?? `a ${issue.expected}`}`;
  if (issue.code === "invalid_value")
    return `Use one of ${issue.values.map((value) => JSON.stringify(value)).join(", ")}`;
  return undefined;
}
