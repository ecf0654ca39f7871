export type JsonObject = Record<string, unknown>;

export const isObject = (value: unknown): value is JsonObject =>
  typeof value === "object" && value !== null && !Array.isArray(value);

const NO_FIELDS: Readonly<JsonObject> = Object.freeze({});

/** The value if it is an object, and otherwise an object with no fields. */
export const objectOr = (value: unknown): Readonly<JsonObject> => (isObject(value) ? value : NO_FIELDS);

/** `undefined` if the text is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** The nested value at `path` in a value of unknown shape, or `undefined`. */
export const dig = (value: unknown, ...path: (string | number)[]): unknown =>
  path.reduce((outer, key) => (outer as Record<string | number, unknown> | null | undefined)?.[key], value);

export const numberAt = (value: unknown, ...path: string[]): number | undefined => {
  const found = dig(value, ...path);
  return typeof found === "number" ? found : undefined;
};

/** The objects in an array. Empty if the value is not an array. */
export const objectsIn = (value: unknown): JsonObject[] => (Array.isArray(value) ? value.filter(isObject) : []);

const SURROGATE = /\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w|\p{Surrogate})/giu;

/** Replaces each lone surrogate in JSON text, escaped or not, with U+FFFD. */
export const replaceLoneSurrogates = (json: string): string =>
  /\\ud|\p{Surrogate}/iu.test(json) ? json.replace(SURROGATE, (whole, half) => (half ? "\uFFFD" : whole)) : json;
