import { isObject, type JsonObject } from "../base/json.ts";
import { isWellFormedSchema } from "./well-formed-schema.ts";

const NOT_AT_THE_TOP = ["anyOf", "oneOf", "allOf", "not", "enum", "$ref"];

/** Whether a stranger's schema can be a tool's parameters. One that a provider rejects fails every request of the conversation. */
export const suitsEveryProvider = (schema: JsonObject): boolean =>
  isWellFormedSchema(schema) &&
  schema.type === "object" &&
  !NOT_AT_THE_TOP.some((key) => key in schema) &&
  isPlain(schema);

function isPlain(part: unknown): boolean {
  if (Array.isArray(part)) return part.every(isPlain);
  if (!isObject(part)) return true;
  const { $ref, enum: choices, type, items, properties } = part;
  const faults = [
    typeof $ref === "string" && !/^#\/(\$defs|definitions)\/[^/]+$/.test($ref),
    Array.isArray(choices) && new Set(choices.map((choice) => typeof choice)).size > 1,
    [type].flat().includes("array") && !isObject(items),
    isObject(properties) && Object.keys(properties).some((name) => !/^[\w.-]{1,64}$/.test(name)),
  ];
  return !faults.includes(true) && Object.values(part).every(isPlain);
}
