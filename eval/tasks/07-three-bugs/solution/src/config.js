const DEFAULTS = {
  server: { host: "localhost", port: 8080, tls: { enabled: false, version: "1.3" } },
  locales: ["en"],
};

const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

function merge(base, over) {
  if (!isObject(base) || !isObject(over)) return over;
  return { ...base, ...Object.fromEntries(Object.keys(over).map((key) => [key, merge(base[key], over[key])])) };
}

/** A list in the overrides replaces the default list. */
export function loadConfig(overrides = {}) {
  return merge(structuredClone(DEFAULTS), overrides);
}
