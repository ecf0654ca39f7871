// Brings a tool call's input into the shape of its JSON Schema, wherever only one reading is possible.
import { dig, isObject, type JsonObject, objectsIn, parseJson } from "../base/json.ts";
import { wordSet } from "../base/text.ts";
import { squeeze } from "../roles/tool-names.ts";

/** What other agents call a parameter or one of its values, in lower case and without separators. */
const OTHER_NAMES = new Map(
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
    pending: "todo notstarted",
    doing: "inprogress",
    done: "completed complete",
  }).map(([name, others]) => [name, wordSet(others)]),
);

/** Other agents' parameters that only describe a call. Any other unknown one may change its meaning, and is an error. */
const REMARKS = wordSet("description explanation justification activeform priority id prompt instruction n");
/** Under which some models nest the whole input. */
const WRAPPERS = wordSet("arguments args parameters params input properties");

interface Options {
  /** The tool takes parameters that its schema does not list, as a server's may. Only their spelling is then mended. */
  isOpen: boolean;
}

/** What cannot be fitted is returned as it is, for validation to report. */
export function fitToSchema(value: unknown, schema: unknown, options: Options): unknown {
  if (value === null || value === undefined || !isObject(schema)) return value;
  const forms = [schema, ...objectsIn(schema.anyOf ?? schema.oneOf)];
  const formFor = (some: unknown) => forms.find(({ type }) => [type].flat().some((name) => isOfType(some, name)));
  for (const reading of readingsOf(value)) {
    const form = formFor(reading);
    if (!form) continue;
    if (Array.isArray(reading)) return reading.map((item) => fitToSchema(item, form.items, options));
    if (isObject(reading)) return fitObject(reading, form, options);
    return typeof reading === "string" && Array.isArray(form.enum)
      ? (nameMeant(reading, form.enum, options) ?? reading)
      : reading;
  }
  return value;
}

/** The value itself first, so that text which looks like JSON stays text where text is wanted. */
function* readingsOf(value: unknown): Generator<unknown> {
  yield value;
  const parsed = typeof value === "string" ? parseJson(value.replace(/^(true|false)$/i, squeeze)) : undefined;
  if (parsed !== undefined && typeof parsed !== "string") yield parsed;
  // One item in place of a list. A list in broken JSON is not one item.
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

  const [only = "", ...others] = Object.keys(given);
  const inner = others.length === 0 && !isListed(only) && WRAPPERS.has(only) && required.length > 0 && given[only];
  const unwrapped = inner && fitToSchema(inner, schema, options);
  if (isObject(unwrapped)) return unwrapped;

  const fitted = new Map(Object.entries(given).filter(([key]) => isListed(key)));
  const unknown = new Map<string, unknown>();
  for (const [key, value] of Object.entries(given).filter(([one]) => !isListed(one))) {
    const free = Object.keys(properties).filter((name) => (fitted.get(name) ?? null) === null);
    const name = nameMeant(key, free, options);
    if (name) fitted.set(name, value);
    else unknown.set(key, value);
  }

  // The parameters of one item, where the tool takes a list of them.
  const [list] = required;
  const item = typeof list === "string" && !fitted.has(list) && dig(properties, list, "items", "properties");
  if (
    isObject(item) &&
    !options.isOpen &&
    [...unknown.keys()].some((key) => nameMeant(key, Object.keys(item), options))
  ) {
    fitted.set(String(list), [Object.fromEntries(unknown)]);
    unknown.clear();
  }
  return Object.fromEntries([
    ...[...fitted].map(([key, value]) => [key, fitToSchema(value, properties[key], options)]),
    ...[...unknown].filter(([key]) => options.isOpen || !REMARKS.has(squeeze(key))),
  ]);
}

function nameMeant(written: string, names: readonly unknown[], { isOpen }: Options): string | undefined {
  const known = names.filter((name) => typeof name === "string");
  return (
    known.find((name) => name === written) ??
    known.find((name) => squeeze(name) === squeeze(written)) ??
    known.find((name) => !isOpen && OTHER_NAMES.get(name)?.has(squeeze(written)))
  );
}
