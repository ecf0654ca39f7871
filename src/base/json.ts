export type JsonObject = Record<string, unknown>;

export const isObject = (value: unknown): value is JsonObject =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** `undefined` if the text is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** What lies at the end of the path, in a value of unknown shape. */
export const dig = (value: unknown, ...path: (string | number)[]): unknown =>
  path.reduce((outer, key) => (outer as Record<string | number, unknown> | null | undefined)?.[key], value);

export const numberAt = (value: unknown, ...path: string[]): number | undefined => {
  const found = dig(value, ...path);
  return typeof found === "number" ? found : undefined;
};

/** The objects of a list; none if the value is no list. */
export const objectsIn = (value: unknown): JsonObject[] => (Array.isArray(value) ? value.filter(isObject) : []);

const HALF_PAIR = /\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w|\p{Surrogate})/giu;

/** JSON text with U+FFFD in place of each half of a surrogate pair that lacks the other, escaped or not. */
export const withWholeCharacters = (json: string): string =>
  /\\ud|\p{Surrogate}/iu.test(json) ? json.replace(HALF_PAIR, (whole, half) => (half ? "\uFFFD" : whole)) : json;
