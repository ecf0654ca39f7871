// Coerces a tool call's input to its JSON Schema, wherever the intended meaning is unambiguous.
import { dig, isObject, type JsonObject, objectsIn, parseJson } from "../../base/json.ts";
import { wordSet } from "../../base/text.ts";
import { normalizeToolName } from "../../roles/tool-names.ts";

/** Other coding agents' names for a parameter or an enum value, in lower case and without separators. */
const ALIASES = new Map(
  Object.entries({
    path: "filepath file filename absolutepath relativepath targetfile notebookpath dirpath directory dir targetdirectory",
    content: "contents text filetext filecontent",
    old_string: "oldstr oldtext old oldcontent search",
    new_string: "newstr newtext new newcontent replace replacement",
    replace_all: "allowmultiple",
    offset: "startline linestart",
    limit: "maxlines numlines linecount",
    command: "cmd script",
    timeout: "timeoutseconds timeoutsecs",
    background: "runinbackground isbackground",
    unconfined: "dangerouslydisablesandbox withescalatedpermissions",
    pattern: "query regex globpattern glob",
    glob: "include includepattern filepattern",
    url: "uri link",
    cell: "cellid cellnumber",
    source: "newsource",
    action: "editmode operation",
    id: "jobid bashid shellid taskid",
    ids: "id agentid agentids taskid taskids",
    name: "skill skillname",
    to: "recipient",
    text: "content message step title task description",
    items: "todos todolist plan",
    tasks: "task agents",
    title: "description",
    prompt: "task instructions message",
    role: "subagenttype agenttype",
    after: "dependson dependencies blockedby",
    pending: "todo notstarted",
    doing: "inprogress",
    done: "completed complete",
  }).map(([name, others]) => [name, wordSet(others)]),
);

/**
 * Other coding agents' parameters that only describe a call, and can be dropped. Any other unknown parameter may change
 * the call's meaning, and is an error.
 */
const DESCRIPTIVE_PARAMETERS = wordSet(
  "description explanation justification activeform priority id prompt instruction n",
);
/** Keys under which some models nest the whole input. */
const WRAPPER_KEYS = wordSet("arguments args parameters params input properties");

interface Options {
  /**
   * The tool accepts parameters that its schema does not list, as an MCP tool may. Names are then corrected only in
   * case and separators, and aliases do not apply.
   */
  allowsUnlisted: boolean;
}

/** A value that cannot be coerced is returned unchanged, for validation to report. */
export function fitToSchema(value: unknown, schema: unknown, options: Options): unknown {
  if (value === null || value === undefined || !isObject(schema)) return value;
  const variants = [schema, ...objectsIn(schema.anyOf ?? schema.oneOf)];
  const variantFor = (candidate: unknown) =>
    variants.find(({ type }) => [type].flat().some((name) => isOfType(candidate, name)));
  for (const interpretation of interpretationsOf(value)) {
    const variant = variantFor(interpretation);
    if (!variant) continue;
    if (Array.isArray(interpretation)) return interpretation.map((item) => fitToSchema(item, variant.items, options));
    if (isObject(interpretation)) return fitObject(interpretation, variant, options);
    return typeof interpretation === "string" && Array.isArray(variant.enum)
      ? (resolveName(interpretation, variant.enum, options) ?? interpretation)
      : interpretation;
  }
  return value;
}

/**
 * The ways to interpret a value. The value itself comes first, so that a string that looks like JSON stays a string
 * where the schema wants one.
 */
function* interpretationsOf(value: unknown): Generator<unknown> {
  yield value;
  const parsed = typeof value === "string" ? parseJson(value.replace(/^(true|false)$/i, normalizeToolName)) : undefined;
  if (parsed !== undefined && typeof parsed !== "string") yield parsed;
  // The model may have given one item in place of a list. A string that starts with "[" is a malformed list, not an
  // item.
  if (typeof value !== "string" || !/^\s*\[/.test(value)) yield [value];
}

function isOfType(value: unknown, type: unknown): boolean {
  if (type === "integer") return Number.isSafeInteger(value);
  if (value === null) return type === "null";
  return type === (Array.isArray(value) ? "array" : typeof value);
}

function fitObject(given: JsonObject, schema: JsonObject, options: Options): JsonObject {
  const { properties } = schema;
  if (!isObject(properties)) return given;
  const required: unknown[] = Array.isArray(schema.required) ? schema.required : [];
  const isListed = (key: string) => Object.hasOwn(properties, key);

  const [firstKey = "", ...others] = Object.keys(given);
  const inner =
    others.length === 0 && !isListed(firstKey) && WRAPPER_KEYS.has(firstKey) && required.length > 0 && given[firstKey];
  const unwrapped = inner && fitToSchema(inner, schema, options);
  if (isObject(unwrapped)) return unwrapped;

  const fitted = new Map(Object.entries(given).filter(([key]) => isListed(key)));
  const unknown = new Map<string, unknown>();
  for (const [key, value] of Object.entries(given).filter(([key]) => !isListed(key))) {
    const unsetNames = Object.keys(properties).filter((name) => (fitted.get(name) ?? null) === null);
    const name = resolveName(key, unsetNames, options);
    if (name) fitted.set(name, value);
    else unknown.set(key, value);
  }

  // The tool takes a list of items, but the model gave one item's parameters at the top level: wrap them in a list.
  const [list] = required;
  const item = typeof list === "string" && !fitted.has(list) && dig(properties, list, "items", "properties");
  if (
    isObject(item) &&
    !options.allowsUnlisted &&
    [...unknown.keys()].some((key) => resolveName(key, Object.keys(item), options))
  ) {
    fitted.set(String(list), [Object.fromEntries(unknown)]);
    unknown.clear();
  }
  return Object.fromEntries([
    ...[...fitted].map(([key, value]) => [key, fitToSchema(value, properties[key], options)]),
    ...[...unknown].filter(([key]) => options.allowsUnlisted || !DESCRIPTIVE_PARAMETERS.has(normalizeToolName(key))),
  ]);
}

function resolveName(written: string, names: readonly unknown[], { allowsUnlisted }: Options): string | undefined {
  const known = names.filter((name) => typeof name === "string");
  return (
    known.find((name) => name === written) ??
    known.find((name) => normalizeToolName(name) === normalizeToolName(written)) ??
    known.find((name) => !allowsUnlisted && ALIASES.get(name)?.has(normalizeToolName(written)))
  );
}
