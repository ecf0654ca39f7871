/** Gives git these settings after those in `env`, as `git -c` would. A `-c` on its command line still takes precedence. */
export function gitSettingsEnv(
  env: NodeJS.ProcessEnv,
  settings: readonly (readonly [string, string?])[],
): NodeJS.ProcessEnv {
  const quote = (text = "") => `'${text.replaceAll("'", "'\\''")}'`;
  const added = settings.map(([key, value]) => `${quote(key)}=${quote(value)}`);
  return { GIT_CONFIG_PARAMETERS: [env.GIT_CONFIG_PARAMETERS, ...added].filter(Boolean).join(" ") };
}
