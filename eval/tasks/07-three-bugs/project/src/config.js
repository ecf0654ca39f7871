const DEFAULTS = {
  server: { host: "localhost", port: 8080, tls: { enabled: false, version: "1.3" } },
  locales: ["en"],
};

/** A list in the overrides replaces the default list. */
export function loadConfig(overrides = {}) {
  return Object.assign(DEFAULTS, overrides);
}
