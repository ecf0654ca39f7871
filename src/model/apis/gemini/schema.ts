// Gemini takes a tool's parameters in a small part of OpenAPI's schema language or, in another field, as JSON Schema.
import { isObject, type JsonObject, objectOr } from "../../../base/json.ts";

class NotExpressible extends Error {}

/** Prefers the OpenAPI form, which every gateway knows. A tool without parameters has neither field. */
export function parametersField(schema: object): JsonObject {
  try {
    const parameters = toOpenApi(schema);
    if (parameters.properties) return { parameters };
    if (!objectOr(schema).additionalProperties) return {};
  } catch (error) {
    if (!(error instanceof NotExpressible)) throw error;
  }
  return { parametersJsonSchema: schema };
}

/** Leaves out the keywords that only narrow a value, since the API rejects those that it does not know. */
function toOpenApi(schema: unknown): JsonObject {
  if (!isObject(schema) || schema.$ref) throw new NotExpressible();
  const { description, required, format, minLength, items, properties, anyOf, oneOf, allOf } = schema;
  const choices = listIn(schema.enum) ?? ("const" in schema ? [schema.const] : undefined);
  const words = choices?.filter((choice) => choice !== null);
  if (words?.length === 0 || words?.some((word) => typeof word !== "string")) throw new NotExpressible();
  const types = words ? undefined : listIn(schema.type);
  // Nothing may stand beside a choice of types that belongs to only one of them.
  if (types && types.filter((type) => type !== "null").length > 1 && (items || properties || format))
    throw new NotExpressible();
  const allOptions = listIn(anyOf) ?? types?.map((type) => ({ type }));
  const options = allOptions?.filter((option) => objectOr(option).type !== "null");
  const isNullable = choices?.includes(null) || options?.length !== allOptions?.length;
  const fields = Object.entries(objectOr(properties)).map(([name, field]) => [name, toOpenApi(field)]);
  const converted = {
    description,
    type: words ? "string" : types ? undefined : schema.type,
    nullable: isNullable || undefined,
    format,
    minLength,
    enum: words,
    required,
    properties: fields.length > 0 ? Object.fromEntries(fields) : undefined,
    items: items === undefined ? undefined : toOpenApi(items),
    anyOf: options && options.length > 1 ? options.map(toOpenApi) : undefined,
    oneOf: listIn(oneOf)?.map(toOpenApi),
    allOf: listIn(allOf)?.map(toOpenApi),
  };
  const present = Object.fromEntries(Object.entries(converted).filter(([, value]) => value !== undefined));
  return options?.length === 1 ? { ...toOpenApi(options[0]), ...present } : present;
}

const listIn = (value: unknown): unknown[] | undefined => (Array.isArray(value) ? value : undefined);
